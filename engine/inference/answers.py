"""Beliefs for any rows: exact where a plan exists, approximate and marked as such elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from engine.arrays import Floats, Ints
from engine.data import MISSING, Batch
from engine.errors import Notice
from engine.inference.approximate.precision import Estimate, Precision
from engine.inference.approximate.rows import Approximation
from engine.inference.distributions import Distribution, RowGroups
from engine.inference.exact import enumeration, planning
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.plan import Beliefs
from engine.inference.exact.planning import Planner
from engine.inference.gathering import Gatherer
from engine.inference.overflow import overflow, require_representable, with_flat_gaussians
from engine.network import Network

MOST_COMPONENTS = 1024
"""Of one row's exact mixture of normals."""


@dataclass(frozen=True)
class Method:
    """budget: the rows × samples × nodes past which rows get fewer draws. None: they never do."""

    kind: Literal["auto", "exact", "likelihood_weighting"] = "auto"
    samples: int = 10_000
    seed: int = 0
    budget: int | None = None


@dataclass(frozen=True, eq=False)
class Answers(Beliefs):
    """sampled: the precision of each row that is not exact. reason: why one is not.

    distributions, notices: from `infer_distributions`.
    """

    sampled: dict[int, Precision] = field(default_factory=dict)
    reason: str | None = None
    distributions: dict[str, Distribution] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)


def infer(
    network: Network,
    planner: Planner,
    batch: Batch,
    targets: Sequence[str] = (),
    soft: Mapping[str, Floats] | None = None,
    method: Method | None = None,
) -> Answers:
    """P(evidence) and each target's posterior, row by row. `soft` weighs states in every row."""
    return _answers(network, planner, batch, targets, soft or {}, method or Method(), None)


def infer_distributions(
    network: Network,
    planner: Planner,
    batch: Batch,
    targets: Sequence[str],
    soft: Mapping[str, Floats] | None = None,
    method: Method | None = None,
    most_components: int = MOST_COMPONENTS,
) -> Answers:
    """What `infer` gives, and in `distributions` the whole posterior of each continuous target.

    In an exact row it is a mixture of normals, one for each possible joint state of the discrete
    variables that it depends on. Past `most_components`, neighbours are merged, and `notices`
    says so. In another row it is pooled over the points or the draws.
    In an impossible row all of it is NaN.
    """
    continuous = [name for name in targets if not network.nodes[name].variable.discrete]
    kept = Gatherer(continuous, batch.rows, most_components)
    answers = _answers(network, planner, batch, targets, soft or {}, method or Method(), kept)
    answers.distributions.update({n: RowGroups(batch.rows, own) for n, own in kept.groups.items()})
    answers.notices.extend(kept.notices())
    return answers


def _answers(
    network: Network,
    planner: Planner,
    batch: Batch,
    targets: Sequence[str],
    soft: Mapping[str, Floats],
    method: Method,
    kept: Gatherer | None,
) -> Answers:
    answers = _estimated(network, planner, batch, targets, soft, method, kept)
    require_representable(answers, batch)
    _require_true_zeros(network, planner, batch, soft, answers)
    return answers


def _estimated(
    network: Network,
    planner: Planner,
    batch: Batch,
    targets: Sequence[str],
    soft: Mapping[str, Floats],
    method: Method,
    kept: Gatherer | None,
) -> Answers:
    groups: list[planning.Group] = []
    to_sample: list[int] = []
    reason = None
    listed = np.zeros(batch.rows, np.bool_)
    if method.kind == "likelihood_weighting":
        to_sample = list(range(batch.rows))
    elif batch.rows:
        discrete = all(network.nodes[name].variable.discrete for name in targets)
        if planner.prefers_enumeration(batch) and discrete and not soft:
            listed = enumeration.enumerable(batch)
        rest = np.flatnonzero(~listed)
        others = batch.take(rest) if listed.any() else batch
        for own, plan in planner.groups(others, targets, list(soft)) if len(rest) else ():
            if isinstance(plan, NotExact) and method.kind == "auto":
                to_sample += rest[own].tolist()
                reason = plan.message
            else:
                groups.append(planning.Group(rest[own], plan))
    sizes = {name: network.layout.by_name[name].size or 2 for name in targets}
    posteriors = {name: np.empty((size, batch.rows)) for name, size in sizes.items()}
    answers = Answers(np.empty(batch.rows), posteriors, {}, reason)

    def store(rows: Ints, found: Beliefs) -> None:
        answers.log_evidence[rows] = found.log_evidence
        for name, posterior in found.posteriors.items():
            posteriors[name][:, rows] = posterior

    for rows, found in planning.beliefs(network, batch, groups, soft, kept is not None):
        store(rows, found)
        if kept:
            kept.add_mixtures(rows, found)
    if listed.any():
        for rows, found in enumeration.beliefs(network, batch, np.flatnonzero(listed), targets):
            store(rows, found)
    if to_sample:
        most = kept.most_components if kept else None
        forced = method.kind == "likelihood_weighting"
        how = planner.most_bytes, method.samples, method.budget, method.seed, forced, most, reason
        approximation, places = Approximation(network, targets, soft, *how), np.array(to_sample)
        for same, estimate in approximation.estimates(batch.take(places)):
            _store_estimate(answers, kept, places[same], estimate)
    return answers


def _store_estimate(answers: Answers, kept: Gatherer | None, rows: Ints, found: Estimate) -> None:
    for row in rows.tolist():
        answers.log_evidence[row], answers.sampled[row] = found.log_evidence, found.precision
        for name, posterior in found.posteriors.items():
            answers.posteriors[name][:, row] = posterior
        for name, distribution in found.distributions.items():
            assert kept is not None
            kept.add(name, np.array([row]), distribution)


def _require_true_zeros(
    network: Network, planner: Planner, batch: Batch, soft: Mapping[str, Floats], found: Answers
) -> None:
    """Refuse a row that seems impossible only because a Gaussian's log density overflowed."""
    if not len(batch.values) or found.log_evidence.min(initial=0) > -np.inf:
        return
    rows = np.setdiff1d(np.flatnonzero(found.log_evidence == -np.inf), list(found.sampled))
    flat, quick = with_flat_gaussians(network), Method(samples=100)
    logs = _estimated(flat, planner, batch.take(rows), (), soft, quick, None).log_evidence
    if (logs > -np.inf).any():
        raise overflow(row=int(rows[logs.argmax()]))


def without(batch: Batch, names: Sequence[str]) -> Batch:
    """A copy in which `names` are missing."""
    copy = batch.take(slice(None))
    for name in names:
        copy.column(name)[:] = MISSING if batch.layout.by_name[name].discrete else np.nan
    return copy
