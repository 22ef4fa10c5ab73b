// An effect with what it rests on, or else what can be said without one.

import { h } from "../dom.js";
import { counted, number, percent, signed, words } from "../format.js";
import { warnings } from "../ui/notices.js";
import { disclosure, facts } from "../ui/parts.js";
import { paged, table } from "../ui/tables.js";
import { listed, obstacles, parentsText, range } from "./parts.js";
import { subgroupText } from "./subgroup.js";

const BALANCE = [
  ["Variable", ({ variable, state }) => (state == null ? variable : `${variable} = ${state}`)],
  ["Before weighting", ({ before }) => signed(before), "number"],
  ["After", ({ after }) => signed(after), "number"],
];

const valueText = (value) => (typeof value === "number" ? number(value) : value);
const intervalTitle = (level) => `${number(100 * level)}% interval`;

function headline({ treatment, outcome, state, values, population }, given, figure) {
  const measure = state == null ? `the mean of ${outcome}` : `the probability of ${outcome} = ${state}`;
  const [control, treated] = values.map(valueText);
  const among = `${population === "treated" ? ", among the treated" : ""}${given.size ? `, where ${subgroupText(given)}` : ""}`;
  return [
    h("p.verdict", { role: "status" }, h("strong", figure)),
    h("p.muted", `The change in ${measure} when ${treatment} is set to ${treated} instead of ${control}${among}.`),
  ];
}

function sensitivityText({ e_value: ratio, robustness_value: share, robustness_value_of_interval: ofInterval }) {
  return [
    share != null && `To explain the effect away, a hidden cause would have to explain ${percent(share)} of the remaining variance of both treatment and outcome.`,
    ofInterval != null && (ofInterval > 0 ? `With ${percent(ofInterval)}, the interval would hold 0.` : "The interval holds 0 already."),
    ratio != null && `A hidden cause with a risk ratio under ${number(ratio)} with both treatment and outcome could not explain the effect away (the E-value).`,
  ]
    .filter(Boolean)
    .join(" ");
}

function overlapText({ outside, effective_rows: [control, treated], propensity }) {
  const chances = propensity ? ` The chance of treatment runs from ${range(propensity, percent)}.` : "";
  return `${percent(outside)} of the rows had under a 2% chance of one of the values.${chances} After weighting, the control counts as ${counted(Math.round(control), "row")} and the treated as ${number(Math.round(treated))}.`;
}

const paragraph = (title, text) => text && h("div", h("h3", title), h("p", text));

function identified(answer, given) {
  const { effect, interval, level, means, values, adjustment, mediators, overlap, balance, sensitivity } = answer;
  return [
    headline(answer, given, `Effect: ${number(effect)}`),
    warnings(answer.warnings),
    facts([
      [intervalTitle(level), range(interval, number)],
      ...(means ?? []).map((mean, at) => [`Set to ${valueText(values[at])}`, answer.state == null ? number(mean) : percent(mean)]),
      ["Rule", words(answer.rule)],
      ["Adjusted for", adjustment && listed(adjustment)],
      ["Through", mediators && listed(mediators)],
      ["Estimator", words(answer.estimator)],
      ["Rows", answer.rows != null && number(answer.rows)],
    ]),
    paragraph("Sensitivity", sensitivity && sensitivityText(sensitivity)),
    paragraph("Overlap", overlap && overlapText(overlap)),
    balance?.length > 0 &&
      disclosure("Balance", h("p.hint", "The treated less the controls, in standard deviations."), paged(balance, 8, (some) => table(BALANCE, some))),
  ];
}

function notIdentified(answer, given) {
  const { bounds, level, possible_effects: possible } = answer;
  const byGraph = [
    ["If the treatment’s causes are", ({ parents }) => parentsText(parents)],
    ["Effect", ({ effect }) => number(effect), "number"],
    [intervalTitle(level), ({ interval }) => range(interval, number), "number"],
  ];
  return [
    headline(answer, given, "Not identified"),
    warnings(answer.warnings),
    facts([["Bounds", range(bounds, number)], ...obstacles(answer)]),
    possible?.length > 0 && [h("h3", "Possible effects"), paged(possible, 8, (some) => table(byGraph, some))],
  ];
}

export const effectReport = (answer, given) => (answer.identified ? identified : notIdentified)(answer, given);
