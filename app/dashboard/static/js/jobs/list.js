import { fetchAllPages } from "../api.js";
import { h } from "../dom.js";
import { duration, moment, words } from "../format.js";
import { links } from "../links.js";
import { can } from "../session.js";
import { keepFresh, searchableList } from "../ui/lists.js";
import { empty, heading } from "../ui/parts.js";
import { table } from "../ui/tables.js";
import { datasetLinks } from "./datasets.js";
import { isLive, stateBadge } from "./state.js";

const [LIVE_MILLISECONDS, IDLE_MILLISECONDS] = [1500, 3000];
const STATES = ["queued", "running", "succeeded", "failed", "cancelled"].map((state) => [state, words(state)]);

const link = (job, href, text) => h("a.name", { href, "data-key": `${job.id} ${href}` }, text);
const COLUMNS = [
  ["Model", (job) => link(job, links.job(job.id), job.model)],
  ["Dataset", ({ named, datasets }) => [named, datasets.length > 1 && ` and ${datasets.length - 1} more`], "wraps"],
  ["State", stateBadge],
  ["Method", ({ method }) => words(method), "wide-only"],
  ["Result", (job) => job.result && link(job, links.version(job.result), `Version ${job.result.version}`), "wide-only unbroken"],
  ["Submitted", ({ created_at }) => moment(created_at), "wide-only unbroken"],
  ["Time", ({ seconds }) => duration(seconds), "number wide-only"],
];

export async function jobsPage(page) {
  let live = false;
  const start = can("write") && h("a.button.primary", { href: links.fit() }, "Start a fit");
  const none = empty("No jobs yet", "Every fit is a job. You can leave while it runs.", start);
  const models = new Set([page.query.get("model"), ...(await fetchAllPages("/models")).map(({ name }) => name)].filter(Boolean));
  const filters = [
    ["model", "Model", [["", "Any model"], ...[...models].sort()]],
    ["state", "State", [["", "Any state"], ...STATES]],
  ];
  const datasetLink = datasetLinks();
  const withName = async (job) => ({ ...job, named: await datasetLink(job.dataset, `${job.id} dataset`) });
  const about = { route: "/jobs", noun: "job", limit: 25, filters, none, link: (view) => links.list("jobs", view) };
  const list = await searchableList(page, about, async (jobs) => {
    live = jobs.some(isLive);
    return table(COLUMNS, await Promise.all(jobs.map(withName)));
  });
  keepFresh(list, page.signal, () => (live ? LIVE_MILLISECONDS : IDLE_MILLISECONDS));
  return [heading("Jobs", { about: "Fits that are waiting, running or done." }), h("div.card", list.element)];
}
