// Adding and removing edges, in a live picture or with two lists.

import { fill, h, refill } from "../../dom.js";
import { arrow } from "../../format.js";
import { lagLabel } from "../../graph/lags.js";
import { picture } from "../../graph/picture.js";
import { cycleWith, edgeKey } from "../../graph/relations.js";
import { clearErrors, field, group, refuse, showError } from "../../ui/forms.js";
import { iconButton } from "../../ui/parts.js";
import { offerControl } from "../../ui/wording.js";
import { enter, onEnter } from "../saved-state.js";
import { columnChoice } from "./options.js";

const MOST_LOOSE_NODES = 60;
const START = "Click a parent and then its child to add an edge. Click an edge to remove it.";

/** kinds: for each kind of edge, the label of its button. Only `forbidden` ones may form cycles. kept: a draft. */
export function edgeEditor(name, kinds, kept) {
  let [names, latent, edges] = [[], new Set(), kept.read() ?? []];
  const [clickedKind, otherKind] = Object.keys(kinds);
  const nodes = new Map();
  const drawing = picture("The graph so far");
  const [from, to] = [columnChoice("Choose", { onchange: showParent }), columnChoice("Choose")];
  const lag = h("input", { type: "number", min: 0, placeholder: "0: the same step", onkeydown: onEnter(() => (otherKind ? buttons[0].focus() : buttons[0].click())) });
  const lagField = field("Lag", lag);
  const lagged = (pair) => (!lagField.hidden && lag.valueAsNumber > 0 ? [...pair, lag.valueAsNumber] : pair);
  const [advice, list] = [h("p.hint", { role: "status" }), h("ul.chips", { "aria-label": "Edges" })];

  // An edge whose column is ignored just now comes back with that column, and a lagged one with the series.
  const live = () => edges.filter(({ edge: [parent, child, back] }) => names.includes(parent) && names.includes(child) && !(back && lagField.hidden));
  const without = (edge) => edges.filter((other) => edgeKey(other.edge) !== edgeKey(edge));

  function showParent() {
    drawing.stress(from.value);
    fill(advice, from.value ? `Now click the child of ${from.value}.` : START);
  }

  /** Why an edge cannot join `others`, if it cannot. */
  function obstacle(edge, kind, others) {
    if (!edge.every(Boolean)) return "Choose a parent and a child.";
    if (edge[0] === edge[1] && !edge[2]) return `A node cannot be its own parent${lagField.hidden ? "" : " without a lag"}.`;
    const same = others.find((other) => edgeKey(other.edge) === edgeKey(edge));
    if (same) return `${arrow(edge)} is already ${otherKind ? `${same.kind}. Remove that first` : "there"}.`;
    const present = others.filter((other) => other.kind !== "forbidden" && !other.edge[2]).map((other) => other.edge);
    const cycle = kind !== "forbidden" && !edge[2] && cycleWith(present, edge);
    return cycle && `That would make a cycle: ${cycle.join(" → ")}.`;
  }

  function change(all) {
    clearErrors(controls);
    kept.write((edges = all));
    draw();
  }

  function add(edge, kind, others = edges) {
    const refusal = !lagField.hidden && !lag.validity.valid ? "A lag is a whole number of steps." : obstacle(edge, kind, others);
    if (refusal) return showError(controls, refusal);
    if (others === edges) for (const choice of [from, to]) enter(choice, "");
    change([...others, { edge, kind }]);
  }

  function drop(edge) {
    const focused = list.contains(document.activeElement);
    change(without(edge));
    if (focused) (list.querySelector("li:last-child > :last-child") ?? from).focus();
  }

  function clicked(node) {
    const edge = lagged([from.value, node]);
    const parent = from.value;
    if (parent && (parent !== node || edge[2])) add(edge, clickedKind);
    enter(from, parent ? "" : node);
  }

  function nodeOf(node) {
    if (!nodes.has(node)) nodes.set(node, h("button.node.plain", { type: "button", title: node, onclick: () => clicked(node) }, node));
    nodes.get(node).classList.toggle("latent", latent.has(node));
    return [node, nodes.get(node)];
  }

  const chip = ({ edge, kind }) =>
    h(
      "li.chip",
      { class: kind === "edge" ? "plain" : kind },
      h("span", kind !== "edge" && `${kind}: `, arrow(edge)),
      !edge[2] &&
        iconButton("swap", `Reverse ${arrow(edge)}`, () => add(edge.toReversed(), kind, without(edge)), {
          "data-key": edgeKey(edge.toSorted()),
        }),
      iconButton("close", `Remove ${arrow(edge)}`, () => drop(edge)),
    );

  function draw() {
    const shown = live();
    const joined = new Set(shown.flatMap(({ edge }) => edge));
    const loose = new Set(names.filter((node) => !joined.has(node)).slice(0, MOST_LOOSE_NODES));
    drawing.draw(
      new Map(names.filter((node) => joined.has(node) || loose.has(node)).map(nodeOf)),
      shown.map((each) => ({ ...each, lags: each.edge[2] && lagLabel([each.edge[2]]), onclick: () => drop(each.edge) })),
    );
    refill(list, shown.map(chip));
    showParent();
  }

  const buttons = Object.entries(kinds).map(([kind, label]) =>
    h("button.button", { type: "button", onclick: () => add(lagged([from.value, to.value]), kind) }, label),
  );
  const controls = group(name, h("div.inline", field("Parent", from), field("Child", to), lagField, buttons));
  if (otherKind) offerControl(otherKind, controls);
  return {
    element: h("div.stack.editor", controls, drawing.element, advice, list),
    edgesOf: (kind) => live().filter((each) => each.kind === kind).map(({ edge }) => edge),
    allowLags: (allowed) => (lagField.hidden = !allowed),
    check() {
      if (!from.value && !to.value) return;
      const how = Object.values(kinds).map((label) => `“${label}”`).join(" or ");
      throw refuse(name, `${arrow([from.value || "…", to.value || "…"])} is chosen but not added. Press ${how}, or clear the choice.`);
    },
    /** Replace the edges that came from `source`. The user's own stay. */
    supply(source, supplied) {
      const all = edges.filter((each) => each.source !== source);
      const known = new Set(all.map(({ edge }) => edgeKey(edge)));
      const refused = [];
      for (const edge of supplied.filter((each) => !known.has(edgeKey(each)))) {
        if (known.size && obstacle(edge, clickedKind, all)) refused.push(edge);
        else all.push({ edge, kind: clickedKind, source });
      }
      change(all);
      if (refused.length) showError(controls, `Left out, as each would make a cycle with your edges: ${refused.map(arrow).join(", ")}.`);
    },
    useNodes(all, hidden = []) {
      [names, latent] = [all, new Set(hidden)];
      for (const choice of [from, to]) choice.offer(names);
      draw();
    },
  };
}
