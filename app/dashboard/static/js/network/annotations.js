// What an author wrote for readers: display names, comments and a layout. All of it is plain text.

import { h } from "../dom.js";
import { facts } from "../ui/parts.js";

/** The layout compares every pair of nodes. */
const MOST_NODES_AS_DRAWN = 1500;

const own = (texts, state) => (texts && Object.hasOwn(texts, state) ? texts[state] : null);
const paragraph = (text) => text && h("p.comment", text);

export const nodeTitle = (node) => node.title || node.name;
export const stateTitle = (node, state) => own(node.state_titles, state) || state;

/** Whether every node has a position. Some programs give them all the same one. */
export function hasLayout(nodes) {
  if (nodes.length > MOST_NODES_AS_DRAWN || !nodes.every(({ position }) => position)) return false;
  return 2 * new Set(nodes.map(({ position }) => String(position))).size > Math.max(nodes.length, 2);
}

export function networkNotes({ title, comment, text_boxes: boxes }) {
  const texts = new Set([comment, ...(boxes ?? []).map(({ text }) => text)].filter(Boolean));
  if (!title && !texts.size) return null;
  return h("section.stack.notes", { "aria-label": "From its author" }, h("h2", title || "From its author"), [...texts].map(paragraph));
}

export function nodeNotes(node) {
  const about = (state) => [own(node.state_titles, state), own(node.state_comments, state)].filter(Boolean).join(": ");
  const states = (node.states ?? []).filter(about).map((state) => [state, h("span.comment", about(state))]);
  return [paragraph(node.comment), states.length > 0 && facts(states)];
}

/** A graph's document, with the annotations of the network that it was copied from. */
export function withAnnotations(graph, { title, comment, text_boxes, nodes }) {
  const fields = ["title", "comment", "position", "box_size", "state_titles", "state_comments"];
  const byName = new Map(nodes.map((node) => [node.name, Object.fromEntries(fields.map((field) => [field, node[field]]))]));
  return { title, comment, text_boxes, ...graph, nodes: graph.nodes.map((node) => ({ ...byName.get(node.name), ...node })) };
}
