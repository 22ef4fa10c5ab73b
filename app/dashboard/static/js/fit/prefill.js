// Starting a form from an earlier request: a job's, a version's or a sample table's.

import { get, ifThere, path, versionPath } from "../api.js";
import { SAMPLES } from "../datasets/samples.js";
import { everyEdge } from "../graph/lags.js";
import { purposeOf } from "./goals.js";

const GRAPH_METHODS = ["mle", "bayesian", "em", "sgd"];

async function asked(query) {
  const [job, model, version, sample] = ["from", "model", "version", "sample"].map((name) => query.get(name));
  if (job) {
    const [{ error }, request] = await Promise.all([get(path`/jobs/${job}`), get(path`/jobs/${job}/request`)]);
    return { request, error, purpose: purposeOf(job).read() };
  }
  if (model && version) {
    const { lineage, version: number } = await get(versionPath({ model, version }), { cpds: false });
    // An imported or edited network is itself the graph to fit.
    const own = { method: "bayesian", dataset: lineage.datasets ?? lineage.dataset, graph: { model, version: number } };
    const request = lineage.request && !lineage.changes ? lineage.request : own;
    return { request: { ...request, model }, purpose: lineage.job && purposeOf(lineage.job).read() };
  }
  const [dataset, other] = query.getAll("dataset");
  const { request, purpose } = SAMPLES.find((each) => each.request.model === sample) ?? {};
  return request && { request: { ...request, dataset }, purpose: purpose?.(other ?? dataset) };
}

async function documentOf(graph) {
  if (typeof graph === "string") return ifThere(get(path`/graphs/${graph}`));
  return graph?.model ? (await ifThere(get(versionPath({ version: "latest", ...graph }), { cpds: false })))?.network : graph;
}

function goalOf({ method, time }, purpose) {
  if (GRAPH_METHODS.includes(method)) return purpose?.tab === "causes" ? "effect" : "graph";
  return method === "joint" && time ? "series" : method;
}

/** The common causes of an effect's two ends, and whether an edge is one that those choices give. */
function confounding(edges, { treatment, outcome } = {}) {
  const parentsOf = (node) => edges.filter(([, child]) => child === node).map(([parent]) => parent);
  const causes = parentsOf(treatment).filter((node) => parentsOf(outcome).includes(node));
  return { causes, gives: ([parent, child]) => [treatment, ...causes].includes(parent) && [treatment, outcome].includes(child) };
}

/** What the parts of a form keep for themselves, by the names under which they do. */
function parts(request, graph, purpose) {
  const ofKind = (kind, edges) => (edges ?? []).map((edge) => ({ edge, kind }));
  const nodes = graph?.nodes ?? [];
  const drawn = everyEdge({ edges: [], ...graph });
  const { causes, gives } = confounding(drawn, purpose?.query);
  const targets = Object.entries(request.interventions?.targets ?? {});
  return {
    purpose,
    include: request.include,
    causes,
    edges: [
      ...drawn.map((edge) => ({ edge, kind: "edge", source: gives(edge) ? "question" : null })),
      ...ofKind("required", request.required),
      ...ofKind("forbidden", request.forbidden),
    ],
    copied: graph && { ...graph, nodes },
    hidden: nodes.filter(({ latent, states }) => latent && states).map(({ name, states }) => [name, states]),
    families: nodes.filter(({ family, latent }) => family && !latent).map(({ name, family }) => [name, family]),
    tiers: request.tiers?.flatMap((names, at) => names.map((name) => [name, at + 1])),
    experiments: targets.map(([value, nodes]) => [value, [nodes].flat()[0] ?? ""]),
  };
}

/** Values for controls, by the name of their field. One that brings other controls comes before them. */
function entries(request) {
  const { method, time, target, validate, discretize, prior, interventions } = request;
  const split = validate?.holdout ? "holdout" : validate?.folds === 10 ? "folds10" : "folds5";
  return [
    ["method", method],
    ["time.order", time ? (time === true ? "rows" : "column") : ""],
    ...Object.entries(request).filter(([name, value]) => name === "time" || typeof value !== "object"),
    ["validate", validate ? split : "none"],
    ["validate.target", validate?.target],
    ["validate.by", validate?.by],
    ["discretize", discretize?.method],
    ["discretize.bins", discretize?.bins],
    ["discretize.target", discretize?.target],
    ["discretize.cuts", new Map(Object.entries(discretize?.cuts ?? {})).get(target)?.join(", ")],
    ["prior.kind", prior?.kind],
    ["prior", prior?.alpha ?? prior?.ess],
    ["interventions", interventions?.column],
  ].filter(([name, value]) => value != null && name !== "dataset");
}

/** Null unless the address names something to start from. */
export async function prefillFrom(query) {
  const { request, error, purpose } = (await asked(query)) ?? {};
  if (!request) return null;
  const graph = GRAPH_METHODS.includes(request.method) ? await documentOf(request.graph) : null;
  const datasets = [request.dataset ?? []].flat();
  return { request, error, datasets, goal: goalOf(request, purpose), parts: parts(request, graph, purpose), entries: entries(request) };
}
