// An effect with what it rests on, or else what can be said without one.

import { intervals } from "../charts/intervals.js";
import { overlaid } from "../charts/overlay.js";
import { h } from "../dom.js";
import { counted, number, numbers, percent, signed, words } from "../format.js";
import { warnings, warningsOf } from "../ui/notices.js";
import { disclosure, facts } from "../ui/parts.js";
import { paged, table } from "../ui/tables.js";
import { worded } from "../ui/wording.js";
import { causalGraph } from "./marks.js";
import { listed, obstacles, shareRange } from "./parts.js";
import { subgroupText } from "./subgroup.js";

const BALANCE = [
  ["Variable", ({ variable, state }) => (state == null ? variable : `${variable} = ${state}`)],
  ["Before weighting", ({ before }) => signed(before), "number"],
  ["After", ({ after }) => signed(after), "number"],
];

const valueTexts = (values) => (typeof values[0] === "number" ? numbers(values) : values);
const intervalTitle = (level) => `${number(100 * level)}% interval`;

function headline({ treatment, outcome, state, values, population }, given, figure) {
  const measure = state == null ? `the mean of ${outcome}` : `the probability of ${outcome} = ${state}`;
  const [control, treated] = valueTexts(values);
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
  const chances = propensity ? ` The chance of treatment runs from ${shareRange(propensity)}.` : "";
  return `${percent(outside)} of the rows had under a 2% chance of one of the values.${chances} After weighting, the control counts as ${counted(Math.round(control), "row")} and the treated as ${number(Math.round(treated))}.`;
}

const paragraph = (title, text) => text && h("div", h("h3", title), h("p", text));

/** Each arm's rows by their chance of treatment. Where only one arm has rows, nothing can be compared. */
function overlapChart({ histograms }, values) {
  const edge = (at) => `${number((100 * at) / histograms[0].length)}%`;
  const arms = histograms.map((counts, arm) => {
    const total = counts.reduce((sum, count) => sum + count) || 1;
    return { name: `${["Controls", "Treated"][arm]} (${values[arm]})`, shares: counts.map((count) => count / total) };
  });
  const labels = histograms[0].map((_, at) => `${edge(at)} to ${edge(at + 1)}`);
  return [h("p.hint", "The rows of each arm, by their chance of treatment:"), overlaid(labels, arms, { bins: true })];
}

function identified(network, answer, given) {
  const { effect, interval, level, means, values, adjustment, mediators, overlap, balance, sensitivity } = answer;
  const meanTexts = answer.state == null ? numbers(means ?? []) : (means ?? []).map(percent);
  const graph = causalGraph(network, answer, { adjustment });
  return [
    headline(answer, given, `Effect: ${number(effect)}`),
    warnings(warningsOf(answer)),
    intervals([{ label: interval ? `The effect, with its ${intervalTitle(level)}` : "The effect has no interval", point: effect, ends: interval }]),
    facts([
      ...meanTexts.map((mean, at) => [`Set to ${valueTexts(values)[at]}`, mean]),
      ["Rule", words(answer.rule)],
      ["Adjusted for", adjustment && listed(adjustment)],
      ["Through", mediators && listed(mediators)],
      ["Estimator", words(answer.estimator)],
      ["Rows", answer.rows != null && number(answer.rows)],
    ]),
    paragraph("Sensitivity", sensitivity && sensitivityText(sensitivity)),
    overlap ? h("div.halves", graph, h("div.stack", paragraph("Overlap", overlapText(overlap)), overlap.histograms && overlapChart(overlap, values))) : graph,
    balance?.length > 0 &&
      disclosure("Balance", h("p.hint", "The treated less the controls, in standard deviations."), paged(balance, 8, (some) => table(BALANCE, some))),
  ];
}

function graphText(parents) {
  if (!parents) return "If no causal path leads to the outcome";
  return parents.length ? `If the treatment is caused by ${listed(parents)}` : "If the treatment has no cause in the graph";
}

function notIdentified(network, answer, given) {
  const { bounds, level, possible_effects: possible = [] } = answer;
  const byGraph = ({ parents, effect, interval }) => ({ label: graphText(parents), point: effect, ends: interval });
  const boundsRow = { label: "Bounds on the effect", ends: bounds };
  const noBounds = { message: "With the least and the most that the outcome can be, the effect would have bounds.", option: "outcome_range" };
  return [
    headline(answer, given, "Not identified"),
    warnings(warningsOf(answer)),
    bounds ? paged([boundsRow, ...possible.map(byGraph)], 8, intervals) : h("p.hint", worded(noBounds)),
    possible.length > 0 && h("p.hint", `Each possible effect has its ${intervalTitle(level)}.`),
    facts(obstacles(answer)),
    causalGraph(network, answer, { parents: possible.map(({ parents }) => parents) }),
  ];
}

export const effectReport = (network, answer, given) => (answer.identified ? identified : notIdentified)(network, answer, given);
