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

const DELIMITERS = { ",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space" };
const DEFAULT_MARKERS = ["?", "NA", "N/A", "NaN", "null"];

const items = (text) => text.split(",").map((item) => item.trim());

/** A field's text as JSON has it. Null leaves the option to be recognised. */
function typed(name, text) {
  if (name === "missing") return items(text).filter(Boolean);
  if (name === "fold_case") return text === "true";
  if (text === "") return null;
  if (name === "columns") return items(text);
  if (name === "header") return text === "true";
  return name.startsWith("skip_") ? Number(text) : text;
}

/** earlier: a dataset's `options`. The markers in force are written out, so that one more adds to them. */
export function readingOptions(earlier = {}) {
  const delimiter = DELIMITERS[earlier.delimiter] ?? earlier.delimiter;
  const delimiters = new Set([...Object.values(DELIMITERS), delimiter].filter(Boolean));
  const shown = { ...earlier, delimiter, missing: (earlier.missing ?? DEFAULT_MARKERS).filter(Boolean) };
  const options = [
    ["delimiter", "Delimiter", select([RECOGNISE, ...delimiters])],
    ["quote", "Quotes around cells", select([RECOGNISE, "double", "single"])],
    ["decimal", "Decimal mark", select([RECOGNISE, [".", "point"], [",", "comma"]])],
    ["encoding", "Encoding", text()],
    ["header", "First row", select([RECOGNISE, ["true", "names the columns"], ["false", "is data"]])],
    ["columns", "Column names", text("From the file"), "With commas between them."],
    ["missing", "Missing markers", text("Only empty cells"), "With commas between them. Only these count."],
    ["skip_rows", "Lines above the table", count()],
    ["skip_footer", "Rows to drop at the end", count()],
    ["sheet", "Sheet", text("The first table")],
    ["fold_case", "Labels that differ in case", select([["", "stay apart"], ["true", "are merged"]])],
  ];
  for (const [name, , control] of options) control.value = [shown[name] ?? ""].flat().join(", ");
  const before = new Map(options.map(([name, , control]) => [name, control.value]));
  return {
    element: h("div.fields", options.map(([name, label, control, hint]) => field(label, control, { name, hint }))),
    changes: () =>
      Object.fromEntries(
        options
          .filter(([name, , control]) => control.value !== before.get(name))
          .map(([name, , control]) => [name, typed(name, control.value)]),
      ),
  };
}

async function store(file, options, onProgress, signal) {
  // The last comma keeps a list of no markers from being left out of the query.
  const missing = options.missing && `${options.missing.join(",")},`;
  const query = { ...options, missing, name: file.name.slice(0, 200) };
  const { id } = await upload("/datasets", file, query, onProgress);
  if (!signal.aborted) go(links.dataset(id));
}

export function uploadForm(signal) {
  const options = readingOptions();
  return fileForm({
    title: "Drop a table here",
    about: "CSV or other delimited text, Excel, Parquet, JSON or ARFF",
    send: (file, onProgress) => store(file, options.changes(), onProgress, signal),
    after: disclosure("Reading options", options.element),
  });
}
