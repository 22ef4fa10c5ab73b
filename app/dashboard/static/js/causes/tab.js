// What a version says of causes: effects, counterfactuals, and whether rows contradict its graph.

import { datasetOption, datasetsToOffer } from "../datasets/choices.js";
import { isDynamic } from "../graph/lags.js";
import { counterfactualCard } from "./counterfactual.js";
import { effectCard } from "./effect.js";
import { graphCheckCard } from "./graph-check.js";
import { measuredNodes } from "./parts.js";

const ONLY_PREDICTING = ["classifier", "regressor", "joint"];

/** An update of a classifier or a regressor is known by its target. */
export const hasCauses = ({ network, fit, target }) => !isDynamic(network) && !ONLY_PREDICTING.includes(fit.method) && target == null;

export async function causesTab({ version, query, keep }) {
  const offered = await datasetsToOffer(query.get("dataset") ?? version.lineage.dataset).catch(() => datasetsToOffer());
  const datasets = offered.map(datasetOption);
  const nodes = measuredNodes(version.network);
  return [effectCard(version, nodes, datasets, query, keep), counterfactualCard(version, nodes), datasets.length > 0 && graphCheckCard(version, datasets)];
}
