// Predictions for a whole dataset, as a file whose rows say what they are about.

import { download, versionPath } from "../../api.js";
import { datasetsToOffer } from "../../datasets/choices.js";
import { fill, h } from "../../dom.js";
import { counted } from "../../format.js";
import { draft, keepFields } from "../../state.js";
import { field, form, select, submit } from "../../ui/forms.js";
import { warnings } from "../../ui/notices.js";
import { card } from "../../ui/parts.js";
import { rowNotes, withColumns } from "../rows/csv.js";
import { fileName, warningsInRows } from "../rows/download.js";
import { UNKNOWN_CODES, matchingDataset, rowsField } from "../rows/field.js";

// The input's columns are joined here in the browser, a page at a time.
const MOST_CELLS_JOINED = 2_000_000;
const ALL_COLUMNS = "";

const isId = ({ reason, missing }) => !missing && /different value in every row|row numbers/.test(reason);

/** The likeliest comes first. */
function waysToName(dataset) {
  const columns = dataset?.columns ?? [];
  const [ids, others] = [true, false].map((wanted) => columns.filter((column) => isId(column) === wanted).map(({ name }) => [name, name]));
  const joinable = !dataset || dataset.rows * columns.length <= MOST_CELLS_JOINED;
  return [...ids, ...(joinable ? [[ALL_COLUMNS, "All its columns"]] : []), ...others];
}

const outcome = ({ name, notices, ...notes }) => [
  h("p", { role: "status" }, "Saved ", h("strong", name), `, with ${counted(notes.rows, "row")}.`),
  warnings([...notices, ...warningsInRows(notes)]),
];

/** wanted(): the `target` that is chosen, and the `route` that predicts it. */
export async function batchCard(version, wanted) {
  const naming = select([]);
  const datasets = await datasetsToOffer();
  const rows = rowsField(datasets, { chosen: matchingDataset(version, datasets) });
  const last = draft("predicted", version.model, version.version);
  const place = h("div.stack.saved", last.read() && outcome(last.read()));
  let offeredFor;

  function offerNames() {
    if (naming.length && offeredFor === rows.dataset()) return;
    offeredFor = rows.dataset();
    fill(naming, waysToName(offeredFor).map(([value, text]) => h("option", { value }, text)));
  }

  async function onSubmit() {
    const [{ target, route }, dataset] = [wanted(), rows.dataset()];
    const body = { ...rows.values(), target, id_column: naming.value || null };
    const name = fileName(version, `${target} predictions`, dataset);
    const finish = naming.value === ALL_COLUMNS ? (file) => withColumns(file, dataset) : undefined;
    fill(place);
    last.clear();
    const saved = await download(name, `${versionPath(version)}/${route}`, { body, headers: { Accept: "text/csv" }, finish });
    const told = { name, notices: saved.warnings, ...(await rowNotes(saved.file)) };
    last.write(told);
    fill(place, outcome(told));
  }

  offerNames();
  rows.element.addEventListener("change", offerNames);
  const element = form({ onSubmit, codes: UNKNOWN_CODES }, rows.element, h("div.inline", field("Name each row by", naming, { name: "id_column" }), submit("Download predictions")));
  return card({ title: "Predict a whole dataset", about: "A CSV file with a prediction for each row." }, keepFields(element, draft("batch", version.model)), place);
}
