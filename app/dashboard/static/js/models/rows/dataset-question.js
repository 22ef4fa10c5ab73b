// A question about a dataset. It lives in the address, and its last answer outlives a reload.

import { askVersion } from "../../api.js";
import { draft, keepFields } from "../../state.js";
import { questionForm } from "../../ui/asking.js";
import { warnings } from "../../ui/notices.js";

/** A version never changes, so neither does its answer. */
export async function askOnce(version, route, body, signal) {
  const [last, asked] = [draft("answer", version.model, route), JSON.stringify([version.version, version.created_at, body])];
  const kept = last.read();
  if (kept?.asked === asked) return kept.answer;
  const answer = await askVersion(version, route, body, signal);
  last.write({ asked, answer });
  return answer;
}

/**
 * view(): what the fields say, for the address. answer(view, signal): what to show. codes: as in `form`.
 * It is asked at once if `query` names a dataset.
 */
export function datasetQuestion({ name, version, datasets, query, keep, view, answer, codes }, ...fields) {
  const unsent = draft("unsent", version.model, name);
  // A field cannot show what has been deleted, and its first choice must not be asked about instead.
  const isGone = (id) => id && !datasets.some((dataset) => dataset.id === id);
  const gone = [query.get("dataset"), query.get("reference")].some(isGone) ? warnings([{ message: "A dataset of the last question has been deleted." }]) : null;

  function remember(sent, button) {
    if (!sent) return;
    keep(view());
    gone?.remove();
    if (button) unsent.clear();
  }
  const { element, ask } = questionForm({ answer: (signal) => answer(view(), signal), remember, codes }, fields);
  if (query.get("dataset") && !gone) ask();
  return [gone, keepFields(element, unsent)];
}
