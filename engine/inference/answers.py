"""Beliefs for any rows: exact where a plan exists, approximate and marked as such elsewhere."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from engine.arrays import Floats, Ints
from engine.cost import Cost, afford, is_limited
from engine.data import MISSING, Batch
from engine.errors import Notice
from engine.inference.approximate.precision import Estimate, Precision
from engine.inference.approximate.rows import Approximation
from engine.inference.distributions import Distribution, RowGroups
from engine.inference.exact import enumeration, planning
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.plan import Beliefs, Plan
from engine.inference.exact.planning import Planner
from engine.inference.gathering import Gatherer
from engine.inference.mixture.averaging import DRAWN_ALIKE, STAGES, Averaging, rows_to_average
from engine.inference.overflow import overflow, require_representable, with_flat_gaussians
from engine.inference.patterns import by_pattern, probes
from engine.inference.rates import (
    ASK_FOR_LESS,
    DRAW_FEWER,
    NS,
    TOO_WIDE,
    US,
    row_bytes,
    side_by_side,
)
from engine.network import Network

MOST_COMPONENTS = 1024
"""Of one row's exact mixture of normals."""

_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Method:
    """How to answer: exactly or by sampling, and with how many draws.

    budget: the rows × samples × nodes past which rows get fewer draws. None: they never do.
    """

    kind: Literal["auto", "exact", "likelihood_weighting"] = "auto"
    samples: int = 10_000
    seed: int = 0
    budget: int | None = None


@dataclass(frozen=True, eq=False)
class Answers(Beliefs):
    """Beliefs, with the standard errors of those that are approximate.

    sampled: the precision of each row that is not exact. reason: why one is not.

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
    return Routes(network, planner, batch, targets, soft, method).answers()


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
    return Routes(network, planner, batch, targets, soft, method, most_components).answers()


def inference_cost(
    network: Network,
    planner: Planner,
    batch: Batch,
    targets: Sequence[str] = (),
    soft: Mapping[str, Floats] | None = None,
    method: Method | None = None,
    copies: int = 1,
) -> Cost:
    """Of one call of `infer`, with its results. It plans, and runs nothing.

    copies: each row stands for so many different ones that lack the same cells.
    """
    return Routes(network, planner, batch, targets, soft, method, None, copies).cost


class Routes:
    """Which rows are listed, which take an exact plan and which are approximated, and the cost.

    most_components: of each continuous target's distribution, or None if none is wanted.
    approximate: some row is, as far as the estimate has seen.
    """

    def __init__(
        self,
        network: Network,
        planner: Planner,
        batch: Batch,
        targets: Sequence[str] = (),
        soft: Mapping[str, Floats] | None = None,
        method: Method | None = None,
        most_components: int | None = None,
        copies: int = 1,
    ) -> None:
        batch = batch.with_companions()
        self._network, self._planner, self._batch, self._targets = network, planner, batch, targets
        self._soft, self._method = soft or {}, method or Method()
        self._most_components = most_components
        self._forced = self._method.kind == "likelihood_weighting"
        self._listed, self._rest = _NO_ROWS, np.arange(batch.rows)
        self._grouping: planning.Grouping | None = None
        self._averaged = _NO_ROWS
        if batch.rows and not self._forced and planner.mixture and planner.mixture.head:
            averaged = rows_to_average(network, planner.mixture, batch, [*targets, *self._soft])
            self._averaged, self._rest = np.flatnonzero(averaged), np.flatnonzero(~averaged)
            if len(self._rest):
                others = batch.take(self._rest) if len(self._averaged) else batch
                self._grouping = _around_the_head(planner, others, targets, [*self._soft], copies)
        elif batch.rows and not self._forced:
            variables, others = network.layout.by_name, batch
            listable = planner.prefers_enumeration(batch) and not soft
            if listable and all(variables[name].discrete for name in targets):
                listed = enumeration.enumerable(batch)
                self._listed, self._rest = np.flatnonzero(listed), np.flatnonzero(~listed)
                others = batch.take(self._rest) if len(self._listed) else batch
            if len(self._rest):
                self._grouping = planner.grouping(others, targets, list(self._soft), copies=copies)
        self._copies = copies
        self._exact, self._sampled = self._probes()
        self.approximate = bool(self._sampled)
        # An estimate of draws refuses too many of them, so it cannot wait until it is asked for.
        self._cost = self._estimate() if self._sampled or len(self._averaged) else None

    @property
    def cost(self) -> Cost:
        self._cost = self._cost or self._estimate()
        return self._cost

    @property
    def advice(self) -> str:
        if self._forced:
            return f"{DRAW_FEWER} `method: auto` is exact where it can be, and often faster."
        return DRAW_FEWER if self.approximate else f"{ASK_FOR_LESS} {TOO_WIDE}"

    def approximate_rows(self) -> Ints:
        """It plans every pattern, and keeps no more plans than the planner does."""
        if self._method.kind != "auto":
            return self._rest if self._forced else _NO_ROWS
        unplanned = (rows for rows, plan in self._grouping or () if isinstance(plan, NotExact))
        return self._rest[np.sort(np.concatenate([_NO_ROWS, *unplanned]))]

    def _probes(self) -> tuple[list[tuple[Plan, int, float]], list[tuple[Ints, float]]]:
        """A few exact groups' plans and sizes, and a few others' rows; each with its weight."""
        exact, batch = [], self._batch
        sampled = list(probes(by_pattern(batch))) if self._forced and batch.rows else []
        for (rows, plan), count in self._grouping.probes() if self._grouping else ():
            if not isinstance(plan, NotExact):
                exact.append((plan, len(rows), count))
            elif self._method.kind == "auto":
                sampled.append((self._rest[rows], count))
                self._approximation.reason = plan.message
        return exact, sampled

    def _estimate(self) -> Cost:
        network, batch, mixtures = self._network, self._batch, self._most_components is not None
        copies, sampled = self._copies, self._sampled
        cost = side_by_side(
            (plan.cost_of(batch, rows * copies, mixtures=mixtures), count)
            for plan, rows, count in self._exact
        )
        self._exact.clear()  # The planner alone decides which plans are kept.
        if self._grouping and len(self._grouping) > 1:
            cost += self._grouping.planning
        if len(self._listed):
            cost = cost.then(enumeration.cost(network, batch, self._listed, copies))
        if len(self._averaged):
            cost = cost.then(self._averaging.cost(batch.take(self._averaged), copies))
        if sampled:
            cost = cost.then(self._approximation.cost(batch, sampled, copies))
        variables, rows_in_all = network.layout.by_name, batch.rows * copies
        figures = rows_in_all * (3 + sum(variables[name].size or 2 for name in self._targets))
        seconds = 40 * US + figures * 5 * NS + rows_in_all * len(variables) * NS
        return cost + Cost(seconds, 8 * figures + rows_in_all * row_bytes(batch.layout))

    @cached_property
    def _approximation(self) -> Approximation:
        method = self._method
        how = method.samples, method.budget, method.seed, self._forced, self._most_components
        return Approximation(self._network, self._targets, self._soft, self._planner, *how)

    @cached_property
    def _averaging(self) -> Averaging:
        method, shapes = self._method, self._most_components is not None
        stages = (method.samples,) if method.budget is None else STAGES
        how = stages, method.seed, shapes, method.kind == "exact"
        return Averaging(self._network, self._planner, self._targets, self._soft, *how)

    def answers(self) -> Answers:
        """Those of `infer`, or with `most_components`, of `infer_distributions`."""
        network, batch, kept = self._network, self._batch, None
        if self._most_components is not None:
            variables = (network.layout.by_name[name] for name in self._targets)
            continuous = [variable for variable in variables if not variable.discrete]
            kept = Gatherer(continuous, batch.rows, self._most_components)
        answers = self.unchecked_answers(kept)
        require_representable(answers, batch)
        _require_true_zeros(network, self._planner, batch, self._soft, answers)
        if kept:
            groups = kept.groups.items()
            answers.distributions.update({n: RowGroups(batch.rows, own) for n, own in groups})
            answers.notices.extend(kept.notices())
        return answers

    def unchecked_answers(self, kept: Gatherer | None = None) -> Answers:
        """In which an overflow may pass for a number, or for a zero."""
        if is_limited():
            afford(self.cost, self.advice)
        network, batch, targets = self._network, self._batch, self._targets
        to_sample: list[Ints] = [self._rest] if self._forced and batch.rows else []
        reason = None

        def planned() -> Iterator[planning.Group]:
            nonlocal reason
            for own, plan in self._grouping or ():
                if isinstance(plan, NotExact) and self._method.kind == "auto":
                    to_sample.append(self._rest[own])
                    reason = plan.message
                else:
                    every = len(self._rest) == batch.rows
                    yield planning.Group(own if every else self._rest[own], plan)

        sizes = {name: network.layout.by_name[name].size or 2 for name in targets}
        posteriors = {name: np.empty((size, batch.rows)) for name, size in sizes.items()}
        logs = np.empty(batch.rows)

        def store(rows: Ints | slice, found: Beliefs) -> None:
            logs[rows] = found.log_evidence
            for name, posterior in found.posteriors.items():
                posteriors[name][:, rows] = posterior

        for rows, found in planning.beliefs(
            network, batch, planned(), self._soft, kept is not None
        ):
            store(slice(None) if len(rows) == batch.rows else rows, found)
            if kept:
                kept.add_mixtures(rows, found, batch)
        if len(self._listed):
            for rows, found in enumeration.beliefs(network, batch, self._listed, targets):
                store(rows, found)
        precisions: dict[int, Precision] = {}
        averaged = (
            self._averaging.beliefs(batch.take(self._averaged)) if len(self._averaged) else ()
        )
        for own, pooled in averaged:
            store(rows := self._averaged[own], pooled)
            precisions.update(zip(rows.tolist(), pooled.precisions, strict=False))
            reason = reason or (DRAWN_ALIKE if pooled.precisions else None)
            if kept:
                kept.add_mixtures(rows, pooled, batch)
                for name, distribution in pooled.draws.items():
                    kept.add(name, rows, distribution)
        answers = Answers(logs, posteriors, precisions, reason)
        if to_sample:
            places, self._approximation.reason = np.concatenate(to_sample), reason
            for same, estimate in self._approximation.estimates(batch.take(places)):
                _store_estimate(answers, kept, places[same], estimate)
        return answers


def _around_the_head(
    planner: Planner, batch: Batch, targets: Sequence[str], soft: Sequence[str], copies: int
) -> planning.Grouping:
    """Two plans: rows with the head observed have all its inputs, and the others need none."""
    assert planner.mixture is not None
    shown = np.any([~batch.missing(name) for name in planner.mixture.head], 0)
    if shown.all() or not shown.any():
        return planner.grouping(batch, targets, soft, copies=copies)

    def plan_of(rows: Ints) -> Plan | NotExact:
        return next(iter(planner.grouping(batch.take(rows), targets, soft))).plan

    return planning.Grouping([np.flatnonzero(shown), np.flatnonzero(~shown)], plan_of, Cost())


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
    if planner.mixture or not len(batch.values) or found.log_evidence.min(initial=0) > -np.inf:
        return
    rows = np.setdiff1d(np.flatnonzero(found.log_evidence == -np.inf), list(found.sampled))
    flat, quick = with_flat_gaussians(network), Method(samples=100)
    logs = Routes(flat, planner, batch.take(rows), (), soft, quick).unchecked_answers().log_evidence
    if (logs > -np.inf).any():
        raise overflow(row=int(rows[logs.argmax()]))


def without(batch: Batch, names: Sequence[str]) -> Batch:
    """A copy in which `names` are missing."""
    copy, companions = batch.take(slice(None)), batch.layout.companions
    for name in (*names, *(own.name for own, number in companions if number.name in names)):
        copy.column(name)[:] = MISSING if batch.layout.by_name[name].discrete else np.nan
    return copy


def advice_for(method: Method) -> str:
    """For a question that is too costly, where it is not known how its rows are answered."""
    if method.kind == "exact":
        return "`method: likelihood_weighting` may cost less on a wide network."
    if method.kind == "auto":
        return "If rows are sampled, lower `samples`."
    return "Lower `samples`, or leave out `method`."
