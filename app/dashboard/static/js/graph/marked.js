// The plain graph, with some of its nodes marked: those that drifted, say, or an adjustment set.

import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { hasLayout, nodeTitle } from "../network/annotations.js";
import { badge } from "../ui/parts.js";
import { everyEdge, lagLabel, lagsByPair } from "./lags.js";
import { picture } from "./picture.js";
import { edgeKey, neighbours, relations } from "./relations.js";

const [MOST_NODES, MOST_WITH_NEIGHBOURS] = [25, 14];

/** Of a large network: the marked nodes, and as many of their neighbours as can be read. */
function namesShown(network, wanted) {
  const names = network.nodes.map(({ name }) => name);
  if (names.length <= MOST_NODES) return new Set(names);
  const related = relations(names, everyEdge(network));
  const shown = new Set(wanted.filter((name) => related.has(name)));
  const around = [...shown].map((name) => neighbours(related.get(name))).sort((a, b) => a.length - b.length);
  for (const name of around.flat()) if (shown.size < MOST_WITH_NEIGHBOURS) shown.add(name);
  return shown;
}

/**
 * marks: {tone: "bad", "warn", "accent" or "good", badge: a text}, by a node's name.
 * edges: those to stress, as pairs of names in either order.
 */
export function markedGraph(network, marks, { label, edges: stressed = [] }) {
  const shown = namesShown(network, [...marks.keys(), ...stressed.flatMap((edge) => edge.slice(0, 2))]);
  const nodes = network.nodes.filter(({ name }) => shown.has(name));
  const lagged = lagsByPair(network).map(({ edge, lags }) => ({ edge, lags: lagLabel(lags) }));
  const strong = new Set(stressed.flatMap(([one, other]) => [edgeKey([one, other]), edgeKey([other, one])]));
  const lines = [...network.edges.map((edge) => ({ edge })), ...lagged]
    .filter(({ edge }) => edge[0] !== edge[1] && edge.every((end) => shown.has(end)))
    .map((line) => (strong.has(edgeKey(line.edge)) ? { ...line, weight: 0.5, kind: "stressed" } : line));

  function box(node) {
    const mark = marks.get(node.name);
    const ownPast = lagged.find(({ edge }) => edge.every((end) => end === node.name));
    const looks = [mark && `marked ${mark.tone}`, node.latent && "latent"].filter(Boolean).join(" ");
    return h("div.node.plain", { class: looks, "data-node": node.name }, nodeTitle(node), ownPast && badge(ownPast.lags), mark?.badge && badge(mark.badge, mark.tone));
  }
  const whole = nodes.length === network.nodes.length;
  const drawing = picture(label);
  drawing.draw(new Map(nodes.map((node) => [node.name, box(node)])), lines, whole && hasLayout(nodes) ? nodes.map(({ position }) => position) : null, [...marks.keys()][0]);
  const part = `${number(nodes.length)} of ${counted(network.nodes.length, "node")}: the marked ones, and neighbours of theirs.`;
  return h("div.stack.marked-graph", nodes.length > 0 && drawing.element, !whole && h("p.hint", nodes.length ? part : "No node is marked."));
}
