// A number's predictions, with their intervals, against what was observed.

import { get, path } from "../../api.js";
import { scatter } from "../../charts/scatter.js";
import { h } from "../../dom.js";
import { counted, datasetName, percent } from "../../format.js";
import { isDynamic } from "../../graph/lags.js";
import { warnings, warningsOf } from "../../ui/notices.js";
import { card } from "../../ui/parts.js";
import { later } from "../../ui/pending.js";
import { askOnce } from "../rows/dataset-question.js";

const MOST_ROWS = 2000;
const FIRST_ROWS = 500;

async function drawing(version, target, { dataset, on_unknown, weights }, signal) {
  const markers = dataset.read.missing;
  const isGiven = (cell) => cell != null && cell !== "" && !markers.some((marker) => marker === cell || (marker && Number(marker) === Number(cell)));
  const whole = dataset.rows <= MOST_ROWS;
  const first = whole || (await get(path`/datasets/${dataset.id}/rows`, { limit: FIRST_ROWS }, signal)).items;
  const rows = whole ? { dataset: dataset.id } : { rows: first.map((row) => Object.fromEntries(Object.entries(row).map(([name, cell]) => [name, isGiven(cell) ? cell : null]))) };
  const answer = await askOnce(version, "predict", { ...rows, target, id_column: target, on_unknown }, signal);
  const points = answer.results
    .filter(({ id, impossible }) => !impossible && isGiven(id) && Number.isFinite(Number(id)))
    .map(({ id, mean, interval }) => [Number(id), mean, ...interval]);
  if (!points.length) return h("p.muted", `None of these rows has a number in ${target}.`);
  const inside = points.filter(([observed, , low, high]) => low <= observed && observed <= high).length;
  return [
    scatter(points, { x: `Observed ${target}`, y: `Predicted ${target}`, diagonal: true, label: "Predicted against observed", height: 380 }),
    h("p", `The ${100 * answer.level}% interval holds the observed value in ${percent(inside / points.length)} of ${whole ? "" : "the first "}${counted(points.length, "row")}.`, weights && " Here each row counts once, whatever its weight."),
    warnings(warningsOf(answer).filter(({ code }) => code === "sampled").slice(0, 1)),
  ];
}

/** rows: {dataset, on_unknown, weights, seen: whether the version was fitted on it}. */
export function observedCard(version, target, rows) {
  if (isDynamic(version.network)) return null;
  const about = `On ${datasetName(rows.dataset)}${rows.seen ? ", which the model was fitted on" : ""}. Each line is a prediction’s interval, and should cross the diagonal.`;
  return card({ title: "Predicted against observed", about }, later((signal) => drawing(version, target, rows, signal)));
}
