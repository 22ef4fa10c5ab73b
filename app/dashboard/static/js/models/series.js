// A dynamic version on a dataset: where one node has been, and where it is going.

import { download, latestOnly, question, versionPath } from "../api.js";
import { instant, timeText, timeline } from "../charts/timeline.js";
import { datasetOption, datasetsToOffer } from "../datasets/choices.js";
import { fill, h } from "../dom.js";
import { counted, number, percent } from "../format.js";
import { links } from "../links.js";
import { nodeTitle } from "../network/annotations.js";
import { field, select } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { failure, warnings } from "../ui/notices.js";
import { card, empty, toast } from "../ui/parts.js";
import { action, later } from "../ui/pending.js";
import { paged, table } from "../ui/tables.js";

const ROWS_SHOWN = 300;
const USUAL_STEPS = 24;
const MOST_STEPS = 1000;
const LEVEL = 0.9;
const DOWNLOADS = { smooth: "Smoothed history", decode: "Most probable path", forecast: "Forecast" };

function forecastTable({ name, states }, ahead) {
  const likeliest = ({ marginals }) => Object.entries(marginals[name]).reduce((best, other) => (other[1] > best[1] ? other : best));
  const figures = states
    ? [
        ["Most probable state", (step) => likeliest(step)[0]],
        ["Probability", (step) => percent(likeliest(step)[1]), "number"],
      ]
    : [
        ["Mean", ({ moments }) => number(moments[name].mean), "number"],
        [`${100 * LEVEL}% interval`, ({ intervals }) => intervals[name].map(number).join(" to "), "number"],
      ];
  const when = ahead[0].time == null ? [] : [["Time", ({ time }) => timeText(time)]];
  return paged(ahead, 8, (some) => table([["Step", ({ step }) => number(step)], ...when, ...figures], some));
}

function report(node, smoothed, forecast, sequence) {
  const [rows, ahead] = [smoothed, forecast].map(({ results }) => results.filter((each) => (each.sequence ?? "") === sequence));
  // Results are in the dataset's order, which need not be that of time.
  const past = rows.sort((a, b) => instant(a.time) - instant(b.time) || 0).slice(-ROWS_SHOWN);
  const notices = new Map([...smoothed.warnings, ...forecast.warnings].map((notice) => [notice.message, notice]));
  const shown = past.length < rows.length ? `The last ${number(past.length)} of ${counted(rows.length, "row")}` : counted(rows.length, "row");
  return [
    warnings([...notices.values()]),
    past.length > 0 && ahead.length > 0
      ? [timeline(node, past, ahead, LEVEL), h("p.hint", `${shown}. The forecast begins at the dashed line.`), forecastTable(node, ahead)]
      : h("p.muted", "This dataset has no rows to go on from."),
  ];
}

export async function seriesTab({ version, query, keep }) {
  const datasets = await datasetsToOffer(query.get("dataset") ?? version.lineage.dataset).catch(() => datasetsToOffer());
  if (!datasets.length) return h("div.card", empty("No series to show", "A forecast goes on from a dataset’s rows.", h("a.button", { href: links.datasets }, "Upload a dataset")));
  const nodes = version.network.nodes.filter(({ calendar }) => !calendar);
  const first = nodes.find(({ latent, states }) => !latent && !states) ?? nodes.find(({ latent }) => !latent);
  const wanted = query.get("dataset") ?? version.lineage.dataset;
  const offered = datasets.map(datasetOption);
  // Another dataset is seldom of this model's columns, so none is guessed.
  const dataset = select(datasets.some(({ id }) => id === wanted) ? offered : [["", "Choose a dataset"], ...offered], { value: wanted, onchange: show });
  const node = select(nodes.map((own) => [own.name, nodeTitle(own)]), { value: query.get("node") ?? first?.name, onchange: show });
  const steps = h("input", { type: "number", min: 1, max: MOST_STEPS, required: true, value: query.get("ahead") ?? USUAL_STEPS, onchange: show });
  const sequence = select([query.get("series") ?? ""], { onchange: show });
  const sequenceField = field("Series", sequence);
  sequenceField.hidden = true;
  const place = h("div");

  // The last answer of each route is kept, since it covers every series.
  const last = new Map();
  async function answer(route, body, signal) {
    const key = JSON.stringify(body);
    if (last.get(route)?.key !== key) last.set(route, { key, found: await question(`${versionPath(version)}/${route}`, body, signal) });
    return last.get(route).found;
  }

  const ask = latestOnly(async (signal) => {
    const own = nodes.find(({ name }) => name === node.value);
    const body = { dataset: dataset.value, targets: [own.name], level: LEVEL };
    const [smoothed, forecast] = await Promise.all([answer("smooth", body, signal), answer("forecast", { ...body, steps: steps.valueAsNumber }, signal)]);
    const names = [...new Set(forecast.results.map((each) => each.sequence ?? ""))];
    const chosen = names.includes(sequence.value) ? sequence.value : names[0];
    fill(sequence, names.map((name) => h("option", { value: name, selected: name === chosen }, name)));
    sequenceField.hidden = names.length < 2;
    return report(own, smoothed, forecast, chosen);
  });

  function show() {
    keep({ dataset: dataset.value, node: node.value, series: sequence.value, ahead: steps.value });
    ask.giveUp();
    downloads.hidden = !dataset.value || !steps.validity.valid;
    if (!steps.validity.valid) fill(place, failure(new Error(`Give a whole number of steps ahead, from 1 to ${number(MOST_STEPS)}.`)));
    else fill(place, dataset.value && later(() => ask()));
  }

  async function save(route) {
    const own = { smooth: { level: LEVEL }, forecast: { level: LEVEL, steps: steps.valueAsNumber } }[route];
    const options = { body: { dataset: dataset.value, ...own }, headers: { Accept: "text/csv" } };
    const { warnings: warned } = await download(`${version.model}-${route}.csv`, `${versionPath(version)}/${route}`, options);
    for (const { message } of warned) toast(message);
  }
  const downloads = card(
    { title: "Download", about: "Every node and every series, as CSV." },
    h("div.row", Object.entries(DOWNLOADS).map(([route, label]) => action([icon("download"), label], () => save(route)))),
  );

  show();
  return [
    card({ title: "History and forecast" }, h("div.inline", field("Dataset", dataset), field("Node", node), sequenceField, field("Steps ahead", steps)), place),
    downloads,
  ];
}
