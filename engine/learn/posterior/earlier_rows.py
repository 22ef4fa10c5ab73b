"""What an update's base brings to the posterior.

An update counts the base's statistics as rows. Where they were expected ones they are noisier
than so many rows would be, and that excess passes into the new estimate.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import CPD
from engine.cpd.posterior.chart import Chart
from engine.cpd.updating import padded
from engine.inference.exact.planning import Statistics


@dataclass(frozen=True, eq=False)
class EarlierRows:
    """cpds: the base's. statistics: theirs as the update counts them, after any decay."""

    cpds: Mapping[str, CPD] = field(default_factory=dict)
    statistics: Mapping[str, Any] = field(default_factory=dict)

    def added_to(self, statistics: Statistics) -> Statistics:
        own = self.statistics
        return {name: own[name] + new if name in own else new for name, new in statistics.items()}

    @cached_property
    def expected(self) -> dict[str, CPD]:
        """The CPDs whose expected statistics still count."""
        flagged = (n for n in self.statistics if self.cpds[n].has_expected_counts)
        return {name: self.cpds[name] for name in flagged if self._decay(name) > 0}

    def _decay(self, name: str) -> float:
        cpd = self.cpds[name]
        if cpd.chart_type is None or cpd.statistics is None:
            return 1.0
        before = cpd.chart_type.rows_of(cpd.statistics).sum()
        return float(cpd.chart_type.rows_of(self.statistics[name]).sum() / (before or 1.0))

    def conservative(self, name: str) -> bool:
        own = self.expected[name].uncertainty if name in self.expected else None
        return own is not None and own.conservative

    def inflation(self, updated: CPD) -> Floats | float:
        """(Q,): at most how many times noisier the earlier statistics are than their counts say."""
        if (cpd := self.expected.get(updated.name)) is None:
            return 1.0
        excess = _inflation(cpd) - 1
        return 1 + padded(excess, cpd.discrete_parents, updated.discrete_parents)

    def excess_noise(
        self, charts: Mapping[str, Chart[Any]], spans: Mapping[str, slice]
    ) -> Floats | None:
        """(steps, steps): the covariance of the earlier statistics' score, less that of rows."""
        if not self.expected:
            return None
        size = sum(chart.size for chart in charts.values())
        noise, shared = np.zeros((size, size)), None
        for name, cpd in ((n, self.expected[n]) for n in charts if n in self.expected):
            assert cpd.uncertainty and cpd.chart
            chart, span, joint = charts[name], spans[name], cpd.uncertainty.joint
            old = cpd.chart if joint else type(chart)(cpd, cpd.statistics)
            pull, width = np.sqrt(self._decay(name)) * chart.pull_of(old), chart.shape[1]
            excess = np.full(len(pull), -1.0) if joint else _inflation(cpd) - 1
            for at, first in enumerate(range(span.start, span.stop, width)):
                block = slice(first, first + width)
                noise[block, block] = excess[at] * pull[at] @ pull[at].T
            if joint:
                shared = np.zeros((size, joint.root.shape[1])) if shared is None else shared
                shared[span] = (pull @ joint.root.reshape(*chart.shape, -1)).reshape(chart.size, -1)
        return noise if shared is None else noise + shared @ shared.T


def _inflation(cpd: CPD) -> Floats:
    assert cpd.uncertainty and cpd.chart
    chart = cpd.chart
    if joint := cpd.uncertainty.joint:
        return (joint.root**2).sum(1).reshape(chart.shape).max(1, initial=1.0)
    counted, credited = chart.rows_of(cpd.statistics), chart.rows_of(chart.statistics)
    return np.maximum(counted / np.maximum(credited, np.minimum(counted, 0.25) + 1e-12), 1.0)
