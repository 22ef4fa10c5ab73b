// A form that asks a question, with its answer under it.

import { h } from "../dom.js";
import { draft } from "../state.js";
import { form, showError } from "./forms.js";
import { answerPlace } from "./pending.js";
import { controlFor } from "./wording.js";

export const valueOf = (control) => (control.type === "number" && control.value ? control.valueAsNumber : control.value || null);

/** What the named fields within `element` hold, as the fields of a request. */
export function entries(element) {
  const places = [...element.querySelectorAll(".field[data-field]")].filter((place) => !place.closest("[hidden]"));
  const all = places.map((place) => [place.dataset.field, valueOf(place.querySelector("input, select"))]);
  return Object.fromEntries(all.filter(([, value]) => value != null));
}

/** What was last entered in one of a model's forms, whichever version was open, and how to `keep` it. */
export function formDraft({ model }, name) {
  const kept = draft("form", model, name);
  return { saved: kept.read() ?? {}, keep: kept.write };
}

/**
 * answer: from a signal and the button that was pressed, to what is shown. A later question replaces it.
 * remember: is told of each edit with `false`, and of each question with `true` and its button.
 * codes: as for a `form`. `ask(button)` on the result asks as a press of that button would.
 */
export function questionForm({ answer, remember, codes = {} }, ...fields) {
  const place = answerPlace();
  const outdated = h("p.notice.outdated", { hidden: true }, "The form has changed since this answer.");

  function atItsField(error) {
    const blamed = controlFor(error.field ?? codes[error.code] ?? error.option, asker);
    if (!blamed || error.status >= 429) throw error;
    showError(blamed.place, error);
  }
  function onSubmit(button) {
    outdated.hidden = true;
    remember(true, button);
    place.show((signal) => answer(signal, button).catch(atItsField));
  }
  const asker = form({ onSubmit }, fields);
  // A text's `change` comes only when it is left, which may be after Enter has asked.
  function edited({ type, target }) {
    if (type === "change" && target.matches("input")) return;
    outdated.hidden = false;
    remember(false);
  }
  for (const type of ["input", "change"]) asker.addEventListener(type, edited);
  const ask = (submitter) => asker.dispatchEvent(new SubmitEvent("submit", { submitter }));
  return { element: h("div.stack.asking", asker, outdated, place), ask };
}
