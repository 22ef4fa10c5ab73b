// The changes that made an edited version, in words.

import { h } from "../../dom.js";
import { number, percent } from "../../format.js";
import { links } from "../../links.js";
import { card } from "../../ui/parts.js";
import { paged } from "../../ui/tables.js";

const pairs = (object, say) => Object.entries(object ?? {}).map(([name, value]) => say(name, value));
const edge = ({ parent, child, lag }) => `${parent} → ${child}${lag ? `, at lag ${lag}` : ""}`;

function setRow({ node, given, p, intercept, coefficients, sd }) {
  const where = pairs(given, (name, state) => `${name} = ${state}`).join(" and ");
  const terms = [...Object.entries({ intercept, sd }), ...Object.entries(coefficients ?? {})].filter(([, value]) => value != null);
  const values = [...pairs(p, (state, share) => `${state} ${percent(share)}`), ...terms.map(([name, value]) => `${name} ${number(value)}`)];
  return `Set ${node}${where && ` where ${where}`}: ${values.join(", ")}`;
}

const IN_WORDS = {
  set_row: setRow,
  set_cpd: ({ node }) => `Replaced the distribution of ${node}`,
  set_fixed: ({ node, fixed = true }) => (fixed ? `Held ${node} fixed in later fits` : `Let later fits learn ${node}`),
  add_edge: (change) => `Added the edge ${edge(change)}`,
  remove_edge: (change) => `Removed the edge ${edge(change)}`,
  add_node: ({ node }) => `Added the node ${node}`,
  remove_node: ({ node }) => `Removed the node ${node}`,
  add_state: ({ node, state }) => `Added the state ${state} to ${node}`,
  remove_state: ({ node, state, into }) => (into ? `Merged the state ${state} of ${node} into ${into}` : `Removed the state ${state} of ${node}`),
  rename_node: ({ node, to }) => `Renamed ${node} to ${to}`,
  rename_state: ({ node, state, to }) => `Renamed the state ${state} of ${node} to ${to}`,
  describe: ({ node, state }) => `Described ${state ? `the state ${state} of ` : ""}${node ?? "the network"}`,
};

export function changesCard(version) {
  const { base, changes } = version.lineage;
  const actions = h("a.button", { href: links.version(version, "versions", { from: base.version, to: version.version }) }, "See the difference");
  const lines = changes.map((change, at) => h("li", { value: at + 1 }, IN_WORDS[change.op](change)));
  return card({ title: `Changes to version ${base.version}`, about: "Made by hand, in this order.", actions }, paged(lines, 15, (some) => h("ol.changes", some)));
}
