// Line plots in SVG. They are drawn at the size at which they are shown, so text keeps its size.

import { fill, h, svg } from "../dom.js";

const MARGIN = { top: 10, right: 16, bottom: 42 };
const DIGIT_WIDTH = 6.6;
const MOST_POINTS = 1000;
export const SERIES_COLOURS = 6;

export function axis(values, { range, whole }) {
  let [low, high] = range ?? [Math.min(...values), Math.max(...values)];
  const least = whole ? 1 : Math.max(Math.abs(low), Math.abs(high)) * 1e-6 || 1;
  if (high - low < least) [low, high] = whole ? [low, low + 1] : [low - least, high + least];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const round = [1, 2, 5, 10].map((m) => m * power).find((size) => (high - low) / size <= 5.5);
  const step = whole ? Math.max(round, 1) : round;
  const [first, last] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  const digits = Math.min(Math.max(-Math.floor(Math.log10(step)), 0), 20);
  const ticks = Array.from({ length: last - first + 1 }, (_, at) => {
    const value = (first + at) * step;
    const text = value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
    return { value, text: text.replace("-", "−") };
  });
  return { ticks, share: (value) => (value / step - first) / (last - first) };
}

/** labels: {value, text} in order, of which as many are shown as fit. */
function labelledAxis(labels, width) {
  const [low, high] = [labels[0].value, labels.at(-1).value];
  const share = (value) => (value - low) / (high - low || 1);
  const room = (DIGIT_WIDTH * Math.max(...labels.map(({ text }) => text.length)) + 50) / width;
  const ticks = [];
  for (const label of labels) {
    const least = ticks.length ? share(ticks.at(-1).value) + room : room / 2;
    if (share(label.value) >= least && share(label.value) <= 1 - room / 2) ticks.push(label);
  }
  return { ticks, share };
}

/** A title too long for its axis loses its middle, and is whole under the pointer. */
function fitted(title = "", room) {
  const half = Math.floor(room / DIGIT_WIDTH / 2);
  return title.length <= 2 * half + 1 ? title : [`${title.slice(0, half)}…${title.slice(-half)}`, svg("title", title)];
}

function thinned(points) {
  const stride = Math.ceil(points.length / MOST_POINTS);
  return points.filter((_, at) => at % stride === 0 || at === points.length - 1);
}

function drawing({ x, y, series, diagonal, spans = [], label, height = 260 }, width) {
  const lines = series.map((line) => ({ ...line, points: thinned(line.points) }));
  const outline = (band = []) => [...band.map(([a, low]) => [a, low]), ...band.map(([a, , high]) => [a, high]).reverse()];
  const all = lines.flatMap((line) => [...line.points, ...(line.bands ?? []).flatMap(outline), ...outline(line.band), ...outline(line.whiskers)]);
  const up = axis(all.map((point) => point[1]), y);
  const left = 30 + DIGIT_WIDTH * Math.max(...up.ticks.map(({ text }) => text.length));
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const across = x.labels ? labelledAxis(x.labels, right - left) : axis(all.map((point) => point[0]), x);
  const toX = (value) => left + across.share(value) * (right - left);
  const toY = (value) => bottom - up.share(value) * (bottom - MARGIN.top);

  const drawn = (points) => ({ points: points.map(([a, b]) => `${toX(a)},${toY(b)}`).join(" ") });
  const mark = ({ points, dots, unjoined, band, bands = [], whiskers, spots = [] }, at) =>
    svg(
      `g.series.s${at % SERIES_COLOURS}`,
      [band, ...bands].map((own) => own && svg("polygon", drawn(outline(own)))),
      whiskers?.map(([a, low, high]) => svg("line", { x1: toX(a), x2: toX(a), y1: toY(low), y2: toY(high) })),
      !unjoined && svg("polyline", drawn(points)),
      [...spots, ...(dots ? points : points.slice(-1))].map(([a, b, note]) =>
        svg("circle", { cx: toX(a), cy: toY(b), r: 3.5 }, note && svg("title", note)),
      ),
    );
  function span({ from, to, name, hue }) {
    const [start, end] = [Math.max(toX(from), left), Math.min(toX(to), right)];
    return svg(
      "g.span",
      { style: { "--hue": hue } },
      svg("title", name),
      svg("rect", { x: start, width: end - start, y: MARGIN.top, height: bottom - MARGIN.top }),
      end - start > DIGIT_WIDTH * name.length && svg("text", { x: (start + end) / 2, y: MARGIN.top + 13 }, name),
    );
  }
  const [least, most] = [up.ticks[0].value, up.ticks.at(-1).value];
  const middle = (MARGIN.top + bottom) / 2;
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": label },
    spans.map(span),
    up.ticks.map(({ value, text }) => [
      svg("line.grid", { x1: left, x2: right, y1: toY(value), y2: toY(value) }),
      svg("text.end", { x: left - 8, y: toY(value) + 4 }, text),
    ]),
    across.ticks.map(({ value, text }) => svg("text", { x: toX(value), y: bottom + 17 }, text)),
    svg("text.title", { x: (left + right) / 2, y: height - 4 }, fitted(x.title, right - left)),
    svg("text.title", { transform: `translate(11 ${middle}) rotate(-90)` }, fitted(y.title, height - MARGIN.bottom)),
    diagonal && svg("line.diagonal", { x1: toX(least), y1: toY(least), x2: toX(most), y2: toY(most) }),
    x.divider != null && svg("line.diagonal", { x1: toX(x.divider), x2: toX(x.divider), y1: MARGIN.top, y2: bottom }),
    lines.map(mark),
  );
}

/**
 * x, y: {title, range, whole}; x also takes `labels` for its ticks, and the value of a `divider`.
 * series: {name, points: [x, y, a note], dots, unjoined, band and whiskers: [x, low, high], bands: several,
 * spots: more dots, apart from the line}.
 * spans: {from, to, name, hue}, stretches of x that are tinted behind the lines.
 * `update` on the result draws other series in the same place.
 */
export function plot(options) {
  const area = h("div.area", { style: { height: `${options.height ?? 260}px` } });
  const draw = () => area.clientWidth && fill(area, drawing(options, area.clientWidth));
  new ResizeObserver(draw).observe(area);
  const keys = options.series.map(({ name }, at) => name && h(`li.s${at % SERIES_COLOURS}`, name));
  return Object.assign(h("figure.plot", area, h("ul.legend", keys)), {
    update(series) {
      options = { ...options, series };
      draw();
    },
  });
}

export const objectivePlot = (points, title = "Objective") =>
  plot({
    label: "The objective at each step",
    x: { title: "Step", whole: true },
    y: { title },
    series: [{ points }],
  });

export const tracePoints = (trace) =>
  trace.map((value, step) => [step, value]).filter(([, value]) => value != null);
