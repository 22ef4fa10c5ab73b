// What a drawn graph says of its nodes: those that are hidden, and the families of the others.

import { fill, h } from "../dom.js";
import { counted, words } from "../format.js";
import { clearErrors, field, group, select, showError } from "../ui/forms.js";
import { disclosure, iconButton } from "../ui/parts.js";
import { familyNames } from "./options.js";

const MOST_HIDDEN_STATES = 100;

export function nodeSettings(taken, onChange) {
  const [hidden, families] = [new Map(), new Map()];
  const [list, familyFields] = [h("ul.chips"), h("div.fields.narrow")];
  const name = h("input", {
    onkeydown(event) {
      if (event.key !== "Enter") return;
      event.preventDefault();
      add();
    },
  });
  const size = h("input", { type: "number", min: 2, max: MOST_HIDDEN_STATES, placeholder: 2 });

  function add() {
    const own = name.value.trim();
    clearErrors(adding);
    if (!own || taken.includes(own) || hidden.has(own)) return showError(adding, "Give it a name that no column or node has.");
    if (!size.validity.valid) return showError(adding, size.validationMessage);
    hidden.set(own, Array.from({ length: Number(size.value || 2) }, (_, at) => String(at + 1)));
    name.value = "";
    onChange();
  }

  function familyField(node) {
    const choices = [["", "By its kind"], ...familyNames().map((family) => [family, words(family)])];
    const onchange = ({ target }) => families.set(node, target.value);
    return field(node, select(choices, { value: families.get(node) ?? "", onchange }));
  }

  const chip = ([node, states]) =>
    h(
      "li.chip",
      h("span", `${node}, ${counted(states.length, "state")}`),
      iconButton("close", `Remove ${node}`, () => [hidden.delete(node), onChange()]),
    );

  const button = h("button.button", { type: "button", onclick: add }, "Add hidden node");
  const adding = group("graph.nodes", h("div.inline", field("Hidden node’s name", name), field("Its states", size), button));
  return {
    hidden,
    element: [
      disclosure("Hidden nodes", h("p.hint", "A hidden node has no column. Its states are learnt, as clusters are."), adding, list),
      disclosure("Families of distributions", familyFields),
    ],
    show(names) {
      fill(list, [...hidden].map(chip));
      fill(familyFields, names.map(familyField));
    },
    documents: (names) => [
      ...names.map((node) => ({ name: node, ...(families.get(node) && { family: families.get(node) }) })),
      ...[...hidden].map(([node, states]) => ({ name: node, states, latent: true })),
    ],
  };
}
