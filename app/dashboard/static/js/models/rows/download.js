// Answers that are saved as CSV. A file's name and its warnings stay beside the button.

import { download, versionPath } from "../../api.js";
import { fill, h } from "../../dom.js";
import { datasetName } from "../../format.js";
import { draft } from "../../state.js";
import { warnings } from "../../ui/notices.js";
import { rowNotes } from "./csv.js";

const LONGEST_PART = 60;
const WARN_IN_ROWS = ["impute", "smooth", "decode"];

// A file may arrive after its card was left and drawn again.
const SAVED = "rowssaved";

/** what: the words that say what the file holds. */
export function fileName({ model, version }, what, dataset) {
  const plain = (text) => text?.match(/[\p{L}\p{N}]+/gu)?.join("-").slice(0, LONGEST_PART);
  const rows = dataset && datasetName(dataset).replace(/(\.\w{2,7}){1,2}$/, "");
  return `${[model, `v${version}`, plain(what), plain(rows)].filter(Boolean).join("-")}.csv`;
}

/** From the `rowNotes` of a file. */
export function warningsInRows({ rows, warned, examples, impossible, sampled }) {
  const messages = [
    warned && `Rows with a warning of their own, in the file’s column “warnings”: ${warned} of ${rows}.`,
    ...examples,
    impossible && `Rows that the model finds impossible, and does not answer for: ${impossible} of ${rows}.`,
    sampled && `Rows whose figures are sampled, not exact: ${sampled} of ${rows}.`,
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
    const ofRows = WARN_IN_ROWS.includes(route) ? warningsInRows(await rowNotes(found.file)) : [];
    kept.write({ name, warnings: [...found.warnings, ...ofRows], subject: `${name} at ${Date.now()}` });
    for (const each of document.querySelectorAll(".saved")) each.dispatchEvent(new Event(SAVED));
  }
  return { element, save };
}
