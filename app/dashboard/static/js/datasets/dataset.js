import { get, patch, path, post, remove } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, datasetName, moment, number, percent } from "../format.js";
import { go, links } from "../links.js";
import { can, needs } from "../session.js";
import { draft, keepFields, keepView } from "../state.js";
import { field, form, submit } from "../ui/forms.js";
import { warnings } from "../ui/notices.js";
import { card, confirmed, disclosure, facts, heading, tiles } from "../ui/parts.js";
import { action } from "../ui/pending.js";
import { apiList, searchablePages, table } from "../ui/tables.js";
import { columnCard } from "./column.js";
import { Kinds, migrateLocalKinds } from "./kinds.js";
import { readingOptions } from "./upload.js";

const MOST_COLUMNS_ACROSS = 12;
const MOST_COLUMNS_IN_PREVIEW = 300;
const ROWS_IN_PREVIEW = 10;
const MARKS = { ",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "spaces", ".": "point" };

function rereading({ id, options: earlier }, signal) {
  if (!earlier) return h("p.muted", "An earlier release did not keep this file. Upload it again to read it differently.");
  const options = readingOptions(earlier);
  const kept = draft("reread", id);
  async function onSubmit() {
    const made = await post(path`/datasets/${id}/reread`, options.changes());
    kept.clear();
    if (!signal.aborted) go(links.dataset(made.id));
  }
  const about = h("p.hint", "This dataset stays as it is. The new one keeps its corrected kinds.");
  return keepFields(form({ onSubmit }, options.element, about, h("div", submit("Read again as a new dataset"))), kept);
}

function renaming({ id, name }, onRenamed) {
  const control = h("input", { value: name ?? "", maxlength: 200 });
  const onSubmit = async () => onRenamed(await patch(path`/datasets/${id}`, { name: control.value.trim() }));
  return form({ onSubmit }, field("New name", control, { name: "name" }), h("div", submit("Save the name")));
}

function reading(dataset, signal) {
  const { read, reread_from: source } = dataset;
  return card(
    { title: "How it was read" },
    facts([
      ["Read again from", source && h("a", { href: links.dataset(source) }, "the earlier dataset")],
      ["Format", [read.format, read.compression].filter(Boolean).join(", ")],
      ["Sheet", read.sheet],
      ["Encoding", read.encoding],
      ["Delimiter", MARKS[read.delimiter] ?? read.delimiter],
      ["Decimal mark", MARKS[read.decimal]],
      ["First row", read.header != null && (read.header ? "names the columns" : "is data")],
      ["Lines skipped", read.skip_rows > 0 && number(read.skip_rows)],
      ["Labels that differ in case", read.fold_case && "are merged"],
      ["Missing markers", h("span.row.tight", read.missing.map((marker) => h("code", marker || "empty")))],
    ]),
    can("write") && disclosure("Read it differently", rereading(dataset, signal)),
  );
}

function totals({ rows, columns }, kinds) {
  const having = (kind) => columns.filter((column) => kinds.of(column) === kind).length;
  const missing = columns.reduce((sum, column) => sum + column.missing, 0);
  return tiles([
    ["Rows", number(rows)],
    ["Categorical", number(having("categorical"))],
    ["Continuous", number(having("continuous"))],
    ["Ignored", number(having("ignored"))],
    ["Missing cells", percent(missing / (rows * columns.length))],
  ]);
}

async function preview({ id, columns, read }, { query, signal }) {
  const names = columns.slice(0, MOST_COLUMNS_IN_PREVIEW).map(({ name }) => name);
  const turned = names.length > MOST_COLUMNS_ACROSS;
  let after = query.getAll("after");
  const cell = (value) =>
    value == null || read.missing.includes(value) ? h("span.missing", value ?? "empty") : h("span", { title: value }, value);
  function draw(rows) {
    if (!turned) return table(names.map((name) => [name, (row) => cell(row[name]), "cell"]), rows);
    const own = rows.map((row, at) => [`Row ${number(Number(after.at(-1) ?? 0) + at + 1)}`, (name) => cell(row[name]), "cell"]);
    return h("div.turned", table([["Column", (name) => h("strong", { title: name }, name), "cell"], ...own], names));
  }
  const onTurn = (cursors) => signal.aborted || keepView(links.dataset(id, { after: (after = cursors) }));
  const list = await apiList(path`/datasets/${id}/rows`, { limit: ROWS_IN_PREVIEW }, draw, { after, onTurn });
  const about = names.length < columns.length ? `The first ${counted(names.length, "column")}, one on each line.` : turned && "Each line is a column.";
  return card({ title: "Rows", about }, list.element);
}

async function erase(dataset) {
  const consequence = "Models that were fitted on it stay. This cannot be undone.";
  if (!(await confirmed(`Delete ${datasetName(dataset)}?`, consequence, "Delete"))) return;
  await remove(path`/datasets/${dataset.id}`);
  go(links.datasets);
}

export async function datasetPage({ parts: [id], query, signal }) {
  const dataset = await get(path`/datasets/${id}`);
  const lost = (await migrateLocalKinds(dataset)) ?? [];
  const kinds = new Kinds(dataset);
  const summary = h("div", totals(dataset, kinds));
  const recount = () => fill(summary, totals(dataset, kinds));
  const cards = (columns) => h("div.columns", columns.map((c) => columnCard(c, dataset.rows, kinds, recount)));
  const top = heading(datasetName(dataset), {
    above: h("a", { href: links.datasets }, "Datasets"),
    about: `Uploaded ${moment(dataset.created_at)}`,
    actions: [
      action("Delete", () => erase(dataset), needs("admin")),
      can("write") && h("a.button.primary", { href: links.fit({ dataset: id }) }, "Fit a model"),
    ],
  });
  function onRenamed({ name }) {
    dataset.name = name;
    fill(top.querySelector("h1"), datasetName(dataset));
  }
  // Before the warnings, which name its controls.
  const read = reading(dataset, signal);
  return [
    top,
    warnings([...lost, ...dataset.warnings], id),
    summary,
    card(
      { title: "Columns", about: "Each kind is a guess. A correction is saved, and applies to every later fit." },
      searchablePages(dataset.columns, 24, "Find a column", cards),
    ),
    read,
    can("write") && disclosure("Rename", renaming(dataset, onRenamed)),
    await preview(dataset, { query, signal }),
  ];
}
