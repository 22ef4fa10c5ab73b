// How a version does on rows that it has not seen, alone or against another.

import { bars, heatCell } from "../../charts/bars.js";
import { SERIES_COLOURS, plot } from "../../charts/plot.js";
import { datasetsToOffer } from "../../datasets/choices.js";
import { h } from "../../dom.js";
import { counted, datasetName, number, percent } from "../../format.js";
import { isDynamic } from "../../graph/lags.js";
import { measuredNodes } from "../../graph/nodes.js";
import { go, links, mapOf } from "../../links.js";
import { field, select, submit } from "../../ui/forms.js";
import { warnings, warningsOf } from "../../ui/notices.js";
import { card, empty } from "../../ui/parts.js";
import { paged, scrolling, table } from "../../ui/tables.js";
import { validationTiles, versionLabel } from "../figures.js";
import { askOnce, datasetQuestion } from "../rows/dataset-question.js";
import { UNKNOWN_CODES, matchingDataset } from "../rows/field.js";
import { OF_TIME, moreOptions, rowsWithOptions, trainingRows, wasFittedOn, weightsIn } from "../rows/options.js";
import { differenceCard } from "./paired-comparison.js";
import { observedCard } from "./predicted-vs-observed.js";

const MOST_STATES_IN_FULL = 6;
const MOST_STATES_IN_A_MATRIX = 25;
const UNIT = [0, 1];
const HELD_OUT = {
  rows: "Each row was scored by a model that was fitted without it.",
  future: "Each step was scored given the earlier ones, by a model that was fitted on an earlier part of the series.",
  series: "Each step was scored given the earlier ones, by a model that was fitted without its series.",
};

/** Of many states, the columns are numbered as the rows are, so that all of them fit. */
function matrix(states, counts) {
  const many = states.length > MOST_STATES_IN_FULL;
  function row(truth, at) {
    const own = states.map((state) => counts.get(truth)?.get(state) ?? 0);
    const total = own.reduce((sum, count) => sum + count, 0) || 1;
    function cell(count, column) {
      const content = many ? count > 0 && number(count) : [h("strong", number(count)), h("small", percent(count / total))];
      return Object.assign(heatCell(count / total, content), { title: `${truth} predicted as ${states[column]}: ${percent(count / total)}` });
    }
    return h("tr", h("th", { scope: "row" }, many && h("span.muted", `${at + 1}. `), truth), own.map(cell));
  }
  const top = (state, at) => h("th.state", { scope: "col", title: state, "aria-label": state }, many ? at + 1 : state);
  const head = h("tr", h("th.corner", "True ↓ Predicted →"), states.map(top));
  return scrolling(h("table.heatmap.confusion", { class: many ? "many" : states.length > 4 ? null : "few" }, h("thead", head), h("tbody", states.map(row))));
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

/** rows: the dataset on which a number's predictions are drawn, as `observedCard` takes it. */
function report(found, version, [title, note], rows) {
  const states = version.network.nodes.find(({ name }) => name === found.target)?.states;
  return h(
    "div.stack.loose",
    h("div", h("h2", title), note && h("p.muted", note)),
    warnings(warningsOf(found)),
    found.difference && [differenceCard(found), h("h2", `Version ${version.version} alone`)],
    validationTiles(found),
    found.rmse != null && rows.dataset && observedCard(version, found.target, rows),
    found.confusion && h("div.thirds", confusion(found, states), roc(found, states), calibration(found)),
    byNode(found),
  );
}

export async function validationTab({ version, versions, query, keep }) {
  const { validation } = version.metrics;
  const datasets = await datasetsToOffer(query.get("dataset"), version.lineage.dataset);

  const columns = [...measuredNodes(version.network).keys()];
  const scored = [query.get("target"), version.target, validation?.target].find((name) => columns.includes(name));
  const target = select(version.target ? columns : [["", "None"], ...columns], { value: scored ?? "" });
  const others = versions.filter((each) => each.version !== version.version).map((each) => [each.version, versionLabel(each)]);
  const wanted = query.get("against");
  if (wanted && !versions.some((each) => String(each.version) === wanted)) others.push([wanted, `Version ${wanted} (deleted)`]);
  const against = select([["", "No other version"], ...others], { value: wanted });
  const [training, likeliest] = [trainingRows(version), matchingDataset(version, datasets)];
  const first = query.get("dataset") ? Object.fromEntries(query) : { dataset: likeliest, ...weightsIn(datasets.find(({ id }) => id === likeliest), training) };
  const rows = rowsWithOptions(datasets, first, isDynamic(version.network) ? OF_TIME : ["weights", "weight_kind"], { training });

  const ownRows = { dataset: rows.dataset(training.dataset ?? null), seen: true, on_unknown: "ignore", weights: training.weights };
  const heldOut = h(
    "div",
    validation
      ? !query.get("dataset") && report(validation, version, ["On held-out rows", HELD_OUT[validation.held_out ?? "rows"]], ownRows)
      : h("div.card", empty("This version was not validated", "Choose a validation when you start a fit, or evaluate this version on a dataset above.")),
  );
  function backToHeldOut() {
    keep({});
    go(links.version(version, "validation"));
  }
  const back = validation && h("button.button.quiet", { type: "button", hidden: !query.get("dataset"), onclick: backToHeldOut }, "Show the held-out figures");

  async function answer(asked, signal) {
    const [dataset, seen] = [rows.dataset(asked.dataset), wasFittedOn(version, asked.dataset)];
    heldOut.hidden = true;
    if (back) back.hidden = false;
    const found = await askOnce(version, "evaluate", asked, signal);
    const source = [`On ${datasetName(dataset)}${asked.weights ? `, weighted by ${asked.weights}` : ""}`, seen && "The model was fitted on these rows, so the figures flatter it."];
    return report(found, version, source, { dataset, seen, on_unknown: asked.on_unknown, weights: asked.weights });
  }
  const view = () => ({ ...rows.values(), target: target.value || null, ...(against.value && { against: Number(against.value) }) });
  const fields = card(
    { title: "Evaluate on a dataset", actions: back },
    rows.element,
    h("div.inline", field("Column to score", target, { name: "target" }), others.length > 0 && field("Compare with", against, { name: "against" }), submit("Evaluate")),
    moreOptions(rows.hasOptions, rows.options),
  );
  return [datasetQuestion({ name: "validation", version, datasets, query, keep, view, answer, codes: UNKNOWN_CODES }, fields), heldOut];
}
