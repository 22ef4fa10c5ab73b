import { h } from "../dom.js";
import { datasetName, moment, number } from "../format.js";
import { links } from "../links.js";
import { can } from "../session.js";
import { searchableList } from "../ui/lists.js";
import { card, empty, heading } from "../ui/parts.js";
import { table } from "../ui/tables.js";
import { samplesCard } from "./samples.js";
import { uploadForm } from "./upload.js";

const COLUMNS = [
  ["Name", (dataset) => h("a.name", { href: links.dataset(dataset.id) }, datasetName(dataset))],
  ["Rows", ({ rows }) => number(rows), "number"],
  ["Columns", ({ columns }) => number(columns.length), "number"],
  ["Format", ({ read }) => read.format, "wide-only"],
  ["Uploaded", ({ created_at }) => moment(created_at), "wide-only unbroken"],
];

export async function datasetsPage(page) {
  const next = can("write") ? "Drop a file above to add the first." : "Adding one needs a write key.";
  const about = { route: "/datasets", noun: "dataset", limit: 20, sortsByName: true, none: empty("No datasets yet", next) };
  const list = await searchableList(page, { ...about, link: (view) => links.list("datasets", view) }, (items) => table(COLUMNS, items));
  return [
    heading("Datasets", { about: "The tables that models learn from. Their rows never change." }),
    can("write") && uploadForm(page.signal),
    card({ title: "Uploaded" }, list.element),
    can("write") && samplesCard(page.signal),
  ];
}
