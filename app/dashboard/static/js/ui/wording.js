// The one way that a refusal or a warning of the API becomes words about this screen.

import { h } from "../dom.js";
import { number } from "../format.js";

const FIELD_NAME = /`([^`]+)`/;
const IGNORING = ['"on_unknown": "ignore"', "`on_unknown` set to “Count as missing”,"];
const quote = (name) => `“${name}”`;
const inRow = ({ row }) => (row ? `, first in row ${number(row)}` : "");

/** Where the API's own words are about its requests. Each is given the problem's structured fields. */
const CAUSES = new Map(
  Object.entries({
    no_rows: ({ option }) => option === "header" && "The file has a header and no rows.",
    no_interventions: ({ column }) => `No value of ${quote(column)} is said to set anything. Choose the column that each experiment set.`,
    no_reference: () => "This version kept nothing of its training rows, so it needs other rows to compare with.",
    invalid_weight: (about) => about.column && `${quote(about.column)} has a weight that is no number from 0 up${inRow(about)}.`,
  }),
);

let places = new Map();

/** The page's controls, by the field of the API's request that each fills. */
export const offerControl = (name, place, label) => places.set(name, [...(places.get(name) ?? []), { place, label }]);
export const forgetControls = () => (places = new Map());

/** That of the very field, or else of another part of the same one. One on the screen comes first. */
export function controlFor(option, within) {
  const name = option?.split(/[[=]/)[0];
  const related = [...places].filter(([own]) => own.split(".")[0] === name?.split(".")[0]);
  const all = [...(places.get(name) ?? []), ...related.flatMap(([, own]) => own)];
  const usable = all.filter(({ place }) => !place.closest("[hidden]") && (!within || within.contains(place)));
  return usable.find(({ place }) => place.isConnected) ?? usable[0];
}

export function reveal(place) {
  for (let folded = place.closest("details"); folded; folded = folded.parentElement.closest("details")) folded.open = true;
  place.querySelector("input, select, textarea")?.focus();
  place.scrollIntoView({ block: "nearest" });
}

/** Several cards of a page may have a control for one field. */
const controlNear = (option, place) => controlFor(option, place?.closest(".card")) ?? controlFor(option);

/** A name of the API's is its control's label. It is plain words without one, or after an article. */
function named(name, before, beside) {
  const { label, place } = controlNear(name, beside) ?? {};
  const choice = [...(place?.querySelectorAll("option") ?? [])].find(({ value }) => value === name.split("=")[1]);
  if (label && choice) return quote(`${label}: ${choice.text}`);
  if (label && !/\b(an?|the) $/i.test(before)) return quote(label);
  return /^[a-z][\w.=]*$/.test(name) ? name.replace(/[._=]/g, " ") : quote(name);
}

/**
 * The cause comes first, and stays. Advice stays unless it names only what this screen lacks.
 * about: {code, message, option, node, column, row}. beside: the control that it is shown at.
 */
export function worded(about, beside) {
  const [cause, ...advice] = (CAUSES.get(about.code)?.(about) || about.message).replace(...IGNORING).split(/(?<=[.?]) (?=[A-Z`])/);
  const namesIn = (sentence) => sentence.split(FIELD_NAME).filter((_, at) => at % 2);
  const choices = new Map([...(controlFor(about.option)?.place.querySelectorAll("option") ?? [])].map(({ value, text }) => [value, quote(text)]));
  const isHere = (names) => !names.length || names.some((name) => choices.has(name) || controlFor(name)?.label);
  const applies = (sentence) => !/\bcurl\b/.test(sentence) && isHere(namesIn(sentence));
  const text = [cause, ...advice.filter(applies)].join(" ").split(FIELD_NAME).map((part, at, all) => (at % 2 ? choices.get(part) ?? named(part, all[at - 1], beside) : part)).join("");
  const mends = controlNear(about.option, beside);
  const elsewhere = mends?.label && mends.place !== beside;
  return [text, elsewhere && [" ", h("button.link", { type: "button", onclick: ({ target }) => reveal((controlNear(about.option, target) ?? mends).place) }, `Go to ${quote(mends.label)}`)]];
}
