// An additive node: each parent's curve, in each of its sums.

import { divergingBars } from "../../charts/bars.js";
import { plot } from "../../charts/plot.js";
import { h } from "../../dom.js";
import { number } from "../../format.js";
import { paged } from "../../ui/tables.js";

/** largest: of all the curves of the sum, so that a label that hardly matters has short bars. */
function curve([parent, { x, y }], title, largest) {
  if (typeof x[0] !== "string") {
    const points = x.map((knot, at) => [knot, y[at]]);
    return plot({ label: `The curve of ${parent}`, x: { title: parent }, y: { title }, series: [{ points }], height: 170 });
  }
  return paged(x.map((state, at) => [`${parent} = ${state}`, y[at]]), 8, (some) => divergingBars(some, largest));
}

function sum([title, { intercept, curves = {}, pairs = [] }]) {
  const largest = Math.max(...Object.values(curves).flatMap(({ y }) => y.map(Math.abs)));
  const paired = pairs.map(({ parents }) => parents.join(" × ")).join(", ");
  return h(
    "div.stack",
    h("p.formula", `${title} = ${number(intercept)} + these curves${paired && `, and a surface for ${paired}`}`),
    paged(Object.entries(curves), 4, (some) => h("div.stack", some.map((own) => curve(own, title, largest)))),
  );
}

export function additive({ scores, mean, log_sd: spread }, node) {
  const sums = Object.entries(scores ?? {}).map(([state, own]) => [`Score of ${state}`, own]);
  if (mean) sums.push([node.transform || node.states ? "Mean score" : "Mean", mean]);
  if (spread) sums.push(["Log of the SD", spread]);
  return paged(sums, 1, (some) => some.map(sum));
}
