import { get, path } from "../api.js";
import { uploadForm } from "../datasets/upload.js";
import { h } from "../dom.js";
import { moment, number, percent, words } from "../format.js";
import { links } from "../links.js";
import { can } from "../session.js";
import { card, empty, heading } from "../ui/parts.js";
import { listed, table } from "../ui/tables.js";

const STEPS = [
  ["Upload a table", "See how it was read, and what each column holds."],
  ["Fit a model", "Predict a column, discover a graph or draw your own."],
  ["Ask it questions", "Set evidence, and see every probability move."],
];

const aliases = ({ name, aliases }) =>
  h(
    "span.row.tight",
    Object.entries(aliases).map(([alias, version]) =>
      h("a.badge.accent", { href: links.version({ model: name, version }) }, `${alias} → ${version}`),
    ),
  );

const COLUMNS = [
  ["Name", ({ name }) => h("a.name", { href: links.version({ model: name }) }, name)],
  ["Aliases", aliases],
  ["Method", ({ newest }) => words(newest.method), "wide-only"],
  ["Updated", ({ newest }) => moment(newest.created_at), "wide-only"],
  ["Parameters", ({ newest }) => number(newest.metrics.parameters), "number wide-only"],
  ["Accuracy", ({ newest }) => percent(newest.metrics.validation?.accuracy), "number wide-only"],
  ["Versions", ({ versions }) => number(versions), "number"],
];

async function withNewest(model) {
  const { items } = await get(path`/models/${model.name}/versions`, { order: "newest", limit: 1 });
  return { ...model, newest: items[0] };
}

export async function modelsPage({ signal }) {
  const next = can("write") ? "Start with a table, or import a network from another program." : "Making one needs a write key.";
  const list = await listed("/models", { order: "newest", limit: 10 }, async (models) =>
    models.length ? table(COLUMNS, await Promise.all(models.map(withNewest))) : empty("No models yet", next),
  );
  const steps = h("ol.steps", STEPS.map(([title, text]) => h("li", h("strong", title), h("span.muted", text))));
  return [
    heading("Models", {
      about: "Bayesian networks that were learnt from your tables, or imported.",
      actions: can("write") && h("a.button", { href: links.import() }, "Import a network"),
    }),
    h("div.card", list.element),
    can("write") && card({ title: "Make a model" }, h("div.start", steps, uploadForm(signal))),
  ];
}
