// What the width of an edge can stand for.

import { get, versionPath } from "../api.js";
import { fixed, number, percent } from "../format.js";
import { asPair } from "../graph/lags.js";
import { edgeKey } from "../graph/relations.js";

function measure(title, about, values, format, full) {
  const byEdge = new Map(values.map(([edge, value]) => [edgeKey(edge), value]));
  const most = full ?? values.reduce((found, [, value]) => Math.max(found, value), 1e-9);
  return {
    title,
    about,
    of(edge) {
      const value = byEdge.get(edgeKey(asPair(edge))) ?? 0;
      return { edge, weight: Math.max(value, 0) / most, figure: format(value), note: `${title.toLowerCase()} ${format(value)}` };
    },
  };
}

/** Those that the version has, by name, the most informative first. */
export async function edgeMeasures(version) {
  const { edge_confidence: confidence, edge_strength: strength } = version.fit;
  const { edges } = await get(`${versionPath(version)}/edges`);
  const measures = new Map();
  if (confidence) {
    const pairs = confidence.flatMap(({ edge, p }) => [[edge, p], [edge.toReversed(), p]]);
    measures.set("confidence", measure("Confidence", "The share of resampled or sampled graphs that join the pair.", pairs, percent, 1));
  }
  const influences = edges.map(({ edge, influence }) => [edge, influence]);
  measures.set("influence", measure("Influence", "How far a parent moves its child’s distribution, from 0 to 1.", influences, (value) => fixed(value, 2)));
  if (strength) {
    const gains = strength.map(({ edge, score }) => [edge, score]);
    measures.set("score", measure("Score gain", "What the search’s score loses without the edge.", gains, number));
  }
  return measures;
}
