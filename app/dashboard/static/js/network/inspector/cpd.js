// A node's distribution given its parents: a heat map, a regression, weights, or a plain list.

import { get, path, versionPath } from "../../api.js";
import { bars, heatCell } from "../../charts/bars.js";
import { fill, h } from "../../dom.js";
import { condition, counted, number, percent, range } from "../../format.js";
import { isDynamic } from "../../graph/lags.js";
import { field, select } from "../../ui/forms.js";
import { disclosure } from "../../ui/parts.js";
import { paged, scrolling, table } from "../../ui/tables.js";
import { editableRow } from "../editing/editors.js";
import { additive } from "./curves.js";

const PAGE = 12;
const MOST_STATES_ACROSS = 4;
const MOST_TERMS_SPELT = 8;

async function fetchCpd(version, name) {
  if (!/^\.\.?$/.test(name)) return get(versionPath(version) + path`/cpds/${name}`);
  // No address can end in those two names.
  const { cpd, initial } = (await get(versionPath(version))).network.nodes.find((node) => node.name === name);
  return { ...cpd, initial };
}

/** Pages of rows, which a long table lets the user narrow by the parents' states. */
function filtered(rows, parents, draw, size = PAGE) {
  if (rows.length <= size) return draw(rows);
  const place = h("div", paged(rows, size, draw));
  const choices = parents.map(({ states }) => select([["", "Any"], ...states], { onchange }));
  function onchange() {
    const wanted = ({ given }) => parents.every(({ name }, at) => ["", given[name]].includes(choices[at].value));
    fill(place, paged(rows.filter(wanted), size, draw));
  }
  return [h("div.fields.tiny", parents.map(({ name }, at) => field(name, choices[at]))), place];
}

/** columns: the titles beside the parents'. cells: those of one row. */
function byParents(rows, parents, columns, cells) {
  const fitted = rows[0].count != null;
  const head = () =>
    h(
      "tr",
      parents.map(({ name }) => h("th", { scope: "col", title: name }, name)),
      columns.map((title) => h("th.state", { scope: "col", title }, title)),
      fitted && h("th.number", { scope: "col" }, "Rows"),
    );
  const line = (row) =>
    h(
      "tr",
      parents.map(({ name }) => h("th", { scope: "row", title: row.given[name] }, row.given[name])),
      cells(row),
      fitted && h("td.number", { class: row.count ? "muted" : "unseen-row" }, number(row.count)),
    );
  return filtered(rows, parents, (some) => scrolling(h("table.heatmap", h("thead", head()), h("tbody", some.map(line)))));
}

/** Too many states to be seen side by side run downwards, for one row at a time. */
function downwards(rows, parents, titles, cells) {
  const about = (row) => [condition(row.given), row.count != null && counted(row.count, "row")].filter(Boolean).join(" · ");
  const lines = (row) => cells(row).map((cell, at) => h("tr", h("th", { scope: "row" }, titles[at]), cell));
  return filtered(rows, parents, ([row]) => [h("p.formula", about(row)), h("div.scrolling.downwards", { tabindex: 0 }, h("table.heatmap", h("tbody", lines(row))))], 1);
}

function heatMap({ rows }, node, parents) {
  const end = (p) => percent(p).slice(0, -1);
  const cell = ({ p, interval, counts }, state) =>
    heatCell(
      p[state],
      h("strong", percent(p[state])),
      interval && h("small", `${interval[state].map(end).join("–")}%`),
      counts && h("small", `n = ${number(counts[state])}`),
    );
  const arranged = node.states.length > MOST_STATES_ACROSS ? downwards : byParents;
  return [
    arranged(rows, parents, node.states, (row) => node.states.map((state) => cell(row, state))),
    rows[0].interval && h("p.hint", "Under each probability: its 95% credible interval, and the rows seen."),
  ];
}

/** which: {node, initial}. A row's parents stand above it, which leaves room for its boxes and its sum. */
function editableTable({ rows }, node, parents, edits, which) {
  const [titles, cells] = [[...node.states, "Sum"], (row) => editableRow(edits, which, row, node.states)];
  const line = (row) => h("tbody", parents.length > 0 && h("tr", h("th", { scope: "rowgroup", colspan: titles.length }, condition(row.given))), h("tr", cells(row)));
  const across = (some) => h("table.heatmap.editable", h("thead", h("tr", titles.map((title) => h("th.state", { scope: "col" }, title)))), some.map(line));
  return [
    node.states.length > MOST_STATES_ACROSS ? downwards(rows, parents, titles, cells) : filtered(rows, parents, across),
    h("p.hint", "In percent. Later fits keep a table that you have edited."),
  ];
}

function regression({ rows }, node, parents) {
  const slopes = Object.keys(rows[0].coefficients);
  const terms = (own) => [own.intercept, ...slopes.map((name) => own.coefficients[name]), own.sd];
  function cells(row) {
    const intervals = row.interval && terms(row.interval);
    return terms(row).map((value, at) => h("td.term", h("strong", number(value)), intervals && h("small", range(...intervals[at]))));
  }
  const spelt = slopes.map((name) => `slope × ${name}`);
  if (spelt.length > MOST_TERMS_SPELT) spelt.splice(3, Infinity, `${number(spelt.length - 3)} more terms`);
  const first = slopes.length ? "Intercept" : "Mean";
  return [
    h("p.formula", `${node.transform ? `The score of ${node.name}` : node.name} = ${[first.toLowerCase(), ...spelt, "normal noise"].join(" + ")}`),
    byParents(rows, parents.filter(({ name }) => Object.hasOwn(rows[0].given, name)), [first, ...slopes.map((name) => `× ${name}`), "SD"], cells),
    rows[0].interval && h("p.hint", "Under each figure: its 95% credible interval."),
  ];
}

/** units: [title, {intercept, coefficients}]. */
function weights(units, parents) {
  const term = (parent, state) => (unit) => (state == null ? unit.coefficients[parent] : unit.coefficients[parent][state]);
  const terms = [
    ["Intercept", (unit) => unit.intercept],
    ...parents.flatMap(({ name, states }) => states?.map((state) => [`${name} = ${state}`, term(name, state)]) ?? [[`× ${name}`, term(name)]]),
  ];
  const columns = [["Term", ([title]) => title], ...units.map(([title, unit]) => [title, ([, of]) => number(of(unit)), "number"])];
  return paged(terms, PAGE, (some) => table(columns, some));
}

const logistic = ({ scores }, node, _, parents) => [
  h("p.formula", "Each state’s score is the sum of its terms. Its probability is in proportion to exp(score)."),
  weights(node.states.map((state) => [state, scores[state]]), parents),
];

const neural = ({ first_layer: first, more_layers: more }, _, __, parents) => [
  h("p.formula", `Hidden layers of ${[first, ...more].map((layer) => counted(layer.length, "unit")).join(", ")}. This is the first; “Every parameter” under Export has them all.`),
  weights(first.map((unit, at) => [`Unit ${at + 1}`, unit]), parents),
];

function noisyOr({ leak, causes }) {
  const each = Object.entries(causes).flatMap(([parent, own]) => Object.entries(own).map(([state, p]) => [`${parent} = ${state}`, p]));
  return [h("p.formula", "The chance that each cause, by itself, turns this node on."), paged([["No cause (leak)", leak], ...each], PAGE, bars)];
}

/** Any family: its lines of the parameter table, without the columns that it leaves empty. */
function parameterRows(lines) {
  const given = (line) => condition(JSON.parse(line.given));
  const figure = (value) => (value == null ? null : number(value));
  const columns = [
    ["Given", given],
    ["Parameter", (line) => line.parameter],
    ["Parent", (line) => line.parent],
    ["State", (line) => line.state],
    ["Value", (line) => number(line.value), "number"],
    ["95% interval", (line) => (line.low == null ? null : range(line.low, line.high)), "number"],
    ["Rows", (line) => figure(line.count), "number"],
  ].filter(([, cell]) => lines.some(cell));
  return lines.length ? paged(lines, PAGE, (some) => table(columns, some)) : h("p.muted", "It has no parameters.");
}

const OWN_VIEWS = new Map(Object.entries({ table: heatMap, gaussian: regression, logistic, neural, additive, noisy_or: noisyOr }));

/** variables: the nodes and their lagged selves, by name. edits: the unsaved ones, if a table is to be edited. */
export async function cpdView(version, node, variables, edits) {
  /** listed: its name in the parameter table. */
  async function view(cpd, family, listed) {
    const draw = OWN_VIEWS.get(family);
    if (!draw) return parameterRows((await get(`${versionPath(version)}/cpds`)).filter((line) => line.node === listed));
    const parents = cpd.parents.map((name) => variables.get(name));
    if (edits && family === "table") return editableTable(cpd, node, parents, edits, { node: node.name, initial: listed !== node.name || undefined });
    return draw(cpd, node, parents.filter(({ states }) => states), parents);
  }
  const cpd = OWN_VIEWS.has(node.family) || isDynamic(version.network) ? await fetchCpd(version, node.name) : {};
  return [
    await view(cpd, node.family, node.name),
    cpd.initial && disclosure("At the start of a series", await view(cpd.initial, cpd.initial.family, `${node.name}[0]`)),
  ];
}
