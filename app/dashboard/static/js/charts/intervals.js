// Estimates with their intervals, on one scale that always holds zero.

import { h } from "../dom.js";
import { numbers } from "../format.js";
import { axis } from "./plot.js";

/** items: {label, point, ends}. Ends without a point are bounds, and are hatched. */
export function intervals(items) {
  const { ticks, share } = axis([0, ...items.flatMap(({ point, ends }) => [point ?? 0, ...(ends ?? [])])], {});
  const at = (value) => ({ "--at": share(value) });

  function row({ label, point, ends }) {
    const [low, high, middle] = numbers([...(ends ?? [null, null]), point]);
    const text = [point != null && middle, ends && (point == null ? `${low} to ${high}` : `(${low} to ${high})`)].filter(Boolean).join(" ");
    return h(
      "li",
      h("p", h("span", label), h("span.figure", text)),
      h(
        "div.scale",
        { style: { "--zero": share(0) } },
        ends && h("span.reach", { class: point == null ? "bounds" : null, style: { ...at(ends[0]), "--to": share(ends[1]) } }),
        point != null && h("span.point", { style: at(point) }),
      ),
    );
  }
  const shown = ticks.filter(({ text }, place) => text.length < 6 || place % 2 === 0);
  return h("figure.intervals", h("ul", items.map(row)), h("div.ticks-row", { "aria-hidden": true }, shown.map(({ value, text }) => h("span", { style: at(value) }, text))));
}
