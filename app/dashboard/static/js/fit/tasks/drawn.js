// Fitting the parameters of a graph that the user draws.

import { get, latestOnly, versionPath } from "../../api.js";
import { fill, h } from "../../dom.js";
import { words } from "../../format.js";
import { everyEdge } from "../../graph/lags.js";
import { withAnnotations } from "../../network/annotations.js";
import { clearErrors, field, select, showError } from "../../ui/forms.js";
import { describesRows } from "../fields/common.js";
import { edgeEditor } from "../fields/edge-editor.js";
import { nodeSettings } from "../fields/nodes.js";
import { merged, optionFields, priorFields } from "../fields/options.js";
import { enter } from "../saved-state.js";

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

export function drawnTask({ dataset, models, memory }) {
  let [names, parts, copied, inTime] = [[], [], memory("copied").read() ?? { nodes: [] }, false];
  const calendar = () => copied.nodes.filter((node) => inTime && node.calendar).map(({ name, calendar }) => ({ name, calendar }));
  const editor = edgeEditor("graph", { edge: "Add edge" }, memory("edges"));
  const nodes = nodeSettings(dataset.columns.map(({ name }) => name), memory, changed);
  const more = h("div.contents");
  const method = select(Object.keys(METHODS).map((name) => [name, words(name)]), { onchange: showOptions });
  const start = select([["", "No edges"], ...models.map(({ name }) => name)], { value: copied.model ?? "", "data-unkept": true, onchange: copyEdges });
  const startField = field("Start from", start, { hint: "The edges of a model’s latest version join your own." });

  function showOptions() {
    const [job, usualPrior, options] = METHODS[method.value];
    parts = [optionFields(job, options), usualPrior && priorFields(usualPrior)].filter(Boolean);
    fill(more, parts.map(({ fields }) => fields));
  }

  function changed() {
    method.querySelector("[value=sgd]").disabled = inTime;
    if ((nodes.hidden.size && ["bayesian", "mle"].includes(method.value)) || (inTime && method.value === "sgd")) enter(method, "em");
    nodes.show(names);
    editor.allowLags(inTime);
    editor.useNodes([...names, ...calendar().map(({ name }) => name), ...nodes.hidden.keys()], nodes.hidden.keys());
  }

  const networkOf = latestOnly(async (signal, model) =>
    model ? (await get(versionPath({ model, version: "latest" }), { cpds: false }, signal)).network : { nodes: [], edges: [] },
  );

  async function copyEdges() {
    clearErrors(startField);
    try {
      const network = await networkOf(start.value);
      for (const name of copied.brought ?? []) nodes.hidden.delete(name);
      const brought = network.nodes.filter(({ name, states, latent }) => latent && states && !nodes.hidden.has(name));
      for (const { name, states } of brought) nodes.hidden.set(name, states);
      memory("copied").write((copied = { ...network, model: start.value, brought: brought.map(({ name }) => name) }));
      changed();
      editor.supply("model", everyEdge(network));
      const lacking = network.nodes.filter((node) => !node.calendar).map(({ name }) => name).filter((name) => !names.includes(name) && !nodes.hidden.has(name));
      if (lacking.length) showError(startField, `Left out, as no column in use has the name: ${lacking.slice(0, 8).join(", ")}${lacking.length > 8 ? "…" : "."}`);
      else if (network.timing && !inTime) showError(startField, "That model is of a series. Say that the rows are one, to keep its lagged edges.");
    } catch (error) {
      showError(startField, error);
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
    main: [editor.element, h("div.fields", startField, field("Method", method, { name: "method", hint })), nodes.element],
    more,
    useColumns(used, series) {
      [names, inTime] = [used.map(({ name }) => name), series];
      changed();
    },
    supply: editor.supply,
    check: () => [editor.check(), nodes.check()],
    request: (shared) => ({
      method: method.value,
      graph: withAnnotations(graph(shared), copied),
      ...merged(...parts),
    }),
  };
}
