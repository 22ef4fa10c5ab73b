// How a version was made.

import { objectivePlot, tracePoints } from "../charts/plot.js";
import { h } from "../dom.js";
import { arrow, fixed, moment, number, percent, words } from "../format.js";
import { links } from "../links.js";
import { badge, card, disclosure, facts, warnings } from "../ui/parts.js";
import { paged, table } from "../ui/tables.js";
import { headlineTiles } from "./figures.js";

const CANDIDATES = [
  ["Algorithm", ({ algorithm, chosen }) => h("span.row.tight", words(algorithm), chosen && badge("Chosen", "good"))],
  ["Bins", ({ bins }) => words(bins ?? "none")],
  ["Smoothing", ({ smoothing }) => number(smoothing), "number"],
  ["Accuracy", ({ accuracy }) => percent(accuracy), "number"],
  ["Log loss", ({ log_loss }) => fixed(log_loss), "number"],
  ["Brier score", ({ brier }) => fixed(brier, 4), "number"],
];
const CONFIDENCE = [
  ["Edge", ({ edge }) => arrow(edge)],
  ["Joined", ({ p }) => percent(p), "number"],
  ["This way round", ({ direction }) => percent(direction), "number"],
];

function origin({ fit, metrics, lineage, created_at, target }) {
  const { prior } = fit;
  const algorithm = fit.classifier?.algorithm ?? fit.algorithm;
  const link = (href, text) => h("a", { href }, text);
  return card(
    { title: "How it was made" },
    facts([
      ["Method", words(fit.method)],
      ["Predicts", target],
      ["Algorithm", algorithm && words(algorithm)],
      ["Score", fit.score && `${words(fit.score)}, ${number(metrics.score)}`],
      ["Prior", prior && `${words(prior.kind)}, ${number(prior.alpha ?? prior.ess)}`],
      ["Stopped", fit.stopped && words(fit.stopped)],
      ["Rows used", metrics.rows != null && `${number(metrics.rows_used)} of ${number(metrics.rows)}`],
      ["Rows held in all", metrics.total_rows > metrics.rows_used && number(metrics.total_rows)],
      ["Weight of the rows", metrics.total_weight != null && metrics.total_weight !== metrics.total_rows && number(metrics.total_weight)],
      ["File format", lineage.imported?.format],
      ["Based on", lineage.base && link(links.version(lineage.base), `${lineage.base.model}, version ${lineage.base.version}`)],
      ["Dataset", lineage.dataset && link(links.dataset(lineage.dataset), "Open")],
      ["Job", lineage.job && link(links.job(lineage.job), "Open")],
      ["Created", moment(created_at)],
    ]),
    lineage.request && disclosure("The request, to repeat it with POST /api/v1/jobs", h("pre", { tabindex: 0 }, JSON.stringify(lineage.request, null, 2))),
  );
}

export function fitTab({ version }) {
  const { trace, candidates, edge_confidence: confidence, score } = version.fit;
  const points = tracePoints(trace);
  return [
    headlineTiles(version),
    warnings(version.warnings),
    origin(version),
    points.length > 1 && card({ title: "Progress of the fit" }, objectivePlot(points, words(score ?? "objective"))),
    candidates &&
      card(
        { title: "Classifiers tried", about: "These figures chose the winner, so they flatter it. Those under Validation do not." },
        paged(candidates.toSorted((a, b) => a.brier - b.brier), 10, (some) => table(CANDIDATES, some)),
      ),
    confidence?.length > 0 &&
      card(
        { title: "Confidence in edges", about: "Shares of the resampled or sampled graphs." },
        paged(confidence, 15, (some) => table(CONFIDENCE, some)),
      ),
  ];
}
