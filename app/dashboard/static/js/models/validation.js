// How a version does on rows that it has not seen.

import { question, versionPath } from "../api.js";
import { bars, heatCell } from "../charts/bars.js";
import { SERIES_COLOURS, plot } from "../charts/plot.js";
import { datasetOption, datasetsToOffer } from "../datasets/choices.js";
import { fill, h } from "../dom.js";
import { counted, number, percent } from "../format.js";
import { links, mapOf } from "../links.js";
import { field, form, select, submit } from "../ui/forms.js";
import { warnings } from "../ui/notices.js";
import { card, empty } from "../ui/parts.js";
import { paged, scrolling, table } from "../ui/tables.js";
import { validationTiles } from "./figures.js";

const MOST_STATES_IN_A_MATRIX = 25;
const UNIT = [0, 1];
const HELD_OUT = {
  rows: "Each row was scored by a model that was fitted without it.",
  future: "Each step was scored given the earlier ones, by a model that was fitted on an earlier part of the series.",
  series: "Each step was scored given the earlier ones, by a model that was fitted without its series.",
};

function matrix(states, counts) {
  function row(truth) {
    const own = states.map((state) => counts.get(truth)?.get(state) ?? 0);
    const total = own.reduce((sum, count) => sum + count, 0) || 1;
    const cell = (count) => heatCell(count / total, h("strong", number(count)), h("small", percent(count / total)));
    return h("tr", h("th", { scope: "row" }, truth), own.map(cell));
  }
  const head = h("tr", h("th.corner", "True ↓ Predicted →"), states.map((state) => h("th.state", { scope: "col" }, state)));
  return scrolling(h("table.heatmap.confusion", { class: states.length > 4 ? null : "few" }, h("thead", head), h("tbody", states.map(row))));
}

function mistakes(counts) {
  const all = [...counts].flatMap(([truth, own]) => [...own].map(([said, count]) => ({ truth, said, count })));
  const wrong = all.filter(({ truth, said, count }) => truth !== said && count).sort((a, b) => b.count - a.count);
  const columns = [["True", (m) => m.truth], ["Mistaken for", (m) => m.said], ["Rows", (m) => number(m.count), "number"]];
  return paged(wrong, 8, (some) => table(columns, some));
}

function confusion(found, states) {
  const counts = new Map(Object.entries(found.confusion).map(([truth, own]) => [truth, mapOf(own)]));
  const few = states.length <= MOST_STATES_IN_A_MATRIX;
  const element = card({ title: "Confusion matrix", about: `Rows by their true and predicted ${found.target}.` }, few ? matrix(states, counts) : mistakes(counts));
  element.classList.toggle("whole-row", few && states.length > 4);
  return element;
}

function roc(found, states) {
  const curves = mapOf(found.roc);
  const all = (found.calibration_of ? [found.calibration_of] : states).filter((state) => curves.has(state));
  const draw = (some) =>
    plot({
      label: "ROC curve",
      x: { title: "False positive rate", range: UNIT },
      y: { title: "True positive rate", range: UNIT },
      series: some.map((state) => ({ name: `${found.target} = ${state}`, points: curves.get(state) })),
      diagonal: true,
    });
  return all.length > 0 && card({ title: "ROC", about: "Nearer the top left is better." }, paged(all, SERIES_COLOURS, draw));
}

function calibration({ calibration: bins, calibration_of: state, target }) {
  const points = bins.map(({ predicted, observed, rows }) => [
    predicted,
    observed,
    `${counted(rows, "row")}: ${percent(predicted)} predicted, ${percent(observed)} observed`,
  ]);
  return card(
    { title: "Calibration", about: "On the diagonal, probabilities can be taken at their word." },
    plot({
      label: "Calibration plot",
      x: { title: "Predicted probability", range: UNIT },
      y: { title: "Observed share", range: UNIT },
      series: [{ name: state ? `${target} = ${state}` : "The predicted state", points, dots: true }],
      diagonal: true,
    }),
  );
}

function byNode(found) {
  const shares = Object.entries(found.by_node).sort(([, a], [, b]) => a - b);
  const most = Math.max(...shares.map(([, value]) => Math.abs(value)), 1e-9);
  const item = ([name, value]) => [name, Math.abs(value) / most, number(value)];
  return card(
    { title: "Log-likelihood by node", about: "The nodes that are hardest to predict come first." },
    paged(shares, 12, (some) => bars(some.map(item))),
  );
}

function report(found, version, source) {
  const states = version.network.nodes.find(({ name }) => name === found.target)?.states;
  return [
    h("p.muted", source),
    validationTiles(found),
    warnings(found.warnings),
    found.confusion && h("div.thirds", confusion(found, states), roc(found, states), calibration(found)),
    byNode(found),
  ];
}

function evaluationForm(version, datasets, place) {
  if (!datasets.length) return h("p", h("a", { href: links.datasets }, "Upload a dataset"), " first.");
  const dataset = select(datasets.map(datasetOption));
  const columns = version.network.nodes.filter(({ latent, auxiliary }) => !latent && !auxiliary).map(({ name }) => name);
  const target = select(version.target ? columns : [["", "None"], ...columns], { value: version.target ?? "" });
  async function onSubmit() {
    const [id, name] = [dataset.value, dataset.selectedOptions[0].text];
    const found = await question(`${versionPath(version)}/evaluate`, { dataset: id, target: target.value || null });
    const seen = id === version.lineage.dataset ? " The model was fitted on these rows, so the figures flatter it." : "";
    fill(place, report(found, version, `On ${name}.${seen}`));
    place.scrollIntoView();
  }
  return form({ onSubmit }, h("div.inline", field("Dataset", dataset, { name: "dataset" }), field("Column to score", target, { name: "target" }), submit("Evaluate")));
}

export async function validationTab({ version }) {
  const { validation } = version.metrics;
  const place = h(
    "div.stack.loose",
    validation
      ? report(validation, version, HELD_OUT[validation.held_out ?? "rows"])
      : h("div.card", empty("This version was not validated", "Choose a validation when you start a fit, or evaluate this version on a dataset below.")),
  );
  return [place, card({ title: "Evaluate on a dataset" }, evaluationForm(version, await datasetsToOffer(), place))];
}
