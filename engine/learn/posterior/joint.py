"""The joint posterior of several families' parameters, by Laplace's approximation.

In their charts' steps, complete rows would give the information I. Missing cells take away J, the
covariance of the complete-data score given the observed cells (Louis, 1982), which is also the
derivative of the expected score. So a column of J is the difference of two E-steps, and the
posterior's covariance is (I − J)⁻¹.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Flags, Floats
from engine.cpd.base import CPD
from engine.cpd.posterior.chart import Chart
from engine.cpd.posterior.margins import FEWEST_ROWS
from engine.cpd.posterior.uncertainty import JointShare, Uncertainty
from engine.inference.exact.planning import Statistics
from engine.learn.posterior.earlier_rows import EarlierRows
from engine.learn.posterior.hidden_rows import HiddenRows
from engine.network import Network
from engine.steps import Progress, Steps

_NEAR_ENOUGH = 0.03
"""To the posterior's mode, in its standard deviations."""
_RESOLUTION = 2e-5
"""The least share of the information that differences of E-steps can tell from none."""
_MOSTLY_MISSING = 0.1
_ONE_FAMILY = 0.95


@dataclass(frozen=True, eq=False)
class _Charts:
    """Several charts, with their steps end to end."""

    by_node: Mapping[str, Chart[Any]]

    @classmethod
    def of(cls, network: Network, statistics: Statistics) -> "_Charts":
        return cls({name: chart_of(network.cpds[name], own) for name, own in statistics.items()})

    @property
    def size(self) -> int:
        return sum(chart.size for chart in self.by_node.values())

    @cached_property
    def spans(self) -> dict[str, slice]:
        ends = np.cumsum([0, *(chart.size for chart in self.by_node.values())]).tolist()
        return {name: slice(*ends[at : at + 2]) for at, name in enumerate(self.by_node)}

    @cached_property
    def centres(self) -> dict[str, CPD]:
        return {name: chart.centre for name, chart in self.by_node.items()}

    @property
    def statistics(self) -> Statistics:
        return {name: chart.statistics for name, chart in self.by_node.items()}

    def scores(self, statistics: list[Statistics]) -> Floats:
        """(T, steps)."""
        return np.hstack(
            [
                chart.scores([each[name] for each in statistics]).reshape(len(statistics), -1)
                for name, chart in self.by_node.items()
            ]
        )

    def rows(self) -> tuple[Floats, Floats]:
        """(steps,) each: all the rows of a step's configuration, and the prior's among them."""
        charts = self.by_node.values()
        seen = np.concatenate([c.rows_of(c.statistics).repeat(c.shape[1]) for c in charts])
        prior = np.concatenate([c.prior_rows.repeat(c.shape[1]) for c in charts])
        return np.maximum(seen + prior, 1e-12), prior


def chart_of(cpd: CPD, statistics: Any) -> Chart[Any]:
    assert cpd.chart_type is not None
    return cpd.chart_type(cpd, statistics)


def joint_posterior(
    network: Network, rows: HiddenRows, earlier: EarlierRows, most_steps: int
) -> Steps[dict[str, Uncertainty]]:
    """For `rows.families`. most_steps: of EM, from the fit to the posterior's mode."""
    charts, remaining = yield from _at_the_mode(network, rows, earlier, most_steps)
    missing = yield from _missing_information(network.with_cpds(charts.centres), rows, charts)
    finite = np.isfinite(missing).all() and np.isfinite(remaining).all()
    return _posterior(charts, missing, remaining, earlier) if finite else {}


def inherited_posterior(
    network: Network, names: Iterable[str], earlier: EarlierRows
) -> dict[str, Uncertainty]:
    """After an update that filled in nothing, of a base that did."""
    charts = _Charts.of(network, {name: network.cpds[name].statistics for name in names})
    return _posterior(charts, np.zeros((charts.size, charts.size)), np.zeros(charts.size), earlier)


def _posterior(
    charts: _Charts, missing: Floats, remaining: Floats, earlier: EarlierRows
) -> dict[str, Uncertainty]:
    """missing: J. remaining: the next step of EM."""
    information, directions = np.linalg.eigh(np.eye(len(missing)) - (missing + missing.T) / 2)
    # Along a ridge the prior alone curves the posterior, and off the mode even that may fail.
    least = _least_information(charts, directions)
    variances = 1 / np.clip(information, least, 1.0)
    settled = ~_unidentified(charts, variances, directions)
    # One family's prior is its posterior. A ridge across families is longer than it looks.
    within = np.max([(directions[span] ** 2).sum(0) for span in charts.spans.values()], 0)
    variances = np.where(settled | (within > _ONE_FAMILY), variances, 1 / least)

    to_the_mode = directions[:, settled] @ (variances * (remaining @ directions))[settled]
    if (noise := earlier.excess_noise(charts.by_node, charts.spans)) is not None:
        covariance = (directions * variances) @ directions.T
        variances, directions = np.linalg.eigh(covariance + covariance @ noise @ covariance)
        variances = np.clip(variances, 1.0, 1 / _least_information(charts, directions))
        settled = ~_unidentified(charts, variances, directions)

    order = np.argsort(settled, kind="stable")
    # What EM had still to go counts as error too.
    loadings = np.column_stack([(directions * np.sqrt(variances))[:, order], to_the_mode])
    alone, loose = 1 / (directions**2 @ (1 / variances)), int((~settled).sum())
    return {
        name: Uncertainty(
            charts.by_node[name].statistics,
            JointShare(loadings[span].astype(np.float32), alone[span], loose),
            conservative=earlier.conservative(name),
        )
        for name, span in charts.spans.items()
    }


def _least_information(charts: _Charts, directions: Floats) -> Floats:
    total, prior = charts.rows()
    return np.minimum(FEWEST_ROWS * (np.maximum(prior, 1.0) / total) @ directions**2, 1.0)


def _unidentified(charts: _Charts, variances: Floats, directions: Floats) -> Flags:
    """The directions in which many rows add little more than the prior has already."""
    total, prior = charts.rows()
    of_the_prior = ((1 + 3 * prior) / total) @ directions**2
    return 1 / variances < np.clip(of_the_prior, _RESOLUTION, _MOSTLY_MISSING)


def _at_the_mode(
    network: Network, rows: HiddenRows, earlier: EarlierRows, most_steps: int
) -> Steps[tuple[_Charts, Floats]]:
    """EM under the charts' priors, which the fit may have lacked. Also its next step."""
    statistics = {name: network.cpds[name].statistics for name in rows.families}
    last = 0.0
    for taken in range(most_steps + 1):
        charts = _Charts.of(network, statistics)
        statistics = earlier.added_to(rows.expected(network.with_cpds(charts.centres)))
        after, before = charts.scores([statistics, charts.statistics])
        step = after - before
        length = float(np.linalg.norm(step))
        # EM's rate is the missing share of the information, which also sets the posterior's width.
        observed_share = max(1 - length / last, 1e-4) if last else 1e-4
        if not np.abs(step).max() >= _NEAR_ENOUGH * math.sqrt(observed_share):
            break
        last = length
        yield Progress(taken)
    return charts, step


def _missing_information(centre: Network, rows: HiddenRows, charts: _Charts) -> Steps[Floats]:
    size = charts.size
    information = np.zeros((size, size))
    for name, chart in charts.by_node.items():
        width, start = chart.shape[1], charts.spans[name].start
        found, firsts, probes = [], [], []
        for configuration, own in rows.by_configuration(centre.cpds[name]):
            yield Progress(start + configuration * width)
            found.append(own.expected(centre))
            for place in range(width):
                steps = np.zeros(chart.shape)
                steps[configuration, place] = chart.probe[configuration]
                found.append(own.expected(centre.with_cpds({name: chart.at(steps)})))
            firsts.append(start + configuration * width)
            probes.append(chart.probe[configuration])
        scores = charts.scores(found).reshape(-1, width + 1, size) if found else ()
        for first, probe, own_scores in zip(firsts, probes, scores, strict=True):
            information[first : first + width] = (own_scores[1:] - own_scores[0]) / probe
    return information
