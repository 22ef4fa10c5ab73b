// Runs Graphviz away from the page, which a large graph would freeze for seconds.

import { instance } from "../../vendor/viz-js-3.31.0/viz.js";

const ready = instance();

onmessage = async ({ data: graphs, ports: [reply] }) => {
  try {
    const viz = await ready;
    reply.postMessage({ layouts: graphs.map((graph) => viz.renderJSON(graph)) });
  } catch (error) {
    reply.postMessage({ error: error.message });
  }
};
