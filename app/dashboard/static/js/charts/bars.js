// Bars, which are plain elements, so that their labels wrap and can be selected.

import { h } from "../dom.js";
import { number, numbers, percent, signed } from "../format.js";

export const track = (share) => h("span.track", h("span.bar", { style: { "--share": share } }));

/** items: [label, the bar's share of the track, the figure beside it, whether to stress it]. */
export const bars = (items) =>
  h(
    "ul.bars",
    items.map(([label, share, figure = percent(share), stressed = true]) =>
      h(
        "li",
        { class: stressed ? null : "faint" },
        h("span.label", { title: typeof label === "string" ? label : null }, label),
        track(share),
        h("span.figure", figure),
      ),
    ),
  );

/** items: [label, a value of either sign]. largest: the size that fills half of the track. */
export function divergingBars(items, largest) {
  return h(
    "ul.bars.diverging",
    items.map(([label, value]) =>
      h(
        "li",
        { class: value < 0 ? "against" : "for" },
        h("span.label", label),
        track(Math.min(Math.abs(value) / (largest || 1), 1)),
        h("span.figure", value === Infinity ? "decisive" : signed(value)),
      ),
    ),
  );
}

export function histogram({ edges, counts }) {
  const most = Math.max(...counts);
  const cuts = numbers(edges);
  const range = numbers([edges[0], edges.at(-1)]);
  const bins = counts.map((count, at) =>
    h("span", {
      title: `${cuts[at]} to ${cuts[at + 1]}: ${number(count)}`,
      class: count ? null : "none",
      style: { "--share": count / most },
    }),
  );
  return h(
    "div.histogram",
    { role: "img", "aria-label": `Histogram from ${range.join(" to ")}` },
    h("div.bins", bins),
    h("div.ends", range.map((end) => h("span", end))),
  );
}

/** A table cell that is darker for a larger share. */
export const heatCell = (share, ...content) =>
  h("td.heat", { class: share > 0.62 ? "hot" : null, style: { "--share": share } }, content);
