// What the three cards about causes share.

import { question, versionPath } from "../api.js";
import { fill, h } from "../dom.js";
import { form, select } from "../ui/forms.js";

/** A form, and under it what `draw` makes of the answer to `request()`. */
export function asking(version, route, request, draw, ...fields) {
  const place = h("div.stack.answer");
  async function onSubmit() {
    fill(place);
    fill(place, draw(await question(`${versionPath(version)}/${route}`, request())));
  }
  return [form({ onSubmit }, fields), place];
}

/** blank: what it means to give no value. Without it, one is needed. */
export const valueControl = ({ states }, blank, value) =>
  states
    ? select(blank ? [["", blank], ...states] : states, { value })
    : h("input", { type: "number", step: "any", placeholder: blank, required: !blank, value });

export const valueOf = (control) => (control.type === "number" && control.value ? control.valueAsNumber : control.value || null);

export const range = (ends, format) => ends && ends.map((end) => format(end)).join(" to ");

export const listed = (names) => names.join(", ") || "Nothing";
