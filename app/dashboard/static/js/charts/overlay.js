// Sets of shares over the same cells. Each set has its own pattern, so colour is never the only sign.

import { h } from "../dom.js";
import { numbers, percent } from "../format.js";
import { paged } from "../ui/tables.js";

const PATTERNS = 4;
const STATES_AT_ONCE = 8;
const look = (at) => `s${at % PATTERNS} p${at % PATTERNS}`;

/** Of the bins between `cuts`, and of the two beyond them. */
export function binLabels(cuts, closedAbove) {
  // A cut that is a hair below a value gives that value a bin of its own.
  const ends = numbers(cuts.map((cut) => (Math.abs(cut) < 1e-300 ? 0 : Number(cut.toPrecision(15)))));
  if (!ends.length) return ["Every value"];
  const inner = ends.slice(1).map((end, at) => (end === ends[at] ? end : `${ends[at]} to ${end}`));
  return [`Under ${ends[0]}`, ...inner, closedAbove ? `Over ${ends.at(-1)}` : `${ends.at(-1)} and over`];
}

/**
 * labels: the name of each cell. series: {name, shares: one for each label}.
 * bins: the cells are the ordered bins of a number, and are drawn as histograms over each other.
 */
export function overlaid(labels, series, { bins = false } = {}) {
  const most = Math.max(...series.flatMap(({ shares }) => shares)) || 1;
  const marks = (cell) => series.map(({ shares }, at) => h("span.share", { class: look(at), style: { "--share": shares[cell] / most } }));
  const said = (cell) => `${labels[cell]}: ${series.map(({ name, shares }) => `${name} ${percent(shares[cell])}`).join(", ")}`;
  const row = (cell) =>
    h(
      "li",
      { title: said(cell) },
      h("span.name", labels[cell]),
      h("span.shares", marks(cell)),
      h("span.figures", series.map(({ shares }) => h("span.figure", percent(shares[cell])))),
    );
  const cells = [...labels.keys()];
  return h(
    "figure.overlay",
    bins
      ? [
          h("div.cells", cells.map((cell) => h("span", { role: "img", title: said(cell) }, marks(cell)))),
          h("div.ends", h("span", labels[0]), h("span", labels.at(-1))),
        ]
      : paged(cells, STATES_AT_ONCE, (some) => h("ul.states", some.map(row))),
    h("ul.legend", series.map(({ name }, at) => h("li.keyed", h("span.share", { class: look(at) }), name))),
  );
}
