// The panel beside the picture: one node, or else the strongest edges.

import { bars } from "../../charts/bars.js";
import { fill, h } from "../../dom.js";
import { counted, percent, words } from "../../format.js";
import { laggedName } from "../../graph/lags.js";
import { mapOf } from "../../links.js";
import { can } from "../../session.js";
import { field, select } from "../../ui/forms.js";
import { facts, iconButton } from "../../ui/parts.js";
import { answerPlace } from "../../ui/pending.js";
import { paged } from "../../ui/tables.js";
import { networkNotes, nodeNotes, nodeTitle, stateTitle } from "../annotations.js";
import { densityView } from "../density.js";
import { textFields } from "../editing/editors.js";
import { numberInput } from "../evidence/number-input.js";
import { HOW_TO_TYPE, takesNumbers } from "../evidence/values.js";
import { information, sensitivity } from "./analyses.js";
import { profilesView } from "./class-profiles.js";
import { cpdView } from "./cpd.js";

export const linkTo = (view, onFind) => (name, lag) =>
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

/** For what a node's card cannot take: a number to be binned, or any value where there is no card. */
function numberField(node, onEnter) {
  const input = numberInput({}, onEnter, (fault) => fill(element.querySelector(".error"), fault));
  const element = field("Set its value", input.element, { hint: `Type ${HOW_TO_TYPE}.` });
  return { element, show: (_, text) => input.show(text) };
}

/** A card leaves the less likely of many states out. */
function stateField(node, onEnter) {
  const choice = select([["", "Unknown"], ...node.states], { onchange: () => onEnter(choice.value) });
  function show(now, text) {
    node.states.forEach((state, at) => fill(choice.options[at + 1], stateTitle(node, state), now && ` (${now.mark}${percent(now.p[state])})`));
    choice.value = text ?? "";
  }
  return { element: field("Set its state", choice), show };
}

/** The node's notes and distribution, or the controls that edit them. */
function definition(version, view, node, edits) {
  const [texts, numbers] = [h("div.contents"), answerPlace()];
  let editing = can("write") && edits.touch(node.name);
  const button = h("button.button.small", { hidden: !can("write"), onclick: () => ((editing = !editing), draw()) });
  function draw() {
    fill(button, editing ? "Show as saved" : "Edit");
    fill(texts, editing ? textFields(edits, node) : nodeNotes(node));
    if (node.calendar) fill(numbers, h("p.muted", `Each step’s time gives its ${node.calendar}.`));
    else numbers.show(() => cpdView(version, node, view.variables, editing && edits));
  }
  draw();
  return { texts, numbers, button };
}

export function inspector(version, view, edits, { onFind, onEvidence, onClose, onWiden }) {
  const node = view.nodes.get(view.selected);
  const link = linkTo(view, onFind);
  const parents = view.edges.filter(([, child]) => child === node.name).map(([parent, , lag]) => link(parent, lag));
  const children = [...new Set(view.related.get(node.name).children)].map((child) => link(child));
  const listing = (names) => names.length > 0 && h("span.row.tight.relatives", names);
  const analyses = node.states && !view.dynamic ? [information(version, node, view.given, link), sensitivity(version, node, view.given)] : [];
  const value = view.dynamic ? null : (takesNumbers(node) ? numberField : stateField)(node, (text) => onEvidence(node.name, text));
  const density = h("div.contents");
  const profiles = mapOf(version.fit.classes).get(node.name);
  const { texts, numbers, button } = definition(version, view, node, edits);
  const about = [node.title && node.name, words(node.family), node.states && counted(node.states.length, "state"), node.latent && "hidden"];
  const element = h(
    "section.stack.inspector",
    { "aria-label": `Details of ${nodeTitle(node)}` },
    h(
      "header",
      h("div", h("h2", { tabindex: -1 }, nodeTitle(node)), h("p.hint", about.filter(Boolean).join(" · "))),
      h("div.row.tight", button, iconButton("widen", "Widen or narrow the panel", onWiden, { class: "wide-only" }), iconButton("close", "Close", onClose)),
    ),
    texts,
    profiles && profilesView(node, profiles),
    // Above the density, whose coming and going would move it from under the pointer.
    !node.states && [value?.element, density],
    numbers,
    facts([["Parents", listing(parents)], ["Children", listing(children)]]),
    node.states && value?.element,
    analyses.map((each) => each.element),
  );
  return {
    element,
    refresh(now, before) {
      value?.show(now, view.given.of(node.name)?.text);
      fill(density, densityView(node, now, before));
      for (const each of analyses) each.refresh();
    },
    giveUp() {
      for (const each of analyses) each.giveUp();
    },
  };
}
