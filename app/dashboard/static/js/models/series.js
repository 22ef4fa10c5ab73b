// A dynamic version on a dataset: where one node has been, and where it is going.

import { askVersion } from "../api.js";
import { datasetsToOffer } from "../datasets/choices.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { nodeTitle } from "../network/annotations.js";
import { seriesReport } from "../series/report.js";
import { entries, questionForm } from "../ui/asking.js";
import { field, select } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { card } from "../ui/parts.js";
import { action } from "../ui/pending.js";
import { savedRows } from "./rows/download.js";
import { UNKNOWN_CODES } from "./rows/field.js";
import { OF_TIME, levelChoice, moreOptions, rowsWithOptions } from "./rows/options.js";

const USUAL_STEPS = 24;
const MOST_STEPS = 1000;
const HISTORIES = [50, 100, 300, 1000].map((rows) => [rows, counted(rows, "row")]);
const INNER_LEVELS = [0.5, 0.8];
const DOWNLOADS = [
  ["smooth", "Smoothed history", "smoothed"],
  ["decode", "Most probable path", "path"],
  ["forecast", "Forecast", "forecast"],
];

/** Asks a version. The last answer of each route and level is kept, since it covers every series. */
function rememberingAsker(version) {
  const last = new Map();
  return async (route, body, signal) => {
    const [slot, key] = [`${route} ${body.level}`, JSON.stringify(body)];
    if (last.get(slot)?.key !== key) last.set(slot, { key, found: await askVersion(version, route, body, signal) });
    return last.get(slot).found;
  };
}

function downloadsCard(version, rows, request) {
  const file = savedRows(version, "series");
  const button = ([route, label, what]) => action([icon("download"), label], () => file.save(route, request(route), what, rows.dataset()));
  return card({ title: "Download", about: "Every node and every series, as CSV." }, h("div.row", DOWNLOADS.map(button)), file.element);
}

export async function seriesTab({ version, query, keep }) {
  // Of several datasets, a forecast goes on from the last.
  const ownRows = version.lineage.datasets?.at(-1) ?? version.lineage.dataset;
  const saved = { dataset: ownRows, ...Object.fromEntries(query) };
  const rows = rowsWithOptions(await datasetsToOffer(saved.dataset), saved, [...OF_TIME, "id_column"]);
  const nodes = version.network.nodes.filter(({ calendar }) => !calendar);
  const hiddens = nodes.filter(({ latent, states }) => latent && states);
  const first = nodes.find(({ latent, states }) => !latent && !states) ?? nodes.find(({ latent }) => !latent);
  const node = select(nodes.map((own) => [own.name, nodeTitle(own)]), { value: saved.node ?? first?.name });
  const regimes = select([...hiddens.map((own, at) => [at, nodeTitle(own)]), ["none", "Not shown"]], { value: saved.regimes });
  const steps = h("input", { type: "number", min: 1, max: MOST_STEPS, required: true, value: saved.ahead ?? USUAL_STEPS });
  const level = levelChoice(saved.level ?? 0.9);
  const history = select(HISTORIES, { value: saved.history ?? 300 });
  const sequence = select([saved.series ?? ""]);
  const sequenceField = Object.assign(field("Series", sequence), { hidden: true });
  const askCached = rememberingAsker(version);

  function request(route) {
    const { id_column, ...read } = rows.values();
    const own = { smooth: { id_column, level: +level.value }, decode: { id_column }, forecast: { level: +level.value, steps: steps.valueAsNumber } };
    return { ...read, ...own[route] };
  }

  function offerSequences({ results }) {
    const names = [...new Set(results.map((each) => String(each.sequence ?? "")))];
    const chosen = names.includes(sequence.value) ? sequence.value : names[0];
    fill(sequence, names.map((name) => h("option", { value: name, selected: name === chosen }, name)));
    sequenceField.hidden = names.length < 2;
  }

  async function answer(signal) {
    if (!rows.dataset()) return h("p.muted", "A forecast goes on from a dataset’s rows. Choose one, or upload one.");
    const [own, hidden] = [nodes.find(({ name }) => name === node.value), hiddens[regimes.value]];
    const [past, ahead, mostRows] = [request("smooth"), request("forecast"), +history.value];
    const smoothed = await askCached("smooth", { ...past, targets: [own.name, hidden?.name].filter(Boolean) }, signal);
    const forecasts = [];
    for (const each of [...INNER_LEVELS.filter((inner) => !own.states && inner < ahead.level), ahead.level]) {
      forecasts.push(await askCached("forecast", { ...ahead, targets: [own.name], level: each }, signal));
    }
    offerSequences(forecasts[0]);
    return seriesReport({ node: own, hidden, sequence: sequence.value, mostRows }, smoothed, forecasts);
  }

  function remember() {
    const view = { node: node.value, series: sequence.value, ahead: steps.value, level: level.value, history: history.value };
    const read = { ...entries(rows.element), ...entries(rows.options) };
    // Otherwise the next version, fitted on later rows, would forecast from this one's.
    if (read.dataset === ownRows) delete read.dataset;
    keep({ ...read, ...view, regimes: hiddens.length ? regimes.value : null });
    downloads.hidden = !rows.dataset() || !steps.validity.valid;
  }

  const downloads = downloadsCard(version, rows, request);
  const { element, ask } = questionForm(
    { answer, remember, codes: UNKNOWN_CODES },
    rows.element,
    h(
      "div.fields.narrow",
      h("div.double", field("Node", node)),
      sequenceField,
      field("Steps ahead", steps, { name: "steps" }),
      field("Interval", level, { name: "level" }),
      field("History", history),
      hiddens.length > 0 && field("Regimes", regimes),
    ),
    moreOptions(rows.hasOptions, rows.options),
  );
  element.firstChild.addEventListener("change", ({ target }) => target.type === "file" || ask());
  ask();
  return [card({ title: "History and forecast" }, element), downloads];
}
