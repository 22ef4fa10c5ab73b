// How a version was made.

import { objectivePlot, tracePoints } from "../../charts/plot.js";
import { h } from "../../dom.js";
import { arrow, counted, fixed, moment, number, percent, words } from "../../format.js";
import { links } from "../../links.js";
import { badge, card, disclosure, facts } from "../../ui/parts.js";
import { paged, table } from "../../ui/tables.js";
import { worded } from "../../ui/wording.js";
import { headlineTiles } from "../figures.js";
import { changesCard } from "./changes.js";
import { refitCard } from "./refit.js";

/** By hidden node, or those of a series' one hidden chain. */
function counts(states) {
  if (typeof states === "number") return states > 1 ? number(states) : "None";
  return Object.entries(states).map((pair) => pair.join(": ")).join(", ");
}

const OF_CANDIDATES = [
  ["algorithm", "Algorithm", words],
  ["bins", "Bins", (bins) => words(bins ?? "none")],
  ["smoothing", "Smoothing", number, "number"],
  ["accuracy", "Accuracy", percent, "number"],
  ["log_loss", "Log loss", fixed, "number"],
  ["brier", "Brier score", (brier) => fixed(brier, 4), "number"],
  ["scale", "Scale", words],
  ["rmse", "RMSE", number, "number"],
  ["crps", "CRPS", number, "number"],
  ["transforms", "Transforms", words],
  ["labels", "Graph of labels", words],
  ["classes", "Classes", number, "number"],
  ["lags", "Lags", (lags) => lags.join(", ") || "None"],
  ["mean_log_likelihood", "Log-likelihood of a row", fixed, "number"],
  ["states", "Hidden states", counts],
  ["bic", "BIC", number, "number"],
];
const trait = ({ column, state, in_class: own, overall }) =>
  state == null ? `${column} ${number(own)} (${number(overall)})` : `${column} = ${state} ${percent(own)} (${percent(overall)})`;
const PROFILES = [
  ["Class", ({ state }) => state],
  ["Share", ({ share }) => percent(share), "number"],
  ["What sets it apart (and overall)", ({ traits }) => traits.map(trait).join("; ")],
];
const CONFIDENCE = [
  ["Edge", ({ edge }) => arrow(edge)],
  ["Joined", ({ p }) => percent(p), "number"],
  ["This way round", ({ direction }) => percent(direction), "number"],
];
const MARKS = { tail: ["", ""], arrow: ["←", "→"], circle: ["o", "o"] };
const PAG_LEGEND = "A → B: A causes B. A ↔ B: they share a hidden cause. A o→ B: B does not cause A. An o is an end that the data leave open.";

function markedEdge({ edge: [a, b], marks: [atA, atB] }) {
  const arrows = [atA, atB].filter((mark) => mark === "arrow").length;
  const link = arrows === 2 ? "↔" : [MARKS[atA][0], MARKS[atB][1]].join(arrows ? "" : "–");
  return `${a} ${link} ${b}`;
}

function origin({ fit, metrics, lineage, created_at, target, warnings }) {
  const datasets = lineage.datasets ?? (lineage.dataset ? [lineage.dataset] : []);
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
      ["Dataset", datasets.length === 1 && link(links.dataset(datasets[0]), "Open")],
      ["Datasets", datasets.length > 1 && h("span.row", datasets.map((id, at) => link(links.dataset(id), `Part ${at + 1}`)))],
      ["Job", lineage.job && link(links.job(lineage.job), "Open")],
      ["Created", moment(created_at)],
    ]),
    warnings.length > 0 && disclosure(`Its ${counted(warnings.length, "warning")}`, warnings.map((notice) => h("p", worded(notice)))),
    lineage.request && disclosure("The request, to repeat it with POST /api/v1/jobs", h("pre", { tabindex: 0 }, JSON.stringify(lineage.request, null, 2))),
  );
}

function seriesCard({ count, steps, skipped, step }, { time, sequence, time_format: format, time_zone: zone }) {
  return card(
    { title: "Series" },
    facts([
      ["Ordered by", time?.join(" and ") ?? "The rows’ order"],
      ["Series", `${number(count)}${sequence ? `, by ${sequence}` : ""}`],
      ["Step", step],
      ["Steps in all", number(steps)],
      ["Steps without a row", number(skipped)],
      ["Time format", format],
      ["Time zone", zone],
    ]),
  );
}

function candidateCard(candidates) {
  const columns = OF_CANDIDATES.filter(([key]) => key in candidates[0]).map(([key, title, shown, kind]) => [title, (own) => shown(own[key]), kind]);
  const verdict = ["Choice", ({ chosen, rows }) => (chosen ? badge("Chosen", "good") : rows && `Dropped after ${number(rows)} rows`)];
  return card(
    { title: "Models tried", about: "These figures chose the winner, so they flatter it. Those under Validation do not." },
    paged(candidates.toSorted((a, b) => b.chosen - a.chosen), 10, (some) => table([...columns, verdict], some)),
  );
}

export async function fitTab({ version }) {
  const { trace, candidates, edge_confidence: confidence, score, pag } = version.fit;
  const points = tracePoints(trace);
  return [
    headlineTiles(version),
    origin(version),
    version.lineage.changes && changesCard(version),
    version.fit.series && seriesCard(version.fit.series, version.network.timing),
    points.length > 1 && card({ title: "Progress of the fit" }, objectivePlot(points, words(score ?? "objective"))),
    candidates?.length > 0 && candidateCard(candidates),
    Object.entries(version.fit.classes ?? {}).map(([node, profiles]) =>
      card({ title: `The states of ${node}` }, paged(profiles, 10, (some) => table(PROFILES, some))),
    ),
    pag?.length > 0 && card({ title: "Edges, allowing for hidden causes", about: PAG_LEGEND }, paged(pag, 15, (some) => table([["Edge", markedEdge]], some))),
    confidence?.length > 0 &&
      card(
        { title: "Confidence in edges", about: "Shares of the resampled or sampled graphs." },
        paged(confidence, 15, (some) => table(CONFIDENCE, some)),
      ),
    await refitCard(version),
  ];
}
