// Points, each with the interval of its `y` if it has one.

import { number } from "../format.js";
import { plot } from "./plot.js";

const MOST_POINTS = 600;

/**
 * points: [x, y, low, high, a name], of which the last three may be left out. x, y: a title, or an axis of `plot`.
 * diagonal: give both axes one range, and draw where they are equal. Of many points, an even share is drawn.
 */
export function scatter(points, { x, y, diagonal, label, height = 320 }) {
  const stride = Math.ceil(points.length / MOST_POINTS);
  const shown = points.filter(([a, b], at) => at % stride === 0 && a != null && b != null);
  const values = shown.flat().filter(Number.isFinite);
  const range = diagonal && values.length ? [Math.min(...values), Math.max(...values)] : undefined;
  const [across, up] = [x, y].map((axis) => ({ range, ...(typeof axis === "string" ? { title: axis } : axis) }));
  const series = {
    name: stride > 1 && `${number(shown.length)} of ${number(points.length)} points`,
    points: shown.map(([a, b, , , name]) => [a, b, `${name ? `${name}: ` : ""}${across.title} ${number(a)}, ${up.title} ${number(b)}`]),
    whiskers: shown.filter(([, , low, high]) => low != null && high != null).map(([a, , low, high]) => [a, low, high]),
    dots: true,
    unjoined: true,
  };
  return plot({ label: label ?? `${up.title} against ${across.title}`, x: across, y: up, diagonal, height, series: [series] });
}
