// Fields, and forms that put a refusal beside the field that caused it.

import { fill, h, newId } from "../dom.js";
import { controlFor, offerControl, reveal, worded } from "./wording.js";

const CONTROLS = "input, select, textarea";

/** Checked here where a name becomes part of a path, in which `..` would mean another route. */
export const NAME = /^[a-z][\w.-]{0,63}$/i;
export const NAME_RULE = "Up to 64 letters, digits, “.”, “_” and “-”, starting with a letter.";

/** name: the field of the API's request that it fills. */
export function field(label, control, { name, hint } = {}) {
  const [id, hintId, errorId] = [newId(), newId(), newId()];
  control.id = id;
  control.setAttribute("aria-describedby", `${hintId} ${errorId}`);
  const place = h(
    "div.field",
    { "data-field": name },
    h("label", { for: id }, label),
    control,
    h("p.error", { id: errorId, role: "alert" }),
    h("p.hint", { id: hintId }, hint),
  );
  if (name) offerControl(name, place, label);
  return place;
}

/** Several controls that fill one field of the request. */
export function group(name, ...content) {
  const place = h("div.stack", { "data-field": name }, content, h("p.error", { role: "alert" }));
  offerControl(name, place);
  return place;
}

/** A `group` with a title, by which messages can name it. */
export function fieldset(label, name, ...content) {
  const place = h("div.stack", { "data-field": name, role: "group", "aria-label": label }, h("h3", label), content, h("p.error", { role: "alert" }));
  offerControl(name, place, label);
  return place;
}

/** options: values, or pairs of a value and its text. */
export function select(options, attributes = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const control = h("select", attributes, pairs.map(([value, text]) => h("option", { value }, text)));
  if (control.selectedIndex < 0) control.selectedIndex = 0;
  return control;
}

export const nameInput = (value) =>
  h("input", { value, required: true, autocapitalize: "off", autocomplete: "off", spellcheck: "false" });

/** Radio buttons. options: [value, title, a description]. look: `segments` or `choices`. */
export function radios(look, label, options, chosen, onChoose) {
  const name = newId();
  return h(
    `div.${look}`,
    { role: "radiogroup", "aria-label": label },
    options.map(([value, title, about]) =>
      h(
        "label",
        h("input", { type: "radio", name, checked: value === chosen, onchange: () => onChoose(value) }),
        h("strong", title),
        about && h("span", about),
      ),
    ),
  );
}

export const submit = (label, attributes) =>
  h("button.button.primary", { type: "submit", ...attributes }, label);

export function clearErrors(within) {
  for (const error of within.querySelectorAll(".error")) fill(error);
  for (const control of within.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
}

/** place: a `field`, a `group` or a `form`. problem: an error, or its message. */
export function showError(place, problem) {
  const about = typeof problem === "string" ? { message: problem } : problem;
  const error = fill(place.querySelector(":scope > .error"), worded(about, place));
  if (place.matches(".field")) place.querySelector(CONTROLS).ariaInvalid = "true";
  reveal(place.matches(".field") ? place : error);
}

/** The field that the page blames for the problem's code, or else the one that the API names. */
const culprit = (element, error, codes) => controlFor(error.field ?? codes[error.code] ?? error.option, element)?.place ?? element;

/** An error that the page finds by itself, for the field `name`. */
export const refuse = (name, message) => Object.assign(new Error(message), { field: name });

/** onSubmit: is given the button that was pressed. codes: the field to blame for a code of the API. */
export function form({ onSubmit, codes = {}, look = "stack" }, ...content) {
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    clearErrors(element);
    const faulty = [...element.elements].find((c) => !c.validity.valid && !c.closest("[hidden]"));
    if (faulty) return showError(faulty.closest(".field"), faulty.validationMessage);
    element.ariaBusy = "true";
    try {
      await onSubmit(event.submitter);
    } catch (error) {
      element.refuse(error);
    }
    element.ariaBusy = "false";
  }
  const error = h("p.error", { role: "alert" });
  const element = h(`form.${look}`, { novalidate: true, onsubmit }, content, error);
  element.refuse = (problem) => showError(culprit(element, problem, codes), problem);
  return element;
}
