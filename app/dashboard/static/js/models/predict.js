// Classifying one row, with the reasons, or a whole dataset.

import { download, get, latestOnly, path, question, versionPath } from "../api.js";
import { bars, divergingBars } from "../charts/bars.js";
import { datasetOption, datasetsToOffer } from "../datasets/choices.js";
import { fill, h } from "../dom.js";
import { percent } from "../format.js";
import { mapOf, packed, unpacked } from "../links.js";
import { field, form, select, submit } from "../ui/forms.js";
import { action, card, empty, failure, toast, warnings } from "../ui/parts.js";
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

function prediction(answer, target, row) {
  const [{ label, probabilities, contributions, impossible }] = answer.results;
  if (impossible) return empty("This row is impossible", "The model gives these values together a probability of zero. Clear one of them.");
  const states = target.states.length > 8 ? target.states.toSorted((a, b) => probabilities[b] - probabilities[a]) : target.states;
  const claim = `${target.name} = ${label}`;
  return [
    h("p.verdict", { role: "status" }, h("strong", claim), " ", h("span", percent(probabilities[label]))),
    paged(states, 8, (some) => bars(some.map((state) => [state, probabilities[state], undefined, state === label]))),
    explanation(contributions, row, claim),
    warnings(answer.warnings, false),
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

function batchCard(version, datasets, target) {
  const dataset = select(datasets.map(datasetOption));
  async function onSubmit() {
    const options = { body: { dataset: dataset.value, target: target.value }, headers: { Accept: "text/csv" } };
    const warned = await download(`${version.model}-predictions.csv`, `${versionPath(version)}/classify`, options);
    if (warned) toast(`The predictions have warnings: ${warned.replaceAll("_", " ")}.`);
  }
  return card(
    { title: "Predict a whole dataset", about: "A CSV file with the label and the probabilities of each row, in order." },
    form({ onSubmit }, h("div.inline", field("Dataset", dataset, { name: "dataset" }), submit("Download predictions"))),
  );
}

export async function predictTab({ version, query, keep }) {
  const { nodes, edges } = version.network;
  const classes = nodes.filter(({ states }) => states).map(({ name }) => name);
  if (!classes.length) return h("div.card", empty("No node has states to predict", "Set evidence under Network to see each node’s mean and spread."));
  const usual = version.target ?? version.metrics.validation?.target ?? classes.findLast((name) => edges.some(([, child]) => child === name));
  const target = select(classes, { value: query.get("target") ?? usual, onchange: predict });
  const row = rowFields(nodes.filter(({ latent }) => !latent), predict);
  const [result, truth] = [h("div.stack"), h("p.hint")];
  const ask = latestOnly((signal, body) => question(`${versionPath(version)}/classify`, body, signal));

  async function predict(example) {
    const values = row.values(target.value);
    const known = example instanceof Map && example.get(target.value);
    fill(truth, known && `In the dataset, this row has ${target.value} = ${known}.`);
    keep({ target: target.value, row: packed(values) });
    result.ariaBusy = "true";
    try {
      const answer = await ask({ target: target.value, rows: [Object.fromEntries(values)], explain: true });
      fill(result, prediction(answer, nodes.find(({ name }) => name === answer.target), values));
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
    datasets.length > 0 && batchCard(version, datasets, target),
  ];
}
