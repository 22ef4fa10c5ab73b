// The question of what a treatment does to an outcome.

import { fill, h } from "../dom.js";
import { field, refuse, select, submit } from "../ui/forms.js";
import { card } from "../ui/parts.js";
import { effectReport } from "./effect-report.js";
import { asking, valueControl, valueOf } from "./parts.js";

const POPULATIONS = [["all", "Everyone"], ["treated", "The treated"]];

export function effectCard(version, nodes, datasets, query, keep) {
  const [parent, child] = version.network.edges.findLast((edge) => edge.every((name) => nodes.has(name))) ?? nodes.keys();
  const treatment = select([...nodes.keys()], { value: query.get("treatment") ?? parent, onchange: () => offerValues() });
  const outcome = select([...nodes.keys()], { value: query.get("outcome") ?? child, onchange: () => offerStates() });
  const population = select(POPULATIONS, { value: query.get("population") });
  const dataset = select([["", "None: the model alone"], ...datasets], { value: query.get("dataset") });
  const [valueFields, stateField] = [h("div.contents"), h("div.contents")];
  let control, treated, state;

  function offerValues(chosen = []) {
    const node = nodes.get(treatment.value);
    // The service chooses between two states, and for a number, but not among more states.
    const many = node.states?.length > 2;
    [control, treated] = [0, 1].map((at) => valueControl(node, many ? null : "Automatic", chosen[at] ?? (many ? node.states[at] : "")));
    fill(valueFields, field("Control value", control, { name: "values" }), field("Treated value", treated));
  }

  function offerStates(chosen) {
    const node = nodes.get(outcome.value);
    state = node.states && valueControl(node, "Automatic", chosen);
    fill(stateField, state && field("Outcome’s state", state, { name: "state" }));
  }

  function request() {
    const values = [control, treated].map(valueOf);
    if ((values[0] == null) !== (values[1] == null)) throw refuse("values", "Give both values, or neither.");
    const asked = { treatment: treatment.value, outcome: outcome.value, state: state && valueOf(state), population: population.value };
    keep({ ...asked, control: values[0], treated: values[1], dataset: dataset.value });
    return { ...asked, ...(values[0] != null && { values }), ...(dataset.value && { dataset: dataset.value }) };
  }

  offerValues([query.get("control"), query.get("treated")]);
  offerStates(query.get("state"));
  const [asker, answer] = asking(
    version,
    "effect",
    request,
    effectReport,
    h(
      "div.fields",
      field("Treatment", treatment, { name: "treatment" }),
      valueFields,
      field("Population", population, { name: "population" }),
      field("Outcome", outcome, { name: "outcome" }),
      stateField,
      field("Estimate from", dataset, { name: "dataset" }),
    ),
    h("div.row", submit("Estimate the effect")),
  );
  if (query.has("treatment")) asker.dispatchEvent(new Event("submit"));
  return card({ title: "Effect", about: "What setting one node does to another, if the edges stand for causes." }, asker, answer);
}
