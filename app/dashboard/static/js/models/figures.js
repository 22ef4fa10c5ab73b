import { h } from "../dom.js";
import { fixed, number, percent } from "../format.js";
import { everyEdge } from "../graph/lags.js";
import { tiles } from "../ui/parts.js";

const ifAny = (value, format) => (value == null ? null : format(value));

export const versionLabel = ({ version, aliases }) => [`Version ${version}`, ...aliases].join(" · ");

export function headlineTiles({ network, metrics }) {
  const { validation } = metrics;
  return tiles([
    ["Accuracy", ifAny(validation?.accuracy, percent), "on held-out rows"],
    ["RMSE", ifAny(validation?.rmse, number), "on held-out rows"],
    ["Nodes", number(network.nodes.length)],
    ["Edges", number(everyEdge(network).length), network.lagged_edges && `${number(network.lagged_edges.length)} lagged`],
    ["Parameters", number(metrics.parameters)],
    ["Log-likelihood", ifAny(metrics.log_likelihood, number)],
    ["BIC", ifAny(metrics.bic, number), "higher is better"],
  ]);
}

export function validationTiles(found) {
  return tiles([
    ["Accuracy", ifAny(found.accuracy, percent), `${percent(found.baseline)} by guessing`],
    ["AUC", ifAny(found.auc, fixed)],
    ["Log loss", ifAny(found.log_loss, fixed), "lower is better"],
    ["Brier score", ifAny(found.brier, fixed), "lower is better"],
    ["RMSE", ifAny(found.rmse, number)],
    ["Mean absolute error", ifAny(found.mae, number)],
    ["R²", ifAny(found.r2, fixed)],
    ["CRPS", ifAny(found.crps, number), "lower is better"],
    ["Coverage", ifAny(found.coverage, percent), "of 90% intervals"],
    ["Log-likelihood", fixed(found.mean_log_likelihood), "for each row"],
    ["Rows", number(found.rows), found.impossible_rows > 0 && `${number(found.impossible_rows)} impossible`],
  ]);
}

/** A column of figures for a table within `.stacking`, which on a phone puts each title by its figure. */
export const labelled = (title, cell) => [title, (item) => [h("span.cell-title", title), cell(item)], "number"];
