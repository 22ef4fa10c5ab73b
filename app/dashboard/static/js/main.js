// Draws the page that the address names.

import { abortReadsOn } from "./api.js";
import { drawBar } from "./bar.js";
import { datasetPage } from "./datasets/dataset.js";
import { datasetsPage } from "./datasets/list.js";
import { fill, h } from "./dom.js";
import { fitPage } from "./fit/page.js";
import { jobPage } from "./jobs/job.js";
import { jobsPage } from "./jobs/list.js";
import { links, reload } from "./links.js";
import { importPage } from "./models/import.js";
import { modelsPage } from "./models/list.js";
import { versionPage } from "./models/version.js";
import { refreshSession, session } from "./session.js";
import { signInPage } from "./sign-in.js";
import { forgetControls, worded } from "./ui/wording.js";

// A page is given the address's parts, its query, and a signal that fires when the page is left.
const ROUTES = [
  [/^(?:\/|\/models)?$/, "models", modelsPage],
  [/^\/models\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/, "models", versionPage],
  [/^\/import$/, "models", importPage],
  [/^\/datasets$/, "datasets", datasetsPage],
  [/^\/datasets\/([^/]+)$/, "datasets", datasetPage],
  [/^\/fit$/, "jobs", fitPage],
  [/^\/jobs$/, "jobs", jobsPage],
  [/^\/jobs\/([^/]+)$/, "jobs", jobPage],
  [/^/, null, () => failurePage({ status: 404, message: "There is no page at this address." })],
];

const main = document.getElementById("page");
let visit = new AbortController();

function failurePage({ status, message }) {
  return h(
    "div.empty",
    h("h1", status === 404 ? "Not found" : "This page could not be shown"),
    h("p", { role: "alert" }, worded({ message })),
    h(
      "div.row",
      h("a.button.primary", { href: links.models }, "See the models"),
      status !== 404 && h("button.button", { onclick: reload }, "Try again"),
    ),
  );
}

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  abortReadsOn(signal);
  forgetControls();
  const [, route, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const [pattern, section, page] = ROUTES.find(([each]) => each.test(route));
  main.ariaBusy = "true";
  let content;
  try {
    if (!session.scope) await refreshSession();
    const parts = pattern.exec(route).slice(1).filter(Boolean).map(decodeURIComponent);
    const asked = { parts, query: new URLSearchParams(query), signal };
    content = session.scope ? await page(asked) : signInPage();
  } catch (error) {
    if (error instanceof TypeError) console.error(error);
    content = failurePage(error);
  }
  if (signal.aborted) return;
  const { key } = document.activeElement.dataset;
  drawBar(section);
  fill(main, content);
  main.ariaBusy = "false";
  document.title = `${main.querySelector("h1").textContent} · dagfit`;
  scrollTo(0, 0);
  // A control that led here, such as a choice of dataset, keeps the focus.
  const same = key && main.querySelector(`select[data-key="${CSS.escape(key)}"]`);
  (same || (main.querySelector("[type=password]") ?? main)).focus({ preventScroll: !same });
}

addEventListener("hashchange", show);
addEventListener("signedout", () => {
  if (!session.scope) return;
  session.scope = null;
  show();
});
// A file that misses a drop zone would otherwise replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
show();
