// The question of what a treatment does to an outcome, and whether that can be known.

import { askVersion } from "../api.js";
import { fill, h } from "../dom.js";
import { packed, unpacked } from "../links.js";
import { UNKNOWN_CODES } from "../models/rows/field.js";
import { levelChoice, moreOptions, rowsWithOptions, trainingRows } from "../models/rows/options.js";
import { entries, questionForm, valueOf } from "../ui/asking.js";
import { field, refuse, select, submit } from "../ui/forms.js";
import { warnings } from "../ui/notices.js";
import { card } from "../ui/parts.js";
import { effectReport } from "./effect-report.js";
import { identifyReport } from "./identify-report.js";
import { valueControl } from "./parts.js";
import { requireConditions, subgroupFields } from "./subgroup.js";

const POPULATIONS = [["all", "Everyone"], ["treated", "The treated"]];
const USUAL_LEVEL = 0.95;

function bothOrNeither(name, pair, message) {
  if ((pair[0] == null) !== (pair[1] == null)) throw refuse(name, message);
  return pair[0] == null ? undefined : pair;
}

export function effectCard(version, nodes, datasets, query, keep) {
  const saved = Object.fromEntries(query);
  const [parent, child] = version.network.edges.findLast((edge) => edge.every((name) => nodes.has(name))) ?? nodes.keys();
  const treatment = select([...nodes.keys()], { value: saved.treatment ?? parent, onchange: () => offerValues() });
  const outcome = select([...nodes.keys()], { value: saved.outcome ?? child, onchange: () => offerStates({}) });
  const population = select(POPULATIONS, { value: saved.population });
  const level = levelChoice(saved.level ?? USUAL_LEVEL);
  const draws = h("input", { type: "number", min: 1, value: saved.draws, placeholder: 1000 });
  const rows = rowsWithOptions(datasets, saved, ["weights", "weight_kind"], { label: "Estimate from", none: "None: the model alone", training: trainingRows(version) });
  const subgroup = subgroupFields(nodes, unpacked(saved.given ?? null, (condition) => condition));
  const identify = h("button.button", { type: "submit" }, "Can it be known?");
  const [valueFields, stateField, endFields] = [h("div.contents"), h("div.contents"), h("div.contents")];
  let values, state, ends;

  function offerValues(chosen = []) {
    const node = nodes.get(treatment.value);
    // The service chooses between two states, and for a number, but not among more states.
    const many = node.states?.length > 2;
    values = [0, 1].map((at) => valueControl(node, many ? null : "Automatic", chosen[at] ?? (many ? node.states[at] : "")));
    fill(valueFields, field("Control value", values[0], { name: "values" }), field("Treated value", values[1]));
  }

  function offerStates(chosen) {
    const node = nodes.get(outcome.value);
    // More than two states have a mean only if they are numbers.
    const needed = node.states?.length > 2 && node.states.some((own) => Number.isNaN(Number(own)));
    state = node.states && valueControl(node, needed ? null : "Automatic", chosen.state);
    ends = node.states ? [] : [chosen.least, chosen.most].map((end) => valueControl(node, "Unknown", end));
    fill(stateField, state && field("Outcome’s state", state, { name: "state" }));
    const hint = "For bounds on an effect that is not identified.";
    fill(endFields, !state && [field("Least possible outcome", ends[0], { name: "outcome_range", hint }), field("Greatest possible outcome", ends[1])]);
  }

  const pair = () => ({ treatment: treatment.value, outcome: outcome.value, population: population.value });

  function view() {
    const [[control, treated], [least, most]] = [values.map(valueOf), ends.map(valueOf)];
    const own = { state: state?.value, control, treated, least, most, level: level.value, draws: draws.value, given: packed(subgroup.values()) };
    return { ...pair(), ...own, ...entries(rows.element), ...entries(rows.options) };
  }

  async function answer(signal, button) {
    const given = subgroup.values();
    if (button === identify) return identifyReport(version.network, await askVersion(version, "identify", { ...pair(), given: [...given.keys()] }, signal));
    requireConditions(given);
    const body = {
      ...pair(),
      ...rows.values(),
      state: state && valueOf(state),
      values: bothOrNeither("values", values.map(valueOf), "Give both values, or neither."),
      outcome_range: bothOrNeither("outcome_range", ends.map(valueOf), "Give both ends, or neither."),
      given: Object.fromEntries(given),
      level: Number(level.value),
      draws: valueOf(draws) ?? undefined,
    };
    return effectReport(version.network, await askVersion(version, "effect", body, signal), given);
  }

  offerValues([saved.control, saved.treated]);
  offerStates(saved);
  const remember = (asked, button) => keep({ ...view(), ask: asked ? (button === identify ? "identify" : null) : "later" });
  const asker = questionForm(
    { answer, remember, codes: UNKNOWN_CODES },
    h(
      "div.fields.question",
      field("Treatment", treatment, { name: "treatment" }),
      valueFields,
      field("Outcome", outcome, { name: "outcome" }),
      stateField,
      field("Population", population, { name: "population" }),
    ),
    rows.element,
    subgroup.element,
    moreOptions(
      rows.hasOptions || ["least", "most", "draws"].some((name) => saved[name]) || Number(level.value) !== USUAL_LEVEL,
      field("Interval", level, { name: "level" }),
      field("Posterior draws", draws, { name: "draws" }),
      endFields,
      rows.options,
    ),
    h("div.row", submit("Estimate the effect"), identify),
  );

  // A question of another version is not answered as some other question.
  const shown = view();
  const differs = (name) => saved[name] && saved[name] !== shown[name] && Number(saved[name]) !== shown[name];
  const lost = ["treatment", "outcome", "control", "treated", "state", "dataset", "weights"].filter(differs);
  const notices = lost.map((name) => ({ message: `${name === "dataset" ? "The dataset" : `“${saved[name]}”`} of the last question cannot be chosen here. Check the form before you ask.` }));
  if (saved.treatment && saved.ask !== "later" && !lost.length && subgroup.isWhole) asker.ask(saved.ask === "identify" ? identify : null);
  return card({ title: "Effect", about: "What setting one node does to another, if the edges stand for causes." }, warnings(notices), asker.element);
}
