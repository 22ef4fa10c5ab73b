// Predicting a class, with the reasons, or a number: for one row, or a whole dataset.

import { download, get, latestOnly, path, question, versionPath } from "../api.js";
import { bars, divergingBars } from "../charts/bars.js";
import { datasetOption, datasetsToOffer } from "../datasets/choices.js";
import { fill, h } from "../dom.js";
import { number, percent } from "../format.js";
import { mapOf, packed, unpacked } from "../links.js";
import { field, form, select, submit } from "../ui/forms.js";
import { failure, warnings } from "../ui/notices.js";
import { card, empty, facts, toast } from "../ui/parts.js";
import { action } from "../ui/pending.js";
import { paged } from "../ui/tables.js";
import { rowFields } from "./row-fields.js";

function explanation(contributions, row, claim) {
  const reasons = [...mapOf(contributions)].sort(([, a], [, b]) => Math.abs(b ?? 1e9) - Math.abs(a ?? 1e9));
  if (!reasons.length) return h("p.muted", "Nothing is known of this row yet, so these are the overall chances. Fill in what you know.");
  const item = ([name, value]) => [[name, h("span.muted", ` = ${row.get(name)}`)], value ?? Infinity];
  const largest = Math.max(...reasons.map(([, value]) => Math.abs(value)));
  return [
    h("h3", "Why"),
    h("p.hint", `What knowing each value adds to the log-odds of ${claim}.`),
    h("div.reasons", paged(reasons.map(item), 12, (some) => divergingBars(some, largest))),
  ];
}

function estimate({ results: [{ mean, sd, median, interval }], level }, target) {
  return [
    h("p.verdict", { role: "status" }, h("strong", `${target.name} ≈ ${number(mean)}`), " ", h("span", `± ${number(sd)}`)),
    facts([["Median", number(median)], [`${100 * level}% interval`, interval.map(number).join(" to ")]]),
  ];
}

const routeFor = ({ states }) => (states ? "classify" : "predict");

function prediction(answer, target, row) {
  const [{ label, probabilities, contributions, impossible }] = answer.results;
  if (impossible) return empty("This row is impossible", "The model gives these values together a probability of zero. Clear one of them.");
  if (!target.states) return [estimate(answer, target), warnings(answer.warnings)];
  const states = target.states.length > 8 ? target.states.toSorted((a, b) => probabilities[b] - probabilities[a]) : target.states;
  const claim = `${target.name} = ${label}`;
  return [
    h("p.verdict", { role: "status" }, h("strong", claim), " ", h("span", percent(probabilities[label]))),
    paged(states, 8, (some) => bars(some.map((state) => [state, probabilities[state], undefined, state === label]))),
    explanation(contributions, row, claim),
    warnings(answer.warnings),
  ];
}

/** A function that gives the dataset's rows in turn, without the cells that are missing. */
function examples(id) {
  let [cursor, about] = [null, null];
  return async () => {
    about ??= await get(path`/datasets/${id}`);
    const { items, next } = await get(path`/datasets/${id}/rows`, { limit: 1, cursor });
    cursor = next;
    return new Map([...mapOf(items[0])].filter(([, cell]) => cell != null && !about.read.missing.includes(cell)));
  };
}

function batchCard(version, datasets, chosen) {
  const dataset = select(datasets.map(datasetOption));
  async function onSubmit() {
    const options = { body: { dataset: dataset.value, target: chosen().name }, headers: { Accept: "text/csv" } };
    const { warnings: warned } = await download(`${version.model}-predictions.csv`, `${versionPath(version)}/${routeFor(chosen())}`, options);
    for (const { message } of warned) toast(message);
  }
  return card(
    { title: "Predict a whole dataset", about: "A CSV file with the prediction for each row, in order." },
    form({ onSubmit }, h("div.inline", field("Dataset", dataset, { name: "dataset" }), submit("Download predictions"))),
  );
}

export async function predictTab({ version, query, keep }) {
  const nodes = new Map(version.network.nodes.filter(({ auxiliary }) => !auxiliary).map((node) => [node.name, node]));
  const children = [...nodes.values()].filter(({ name }) => version.network.edges.some(([, child]) => child === name));
  const usual = version.target ?? version.metrics.validation?.target ?? (children.findLast(({ states }) => states) ?? children.at(-1))?.name;
  const target = select([...nodes.keys()], { value: query.get("target") ?? usual, onchange: predict });
  const chosen = () => nodes.get(target.value);
  const row = rowFields([...nodes.values()].filter(({ latent }) => !latent), predict);
  const [result, truth] = [h("div.stack"), h("p.hint")];
  const ask = latestOnly((signal, body) => question(`${versionPath(version)}/${routeFor(chosen())}`, body, signal));

  async function predict(example) {
    const values = row.values(target.value);
    const known = example instanceof Map && example.get(target.value);
    fill(truth, known && `In the dataset, this row has ${target.value} = ${known}.`);
    keep({ target: target.value, row: packed(values) });
    result.ariaBusy = "true";
    try {
      const answer = await ask({ target: target.value, rows: [Object.fromEntries(values)], ...(chosen().states && { explain: true }) });
      fill(result, prediction(answer, nodes.get(answer.target), values));
    } catch (error) {
      fill(result, row.blame(error) ? h("p.muted", "Mend the marked value to see a prediction.") : failure(error));
    }
    result.ariaBusy = "false";
  }

  function show(values) {
    row.set(values);
    return predict(values);
  }

  const nextExample = version.lineage.dataset && examples(version.lineage.dataset);
  const actions = [
    nextExample && action("Take a row of the data", async () => show(await nextExample())),
    action("Clear", () => show(new Map()), { class: "quiet" }),
  ];
  row.set(unpacked(query.get("row")));
  const [datasets] = await Promise.all([datasetsToOffer(), predict()]);
  return [
    h(
      "div.halves",
      card({ title: "Row", about: "Leave out whatever you do not know.", actions }, h("div.fields", field("Column to predict", target)), row.element, truth),
      card({ title: "Prediction" }, result),
    ),
    datasets.length > 0 && batchCard(version, datasets, chosen),
  ];
}
