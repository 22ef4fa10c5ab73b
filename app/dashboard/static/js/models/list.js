import { samplesCard } from "../datasets/samples.js";
import { uploadForm } from "../datasets/upload.js";
import { h } from "../dom.js";
import { GOALS } from "../fit/goals.js";
import { moment, number, percent, words } from "../format.js";
import { links } from "../links.js";
import { can } from "../session.js";
import { keepFresh, searchableList } from "../ui/lists.js";
import { card, empty, heading } from "../ui/parts.js";
import { table } from "../ui/tables.js";

const REFRESH_MILLISECONDS = 10000;

const aliases = ({ name, aliases }) =>
  h(
    "span.row.tight",
    Object.entries(aliases).map(([alias, version]) =>
      h("a.badge.accent", { href: links.version({ model: name, version }) }, `${alias} → ${version}`),
    ),
  );

const named = ({ name, description, tags }) => [
  h(
    "span.row.tight",
    h("a.name", { href: links.version({ model: name }), "data-key": `model ${name}` }, name),
    tags.map((tag) => h("a.badge", { href: links.list("models", { tag }), title: "Show the models with this tag" }, tag)),
  ),
  description && h("p.hint.brief", { title: description }, description),
];

const COLUMNS = [
  ["Name", named],
  ["Aliases", aliases],
  ["Method", ({ newest }) => words(newest.method), "wide-only"],
  ["Updated", ({ newest }) => moment(newest.created_at), "wide-only unbroken"],
  ["Parameters", ({ newest }) => number(newest.metrics.parameters), "number wide-only"],
  ["Accuracy", ({ newest }) => percent(newest.metrics.validation?.accuracy), "number wide-only"],
  ["Versions", ({ versions }) => number(versions), "number"],
];

const goal = ([task, [title, about]]) => h("a", { href: links.fit({ task }) }, h("strong", title), h("span", about));

export async function modelsPage(page) {
  const { query, signal } = page;
  const none = empty("No models yet", can("write") ? "Choose what you want to do." : "Making one needs a write key.");
  const filters = query.has("tag") ? [["tag", "Tag", [["", "Any tag"], query.get("tag")]]] : [];
  const about = { route: "/models", noun: "model", limit: 10, sortsByName: true, filters, none, link: (view) => links.list("models", view) };
  const list = await searchableList(page, about, (models) => table(COLUMNS, models));
  const isNew = list.isEmpty && can("write");
  if (!isNew) keepFresh(list, signal, () => REFRESH_MILLISECONDS);
  return [
    heading("Models", {
      about: isNew ? "There are none yet. Start with a table of your own, or with a sample." : "Bayesian networks that were learnt from your tables, or imported.",
      actions: can("write") && h("a.button", { href: links.import() }, "Import a network"),
    }),
    !isNew && h("div.card", list.element),
    can("write") && [card({ title: "What do you want to do?" }, h("div.choices", [...GOALS].map(goal)), uploadForm(signal)), samplesCard(signal)],
  ];
}
