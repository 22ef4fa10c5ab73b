"""One mixture over a blueprint, fitted by EM. A joint model is the average of several.

Each class is drawn toward what all the classes share: its tables toward the table of all rows, and
its regressions toward the covariance within classes, by virtual rows.
"""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from engine.arrays import Floats, Ints
from engine.cpd.base import Node
from engine.cpd.table import Table
from engine.data import Batch, Layout
from engine.inference.exact.plan import Plan, Purpose
from engine.inference.listing import completions
from engine.inference.mixture.shape import equations_of
from engine.inference.sampling import sample
from engine.joint.blueprint import Blueprint, RowsAsScores
from engine.kernels import mixture
from engine.network import Network
from engine.variables import Variable, configurations

HIDDEN = "\0class"
"""No name of a user's holds a NUL."""

_ROWS_AT_ONCE = 2048
_ROWS_AT_THE_MEAN = 0.05
_LEAST_VARIANCE = 1e-6
_WIDENING = 2.5
_ROWS_WITH_PARENTS = 8.0
"""Times the smoothing of a label without any."""


class Smoothing(NamedTuple):
    """The strengths, in virtual rows, of the priors that shrink classes toward each other.

    covariance: for each regressor. shifts: on the links. tables: in a row.

    between: how much of the covariance that classes are drawn toward is that between classes.
    """

    covariance: float = 0.5
    shifts: float = 100.0
    tables: float = 1.0
    between: float = 0.06


class MixtureParameters(NamedTuple):
    """The parameters of a mixture of K classes.

    shares: (K,). tables: (K, configurations, states) by label. regressions: (K, D) by number.
    """

    shares: Floats
    tables: dict[str, Floats]
    regressions: list[Floats]

    def repeated(self, times: int) -> "MixtureParameters":
        """One class as so many."""
        tables = {name: own.repeat(times, 0) for name, own in self.tables.items()}
        regressions = [own.repeat(times, 0) for own in self.regressions]
        return MixtureParameters(np.full(times, 1 / times), tables, regressions)


@dataclass(frozen=True, eq=False)
class MixtureStatistics:
    """A mixture's expected sufficient statistics, which add over rows.

    counts: by label, like its table. scatters: (groups, K, W, W), as `add_scatters` fills it.

    blurs: (numbers, K), the sums of the rows' own.
    """

    counts: dict[str, Floats]
    scatters: Floats
    blurs: Floats
    log_likelihood: float

    def __add__(self, other: Self) -> Self:
        counts = {name: own + other.counts[name] for name, own in self.counts.items()}
        total = self.log_likelihood + other.log_likelihood
        return type(self)(counts, self.scatters + other.scatters, self.blurs + other.blurs, total)


class CompletedRows(NamedTuple):
    """Rows with their links listed. firsts: where each row's copies begin. source: their rows."""

    labels: Batch
    scores: Floats
    blurs: Floats
    firsts: Ints
    source: Ints


def with_links_completed(blueprint: Blueprint, rows: RowsAsScores) -> list[CompletedRows]:
    """In pieces."""
    found = []
    for start in range(0, rows.labels.rows, _ROWS_AT_ONCE):
        labels, scores, blurs, _ = rows.take(slice(start, start + _ROWS_AT_ONCE))
        copies, counts = completions(labels, blueprint.links)
        source = np.arange(labels.rows).repeat(counts)
        found.append(
            CompletedRows(copies, scores[source], blurs[source], counts.cumsum() - counts, source)
        )
    return found


class Mixture:
    """The steps of EM for so many classes."""

    def __init__(self, blueprint: Blueprint, classes: int, most_bytes: int) -> None:
        self.blueprint, self.classes, self._most_bytes = blueprint, classes, most_bytes
        self._hidden = Variable(HIDDEN, tuple(map(str, range(classes))))
        self._layout = Layout([self._hidden, *blueprint.labels.variables])
        self._plans: dict[frozenset[str], Plan] = {}

    def over(self, blueprint: Blueprint) -> "Mixture":
        """The same, with other transforms."""
        changed = copy.copy(self)
        changed.blueprint = blueprint
        return changed

    @cached_property
    def _links(self) -> Ints:
        """As `add_scatters` takes them."""
        links = self.blueprint.links
        firsts = np.cumsum([0, *(link.size - 1 for link in links)])[:-1]
        return np.column_stack([self._layout.slots_of(links), firsts]).astype(np.int64)

    @cached_property
    def _first_score(self) -> int:
        return 1 + sum(link.size - 1 for link in self.blueprint.links)

    @cached_property
    def _groups(self) -> Ints:
        """The core numbers without point masses are fitted on the same rows, and so are one."""
        numbers, core = self.blueprint.numbers, self.blueprint.core
        own = [at for at, v in enumerate(numbers) if v.masses or at >= core - 1]
        return np.array([(at, min(at, core), self._first_score) for at in own], np.int64).reshape(
            -1, 3
        )

    def flat(self) -> MixtureParameters:
        """Uniform labels and independent standard scores."""
        blueprint, tables, regressions = self.blueprint, {}, []
        for label in blueprint.labels.variables:
            shape = self.classes, configurations(blueprint.parents_of(label)), label.size
            tables[label.name] = np.full(shape, 1 / label.size)
        for own in blueprint.regressors:
            regressions.append(np.zeros((self.classes, len(own.plain.members) + 1)))
            regressions[-1][:, -1] = 1.0
        return MixtureParameters(np.full(self.classes, 1 / self.classes), tables, regressions)

    def _network(self, parameters: MixtureParameters) -> Network:
        cpds = [Table(self._hidden, (), parameters.shares[None])]
        for label in self.blueprint.labels.variables:
            parents = self._hidden, *self.blueprint.parents_of(label)
            cpds.append(
                Table(label, parents, parameters.tables[label.name].reshape(-1, label.size))
            )
        return Network.unchecked(map(Node.of, cpds))

    def plan(self, incomplete: frozenset[str]) -> Plan:
        if incomplete not in self._plans:
            purpose = Purpose(incomplete | {HIDDEN}, frozenset({HIDDEN}), (HIDDEN,), (HIDDEN,))
            self._plans[incomplete] = Plan(self._network(self.flat()), purpose, self._most_bytes)
        return self._plans[incomplete]

    def _equations(self, parameters: MixtureParameters) -> mixture.Equations:
        blueprint = self.blueprint
        core = frozenset(number.name for number in blueprint.numbers[: blueprint.core])
        regressions = list(zip(blueprint.regressors, parameters.regressions, strict=True))
        return equations_of(regressions, self._layout, self.classes, core)

    def scores(self, parameters: MixtureParameters, count: int, rng: np.random.Generator) -> Floats:
        """(numbers, count): draws, with NaN at a point mass."""
        labels, numbers = sample(self._network(parameters), count, rng), self.blueprint.numbers
        found = mixture.draws(
            self._equations(parameters),
            np.full((1, len(numbers)), np.nan),
            self._layout.blank(1).codes,
            np.zeros(count, np.int64),
            labels.column(HIDDEN).astype(np.int64),
            labels.codes,
            rng.normal(size=(len(numbers), count)),
        )
        for own, number in zip(found, numbers, strict=True):
            if gate := self.blueprint.gates.get(number.name):
                own[labels.column(gate.name) > 0] = np.nan
        return found

    def _passes(
        self,
        parameters: MixtureParameters,
        rows: Iterable[CompletedRows],
        classes: Ints | None,
        counting: bool,
    ) -> Iterator[tuple[Floats, MixtureStatistics | None]]:
        blueprint, network = self.blueprint, self._network(parameters)
        equations, start = self._equations(parameters), 0
        precisions = np.reshape(
            [own[:, -1] ** -2 for own in parameters.regressions], (-1, self.classes)
        )
        for own in rows:
            labels, plan = own.labels.select(self._layout), self.plan(own.labels.incomplete)
            logs, tables = (
                mixture.log_densities(equations, own.scores, labels.codes),
                plan.tables(network),
            )
            logs -= own.blurs @ precisions / 2
            if classes is not None:
                logs[classes[start + own.source, None] != np.arange(self.classes)] = -np.inf
                start += len(own.firsts)
            largest = logs.max(1)
            given = {HIDDEN: np.exp(logs - largest[:, None]).T}
            weights, total = labels.row_weights, np.empty(0)
            if not counting or len(own.firsts) < labels.rows:
                each = plan.beliefs(network, tables, labels, given).log_evidence + largest
                total = np.logaddexp.reduceat(each, own.firsts)
                weights = weights * np.exp(each - total[own.source])
            if not counting:
                yield total, None
                continue
            each, shares, counts = plan.counts(network, tables, labels.weighted(weights), given)
            total = total if len(total) else each + largest
            width = self._first_score + blueprint.core + 1
            scatters = np.zeros((len(self._groups), self.classes, width, width))
            shares = (
                np.ascontiguousarray(shares.T) / np.maximum(labels.row_weights, 1e-300)[:, None]
            )
            arguments = (
                own.scores,
                labels.codes,
                shares,
                labels.row_weights,
                self._links,
                self._groups,
            )
            mixture.add_scatters(equations, *arguments, scatters)
            yield (
                total,
                MixtureStatistics(
                    counts,
                    scatters,
                    (own.blurs.T * labels.row_weights) @ shares,
                    float(total @ labels.row_weights[own.firsts]),
                ),
            )

    def log_likelihoods(
        self, parameters: MixtureParameters, rows: Iterable[CompletedRows]
    ) -> Floats:
        """Of each row's labels and scores."""
        return np.concatenate([logs for logs, _ in self._passes(parameters, rows, None, False)])

    def expect(
        self,
        parameters: MixtureParameters,
        rows: Iterable[CompletedRows],
        classes: Ints | None = None,
    ) -> MixtureStatistics:
        """classes: each row's own, in place of its posterior."""
        total = None
        for _, own in self._passes(parameters, rows, classes, True):
            assert own is not None
            total = own if total is None else total + own
        assert total is not None
        return total

    def maximise(self, statistics: MixtureStatistics, smoothing: Smoothing) -> MixtureParameters:
        sizes, tables = statistics.counts[HIDDEN] + 0.1, {}
        for label in self.blueprint.labels.variables:
            counts = statistics.counts[label.name].reshape(self.classes, -1, label.size)
            overall = counts.sum((0, 1)) + 1 / label.size
            whole = counts.sum(0) + overall / overall.sum()
            rows = smoothing.tables * (_ROWS_WITH_PARENTS if len(whole) > 1 else 1.0)
            counts = counts + rows * whole / whole.sum(1, keepdims=True)
            tables[label.name] = counts / counts.sum(2, keepdims=True)
        regressions: dict[int, Floats] = {}
        plain = sum(bool(v.masses) for v in self.blueprint.numbers[: self.blueprint.core])
        for (number, before, first), scatter in zip(self._groups, statistics.scatters, strict=True):
            width = first + before + 1
            means, equations = _class_equations(scatter[:, :width, :width], first - 1, smoothing)
            shared = plain <= number < self.blueprint.core
            for at in range(plain, number + 1) if shared else [number]:
                regressions[at] = own = self._regression(at, means, equations)
                blurs, rows_in = statistics.blurs[at], scatter[:, 0, 0]
                usual = blurs.sum() / max(rows_in.sum(), 1e-9)
                own[:, -1] = np.sqrt(own[:, -1] ** 2 + (blurs + usual) / (rows_in + 1))
        return MixtureParameters(
            sizes / sizes.sum(), tables, [regressions[at] for at in sorted(regressions)]
        )

    def without(self, statistics: MixtureStatistics, numbers: Sequence[int]) -> MixtureStatistics:
        """As if those of the core were unrelated to any other column, and more widely spread."""
        scatters = statistics.scatters.copy()
        for (own, before, first), sums in zip(self._groups, scatters, strict=True):
            whole = sums + np.tril(sums, -1).swapaxes(1, 2)
            totals = whole[:, 0] / np.sqrt(np.maximum(whole[:, 0, :1], 1e-300))
            for place in (first + min(at, before) for at in numbers if at < before or at == own):
                apart = totals[:, place, None] * totals
                apart[:, place] += _WIDENING**2 * (whole[:, place, place] - apart[:, place])
                whole[:, place], whole[:, :, place] = apart, apart
            sums[:] = np.tril(whole)
        return replace(statistics, scatters=scatters)

    def _regression(self, at: int, means: Floats, equations: Floats) -> Floats:
        """In the order of a `Gaussian` over that number's `Regressors.plain`."""
        blueprint, flags = self.blueprint, self._first_score - 1
        own = flags + min(at, blueprint.core)
        sd = 1 / equations[:, own, own]
        slopes = -equations[:, own, :own] * sd[:, None]
        intercept = means[:, own] - (slopes * means[:, :own]).sum(1)
        gate = blueprint.gates.get(blueprint.numbers[at].name)
        kept = np.repeat(
            [link != gate for link in blueprint.links], [v.size - 1 for v in blueprint.links]
        )
        return np.column_stack([intercept, slopes[:, flags:], slopes[:, np.flatnonzero(kept)], sd])


def _class_equations(sums: Floats, flags: int, smoothing: Smoothing) -> tuple[Floats, Floats]:
    """(K, D) means, and (K, D, D) the inverse Cholesky factor of each class's covariance.

    sums: (K, 1 + D, 1 + D), the lower triangles of Σ u uᵀ. Row i of a factor is the equation of
    variable i given the earlier ones. flags: how many of the first are indicators.
    """
    sums = sums + np.tril(sums, -1).swapaxes(1, 2)
    weight, size = max(sums[:, 0, 0].sum(), 1e-9), sums.shape[1] - 1
    centre = np.append(1.0, sums[:, 0, 1:].sum(0) / weight)
    whole = sums[:, 1:, 1:].sum(0) / weight - np.outer(centre[1:], centre[1:])
    sums = sums + _ROWS_AT_THE_MEAN * np.outer(centre, centre)
    n = sums[:, 0, 0]
    means = sums[:, 0, 1:] / n[:, None]
    scatters = sums[:, 1:, 1:] - n[:, None, None] * means[:, :, None] * means[:, None, :]
    between = min(smoothing.between, 1.0)
    shared = (1 - between) * scatters.sum(0) / weight + between * whole
    # As if a few rows had unrelated columns, which holds a table with fewer rows than columns.
    unrelated = np.where(
        np.arange(size) < flags, 0.25, shared.diagonal() * min(size / weight, 1) + 1e-9
    )
    shared += np.diag(np.where(shared.diagonal() > 1e-9, unrelated, 1.0)) * min(size / weight, 1.0)
    explained = shared[:, :flags] @ np.linalg.solve(shared[:flags, :flags], shared[:flags])
    rows = smoothing.covariance * (size + 2)
    covariances = (scatters + rows * shared + smoothing.shifts * explained) / (n + rows)[
        :, None, None
    ]
    return means, np.linalg.inv(np.linalg.cholesky(covariances + _LEAST_VARIANCE * np.eye(size)))
