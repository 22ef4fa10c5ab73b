// Adding and removing edges, in a live picture or with two lists.

import { fill, h, refill } from "../dom.js";
import { arrow } from "../format.js";
import { lagLabel } from "../graph/lags.js";
import { picture } from "../graph/picture.js";
import { cycleWith, edgeKey } from "../graph/relations.js";
import { clearErrors, field, group, showError } from "../ui/forms.js";
import { iconButton } from "../ui/parts.js";
import { columnChoice } from "./options.js";

const MOST_LOOSE_NODES = 60;
const START = "Click a parent and then its child to add an edge. Click an edge to remove it.";

/** kinds: for each kind of edge, the label of its button. Only `forbidden` ones may form cycles. */
export function edgeEditor(name, kinds) {
  let [names, latent, edges] = [[], new Set(), []];
  const [clickedKind] = Object.keys(kinds);
  const nodes = new Map();
  const drawing = picture("The graph so far");
  const [from, to] = [columnChoice("Choose", { onchange: showParent }), columnChoice("Choose")];
  const lag = h("input", { type: "number", min: 0, placeholder: "0: the same step" });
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

  function add(edge, kind, others = without(edge)) {
    clearErrors(controls);
    if (!edge.every(Boolean)) return showError(controls, "Choose a parent and a child.");
    if (!lagField.hidden && !lag.validity.valid) return showError(controls, "A lag is a whole number of steps.");
    if (edge[0] === edge[1] && !edge[2]) return showError(controls, `A node cannot be its own parent${lagField.hidden ? "" : " without a lag"}.`);
    const present = others.filter((other) => other.kind !== "forbidden" && !other.edge[2]).map((other) => other.edge);
    const cycle = kind !== "forbidden" && !edge[2] && cycleWith(present, edge);
    if (cycle) return showError(controls, `That would make a cycle: ${cycle.join(" → ")}.`);
    edges = [...others.filter((other) => edgeKey(other.edge) !== edgeKey(edge)), { edge, kind }];
    from.value = to.value = "";
    draw();
  }

  function drop(edge) {
    clearErrors(controls);
    edges = without(edge);
    draw();
  }

  function clicked(node) {
    const edge = lagged([from.value, node]);
    if (from.value && (from.value !== node || edge[2])) return add(edge, clickedKind);
    from.value = from.value ? "" : node;
    showParent();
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
  return {
    element: h("div.stack.editor", controls, drawing.element, advice, list),
    edgesOf: (kind) => live().filter((each) => each.kind === kind).map(({ edge }) => edge),
    allowLags: (allowed) => (lagField.hidden = !allowed),
    useNodes(all, hidden = [], replacement) {
      [names, latent] = [all, new Set(hidden)];
      if (replacement) edges = replacement.map((edge) => ({ edge, kind: clickedKind }));
      for (const choice of [from, to]) choice.offer(names);
      draw();
    },
  };
}
