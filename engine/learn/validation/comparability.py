"""Whether the log-likelihoods of two networks over the same columns are on one scale.

A density is no probability, and coarser bins make every row likelier.
"""

import numpy as np
from scipy.special import entr

from engine.data import Batch, Layout, in_bins
from engine.variables import Variable

_NATS_A_ROW = 0.1


def coded_differently(first: Layout, second: Layout, rows: Batch) -> list[str]:
    """The variables that only one bins, or whose bins differ in entropy on these raw rows."""
    found, gaps = [], {}
    for name, variable in first.by_name.items():
        other = second.by_name.get(name)
        if variable.name not in rows.layout.by_name or variable.name in rows.absent:
            continue  # No column's likelihood depends on how hidden nodes are coded.
        if other is None or other.discrete != variable.discrete:
            found.append(name)
        elif variable.discrete and other != variable:
            gaps[name] = _entropy(variable, rows) - _entropy(other, rows)
    found += [name for name, gap in gaps.items() if abs(gap) > _NATS_A_ROW]
    if not found and abs(sum(gaps.values())) > _NATS_A_ROW * max(len(gaps), 1) ** 0.5:
        return list(gaps)
    return found


def _entropy(variable: Variable, rows: Batch) -> float:
    codes = in_bins(variable, rows.column(variable.name))
    counts = np.bincount(codes[codes >= 0], rows.row_weights[codes >= 0])
    return float(entr(counts / (counts.sum() or 1.0)).sum())
