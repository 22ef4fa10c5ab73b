"""Spreads that hold for the future. A real series drifts, so its errors on later steps are larger
than its residuals, and intervals made from those would be too narrow."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from engine.cpd.base import CPD
from engine.cpd.gaussian import Gaussian
from engine.cpd.score_gaussian import ScoreGaussian
from engine.data import Source
from engine.inference.exact.ordering import NotExact
from engine.learn.likelihood import weighted_sum
from engine.learn.task import Fitted, Learner, Task
from engine.network import Network
from engine.series.inference.answers import Evidence
from engine.series.learning.validation import Fold
from engine.series.windows import blanked
from engine.steps import Steps

_LEVEL, _STANDARD_ERRORS, _MOST = 0.9, 2, 2.0


def needed_widening(network: Network, fold: Fold, horizon: int, most_bytes: int) -> float | None:
    """The factor on every sd at which 90% intervals, from one step to `horizon` ahead, cover 90% of
    the held-out numbers. None unless they clearly cover fewer as they are.

    Stretches are hidden and shown by turns, so that one pass of the filter makes many forecasts.
    """
    steps, errors, places, origins = fold.steps.select(network.layout), [], [], []
    modelled = Evidence(network, steps, most_bytes).modelled
    for offset in (0, horizon):
        stretch, place = np.divmod(np.arange(steps.rows) + offset, 2 * horizon + 1)
        hidden = fold.held_out & (place < horizon)
        rows = {
            v.name: np.flatnonzero(hidden & ~steps.missing(v.name)) for v in steps.layout.continuous
        }
        rows = {name: own for name, own in rows.items() if len(own)}
        evidence = Evidence(network, blanked(steps, modelled, hidden), most_bytes)
        found = evidence.infer("so far", [*rows], shaped=True).marginals
        for name, at in rows.items():
            ranks = found.distribution(name, at).cdf(steps.column(name)[at][None])[0]
            errors.append(abs(ndtri(ranks.clip(1e-12, 1 - 1e-12))))
            places.append(at)
            origins.append(stretch[at])
    if not errors:
        return None
    error, origin = np.concatenate(errors), np.concatenate(origins)
    weights, usual = steps.row_weights[np.concatenate(places)], ndtri((1 + _LEVEL) / 2)
    # The forecasts of one stretch miss together, so chance is judged between stretches.
    excess = np.bincount(origin, weights * (_LEVEL - (error <= usual)))
    if excess.sum() <= _STANDARD_ERRORS * math.sqrt(excess @ excess):
        return None
    reached = np.quantile(error, _LEVEL, weights=weights, method="inverted_cdf")
    return round(min(float(reached / usual), _MOST), 3)


def widened(fitted: Fitted, factor: float, task: Task, source: Source) -> Fitted:
    """With the log-likelihood of the network as it then is."""

    def wider(cpd: CPD | None) -> CPD | None:
        if isinstance(cpd, ScoreGaussian):
            return replace(cpd, base=replace(cpd.base, sd=cpd.base.sd * factor))
        return replace(cpd, sd=cpd.sd * factor) if isinstance(cpd, Gaussian) else cpd

    network = Network.unchecked(
        own if own.options.fixed else own.with_cpd(wider(own.cpd))
        for own in fitted.network.nodes.values()
    )
    steps = source[0].select(network.layout)
    try:
        logs = Evidence(network, steps, task.most_bytes).sweep(pruned=True).logs
    except NotExact:
        return replace(fitted, network=network, log_likelihood=math.nan)
    return replace(fitted, network=network, log_likelihood=weighted_sum(logs, steps.row_weights))


@dataclass(frozen=True)
class WideningLearner:
    """`learner`, with every sd times `factor`: for the update of a model that was widened."""

    learner: Learner
    factor: float

    def __call__(self, task: Task, source: Source) -> Steps[Fitted]:
        return widened((yield from self.learner(task, source)), self.factor, task, source)
