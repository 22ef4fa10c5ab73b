// The panel beside the picture: one node, or else the strongest edges.

import { bars } from "../charts/bars.js";
import { h, refill } from "../dom.js";
import { counted, number, percent, words } from "../format.js";
import { laggedName } from "../graph/lags.js";
import { field, select } from "../ui/forms.js";
import { facts, iconButton } from "../ui/parts.js";
import { later } from "../ui/pending.js";
import { paged } from "../ui/tables.js";
import { information, sensitivity } from "./analyses.js";
import { networkNotes, nodeNotes, nodeTitle, stateTitle } from "./annotations.js";
import { cpdView } from "./cpd.js";

const linkTo = (view, onFind) => (name, lag) =>
  h("button.link", { title: name, onclick: () => onFind(name) }, laggedName(nodeTitle(view.nodes.get(name)), lag));

export function overview({ network }, view, measure, { onFind }) {
  const link = linkTo(view, onFind);
  const ranked = view.edges.map(measure.of).sort((a, b) => b.weight - a.weight);
  const item = ({ edge: [parent, child, lag], weight, figure }) => [[link(parent, lag), " → ", link(child)], weight, figure];
  const element = h(
    "section.stack.overview",
    networkNotes(network),
    h("h2", "Strongest edges"),
    ranked.length
      ? [h("p.hint", measure.about), paged(ranked, 10, (some) => bars(some.map(item)))]
      : h("p.muted", "This network has no edges, so its nodes are independent."),
    h("p.muted", "Click a node’s name to see its table."),
  );
  return { element, refresh() {}, giveUp() {} };
}

/** For what a node's card cannot take: a state that it leaves out, or a number to be binned. */
function valueField(node, value, answer, onEvidence) {
  const attributes = { value: value ?? "", "data-key": "value", onchange: ({ target }) => onEvidence(node.name, target.value.trim() || null) };
  if (!node.states || node.bins) {
    const hint = answer?.sd > 0 && `Now ${number(answer.mean)} ± ${number(answer.sd)}.`;
    return field("Set its value", h("input", { ...attributes, placeholder: "A number" }), { hint });
  }
  const states = node.states.map((state) => [state, stateTitle(node, state) + (answer ? ` (${percent(answer[state])})` : "")]);
  return field("Set its state", select([["", "Unknown"], ...states], attributes));
}

export function inspector(version, view, { onFind, onEvidence, onClose, onWiden }) {
  const node = view.nodes.get(view.selected);
  const link = linkTo(view, onFind);
  const parents = view.edges.filter(([, child]) => child === node.name).map(([parent, , lag]) => link(parent, lag));
  const children = [...new Set(view.related.get(node.name).children)].map((child) => link(child));
  const listing = (names) => names.length > 0 && h("span.row.tight", names);
  const analyses = node.states && !view.dynamic ? [information(version, node, view, link), sensitivity(version, node, view)] : [];
  const value = h("div");
  const about = [node.title && node.name, words(node.family), node.states && counted(node.states.length, "state"), node.latent && "hidden"];
  const element = h(
    "section.stack.inspector",
    { "aria-label": `Details of ${nodeTitle(node)}` },
    h(
      "header",
      h("div", h("h2", { tabindex: -1 }, nodeTitle(node)), h("p.hint", about.filter(Boolean).join(" · "))),
      h("div.row.tight", iconButton("widen", "Widen or narrow the panel", onWiden, { class: "wide-only" }), iconButton("close", "Close", onClose)),
    ),
    nodeNotes(node),
    node.calendar ? h("p.muted", `Each step’s time gives its ${node.calendar}.`) : later(() => cpdView(version, node, view.variables)),
    facts([["Parents", listing(parents)], ["Children", listing(children)]]),
    value,
    analyses.map((each) => each.element),
  );
  return {
    element,
    refresh(answer) {
      refill(value, valueField(node, view.evidence.get(node.name), answer, onEvidence));
      for (const each of analyses) each.refresh();
    },
    giveUp() {
      for (const each of analyses) each.giveUp();
    },
  };
}
