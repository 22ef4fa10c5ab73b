// The question of what a treatment does to an outcome, and whether that can be known.

import { fill, h } from "../dom.js";
import { packed, unpacked } from "../links.js";
import { field, refuse, select, submit } from "../ui/forms.js";
import { card } from "../ui/parts.js";
import { effectReport } from "./effect-report.js";
import { identifyReport } from "./identify-report.js";
import { ask, reporting, valueControl, valueOf } from "./parts.js";
import { requireConditions, subgroupFields } from "./subgroup.js";

const POPULATIONS = [["all", "Everyone"], ["treated", "The treated"]];

export function effectCard(version, nodes, datasets, query, keep) {
  const [parent, child] = version.network.edges.findLast((edge) => edge.every((name) => nodes.has(name))) ?? nodes.keys();
  const treatment = select([...nodes.keys()], { value: query.get("treatment") ?? parent, onchange: () => offerValues() });
  const outcome = select([...nodes.keys()], { value: query.get("outcome") ?? child, onchange: () => offerStates() });
  const population = select(POPULATIONS, { value: query.get("population") });
  const dataset = select([["", "None: the model alone"], ...datasets], { value: query.get("dataset") });
  const subgroup = subgroupFields(nodes, unpacked(query.get("given"), (condition) => condition));
  const identify = h("button.button", { type: "submit" }, "Can it be known?");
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

  async function report(button) {
    const [values, given] = [[control, treated].map(valueOf), subgroup.values()];
    const pair = { treatment: treatment.value, outcome: outcome.value, population: population.value };
    const asked = { ...pair, state: state && valueOf(state) };
    const view = { ...asked, control: values[0], treated: values[1], dataset: dataset.value, given: packed(given) };
    if (button === identify) {
      keep({ ...view, ask: "identify" });
      return identifyReport(await ask(version, "identify", { ...pair, given: [...given.keys()] }));
    }
    if ((values[0] == null) !== (values[1] == null)) throw refuse("values", "Give both values, or neither.");
    requireConditions(given);
    keep(view);
    const body = { ...asked, given: Object.fromEntries(given), ...(values[0] != null && { values }), ...(dataset.value && { dataset: dataset.value }) };
    return effectReport(await ask(version, "effect", body), given);
  }

  offerValues([query.get("control"), query.get("treated")]);
  offerStates(query.get("state"));
  const [asker, answer] = reporting(
    report,
    h(
      "div.fields",
      field("Treatment", treatment, { name: "treatment" }),
      valueFields,
      field("Population", population, { name: "population" }),
      field("Outcome", outcome, { name: "outcome" }),
      stateField,
      field("Estimate from", dataset, { name: "dataset" }),
    ),
    subgroup.element,
    h("div.row", submit("Estimate the effect"), identify),
  );
  if (query.has("treatment")) asker.dispatchEvent(new SubmitEvent("submit", { submitter: query.get("ask") === "identify" ? identify : null }));
  return card({ title: "Effect", about: "What setting one node does to another, if the edges stand for causes." }, asker, answer);
}
