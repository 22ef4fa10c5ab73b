// A choice of several things: each that is picked from a list becomes a chip.

import { h, refill } from "../../dom.js";
import { field, select } from "../../ui/forms.js";
import { iconButton } from "../../ui/parts.js";

/** kept: a draft. about: as for a `field`. `offer` takes pairs of a value and its text. */
export function multiSelect(label, about, kept, onChange = () => {}) {
  let offered = new Map();
  const values = () => (kept.read() ?? []).filter((value) => offered.has(value));
  const choice = select([], { "data-unkept": true, onchange: () => choice.value && set([...values(), choice.value]) });
  const chips = h("ul.chips");
  const element = field(label, choice, about);
  choice.after(chips);

  function set(chosen) {
    kept.write(chosen);
    draw();
    choice.focus();
    onChange();
  }

  function draw() {
    const chosen = values();
    const rest = [...offered].filter(([value]) => !chosen.includes(value));
    refill(choice, [["", chosen.length ? "Add another" : "None"], ...rest].map(([value, text]) => h("option", { value }, text)));
    const chip = (value) =>
      h("li.chip", h("span", offered.get(value)), iconButton("close", `Remove ${offered.get(value)}`, () => set(chosen.filter((other) => other !== value))));
    refill(chips, chosen.map(chip));
    element.hidden = !offered.size;
  }

  return {
    element,
    values,
    offer(pairs) {
      offered = new Map(pairs);
      draw();
    },
  };
}
