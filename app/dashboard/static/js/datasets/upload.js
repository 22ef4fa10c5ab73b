// Uploading a table, with the options for a file that is not read rightly by itself.

import { upload } from "../api.js";
import { h } from "../dom.js";
import { go, links } from "../links.js";
import { fileForm } from "../ui/drop.js";
import { field, select } from "../ui/forms.js";
import { disclosure } from "../ui/parts.js";

const RECOGNISE = ["", "Recognise"];
const text = (placeholder = "Recognise") => h("input", { placeholder });
const count = () => h("input", { type: "number", min: 0, placeholder: "Recognise" });

/** The last upload: its dataset's `id`, its `file` and its `options`, so it can be read again. */
export const lastUpload = {};

export function readingOptions(chosen = {}) {
  const options = [
    ["delimiter", "Delimiter", select([RECOGNISE, "comma", "semicolon", "tab", "pipe", "space"])],
    ["quote", "Quotes around cells", select([RECOGNISE, "double", "single"])],
    ["decimal", "Decimal mark", select([RECOGNISE, [".", "point"], [",", "comma"]])],
    ["encoding", "Encoding", text()],
    ["header", "First row", select([RECOGNISE, ["true", "names the columns"], ["false", "is data"]])],
    ["columns", "Column names", text("From the file"), "With commas between them."],
    ["missing", "Missing markers", text("?, NA, N/A, NaN, null"), "With commas between them."],
    ["skip_rows", "Lines above the table", count()],
    ["skip_footer", "Rows to drop at the end", count()],
    ["sheet", "Sheet", text("The first table")],
    ["fold_case", "Labels that differ in case", select([["", "stay apart"], ["true", "are merged"]])],
  ];
  for (const [name, , control] of options) control.value = chosen[name] ?? "";
  return {
    element: h("div.fields", options.map(([name, label, control, hint]) => field(label, control, { name, hint }))),
    values: () => Object.fromEntries(options.map(([name, , control]) => [name, control.value])),
  };
}

export async function store(file, options, onProgress, signal) {
  const query = { ...options, name: file.name.slice(0, 200) };
  const { id } = await upload("/datasets", file, query, onProgress);
  Object.assign(lastUpload, { id, file, options });
  if (!signal.aborted) go(links.dataset(id));
}

export function uploadForm(signal) {
  const options = readingOptions();
  return fileForm({
    title: "Drop a table here",
    about: "CSV or other delimited text, Excel, Parquet, JSON or ARFF",
    send: (file, onProgress) => store(file, options.values(), onProgress, signal),
    after: disclosure("Reading options", options.element),
  });
}
