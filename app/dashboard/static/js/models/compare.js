// What changed between two versions.

import { get, latestOnly, path, versionPath } from "../api.js";
import { bars } from "../charts/bars.js";
import { fill, h } from "../dom.js";
import { arrow, number, words } from "../format.js";
import { asPair, everyEdge } from "../graph/lags.js";
import { picture } from "../graph/picture.js";
import { edgeKey } from "../graph/relations.js";
import { links } from "../links.js";
import { field, select } from "../ui/forms.js";
import { card, empty, later, tiles } from "../ui/parts.js";
import { paged } from "../ui/tables.js";

const MOST_NODES_IN_FULL = 60;
const CHANGES = ["added", "removed", "reversed"];

/** A diff names a lagged parent as a CPD does, so each is drawn as a node of its own. */
function drawing(diff, network) {
  const [nodes, edges] = [network.nodes, everyEdge(network).map(asPair)];
  const changed = CHANGES.flatMap((kind) => diff.edges[kind].map((edge) => ({ edge, kind, note: kind, weight: 0.4 })));
  const keys = new Set(changed.map(({ edge }) => edgeKey(edge)));
  const touched = new Set([...changed.flatMap(({ edge }) => edge), ...diff.nodes.added, ...diff.nodes.removed]);
  const names = new Set(nodes.length > MOST_NODES_IN_FULL ? touched : [...nodes.map(({ name }) => name), ...edges.flat(), ...touched]);
  if (!names.size) return null;
  const same = edges.filter((edge) => !keys.has(edgeKey(edge)) && edge.every((end) => names.has(end)));
  const node = (name) => h("span.node.plain", { title: name, class: CHANGES.find((kind) => diff.nodes[kind]?.includes(name)) }, name);
  const { element, draw } = picture("The changes as a graph");
  draw(new Map([...names].map((name) => [name, node(name)])), [...same.map((edge) => ({ edge, weight: 0 })), ...changed]);
  return element;
}

function changeList(diff) {
  const items = CHANGES.flatMap((kind) => [
    ...(diff.nodes[kind] ?? []).map((name) => [kind, name]),
    ...diff.edges[kind].map((edge) => [kind, arrow(edge)]),
  ]);
  if (!items.length) return h("p.muted", "The two graphs are the same.");
  return paged(items, 30, (some) => h("ul.chips", { "aria-label": "Changes" }, some.map(([kind, text]) => h("li.chip", { class: kind }, h("span", `${words(kind)}: ${text}`)))));
}

function moved({ model, to, cpds }, { nodes }) {
  const names = new Set(nodes.map(({ name }) => name));
  if (!cpds.length) return h("p.muted", "No node of both versions has changed.");
  const most = Math.max(...cpds.map((change) => change.largest_difference), 1);
  const item = ({ node, change, largest_difference: difference }) => [
    h("a", { href: links.version({ model, version: to }, "network", { node: names.has(node) ? node : node.replace(/\[0]$/, "") }) }, node),
    difference / most,
    difference == null ? `new ${change}` : number(difference),
  ];
  const ranked = cpds.toSorted((a, b) => b.largest_difference - a.largest_difference);
  return paged(ranked, 12, (some) => bars(some.map(item)));
}

async function differences(signal, model, from, to) {
  const [diff, { network }] = await Promise.all([
    get(path`/models/${model}/diff`, { from, to }, signal),
    get(versionPath({ model, version: to }), { cpds: false }, signal),
  ]);
  return [
    tiles([
      ...CHANGES.map((kind) => [`Edges ${kind}`, number(diff.edges[kind].length)]),
      ["Hamming distance", number(diff.shd), "between equivalence classes"],
    ]),
    h(
      "div.halves.compared",
      h("div.stack", drawing(diff, network), changeList(diff)),
      h("div.stack", h("h3", "Tables that moved most"), h("p.hint", "The largest change in any one parameter."), moved(diff, network)),
    ),
  ];
}

export function comparison(version, versions, query, keep) {
  if (versions.length < 2) return h("div.card", empty("Nothing to compare yet", "Fit or import a second version, and see here what changed."));
  const numbers = versions.map((each) => each.version);
  const at = Math.min(numbers.indexOf(version.version), numbers.length - 2);
  const choices = numbers.map((each) => [each, `Version ${each}`]);
  const [from, to] = [query.get("from") ?? numbers[at + 1], query.get("to") ?? numbers[at]].map((value) => select(choices, { value, onchange }));
  const ask = latestOnly(differences);
  const place = h("div", later(ask(version.model, from.value, to.value)));
  function onchange() {
    keep({ from: from.value, to: to.value });
    fill(place, later(ask(version.model, from.value, to.value)));
  }
  return card({ title: "Compare" }, h("div.inline", field("From", from), field("To", to)), place);
}
