// A number's distribution: small in its card, and large in the inspector.

import { bars } from "../charts/bars.js";
import { plot } from "../charts/plot.js";
import { h, svg } from "../dom.js";
import { number, numbers, percent, range } from "../format.js";
import { facts } from "../ui/parts.js";

const [WIDTH, HEIGHT] = [170, 38];

const pointsOf = (belief) => belief?.density?.x.map((x, at) => [x, belief.density.y[at]]) ?? [];
/** [value, probability]. A value that is certain has all the mass. */
const massesOf = (belief) => (belief?.sd === 0 ? [[belief.mean, 1]] : Object.entries(belief?.masses ?? {}).map(([value, p]) => [Number(value), p]).filter(([, p]) => p > 0));

/** Both curves on one scale. A point mass is a stem as high as its probability. */
export function densitySketch(now, before) {
  const [own, plain, masses] = [pointsOf(now), pointsOf(before), massesOf(now)];
  const xs = [...own, ...plain, ...masses].map(([x]) => x);
  if (!xs.length) return null;
  const [low, high] = [Math.min(...xs), Math.max(...xs)];
  const peak = Math.max(...[...own, ...plain].map(([, y]) => y));
  const toX = (x) => (1 + (WIDTH - 2) * (high > low ? (x - low) / (high - low) : 0.5)).toFixed(1);
  const toY = (share) => (HEIGHT - (HEIGHT - 2) * share).toFixed(1);
  const line = (points) => `M${toX(points[0][0])} ${HEIGHT}L${points.map(([x, y]) => `${toX(x)} ${toY(y / peak)}`).join(" ")}V${HEIGHT}`;
  const ends = numbers([low, high]);
  return [
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": `Density from ${ends.join(" to ")}` },
      plain.length > 0 && svg("path.before", { d: line(plain) }),
      own.length > 0 && svg("path.now", { d: line(own) }),
      masses.map(([x, p]) => svg("path.mass", { d: `M${toX(x)} ${HEIGHT}V${toY(p)}` })),
    ),
    h("p.ends", ends.map((end) => h("span", end))),
  ];
}

export function densityView(node, now, before) {
  if (!(now?.sd > 0)) return null;
  const series = [{ name: before && "Now", points: pointsOf(now) }, { name: "With nothing set", points: pointsOf(before) }].filter(({ points }) => points.length);
  const { mean, sd, quantiles, mark } = now;
  const masses = massesOf(now).map(([value, p]) => [`Exactly ${number(value)}`, p, mark + percent(p)]);
  return [
    series.length > 0 && plot({ label: `The density of ${node.name}`, x: { title: node.name }, y: { title: "Density" }, series, height: 170 }),
    masses.length > 0 && bars(masses),
    facts([
      ["Mean ± SD", `${mark}${number(mean)} ± ${number(sd)}`],
      ["Median", quantiles && mark + number(quantiles["0.5"])],
      ["Middle 90%", quantiles && mark + range(quantiles["0.05"], quantiles["0.95"])],
    ]),
  ];
}
