// One node along a series: its smoothed steps, and then its forecast.

import { number } from "../format.js";
import { paged } from "../ui/tables.js";
import { SERIES_COLOURS, plot } from "./plot.js";

const HEIGHT = 340;

/** A time without a zone is read as UTC, so that the browser's clock changes do not move it. */
export const instant = (time) => (typeof time === "string" ? Date.parse(/T[\d:.]+$/.test(time) ? `${time}Z` : time) : time);

/** How the times of `steps` are written: without seconds of zero, and as dates if all are at midnight. */
export function timeFormat(steps) {
  const daily = steps.every(({ time }) => /T00:00:00$/.test(time));
  return (time) => (daily ? time.split("T")[0] : String(time).replace("T", " ").replace(/(\d\d:\d\d):00(?![\d.:])/, "$1"));
}

/** Each result with its `x`, and the axis for them. */
function placed(results, lastSeen) {
  const timed = results.every(({ time }) => Number.isFinite(instant(time)));
  const steps = results.map((result, at) => ({ ...result, x: timed ? instant(result.time) : at - lastSeen }));
  const timeText = timeFormat(results);
  const labels = steps.map(({ x, time }) => ({ value: x, text: timed ? timeText(time) : number(x) }));
  return [steps, { title: timed ? "Time" : "Steps after the last row", labels, divider: steps[lastSeen].x }];
}

/** Runs of steps in one regime. Each reaches halfway to its neighbours. */
function regimeSpans(steps) {
  const spans = [];
  steps.forEach(({ x, regime }, at) => {
    if (!regime) return;
    const [from, to] = [at - 1, at + 1].map((beside) => (x + (steps[beside]?.x ?? x)) / 2);
    if (regime === steps[at - 1]?.regime) spans.at(-1).to = to;
    else spans.push({ ...regime, from, to });
  });
  return spans;
}

function numberPlot({ name, latent }, steps, frame, levels) {
  const point = (step) => [step.x, step.moments[name].mean];
  const reach = (step) => [step.x, ...step.intervals[name]];
  const past = steps.filter(({ step }) => !step);
  const ahead = steps.slice(past.length - 1);
  const gaps = latent ? [] : past.filter(({ moments }) => moments[name].sd > 0);
  const series = [
    { name: latent ? "Estimated" : "Observed", points: past.map(point), band: latent ? past.map(reach) : undefined },
    {
      name: `Forecast, with intervals of ${levels.map((level) => `${number(100 * level)}%`).join(", ")}`,
      points: ahead.map(point),
      bands: levels.map((_, at) => ahead.map((step) => (step.fan ? [step.x, ...step.fan[at]] : reach(step)))),
    },
    gaps.length > 0 && {
      name: "Filled in",
      points: gaps.map((step) => [...point(step), `Filled in: ${number(step.moments[name].mean)}`]),
      whiskers: gaps.map(reach),
      dots: true,
      unjoined: true,
    },
  ];
  return plot({ ...frame, y: { title: name }, series: series.filter(Boolean) });
}

/** The past of a measured label is a dot for each step's state, since lines would only zigzag from 0 to 1. */
function statesPlot({ name, states, latent }, steps, frame) {
  const seen = latent ? [] : steps.filter(({ step }) => !step);
  function line(state) {
    const point = ({ x, marginals }) => [x, marginals[name][state], state];
    const isLikeliest = ({ marginals }) => marginals[name][state] === Math.max(...Object.values(marginals[name]));
    return { name: state, points: steps.slice(Math.max(seen.length - 1, 0)).map(point), spots: seen.filter(isLikeliest).map(point) };
  }
  return paged(states, SERIES_COLOURS, (some) => plot({ ...frame, y: { title: "Probability", range: [0, 1] }, series: some.map(line) }));
}

/**
 * past, ahead: the results of `smooth` and `forecast` for one series, in order. One of `past` may
 * have a `regime`, {name, hue}. A number's steps ahead have a `fan`: an interval for each of `levels`.
 */
export function timeline(node, past, ahead, levels) {
  const [steps, x] = placed([...past, ...ahead], past.length - 1);
  const frame = { label: `History and forecast of ${node.name}`, x, spans: regimeSpans(steps), height: HEIGHT };
  return (node.states ? statesPlot : numberPlot)(node, steps, frame, levels);
}
