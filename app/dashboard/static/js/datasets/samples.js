// The service's sample tables, each with a fit that is worth trying on it.

import { get, path, post } from "../api.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { go, links } from "../links.js";
import { card } from "../ui/parts.js";
import { action, later } from "../ui/pending.js";

const COURSE = [["Course", "Salary"], ...["Degree", "Experience"].flatMap((cause) => [[cause, "Course"], [cause, "Salary"]])];
const nodes = (columns, name, states) => [...columns.map((column) => ({ name: column })), { name, states, latent: true }];
const GROUPS = {
  nodes: nodes(["Age", "Items", "Spent", "Channel", "Pays"], "Group", ["1", "2", "3"]),
  edges: [...["Age", "Items", "Channel"].map((child) => ["Group", child]), ["Items", "Spent"], ["Channel", "Pays"]],
};
const SPELLS = {
  nodes: nodes(["Temperature", "Sold"], "Spell", ["1", "2"]),
  edges: [["Spell", "Sold"]],
  lagged_edges: [["Spell", "Spell", 1], ["Sold", "Sold", 1], ["Temperature", "Temperature", 1], ["Temperature", "Sold", 1]],
};

/** tables: the one to fit, and then one to ask about. purpose: is given the id of the last. */
export const SAMPLES = [
  { title: "Predict who leaves", tables: ["customers"], request: { model: "customers", method: "classifier", target: "Left", validate: { folds: 5 } } },
  { title: "Predict a price", tables: ["homes"], request: { model: "homes", method: "regressor", target: "Price", validate: { folds: 5 } } },
  { title: "Fill the gaps", tables: ["shoppers"], request: { model: "shoppers", method: "joint" } },
  { title: "Find hidden groups", tables: ["shoppers"], request: { model: "shopper-groups", method: "em", graph: GROUPS } },
  { title: "Forecast sales", tables: ["sales"], request: { model: "sales", method: "joint", time: ["Day"] } },
  { title: "Find busy spells", tables: ["sales"], request: { model: "sales-spells", method: "em", time: ["Day"], graph: SPELLS } },
  {
    title: "Weigh a course’s effect",
    tables: ["courses"],
    request: { model: "courses", method: "bayesian", graph: { edges: COURSE } },
    purpose: (dataset) => ({ tab: "causes", query: { treatment: "Course", outcome: "Salary", dataset } }),
  },
  {
    title: "Notice drift",
    tables: ["customers", "customers-later"],
    request: { model: "customers-watched", method: "structure" },
    purpose: (dataset) => ({ tab: "drift", query: { dataset } }),
  },
];

/** Its dataset's id. A second try does not store it again. */
async function stored({ name, rows }) {
  const { items } = await get("/datasets", { q: `sample-${name}` });
  const same = items.find((dataset) => dataset.name === `sample-${name}` && dataset.rows === rows);
  return (same ?? (await post(path`/sample-tables/${name}`))).id;
}

async function offers(signal) {
  const tables = new Map((await get("/sample-tables")).items.map((table) => [table.name, table]));
  function offer({ title, tables: names, request }) {
    async function start() {
      const dataset = [];
      for (const name of names) dataset.push(await stored(tables.get(name)));
      if (!signal.aborted) go(links.fit({ sample: request.model, dataset }));
    }
    const { description, rows } = tables.get(names.at(-1));
    return h("li", action(title, start), h("p.muted", `${description} ${counted(rows, "row")}.`));
  }
  return h("ul.samples", SAMPLES.map(offer));
}

export const samplesCard = (signal) =>
  card({ title: "No table at hand?", about: "Try a made-up one. Each opens a form that is ready to start." }, later(() => offers(signal)));
