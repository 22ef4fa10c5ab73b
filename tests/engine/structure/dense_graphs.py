"""Random dense Gaussian graphs, and their BIC by least squares."""

import numpy as np


def dense_gaussian(seed, nodes, degree, rows):
    """A table with standardised and shuffled columns, and its edges. Weights lie in (−1, 1)."""
    rng = np.random.default_rng(seed)
    slopes = np.tril(rng.random((nodes, nodes)) < degree / (nodes - 1), -1)
    slopes = slopes * rng.uniform(-1, 1, (nodes, nodes))
    columns = np.linalg.solve(np.eye(nodes) - slopes, rng.normal(size=(nodes, rows)))
    order = rng.permutation(nodes)
    table = columns[order].T / columns[order].std(1)
    return table, np.argwhere(slopes[order][:, order].T).tolist()


def bic(table, edges, penalty=1):
    """Less a constant."""
    rows, total = len(table), -penalty * np.log(len(table)) / 2 * len(edges)
    for child, column in enumerate(table.T):
        design = np.column_stack([np.ones(rows), table[:, [a for a, b in edges if b == child]]])
        total -= rows / 2 * np.log(np.var(column - design @ np.linalg.lstsq(design, column)[0]))
    return total
