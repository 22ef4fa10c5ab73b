// A drawn graph: elements for nodes, above an SVG of the edges.

import { fill, h, style, svg } from "../dom.js";
import { arrow } from "../format.js";
import { failure } from "../ui/notices.js";
import { layOutAsDrawn } from "./authored-layout.js";
import { layOut } from "./layout.js";
import { saveButtons } from "./saving.js";
import { READABLE_SCALE, viewport } from "./viewport.js";

/** Halfway along the middle one of its Bézier pieces, or where the middle two meet. */
function middle(curve) {
  const at = (curve.length - 1) / 2;
  if (Number.isInteger(at)) return curve[at];
  const [a, b, c, d] = curve.slice(at - 1.5);
  return [0, 1].map((axis) => (a[axis] + 3 * b[axis] + 3 * c[axis] + d[axis]) / 8);
}

function line({ edge, weight = 0.2, kind, lags, note, onclick }, { tip, curve }, near) {
  const width = 1.1 + 4.4 * weight;
  const end = curve.at(-1);
  const angle = (Math.atan2(tip[1] - end[1], tip[0] - end[0]) * 180) / Math.PI;
  const d = `M${curve[0]} C${curve.slice(1).join(" ")}`;
  const half = 3.2 + width * 0.6;
  return svg(
    "g.edge",
    { class: [kind, near && "near", lags && "lagged", onclick && "clickable"].filter(Boolean).join(" "), onclick },
    svg("title", note ? `${arrow(edge)}: ${note}` : arrow(edge)),
    svg("path.reach", { d }),
    svg("path.stroke", { d, "stroke-width": width }),
    svg("path.head", { d: `M0 0 -11.5 ${half}V${-half}z`, transform: `translate(${tip}) rotate(${angle})` }),
    lags && svg("text", { transform: `translate(${middle(curve)})` }, lags),
  );
}

/** fileName: what a saved picture is called, without its ending. */
export function picture(label, fileName = label) {
  const lines = svg("svg.edges");
  const world = h("div.world");
  const view = viewport(world, label);
  const status = h("div.status");
  view.element.append(status, saveButtons(world, fileName));
  let shown = { nodes: new Map(), edges: [] };
  let [routes, stressed] = [null, null];

  function drawEdges() {
    if (!routes) return;
    const drawn = shown.edges.flatMap((each, at) => (each.cut ? [] : line(each, routes[at], each.edge.includes(stressed))));
    fill(lines, drawn.filter((each) => !each.matches(".near")), drawn.filter((each) => each.matches(".near")));
  }

  /**
   * nodes: elements by name. edges: {edge, weight from 0 to 1, kind, lags as a label, note, onclick, cut}.
   * authored: each node's position in its author's drawing, if that is the layout to follow.
   * focus: the node on which to open, if the whole would be too small to read.
   */
  async function draw(nodes, edges, authored, focus) {
    const own = (shown = { nodes, edges });
    routes = null;
    view.element.ariaBusy = "true";
    fill(status, h("p.muted.loading", "Laying out…"));
    // Nodes are measured in the page, which the caller may be about to join.
    await new Promise(requestAnimationFrame);
    if (shown !== own || !world.isConnected) return;
    const elements = [...nodes.values()];
    const arriving = elements.filter((each) => !each.isConnected);
    for (const each of arriving) each.classList.add("unplaced");
    for (const each of [...world.children]) if (!elements.includes(each)) each.remove();
    world.prepend(fill(lines));
    world.append(...arriving);
    const sizes = elements.map((each) => ({ width: each.offsetWidth, height: each.offsetHeight }));
    const positions = new Map([...nodes.keys()].map((name, at) => [name, at]));
    const pairs = edges.map(({ edge }) => edge.slice(0, 2).map((name) => positions.get(name)));
    try {
      const arrange = () => (authored ? layOutAsDrawn(sizes, pairs, view.room(), authored) : layOut(sizes, pairs, view.room(), edges.some(({ lags }) => lags), world));
      const layout = nodes.size ? await arrange() : null;
      if (shown !== own) return;
      elements.forEach((each, at) => {
        const [x, y] = layout.centres[at];
        style(each, { left: `${x - sizes[at].width / 2}px`, top: `${y - sizes[at].height / 2}px` });
        each.classList.remove("unplaced");
      });
      routes = layout?.routes;
      drawEdges();
      view.open(layout, layout?.centres[positions.get(focus)]);
      fill(status);
    } catch (error) {
      fill(status, failure(error));
    }
    view.element.ariaBusy = "false";
  }

  return {
    element: view.element,
    draw,
    reveal: (name) => routes && shown.nodes.has(name) && view.reveal(shown.nodes.get(name), READABLE_SCALE),
    /** The same edges, in the same order, with another look. */
    restyle(edges) {
      shown.edges = edges;
      drawEdges();
    },
    stress(name) {
      stressed = name;
      for (const [own, node] of shown.nodes) node.classList.toggle("selected", own === name);
      drawEdges();
    },
  };
}
