// Edges from an earlier step. Each is [parent, child, lag].

export const isDynamic = (network) => network.timing != null;

/** As the API names a parent in a CPD, in influences and in a diff. */
export const laggedName = (node, lag) => (lag ? `${node}[t-${lag}]` : node);

export const asPair = ([parent, child, lag]) => [laggedName(parent, lag), child];

export const everyEdge = (network) => [...network.edges, ...(network.lagged_edges ?? [])];

export const lagLabel = (lags) => `t−${lags.toSorted((a, b) => a - b).join(", ")}`;

/** {edge, lags}, once for each parent and child. */
export function lagsByPair({ lagged_edges: edges }) {
  const groups = Map.groupBy(edges ?? [], (edge) => JSON.stringify(edge.slice(0, 2)));
  return [...groups.values()].map((own) => ({ edge: own[0].slice(0, 2), lags: own.map(([, , lag]) => lag) }));
}
