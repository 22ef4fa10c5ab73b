// A box for a number or a range. An answer never changes what is typed in it.

import { h } from "../../dom.js";

/** onEnter: is given the text, and gives why it was refused. onFault: is given that, or null. */
export function numberInput(attributes, onEnter, onFault) {
  let shown = "";
  function blame(fault) {
    element.ariaInvalid = fault ? "true" : null;
    onFault(fault);
  }
  const element = h("input", { autocomplete: "off", ...attributes, oninput: () => blame(null), onchange: () => blame(onEnter(element.value.trim())) });
  /** Only a setting that has changed replaces the text. */
  function show(text = "") {
    if (text === shown) return;
    element.value = shown = text;
    blame(null);
  }
  return { element, show };
}
