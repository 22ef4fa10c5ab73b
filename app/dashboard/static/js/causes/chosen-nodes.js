// A list that grows by one node at a time, so a large network takes no more room than a small one.

import { h } from "../dom.js";
import { field, group, select } from "../ui/forms.js";
import { iconButton } from "../ui/parts.js";

/**
 * name: the field of the request that it fills. chosen: the values to start from, by node.
 * controls: from a node and its value, to {fields, read}.
 */
export function chosenNodes(nodes, { name, label, controls, chosen = new Map() }) {
  const readers = new Map();
  const rows = h("div.contents");
  const adder = select([["", "Add a node"], ...nodes.keys()], { onchange: () => add(adder.value) });

  function add(node, value) {
    adder.value = "";
    if (!node || readers.has(node)) return;
    if (!nodes.has(node)) throw new Error(`This link names “${node}”, which is not a measured node of this version.`);
    const { fields, read } = controls(nodes.get(node), value);
    function drop() {
      readers.delete(node);
      row.remove();
      adder.focus();
    }
    const row = h("div.inline", fields, iconButton("close", `Remove ${node}`, drop));
    readers.set(node, read);
    rows.append(row);
  }

  for (const [node, value] of chosen) add(node, value);
  return {
    element: group(name, h("div.inline", field(label, adder)), rows),
    values: () => new Map([...readers].map(([node, read]) => [node, read()])),
  };
}
