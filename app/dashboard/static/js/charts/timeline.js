// One node along a series: its smoothed steps, and then its forecast.

import { number } from "../format.js";
import { paged } from "../ui/tables.js";
import { SERIES_COLOURS, plot } from "./plot.js";

const HEIGHT = 320;

/** A time without a zone is read as UTC, so that the browser's clock changes do not move it. */
export const instant = (time) => (typeof time === "string" ? Date.parse(/T[\d:.]+$/.test(time) ? `${time}Z` : time) : time);

export const timeText = (time) => String(time).replace("T", " ").replace(/(\d\d:\d\d):00(?![\d.:])/, "$1");

/** Each result with its `x`, and the axis for them. */
function placed(results, lastSeen) {
  const timed = results.every(({ time }) => Number.isFinite(instant(time)));
  const steps = results.map((result, at) => ({ ...result, x: timed ? instant(result.time) : at - lastSeen }));
  const labels = steps.map(({ x, time }) => ({ value: x, text: timed ? timeText(time) : number(x) }));
  return [steps, { title: timed ? "Time" : "Steps after the last row", labels, divider: steps[lastSeen].x }];
}

function numberPlot({ name, latent }, steps, x, level) {
  const point = (step) => [step.x, step.moments[name].mean];
  const line = (title, some) => ({ name: title, points: some.map(point), band: some.map((step) => [step.x, ...step.intervals[name]]) });
  const past = steps.filter(({ step }) => !step);
  const gaps = latent ? [] : past.filter(({ moments }) => moments[name].sd > 0);
  const ahead = line(`Forecast, with its ${Math.round(100 * level)}% interval`, steps.slice(past.length - 1));
  const filled = gaps.length > 0 && { name: "Filled in", points: gaps.map(point), dots: true, unjoined: true };
  const series = [line(latent ? "Estimated" : "Observed", past), ahead, filled].filter(Boolean);
  return plot({ label: `History and forecast of ${name}`, x, y: { title: name }, series, height: HEIGHT });
}

function statesPlot({ name, states }, steps, x) {
  const line = (state) => ({ name: state, points: steps.map((step) => [step.x, step.marginals[name][state]]) });
  const draw = (some) => plot({ label: `History and forecast of ${name}`, x, y: { title: "Probability", range: [0, 1] }, series: some.map(line), height: HEIGHT });
  return paged(states, SERIES_COLOURS, draw);
}

/** past, ahead: the results of `smooth` and `forecast` for one series, in order. */
export function timeline(node, past, ahead, level) {
  const [steps, x] = placed([...past, ...ahead], past.length - 1);
  return (node.states ? statesPlot : numberPlot)(node, steps, x, level);
}
