// Predicting a class, with the reasons, or a number: for one row, or a whole dataset.

import { askVersion, get, path } from "../../api.js";
import { bars, divergingBars } from "../../charts/bars.js";
import { fill, h } from "../../dom.js";
import { number, percent, range } from "../../format.js";
import { mapOf, packed, unpacked } from "../../links.js";
import { field, select } from "../../ui/forms.js";
import { warnings, warningsOf } from "../../ui/notices.js";
import { card, empty, facts } from "../../ui/parts.js";
import { action, answerPlace } from "../../ui/pending.js";
import { paged } from "../../ui/tables.js";
import { batchCard } from "./batch.js";
import { ofThisRow, rowFields } from "./row-fields.js";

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
    facts([["Median", number(median)], [`${100 * level}% interval`, range(...interval)]]),
  ];
}

const routeFor = ({ states }) => (states ? "classify" : "predict");

function prediction(answer, target, row) {
  const [{ label, probabilities, contributions, impossible }] = answer.results;
  if (impossible) return empty("This row is impossible", "The model gives these values together a probability of zero. Clear one of them.");
  const warned = warnings(warningsOf(answer).map((notice) => ({ ...notice, message: ofThisRow(notice.message) })));
  if (!target.states) return [estimate(answer, target), warned];
  const states = target.states.length > 8 ? target.states.toSorted((a, b) => probabilities[b] - probabilities[a]) : target.states;
  const claim = `${target.name} = ${label}`;
  return [
    h("p.verdict", { role: "status" }, h("strong", claim), " ", h("span", percent(probabilities[label]))),
    warned,
    paged(states, 8, (some) => bars(some.map((state) => [state, probabilities[state], undefined, state === label]))),
    explanation(contributions, row, claim),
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

export async function predictTab({ version, query, keep }) {
  const nodes = new Map(version.network.nodes.filter(({ auxiliary }) => !auxiliary).map((node) => [node.name, node]));
  const children = [...nodes.values()].filter(({ name }) => version.network.edges.some(([, child]) => child === name));
  const usual = version.target ?? version.metrics.validation?.target ?? (children.findLast(({ states }) => states) ?? children.at(-1))?.name;
  const target = select([...nodes.keys()], { value: nodes.has(query.get("target")) ? query.get("target") : usual, onchange: predict });
  const chosen = () => nodes.get(target.value);
  const observed = [...nodes.values()].filter(({ latent }) => !latent);
  const row = rowFields(observed, predict);
  const [result, truth] = [answerPlace(), h("p.hint")];
  const resumed = unpacked(query.get("row"));
  // These wait for a version that has their nodes.
  const unused = new Map([...resumed].filter(([name]) => !observed.some((node) => node.name === name)));
  const keepRow = () => keep({ target: target.value, row: packed(new Map([...unused, ...row.entered()])) });

  function predict(example) {
    const [values, node] = [row.values(target.value), chosen()];
    const known = example instanceof Map && example.get(node.name);
    fill(truth, known && `In the dataset, this row has ${node.name} = ${known}.`);
    keepRow();
    const mend = h("p.muted", "Mend the marked value to see a prediction.");
    return result.show(async (signal) => {
      if (row.markFaults()) return mend;
      const body = { target: node.name, rows: [Object.fromEntries(values)], ...(node.states && { explain: true }) };
      try {
        const answer = await askVersion(version, routeFor(node), body, signal);
        return [prediction(answer, node, values), unused.size > 0 && h("p.hint", `This version does not use ${[...unused.keys()].join(", ")}.`)];
      } catch (error) {
        if (row.blame(error)) return mend;
        throw error;
      }
    });
  }

  function show(values) {
    unused.clear();
    row.set(values);
    return predict(values);
  }

  async function takeRow() {
    const before = packed(row.entered());
    const example = await nextExample();
    if (packed(row.entered()) === before) show(example);
  }

  const nextExample = version.lineage.dataset && examples(version.lineage.dataset);
  const actions = [nextExample && action("Take a row of the data", takeRow), action("Clear", () => void show(new Map()), { class: "quiet" })];
  row.set(resumed);
  row.element.addEventListener("input", keepRow);
  predict();
  return [
    h(
      "div.halves",
      card({ title: "Row", about: "Leave out whatever you do not know.", actions }, h("div.fields", field("Column to predict", target)), row.element, truth),
      card({ title: "Prediction" }, result),
    ),
    await batchCard(version, () => ({ target: target.value, route: routeFor(chosen()) })),
  ];
}
