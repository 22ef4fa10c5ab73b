import { h } from "../dom.js";
import { datasetName, moment, number } from "../format.js";
import { links } from "../links.js";
import { can } from "../session.js";
import { card, empty, heading } from "../ui/parts.js";
import { listed, table } from "../ui/tables.js";
import { uploadForm } from "./upload.js";

const COLUMNS = [
  ["Name", (dataset) => h("a.name", { href: links.dataset(dataset.id) }, datasetName(dataset))],
  ["Rows", ({ rows }) => number(rows), "number"],
  ["Columns", ({ columns }) => number(columns.length), "number"],
  ["Format", ({ read }) => read.format, "wide-only"],
  ["Uploaded", ({ created_at }) => moment(created_at), "wide-only"],
];

export async function datasetsPage({ signal }) {
  const next = can("write") ? "Drop a file above to add the first." : "Adding one needs a write key.";
  const list = await listed("/datasets", { order: "newest", limit: 20 }, (items) =>
    items.length ? table(COLUMNS, items) : empty("No datasets yet", next),
  );
  return [
    heading("Datasets", { about: "The tables that models learn from. Their rows never change." }),
    can("write") && uploadForm(signal),
    card({ title: "Uploaded" }, list.element),
  ];
}
