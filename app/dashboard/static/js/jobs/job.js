// One job, as it runs and after it has ended.

import { get, ifThere, path, post, url, versionPath } from "../api.js";
import { objectivePlot, tracePoints } from "../charts/plot.js";
import { fill, h } from "../dom.js";
import { nextStep } from "../fit/goals.js";
import { duration, moment, number, words } from "../format.js";
import { links, reload } from "../links.js";
import { headlineTiles } from "../models/figures.js";
import { can, needs } from "../session.js";
import { failure, warnings } from "../ui/notices.js";
import { card, facts, heading } from "../ui/parts.js";
import { action } from "../ui/pending.js";
import { liveCurve } from "./curve.js";
import { datasetLinks } from "./datasets.js";
import { isLive, stateBadge } from "./state.js";

const RETRY_MILLISECONDS = 3000;

/** A job does not know its length, unless its phase is such as `fold 2 of 5`. */
function shareDone({ phase }) {
  const [, at, of] = phase?.match(/(\d+) of (\d+)/) ?? [];
  return of && (at - 1) / of;
}

function liveView(first, signal) {
  const route = path`/jobs/${first.id}`;
  const [state, status, figures, curve] = [h("span"), h("span"), h("div"), liveCurve(first.id)];
  const bar = h("progress", { "aria-label": "Progress" });

  function show(job) {
    const { progress } = job;
    fill(state, stateBadge(job));
    fill(status, job.state === "queued" ? "Waiting for a free worker" : words(progress.phase || "working"));
    const share = shareDone(progress);
    if (share == null) bar.removeAttribute("value");
    else bar.value = share;
    fill(figures, facts([["Step", number(progress.step)], ["Objective", number(progress.objective)], ["Time", duration(job.seconds)]]));
    curve.add(job);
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
  return card({ title: "Progress", actions: cancel }, h("p.row", state, status), bar, figures, curve.element);
}

function outcome(version) {
  const points = tracePoints(version.fit.trace);
  return [headlineTiles(version), warnings(version.warnings), points.length > 1 && objectivePlot(points)];
}

async function endedView(job) {
  const again = can("write") && h("a.button", { href: links.fit({ from: job.id }), class: job.result ? null : "primary" }, "Start another fit");
  const state = h("p.row", stateBadge(job), job.seconds != null && h("span.muted", `after ${duration(job.seconds)}`));
  if (!job.result) {
    const about = again && "Another fit starts from this one’s table and settings.";
    return card({ title: "No version was made", about, actions: again }, state, job.error && failure({ ...job.error, message: job.error.detail }));
  }
  const version = await ifThere(get(versionPath(job.result), { cpds: false }));
  if (!version) return card({ title: `Version ${job.result.version} has been deleted`, actions: again }, state);
  const next = nextStep(job.id, version);
  const actions = [
    again,
    h("a.button", { href: links.version(version), class: next ? null : "primary" }, "Open the model"),
    next && h("a.button.primary", { href: links.version(version, next.tab, next.query) }, next.label),
  ];
  return card({ title: `Version ${version.version} is ready`, actions }, state, outcome(version));
}

export async function jobPage({ parts: [id], signal }) {
  const job = await get(path`/jobs/${id}`);
  const linkTo = datasetLinks();
  const datasets = await Promise.all(job.datasets.map((each) => linkTo(each)));
  if (signal.aborted) return null;
  return [
    heading(`Fit of ${job.model}`, {
      above: h("a", { href: links.jobs }, "Jobs"),
      about: [`${words(job.method)} on `, datasets.map((link, at) => [at > 0 && ", ", link]), ` · submitted ${moment(job.created_at)}`],
    }),
    isLive(job) ? liveView(job, signal) : await endedView(job),
  ];
}
