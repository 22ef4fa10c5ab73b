// Where nodes and edges go. Graphviz is told sizes and numbers alone, never a user's text.

const POINTS_IN_AN_INCH = 72;
const MOST_NODES_TO_TRY_SHAPES = 60;
const MOST_EDGES_TO_CURVE = 300;
const FAILED = "The graph could not be laid out.";

const WORKER = new URL("layout-worker.js", import.meta.url).href;
const policy = globalThis.trustedTypes?.createPolicy("layout", { createScriptURL: () => WORKER });
let worker;
const unanswered = new Set();

/** Work that no picture in the page needs any more is ended, and its promise never settles. */
function render(graphs, place) {
  const outdated = unanswered.size > 0 && [...unanswered].every((other) => other.place === place || !other.place.isConnected);
  if (outdated || !worker) {
    unanswered.clear();
    worker?.terminate();
    worker = new Worker(policy?.createScriptURL("") ?? WORKER, { type: "module" });
  }
  const own = { place };
  unanswered.add(own);
  const { port1, port2 } = new MessageChannel();
  worker.postMessage(graphs, [port2]);
  return new Promise((resolve, reject) => {
    worker.onerror = () => reject(new Error(FAILED));
    port1.onmessage = ({ data }) => {
      port1.close();
      unanswered.delete(own);
      if (data.error) reject(new Error(`${FAILED} ${data.error}`));
      else resolve(data.layouts);
    };
  });
}

/** rows: over how many ranks the leaves on one node are spread, so that a star is not a line. */
function described(sizes, edges, labelled, rankdir, rows) {
  const degrees = sizes.map(() => 0);
  for (const end of edges.flat()) degrees[end] += 1;
  const leavesSeen = sizes.map(() => 0);
  function minlen([tail, head]) {
    if (degrees[head] > 1 && degrees[tail] > 1) return 1;
    return 1 + (leavesSeen[degrees[head] > 1 ? head : tail]++ % rows);
  }
  const hurried = edges.length > MOST_EDGES_TO_CURVE && { splines: "line", nslimit: 2, mclimit: 0.3 };
  return {
    graphAttributes: { rankdir, nodesep: 0.3, ranksep: labelled ? 1 : 0.55, pack: 14, packmode: "graph", ...hurried },
    nodeAttributes: { shape: "box", fixedsize: true, label: "" },
    nodes: sizes.map(({ width, height }, at) => ({
      name: String(at),
      attributes: { width: width / POINTS_IN_AN_INCH, height: height / POINTS_IN_AN_INCH },
    })),
    edges: edges.map((edge, id) => ({
      tail: String(edge[0]),
      head: String(edge[1]),
      attributes: { id, minlen: minlen(edge) },
    })),
  };
}

const numbers = (text) => text.split(",").map(Number);

function read(layout) {
  const [left, bottom, right, top] = numbers(layout.bb);
  const point = (text) => numbers(text).map((value, at) => (at ? top - value : value - left));
  const [centres, routes] = [[], []];
  for (const { name, pos } of layout.objects) if (pos) centres[name] = point(pos);
  for (const { id, pos } of layout.edges ?? []) {
    const [tip, ...curve] = pos.replace("e,", "").split(" ").map(point);
    routes[id] = { tip, curve };
  }
  return { width: right - left, height: top - bottom, centres, routes };
}

/**
 * sizes: each node's {width, height}. edges: pairs of positions in `sizes`. labelled: leave room for text on them.
 * place: the element that will show it.
 * Of a few shapes, gives the one that can be shown largest in `room`; downwards if that will do.
 */
export async function layOut(sizes, edges, room, labelled, place) {
  const few = sizes.length <= MOST_NODES_TO_TRY_SHAPES;
  const shapes = (few ? [1, 2, 3, 5] : [1]).flatMap((rows) => [["TB", rows], ["LR", rows]]);
  const layouts = await render(shapes.map((shape) => described(sizes, edges, labelled, ...shape)), place);
  const scale = ({ width, height }) => Math.min(room.width / width, room.height / height, 1);
  return layouts.map(read).reduce((best, other) => (scale(other) > 1.1 * scale(best) ? other : best));
}
