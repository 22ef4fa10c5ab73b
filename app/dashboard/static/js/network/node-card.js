// A node in the picture: its name, and a bar for each state, or a number's mean and spread.

import { track } from "../charts/bars.js";
import { fill, h, style } from "../dom.js";
import { number, percent } from "../format.js";
import { nodeTitle, stateTitle } from "./annotations.js";

const MOST_LINES = 7;
const LETTER_PIXELS = 7.2;

function stateRow(node, onEvidence) {
  let state;
  const [label, bar, figure] = [h("span.label"), track(0), h("span.figure")];
  const element = h("button.state", { onclick: () => onEvidence(element.ariaPressed === "true" ? null : state) }, label, bar, figure);
  function show(own, p, before, chosen) {
    state = own;
    const shown = stateTitle(node, own);
    fill(label, shown);
    fill(figure, percent(p));
    element.title = before == null ? shown : `${shown}: ${percent(before)} without evidence`;
    element.ariaLabel = `${nodeTitle(node)} = ${shown}: ${percent(p)}`;
    element.ariaPressed = String(chosen);
    style(bar.firstChild, { "--share": p ?? 0 });
    style(bar, { "--before": before ?? 0 });
    bar.classList.toggle("marked", before != null);
  }
  return { element, show };
}

function statesBody(node, onEvidence) {
  const room = node.states.length > MOST_LINES ? MOST_LINES - 1 : MOST_LINES;
  const rows = node.states.slice(0, room).map(() => stateRow(node, onEvidence));
  const hidden = node.states.length - rows.length;
  function show(now, before, value) {
    const rank = (state) => (state === value ? 2 : (now?.[state] ?? 0));
    const likeliest = new Set(node.states.toSorted((a, b) => rank(b) - rank(a)).slice(0, room));
    node.states
      .filter((state) => likeliest.has(state))
      .forEach((state, at) => rows[at].show(state, now?.[state], before?.[state], state === value));
  }
  return { content: [rows.map(({ element }) => element), hidden > 0 && h("p.more", `and ${number(hidden)} less likely`)], show };
}

function numberBody(node, onEvidence) {
  const figure = h("p.moments");
  const input = h("input", { placeholder: "Set a value", "aria-label": `Value of ${nodeTitle(node)}`, onchange: () => onEvidence(input.value.trim() || null) });
  function show(now, _, value) {
    fill(figure, h("strong", number(now?.mean)), now?.sd > 0 && h("span.muted", ` ± ${number(now.sd)}`));
    if (document.activeElement !== input) input.value = value ?? "";
  }
  return { content: [figure, input], show };
}

/** `show` takes the node's answer, the one without evidence, and its own value if it is set. */
export function nodeCard(node, { compact, ownPast, isTarget, onSelect, onEvidence }) {
  const hint = [node.title ? `${node.title} (${node.name})` : node.name, node.comment].filter(Boolean).join("\n");
  const name = h("button.title", { title: hint, onclick: onSelect }, nodeTitle(node), ownPast && h("span.badge.accent", { title: "It depends on its own past" }, ownPast));
  const body = compact ? null : (node.states ? statesBody : numberBody)(node, onEvidence);
  const looks = [compact && "compact", node.latent && "latent", isTarget && "target"];
  const element = h("div.node", { role: "group", "aria-label": nodeTitle(node), class: looks.filter(Boolean).join(" ") }, name, body?.content);
  const longest = Math.max(0, ...(node.states ?? []).map((state) => stateTitle(node, state).length));
  style(element, { "--label": `${Math.min(6 + LETTER_PIXELS * longest, 124)}px` });
  function show(now, before, value) {
    element.classList.toggle("observed", value != null);
    body?.show(now, before, value);
  }
  show();
  return { element, show };
}
