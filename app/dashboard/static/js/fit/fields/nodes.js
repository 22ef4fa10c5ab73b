// What a drawn graph says of its nodes: those that are hidden, and the families of the others.

import { fill, h } from "../../dom.js";
import { counted, words } from "../../format.js";
import { clearErrors, field, group, refuse, select, showError } from "../../ui/forms.js";
import { disclosure, iconButton } from "../../ui/parts.js";
import { enter, onEnter } from "../saved-state.js";
import { familyNames } from "./options.js";

const MOST_HIDDEN_STATES = 100;

export function nodeSettings(taken, memory, onChange) {
  const [hidden, families] = ["hidden", "families"].map((part) => new Map(memory(part).read()));
  const [list, familyFields] = [h("ul.chips"), h("div.fields.narrow", { "data-unkept": true })];
  const name = h("input", { onkeydown: onEnter(add) });
  const size = h("input", { type: "number", min: 2, max: MOST_HIDDEN_STATES, placeholder: 2, onkeydown: onEnter(add) });

  function add() {
    const own = name.value.trim();
    clearErrors(adding);
    if (!own || taken.includes(own) || hidden.has(own)) return showError(adding, "Give it a name that no column or node has.");
    if (!size.validity.valid) return showError(adding, size.validationMessage);
    hidden.set(own, Array.from({ length: Number(size.value || 2) }, (_, at) => String(at + 1)));
    enter(name, "");
    onChange();
  }

  function familyField(node) {
    const choices = [["", "By its kind"], ...familyNames().map((family) => [family, words(family)])];
    const onchange = ({ target }) => memory("families").write([...families.set(node, target.value)]);
    return field(node, select(choices, { value: families.get(node) ?? "", onchange }));
  }

  const chip = ([node, states]) =>
    h(
      "li.chip",
      h("span", `${node}, ${counted(states.length, "state")}`),
      iconButton("close", `Remove ${node}`, () => [hidden.delete(node), onChange(), name.focus()]),
    );

  const button = h("button.button", { type: "button", onclick: add }, "Add hidden node");
  const adding = group("graph.nodes", h("div.inline", field("Hidden node’s name", name), field("Its states", size), button));
  const folded = disclosure("Hidden nodes", h("p.hint", "A hidden node has no column. Its states are learnt, as clusters are."), adding, list);
  folded.open = hidden.size > 0;
  return {
    hidden,
    element: [folded, disclosure("Families of distributions", familyFields)],
    check() {
      if (name.value.trim()) throw refuse("graph.nodes", `“${name.value.trim()}” is typed but not added. Press “Add hidden node”, or clear its name.`);
    },
    show(names) {
      memory("hidden").write([...hidden]);
      fill(list, [...hidden].map(chip));
      fill(familyFields, names.map(familyField));
    },
    documents: (names) => [
      ...names.map((node) => ({ name: node, ...(families.get(node) && { family: families.get(node) }) })),
      ...[...hidden].map(([node, states]) => ({ name: node, states, latent: true })),
    ],
  };
}
