// A field for each value of a row. The service reads the values, as it reads an uploaded row's.

import { h } from "../dom.js";
import { number } from "../format.js";
import { clearErrors, field, select, showError } from "../ui/forms.js";

function control({ states, bins, range }, onchange) {
  if (states && !bins) return select([["", "Unknown"], ...states], { onchange });
  const placeholder = range ? `${number(range[0])} to ${number(range[1])}` : "A number";
  return h("input", { placeholder, autocomplete: "off", onchange });
}

export function rowFields(nodes, onChange) {
  const all = nodes.map((node) => {
    const input = control(node, onChange);
    return { name: node.name, input, place: field(node.name, input) };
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
    set(values) {
      for (const { name, input } of all) {
        const value = values.get(name) ?? "";
        // It may be another spelling of a state, or an unknown one. Either way it must be seen.
        if (input.options && ![...input.options].some((option) => option.value === value)) {
          input.append(h("option", { value }, value));
        }
        input.value = value;
      }
    },
    /** Whether the error names one of the fields. */
    blame({ status, message }) {
      const named = all.find(({ name, input, place }) => input.value && !place.hidden && message.includes(`'${name}'`));
      if (status === 422 && named) showError(named.place, message);
      return status === 422 && named;
    },
  };
}
