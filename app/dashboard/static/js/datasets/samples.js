// The service's sample tables, each with a fit that is worth trying on it.

import { get, path, post } from "../api.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { go, links } from "../links.js";
import { card } from "../ui/parts.js";
import { action, later } from "../ui/pending.js";

const LEAVING = { model: "customers", method: "classifier", target: "Left", validate: { folds: 5 } };
const COURSE = [["Course", "Salary"], ...["Degree", "Experience"].flatMap((cause) => [[cause, "Course"], [cause, "Salary"]])];

/** name: its table. fitted: the table to fit, if that is another. purpose: is given its dataset's id. */
export const SAMPLES = [
  { name: "customers", title: "Predict who leaves", request: LEAVING },
  { name: "homes", title: "Predict a price", request: { model: "homes", method: "regressor", target: "Price", validate: { folds: 5 } } },
  { name: "shoppers", title: "Find groups and fill gaps", request: { model: "shoppers", method: "joint" } },
  { name: "sales", title: "Forecast sales", request: { model: "sales", method: "joint", time: ["Day"] } },
  {
    name: "courses",
    title: "Weigh a course’s effect",
    request: { model: "courses", method: "bayesian", graph: { edges: COURSE } },
    purpose: (dataset) => ({ tab: "causes", query: { treatment: "Course", outcome: "Salary", dataset } }),
  },
  {
    name: "customers-later",
    fitted: "customers",
    title: "Notice drift",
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
  function offer({ name, fitted, title }) {
    async function start() {
      const dataset = [];
      for (const table of [fitted, name].filter(Boolean)) dataset.push(await stored(tables.get(table)));
      if (!signal.aborted) go(links.fit({ sample: name, dataset }));
    }
    const { description, rows } = tables.get(name);
    return h("li", h("p.muted", `${description} ${counted(rows, "row")}.`), action(title, start));
  }
  return h("ul.samples", SAMPLES.map(offer));
}

export const samplesCard = (signal) =>
  card({ title: "No table at hand?", about: "Try a made-up one. Each opens a form that is ready to start." }, later(() => offers(signal)));
