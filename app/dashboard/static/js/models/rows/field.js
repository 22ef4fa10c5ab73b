// "Which rows": a dataset that is stored or uploaded on the spot, and what to do with unknown values.

import { upload } from "../../api.js";
import { datasetOption } from "../../datasets/choices.js";
import { fill, h } from "../../dom.js";
import { measuredNodes } from "../../graph/nodes.js";
import { can } from "../../session.js";
import { clearErrors, field, refuse, select, showError } from "../../ui/forms.js";
import { icon } from "../../ui/icons.js";
import { warnings } from "../../ui/notices.js";

const UNKNOWN = [["", "Stop, and name them"], ["ignore", "Count as missing"]];

/** For a `form`: the refusals that “Unknown values” mends. */
export const UNKNOWN_CODES = { unknown_state: "on_unknown", not_a_number: "on_unknown" };

/** The id of the newest dataset that has half of a version's columns or more, as a first choice. */
export function matchingDataset({ network }, datasets) {
  const names = measuredNodes(network);
  return datasets.find(({ columns }) => 2 * columns.filter(({ name }) => names.has(name)).length >= names.size)?.id;
}

/**
 * datasets: those to offer. name: the request's field. none: the text of a choice of no dataset.
 * chosen, onUnknown: the values at first. unknown: whether the request takes `on_unknown`.
 * more: other fields for the same line. `values()` gives the request's fields, and refuses, as a
 * `form` shows it, while a file is on its way or no dataset is there.
 */
export function rowsField(datasets, { label = "Dataset", name = "dataset", none, chosen, unknown = true, onUnknown, more } = {}) {
  const known = new Map(datasets.map((dataset) => [dataset.id, dataset]));
  // Another dataset must not take the place of one that has been deleted.
  const blank = none ?? (!known.size ? "No dataset yet" : chosen && !known.has(chosen) ? "Choose a dataset" : null);
  const choice = select([...(blank ? [["", blank]] : []), ...datasets.map(datasetOption)], { value: chosen, onchange: () => fill(notes) });
  const treatment = unknown && select(UNKNOWN, { value: onUnknown });
  const place = field(label, choice, { name });
  const notes = h("div.stack.upload-notes");
  const picker = h("input", { type: "file", hidden: true, onchange: () => take(picker.files[0]) });
  const button = h("button.button", { type: "button", "aria-label": `Upload a file as “${label}”`, onclick: () => picker.click() }, icon("upload"), "Upload");

  async function take(file) {
    if (!file || button.ariaBusy === "true" || !can("write")) return;
    const bar = h("progress", { "aria-label": "Upload" });
    const onProgress = (share) => (share < 1 ? (bar.value = share) : bar.removeAttribute("value"));
    clearErrors(place);
    fill(notes, bar);
    button.ariaBusy = "true";
    try {
      const dataset = await upload("/datasets", file, { name: file.name.slice(0, 200) }, onProgress);
      const [value, text] = datasetOption(dataset);
      if (!known.has(value)) choice.add(h("option", { value }, text), blank ? 1 : 0);
      known.set(value, dataset);
      choice.value = value;
      choice.dispatchEvent(new Event("change", { bubbles: true }));
      fill(notes, warnings(dataset.warnings));
    } catch (error) {
      fill(notes, error.status === 422 && h("p.hint", "The page Datasets has options for how a file is read."));
      showError(place, { ...error, option: null, message: `${file.name} was not stored: ${error.message}` });
    }
    button.ariaBusy = "false";
    // Otherwise the same file, once mended, could not be chosen again.
    picker.value = "";
  }

  const line = h("div.inline", place, can("write") && [button, picker], treatment && field("Unknown values", treatment, { name: "on_unknown" }), more);
  return {
    element: h("div.stack.rows-field", { ondrop: (event) => take(event.dataTransfer.files[0]) }, line, notes),
    dataset: (id = choice.value) => known.get(id),
    values() {
      if (button.ariaBusy === "true") throw refuse(name, "Wait until the file has been read.");
      if (!choice.value && !none) throw refuse(name, known.size ? "Choose a dataset." : can("write") ? "Upload a file first." : "There is no dataset yet.");
      return { ...(choice.value && { [name]: choice.value }), ...(treatment?.value && { on_unknown: treatment.value }) };
    },
  };
}
