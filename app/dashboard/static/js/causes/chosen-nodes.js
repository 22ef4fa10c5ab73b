// A list that grows by one node at a time, so a large network takes no more room than a small one.

import { h } from "../dom.js";
import { field, group, select } from "../ui/forms.js";
import { warnings } from "../ui/notices.js";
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
    if (!nodes.has(node) || readers.has(node)) return;
    const { fields, read } = controls(nodes.get(node), value);
    function drop() {
      readers.delete(node);
      row.remove();
      adder.focus();
      adder.dispatchEvent(new Event("change", { bubbles: true }));
    }
    const row = h("div.inline.chosen", fields, iconButton("close", `Remove ${node}`, drop));
    readers.set(node, read);
    rows.append(row);
  }

  for (const [node, value] of chosen) add(node, value);
  const values = () => new Map([...readers].map(([node, read]) => [node, read()]));
  // What was chosen for another version may not fit this one.
  const lost = [...chosen].filter(([node, value]) => !nodes.has(node) || [value].flat().some((own) => typeof own === "string" && !nodes.get(node).states?.includes(own)));
  const notices = lost.map(([node]) => ({ message: `What was chosen for “${node}” is not in this version, and was not kept.` }));
  return { element: group(name, h("div.inline", field(label, adder)), rows, warnings(notices)), values, isWhole: !lost.length };
}
