// The subgroup that an effect is asked of: some states of a label, or a range of a number.

import { h } from "../dom.js";
import { numbers } from "../format.js";
import { valueOf } from "../ui/asking.js";
import { field, refuse } from "../ui/forms.js";
import { chosenNodes } from "./chosen-nodes.js";
import { valueControl } from "./parts.js";

function someStates({ name, states }, chosen) {
  const boxes = states.map((value) => h("input", { type: "checkbox", value, checked: [chosen].flat().includes(value) }));
  return {
    fields: h("fieldset.ticks", h("legend", `${name} is one of`), boxes.map((box) => h("label", box, box.value))),
    read: () => boxes.filter(({ checked }) => checked).map(({ value }) => value),
  };
}

function between(node, chosen) {
  const [min, max] = [chosen?.min, chosen?.max].map((end) => valueControl(node, "No limit", end));
  return {
    fields: [field(`${node.name} from`, min), field(`${node.name} up to`, max)],
    read: () => ({ min: valueOf(min), max: valueOf(max) }),
  };
}

export const subgroupFields = (nodes, chosen) =>
  chosenNodes(nodes, { name: "given", label: "Subgroup", chosen, controls: (node, value) => (node.states ? someStates : between)(node, value) });

/** Empty where nothing is chosen yet. */
function conditionText(condition) {
  if (Array.isArray(condition)) return condition.join(" or ");
  const { min, max } = condition;
  const [least, most] = numbers([min, max]);
  if (min != null && min === max) return least;
  return [min != null && `at least ${least}`, max != null && `at most ${most}`].filter(Boolean).join(" and ");
}

export function requireConditions(given) {
  for (const [name, condition] of given) {
    if (!conditionText(condition)) throw refuse("given", `Say which values of ${name} count, or remove it.`);
  }
}

export const subgroupText = (given) => [...given].map(([name, condition]) => `${name} is ${conditionText(condition)}`).join("; ");
