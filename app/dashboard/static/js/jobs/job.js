// One job, as it runs and after it has ended.

import { get, path, post, url, versionPath } from "../api.js";
import { objectivePlot, tracePoints } from "../charts/plot.js";
import { fill, h } from "../dom.js";
import { duration, moment, number, words } from "../format.js";
import { links, reload } from "../links.js";
import { headlineTiles } from "../models/figures.js";
import { can, needs } from "../session.js";
import { failure, warnings } from "../ui/notices.js";
import { card, facts, heading } from "../ui/parts.js";
import { action, later } from "../ui/pending.js";
import { isLive, stateBadge } from "./state.js";

const MOST_POINTS = 5000;
const RETRY_MILLISECONDS = 3000;

/** A job does not know its length, unless its phase is such as `fold 2 of 5`. */
function shareDone({ phase }) {
  const [, at, of] = phase?.match(/(\d+) of (\d+)/) ?? [];
  return of && (at - 1) / of;
}

function liveView(first, signal) {
  const route = path`/jobs/${first.id}`;
  const [state, status, figures, curve] = [h("span"), h("span"), h("div"), h("div")];
  const bar = h("progress", { "aria-label": "Progress" });
  let [points, phase, drawn] = [[], null, null];

  function addPoint({ step, objective, phase: now }) {
    if (objective == null) return;
    // Another run or fold has an objective of its own. Epochs continue one.
    const kept = now?.startsWith("epoch") ? "epoch" : now;
    if (kept !== phase || step < points.at(-1)?.[0]) [points, phase] = [[], kept];
    if (points.length > MOST_POINTS) points = points.filter((_, at) => at % 2 === 0);
    points.push([step, objective]);
    if (drawn) drawn.update([{ points }]);
    else fill(curve, (drawn = objectivePlot(points)));
  }

  function show(job) {
    const { progress } = job;
    fill(state, stateBadge(job));
    fill(status, job.state === "queued" ? "Waiting for a free worker" : words(progress.phase || "working"));
    const share = shareDone(progress);
    if (share == null) bar.removeAttribute("value");
    else bar.value = share;
    fill(figures, facts([["Step", number(progress.step)], ["Objective", number(progress.objective)], ["Time", duration(job.seconds)]]));
    addPoint(progress);
  }
  show(first);

  const events = new EventSource(url(`${route}/events`));
  signal.addEventListener("abort", () => events.close());
  events.onmessage = ({ data }) => {
    const job = JSON.parse(data);
    if (isLive(job)) show(job);
    else reload();
  };
  events.onerror = () => {
    fill(status, "The connection was lost. Trying again…");
    // The browser tries again by itself, except after a refusal.
    if (events.readyState === EventSource.CLOSED) setTimeout(() => signal.aborted || reload(), RETRY_MILLISECONDS);
  };
  const cancel = action("Cancel the fit", () => post(`${route}/cancel`), needs("write"));
  return card({ title: "Progress", actions: cancel }, h("p.row", state, status), bar, figures, curve);
}

async function outcome(result) {
  const version = await get(versionPath(result), { cpds: false });
  const points = tracePoints(version.fit.trace);
  return [headlineTiles(version), warnings(version.warnings), points.length > 1 && objectivePlot(points)];
}

function endedView(job) {
  const again = can("write") && h("a.button", { href: links.fit({ dataset: job.dataset, model: job.model }) }, "Start another fit");
  const state = h("p.row", stateBadge(job), job.seconds != null && h("span.muted", `after ${duration(job.seconds)}`));
  if (job.result) {
    const open = h("a.button.primary", { href: links.version(job.result) }, "Open the model");
    return card({ title: `Version ${job.result.version} is ready`, actions: [again, open] }, state, later(() => outcome(job.result)));
  }
  return card({ title: "No version was made", actions: again }, state, job.error && failure({ message: job.error.detail }));
}

export async function jobPage({ parts: [id], signal }) {
  const job = await get(path`/jobs/${id}`);
  if (signal.aborted) return null;
  const dataset = h("a", { href: links.dataset(job.dataset) }, "its dataset");
  return [
    heading(`Fit of ${job.model}`, {
      above: h("a", { href: links.jobs }, "Jobs"),
      about: [`${words(job.method)} on `, dataset, ` · submitted ${moment(job.created_at)}`],
    }),
    isLive(job) ? liveView(job, signal) : endedView(job),
  ];
}
