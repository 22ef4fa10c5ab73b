// The objective of a running job over time, with a line for each run.

import { plot } from "../charts/plot.js";
import { fill, h } from "../dom.js";
import { draft } from "../state.js";

const MOST_POINTS = 2000;
const COUNTER = /(run|epoch) \d+( of \d+)?/g;

export function liveCurve(id) {
  const kept = draft("curve");
  // points: [seconds, objective, the number of its run].
  let seen = kept.read()?.id === id ? kept.read() : { id, points: [], run: 0 };
  let drawn;
  const element = h("div");

  function add({ seconds, progress: { step, objective, phase } }) {
    if (objective == null || seconds == null) return;
    // Runs share an objective, and epochs continue one. Another fold or stage has its own.
    const [stage, run] = [(phase ?? "").replace(COUNTER, ""), phase?.match(/run \d+/)?.[0]];
    if (stage !== seen.stage || seconds < seen.points.at(-1)?.[0]) seen = { id, stage, points: [], run: 0 };
    else if (run !== seen.name || step < seen.step) seen.run += 1;
    if (seen.points.length > MOST_POINTS) seen.points = seen.points.filter((_, at) => at % 2 === 0);
    seen.points.push([seconds, objective, seen.run]);
    kept.write(Object.assign(seen, { name: run, step }));
    const series = [...Map.groupBy(seen.points, (point) => point[2]).values()].map((own) => ({ points: own.map((point) => point.slice(0, 2)) }));
    if (drawn) drawn.update(series);
    else fill(element, (drawn = plot({ label: "The objective of each run", x: { title: "Seconds" }, y: { title: "Objective" }, series })));
  }
  return { element, add };
}
