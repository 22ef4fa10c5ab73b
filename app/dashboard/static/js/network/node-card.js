// A node in the picture: its name, and a bar for each state, or a number's density.

import { track } from "../charts/bars.js";
import { fill, h, style } from "../dom.js";
import { number, percent } from "../format.js";
import { nodeTitle, stateTitle } from "./annotations.js";
import { densitySketch } from "./density.js";
import { numberInput } from "./evidence/number-input.js";

const MOST_LINES = 7;
const [WIDEST_LABEL, WIDEST_TITLE] = [210, 240];

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
/** In bold, which a title is and a chosen state becomes. */
function widthOf(text, size) {
  ruler.font = `620 ${size}px Inter, system-ui, sans-serif`;
  return Math.ceil(ruler.measureText(text).width) + 3;
}

function stateRow(node, onEvidence) {
  let state;
  const [label, bar, figure] = [h("span.label"), track(0), h("span.figure")];
  const element = h("button.state", { onclick: () => onEvidence(element.ariaPressed === "true" ? null : state) }, label, bar, figure);
  function show(own, now, before, chosen) {
    state = own;
    const [shown, text] = [stateTitle(node, own), (now?.mark ?? "") + percent(now?.p[own])];
    fill(label, shown);
    fill(figure, text);
    element.title = before ? `${shown}: ${before.mark}${percent(before.p[own])} with nothing set` : shown;
    element.ariaLabel = `${nodeTitle(node)} = ${shown}: ${text}`;
    element.ariaPressed = String(chosen);
    style(bar.firstChild, { "--share": now?.p[own] ?? 0 });
    fill(bar, bar.firstChild, before && h("span.tick", { style: { "--before": before.p[own] } }));
  }
  return { element, show };
}

function statesBody(node, onEvidence) {
  const room = node.states.length > MOST_LINES ? MOST_LINES - 1 : MOST_LINES;
  const rows = node.states.slice(0, room).map(() => stateRow(node, onEvidence));
  const hidden = node.states.length - rows.length;
  function show(now, before, text) {
    const rank = (state) => (state === text ? 2 : (now?.p[state] ?? 0));
    const likeliest = new Set(node.states.toSorted((a, b) => rank(b) - rank(a)).slice(0, room));
    node.states.filter((state) => likeliest.has(state)).forEach((state, at) => rows[at].show(state, now, text ? null : before, state === text));
  }
  return { content: [rows.map(({ element }) => element), hidden > 0 && h("p.more", `and ${number(hidden)} less likely`)], show };
}

function numberBody(node, onEvidence) {
  const [figure, sketch, error] = [h("p.moments"), h("div.sketch"), h("p.fault", { role: "alert" })];
  const input = numberInput({ placeholder: "A value, or 1 to 2", "aria-label": `Value of ${nodeTitle(node)}` }, onEvidence, (fault) => fill(error, fault));
  function show(now, before, text) {
    fill(figure, h("strong", now?.mark, number(now?.mean)), now?.sd > 0 && h("span.muted", ` ± ${number(now.sd)}`));
    fill(sketch, densitySketch(now, before));
    input.show(text);
  }
  return { content: [figure, sketch, input.element, error], show };
}

/** `show` takes the node's belief, the one with nothing set, and its own setting if it has one. */
export function nodeCard(node, { compact, ownPast, isTarget, onSelect, onEvidence }) {
  const hint = [node.title ? `${node.title} (${node.name})` : node.name, node.comment].filter(Boolean).join("\n");
  const name = h("button.title", { title: hint, onclick: onSelect }, nodeTitle(node), ownPast && h("span.badge.accent", { title: "It depends on its own past" }, ownPast));
  const body = compact ? null : (node.states ? statesBody : numberBody)(node, onEvidence);
  const how = h("span.how");
  const looks = [compact && "compact", node.latent && "latent", isTarget && "target", !node.states && "numeric"];
  const element = h("div.node", { role: "group", "aria-label": nodeTitle(node), class: looks.filter(Boolean).join(" ") }, name, body?.content, how);
  const longest = (node.states ?? []).reduce((most, state) => Math.max(most, widthOf(stateTitle(node, state), 12.5)), 0);
  style(element, { "--label": `${Math.min(longest, WIDEST_LABEL)}px`, "--title": `${Math.min(widthOf(nodeTitle(node), 13.5), WIDEST_TITLE)}px` });
  function show(now, before, setting) {
    element.classList.toggle("observed", setting?.forced === false);
    element.classList.toggle("forced", setting?.forced === true);
    fill(how, setting && (setting.forced ? "forced" : "observed"));
    body?.show(now, before, setting?.text);
  }
  show();
  return { element, show };
}
