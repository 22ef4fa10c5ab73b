// Answers that are saved as CSV. A file's name and its warnings stay beside the button.

import { download, versionPath } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, datasetName } from "../format.js";
import { draft } from "../state.js";
import { warnings } from "../ui/notices.js";
import { rowNotes } from "./csv.js";

const LONGEST_PART = 60;
const WARN_IN_ROWS = ["impute", "smooth", "decode"];

// A file may arrive after its card was left and drawn again.
const SAVED = "rowssaved";

function fileName({ model, version }, what, dataset) {
  const rows = dataset && datasetName(dataset).replace(/(\.\w{2,7}){1,2}$/, "").match(/[\p{L}\p{N}]+/gu)?.join("-").slice(0, LONGEST_PART);
  return `${[model, `v${version}`, what, rows].filter(Boolean).join("-")}.csv`;
}

async function warningsInRows(file) {
  const { warned, examples, impossible, sampled } = await rowNotes(file);
  const messages = [
    warned && `The file’s column “warnings” has a warning for ${counted(warned, "row")}.`,
    ...examples,
    impossible && `The model finds ${counted(impossible, "row")} impossible, and fills in nothing there.`,
    sampled && `The figures of ${counted(sampled, "row")} are sampled, not exact.`,
  ];
  return messages.filter(Boolean).map((message) => ({ message }));
}

/** place: which of the version's cards it is in. `save` is given what the file holds, for its name. */
export function savedRows(version, place) {
  const kept = draft("saved", version.model, version.version, version.created_at, place);
  const element = h("div.stack.saved", { [`on${SAVED}`]: show });
  function show() {
    const last = kept.read();
    fill(element, last && [h("p.hint", { role: "status" }, `Saved as ${last.name}`), warnings(last.warnings, last.subject)]);
  }
  show();
  async function save(route, body, what, dataset) {
    const name = fileName(version, what, dataset);
    const found = await download(name, `${versionPath(version)}/${route}`, { body, headers: { Accept: "text/csv" } });
    const ofRows = WARN_IN_ROWS.includes(route) ? await warningsInRows(found.file) : [];
    kept.write({ name, warnings: [...found.warnings, ...ofRows], subject: `${name} at ${Date.now()}` });
    for (const each of document.querySelectorAll(".saved")) each.dispatchEvent(new Event(SAVED));
  }
  return { element, save };
}
