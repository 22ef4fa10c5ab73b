// One column of a dataset: its kind, its distribution and its missing share.

import { bars, histogram } from "../charts/bars.js";
import { h, refill } from "../dom.js";
import { counted, number, percent, range } from "../format.js";
import { failure } from "../ui/notices.js";
import { badge } from "../ui/parts.js";

const MOST_BARS = 4;

function states({ states, counts }) {
  const total = states.reduce((sum, state) => sum + counts[state], 0) || 1;
  const many = states.length > MOST_BARS;
  const shown = many ? states.toSorted((a, b) => counts[b] - counts[a]).slice(0, MOST_BARS - 1) : states;
  const items = shown.map((state) => [state, counts[state] / total, number(counts[state])]);
  const rest = total - shown.reduce((sum, state) => sum + counts[state], 0);
  if (many) items.push([h("em", `${states.length - shown.length} more`), rest / total, number(rest), false]);
  return bars(items);
}

function distribution(column, kind) {
  if (column.histogram && (kind === "continuous" || !column.counts)) return histogram(column.histogram);
  if (column.counts) return states(column);
  return h("ul.examples", column.examples?.slice(0, 3).map((example) => h("li", example)));
}

function summary(column) {
  if (column.reason) return column.reason[0].toUpperCase() + column.reason.slice(1);
  if (column.kind === "categorical") return counted(column.states.length, "state");
  return `From ${range(column.min, column.max)}`;
}

export function columnCard(column, rows, kinds, onChange) {
  const element = h("article.column", { "aria-label": column.name });
  function draw(refusal) {
    const kind = kinds.of(column);
    element.dataset.kind = kind;
    refill(
      element,
      h("header", h("h3", { title: column.name }, column.name), kinds.control(column, (error) => [draw(error), onChange()])),
      refusal && failure(refusal),
      h("div.shape", distribution(column, kind)),
      h(
        "footer",
        kind === column.kind ? h("span", summary(column)) : badge(`Corrected from ${column.kind}`, "accent"),
        column.missing ? badge(`${percent(column.missing / rows)} missing`, "warn") : h("span.whole", "None missing"),
      ),
    );
  }
  draw();
  return element;
}
