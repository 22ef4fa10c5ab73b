// What a version says of causes: effects, counterfactuals, and whether rows contradict its graph.

import { datasetsToOffer } from "../datasets/choices.js";
import { isDynamic } from "../graph/lags.js";
import { measuredNodes } from "../graph/nodes.js";
import { formDraft } from "../ui/asking.js";
import { counterfactualCard } from "./counterfactual.js";
import { effectCard } from "./effect.js";
import { graphCheckCard } from "./graph-check.js";

const ONLY_PREDICTING = ["classifier", "regressor", "joint"];

/** An update of a classifier or a regressor is known by its target. */
export const hasCauses = ({ network, fit, target }) => !isDynamic(network) && !ONLY_PREDICTING.includes(fit.method) && target == null;

export async function causesTab({ version, query, keep }) {
  const checking = formDraft(version, "check-graph");
  const datasets = await datasetsToOffer(query.get("dataset"), version.lineage.dataset, checking.saved.dataset);
  const nodes = measuredNodes(version.network);
  return [effectCard(version, nodes, datasets, query, keep), counterfactualCard(version, nodes), graphCheckCard(version, datasets, checking)];
}
