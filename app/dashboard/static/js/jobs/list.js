import { h } from "../dom.js";
import { duration, moment, words } from "../format.js";
import { links } from "../links.js";
import { can } from "../session.js";
import { empty, heading } from "../ui/parts.js";
import { listed, table } from "../ui/tables.js";
import { isLive, stateBadge } from "./state.js";

const REFRESH_MILLISECONDS = 1500;

const link = (job, href, text) => h("a.name", { href, "data-key": `${job.id} ${href}` }, text);
const COLUMNS = [
  ["Model", (job) => link(job, links.job(job.id), job.model)],
  ["State", stateBadge],
  ["Method", ({ method }) => words(method)],
  ["Result", (job) => job.result && link(job, links.version(job.result), `Version ${job.result.version}`), "wide-only"],
  ["Submitted", ({ created_at }) => moment(created_at), "wide-only"],
  ["Time", ({ seconds }) => duration(seconds), "number wide-only"],
];

export async function jobsPage({ signal }) {
  let live = false;
  const start = can("write") && h("a.button.primary", { href: links.fit() }, "Start a fit");
  const list = await listed("/jobs", { order: "newest", limit: 25 }, (jobs) => {
    live = jobs.some(isLive);
    return jobs.length ? table(COLUMNS, jobs) : empty("No jobs yet", "Every fit is a job. You can leave while it runs.", start);
  });
  const timer = setInterval(() => {
    if (signal.aborted) clearInterval(timer);
    // After a failure, the next turn tries again.
    else if (live) list.refresh().catch(() => {});
  }, REFRESH_MILLISECONDS);
  return [heading("Jobs", { about: "Fits that are waiting, running or done." }), h("div.card", list.element)];
}
