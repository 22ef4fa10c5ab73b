"""Raking a classifier's column model, so that one label alone gives the class's rate in the data.

Within a hidden class a label is nearly independent of the other columns, so the class node sees it
in company that real rows do not keep, and P(class | label) drifts toward the overall rate. A table
is therefore tilted, p(v | k) ∝ p(v | k) · exp(Σ_c λ[v, c] · P(c | k)), by iterative proportional
fitting on draws from the model. The class node is left alone, and so is a whole row's answer.
"""

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import CPD
from engine.data import Batch
from engine.inference.sampling import sample
from engine.joint.columns import ColumnModel
from engine.kernels import counting
from engine.network import Network

_FEWEST_ROWS = 1000
_MOST_DRAWS, _MOST_CELLS, _DRAWS_FOR_A_ROW = 200_000, 4_000_000, 10
_CLEAR_ERRORS, _CLEAR_GAP = 1.0, 0.025
_ROUNDS = 20
_RIDGE = 0.5
"""The precision of a prior on λ, which keeps a rare state from following its few rows."""


class _Label:
    """One table, its cell in each draw, and (states, classes) what the data counts."""

    def __init__(self, cpd: CPD, drawn: Batch, rows: Batch, target: CPD) -> None:
        assert cpd.table is not None
        self.cpd, self.p, self._states = cpd, cpd.table.p, drawn.column(cpd.name)
        self._cells = counting.locate(drawn.codes, drawn.layout.axes(cpd.members))
        shape = cpd.variable.size, target.variable.size
        axes = rows.layout.axes([cpd.variable, target.variable])
        counts = counting.count(rows.codes, axes, rows.row_weights, shape[0] * shape[1])
        self._counts, self._tilts = counts.reshape(shape), np.zeros(shape)

    def _expected(self, masses: Floats) -> Floats:
        """masses: (classes, draws)."""
        sums = np.transpose([np.bincount(self._states, own, len(self._counts)) for own in masses])
        return sums * self._counts.sum() / sums.sum()

    def misfits(self, masses: Floats) -> bool:
        expected, sizes = self._expected(masses) + 1e-9, self._counts.sum(1, keepdims=True) + 1e-9
        rates = expected / expected.sum(1, keepdims=True)
        errors = np.sqrt((rates * (1 - rates) + 1 / sizes) / sizes)
        gaps = abs(self._counts / sizes - rates)
        return bool((gaps > np.maximum(_CLEAR_ERRORS * errors, _CLEAR_GAP)).any())

    def rake(self, masses: Floats, purities: Floats) -> None:
        """One step, which reweighs `masses`. purities: (hidden classes, classes)."""
        assert self.cpd.table is not None
        expected, before = self._expected(masses), self.p
        step = (self._counts - expected - _RIDGE * self._tilts) / (expected + _RIDGE)
        self._tilts += step.clip(-0.5, 0.5)
        factors = np.exp(purities @ self._tilts.T).repeat(len(before) // len(purities), 0)
        tilted = self.cpd.table.p * factors
        self.p = tilted / tilted.sum(1, keepdims=True)
        masses *= (self.p / before).ravel()[self._cells]


def raked(columns: ColumnModel, target: CPD, rows: Batch, seed: int) -> Network:
    """The columns' network. target: the class node's CPD. rows: complete, with the class."""
    network, weight = columns.network, rows.total_weight
    if weight < _FEWEST_ROWS:
        return network
    width = len(network.nodes) + target.variable.size
    count = int(min(_MOST_DRAWS, _MOST_CELLS // width, _DRAWS_FOR_A_ROW * round(weight)))
    drawn = sample(network, count, np.random.default_rng(seed))
    rows = rows.select(columns.with_target.layout).with_companions()
    masses = np.ascontiguousarray(np.exp(target.log_probabilities(drawn)).T)
    tables = (cpd for _, cpd in sorted(network.cpds.items()) if cpd.table and cpd.parents)
    labels = [_Label(cpd, drawn, rows, target) for cpd in tables]
    purities = columns.with_target.cpds[target.name].table
    assert purities is not None
    chosen: list[_Label] = []
    for _ in range(_ROUNDS):
        # Raking one label moves the others.
        chosen += [label for label in labels if label not in chosen and label.misfits(masses)]
        if not chosen:
            return network
        for label in chosen:
            label.rake(masses, purities.p)
    return network.with_cpds({own.cpd.name: own.cpd.with_table(own.p) for own in chosen})
