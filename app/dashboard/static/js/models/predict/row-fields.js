// A field for each value of a row. The service reads the values, as it reads an uploaded row's.

import { fill, h } from "../../dom.js";
import { range } from "../../format.js";
import { clearErrors, field, select } from "../../ui/forms.js";

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

function control(node, onchange) {
  if (node.states && !node.bins) return select([["", "Unknown"], ...node.states], { onchange });
  const placeholder = node.range ? range(...node.range) : "A number";
  return h("input", { placeholder, autocomplete: "off", onchange, oninput: ({ target }) => check(target, node) });
}

/** The service would take a marker such as “NA” as missing, and say nothing. */
function check(input, { states }) {
  const text = input.value.trim();
  const fits = input.options || !text || NUMBER.test(text) || states?.includes(text);
  input.setCustomValidity(fits ? "" : "Type a number, such as 12.5, or leave it empty.");
}

/** The focus stays where it is, since another value may be being typed. */
function mark({ input, place }, message) {
  fill(place.querySelector(".error"), message);
  input.ariaInvalid = "true";
}

export function rowFields(nodes, onChange) {
  const all = nodes.map((node) => {
    const input = control(node, onChange);
    return { name: node.name, node, input, place: field(node.name, input) };
  });
  const element = h("div.fields.narrow.row-fields", all.map(({ place }) => place));
  return {
    element,
    /** Also hides the field of `target`, whose value is not evidence. */
    values(target) {
      clearErrors(element);
      for (const { name, place } of all) place.hidden = name === target;
      const given = all.filter(({ name, input }) => name !== target && input.value.trim());
      return new Map(given.map(({ name, input }) => [name, input.value]));
    },
    /** All that is entered, also in a hidden field. */
    entered: () => new Map(all.filter(({ input }) => input.value.trim()).map(({ name, input }) => [name, input.value])),
    /** Marks what is no number, and says whether there is any. */
    markFaults() {
      const faulty = all.filter(({ input, place }) => !place.hidden && !input.validity.valid);
      for (const own of faulty) mark(own, own.input.validationMessage);
      return faulty.length > 0;
    },
    set(values) {
      for (const { name, node, input } of all) {
        const value = values.get(name) ?? "";
        // It may be another spelling of a state, or an unknown one. Either way it must be seen.
        if (input.options && ![...input.options].some((option) => option.value === value)) {
          input.append(h("option", { value }, value));
        }
        input.value = value;
        check(input, node);
      }
    },
    /** Whether the error names one of the fields. */
    blame({ status, node, message }) {
      const named = status === 422 && all.find(({ name, input, place }) => input.value && !place.hidden && name === node);
      if (named) mark(named, ofThisRow(message).replace(/ With "on_unknown".*/, ""));
      return named;
    },
  };
}

export const ofThisRow = (message) => message.replace(/^Row 1\b/, "This row");
