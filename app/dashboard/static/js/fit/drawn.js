// Fitting the parameters of a graph that the user draws.

import { get, versionPath } from "../api.js";
import { fill, h } from "../dom.js";
import { words } from "../format.js";
import { everyEdge } from "../graph/lags.js";
import { withAnnotations } from "../network/annotations.js";
import { clearErrors, field, select, showError } from "../ui/forms.js";
import { describesRows } from "./common.js";
import { edgeEditor } from "./edge-editor.js";
import { nodeSettings } from "./nodes.js";
import { merged, optionFields, priorFields } from "./options.js";

const MISSING = { name: "missing", label: "Rows with missing cells", hint: "Available: each node uses the rows that show it and its parents." };
const METHODS = {
  bayesian: ["BayesianJob", "Uniform", [MISSING, { name: "estimate", label: "Estimate" }]],
  mle: ["MleJob", null, [MISSING]],
  em: [
    "EmJob",
    "None",
    [
      { name: "restarts", label: "Runs" },
      { name: "max_iterations", label: "Most iterations" },
      { name: "tolerance", label: "Tolerance" },
    ],
  ],
  sgd: [
    "SgdJob",
    "None",
    [
      { name: "epochs", label: "Epochs" },
      { name: "batch_size", label: "Batch size" },
      { name: "learning_rate", label: "Learning rate" },
    ],
  ],
};

export function drawnTask({ dataset, models }) {
  let [names, parts, copied, inTime] = [[], [], { nodes: [] }, false];
  const calendar = () => copied.nodes.filter((node) => inTime && node.calendar).map(({ name, calendar }) => ({ name, calendar }));
  const editor = edgeEditor("graph", { edge: "Add edge" });
  const nodes = nodeSettings(dataset.columns.map(({ name }) => name), changed);
  const more = h("div.contents");
  const method = select(Object.keys(METHODS).map((name) => [name, words(name)]), { onchange: showOptions });
  const start = select([["", "No edges"], ...models.map(({ name }) => name)], { onchange: copyEdges });
  const startField = field("Start from", start, { hint: "The edges of a model’s latest version." });

  function showOptions() {
    const [job, usualPrior, options] = METHODS[method.value];
    parts = [optionFields(job, options), usualPrior && priorFields(usualPrior)].filter(Boolean);
    fill(more, parts.map(({ fields }) => fields));
  }

  function changed(edges) {
    method.querySelector("[value=sgd]").disabled = inTime;
    if ((nodes.hidden.size && ["bayesian", "mle"].includes(method.value)) || (inTime && method.value === "sgd")) {
      method.value = "em";
      showOptions();
    }
    nodes.show(names);
    editor.allowLags(inTime);
    editor.useNodes([...names, ...calendar().map(({ name }) => name), ...nodes.hidden.keys()], nodes.hidden.keys(), edges);
  }

  async function copyEdges() {
    clearErrors(startField);
    nodes.hidden.clear();
    copied = { nodes: [] };
    if (!start.value) return changed([]);
    try {
      const { network } = await get(versionPath({ model: start.value, version: "latest" }), { cpds: false });
      for (const { name, states, latent } of network.nodes) if (latent && states) nodes.hidden.set(name, states);
      copied = network;
      changed(everyEdge(network));
      const lacking = network.nodes.filter((node) => !node.calendar).map(({ name }) => name).filter((name) => !names.includes(name) && !nodes.hidden.has(name));
      if (lacking.length) showError(startField, `Left out, as no column in use has the name: ${lacking.slice(0, 8).join(", ")}${lacking.length > 8 ? "…" : "."}`);
      else if (network.timing && !inTime) showError(startField, "That model is of a series. Say that the rows are one, to keep its lagged edges.");
    } catch (error) {
      showError(startField, error.message);
    }
  }

  function graph(shared) {
    const [all, lagged] = [editor.edgesOf("edge"), (edge) => edge.length > 2];
    return {
      nodes: [...nodes.documents(names.filter((name) => !describesRows(shared, name))), ...calendar()],
      edges: all.filter((edge) => !lagged(edge)),
      ...(inTime && { lagged_edges: all.filter(lagged) }),
    };
  }

  showOptions();
  const hint = "The last two also learn from missing cells and hidden nodes.";
  return {
    main: [h("div.fields", field("Method", method, { name: "method", hint }), startField), editor.element, nodes.element],
    more,
    useColumns(used, series) {
      [names, inTime] = [used.map(({ name }) => name), series];
      changed();
    },
    request: (shared) => ({
      method: method.value,
      graph: withAnnotations(graph(shared), copied),
      ...merged(...parts),
    }),
  };
}
