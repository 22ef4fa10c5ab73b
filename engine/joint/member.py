"""One mixture over a blueprint, fitted by EM. A joint model is the average of several.

Each class is drawn toward what all the classes share: its tables toward the table of all rows, and
its regressions toward the covariance within classes, by virtual rows.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from engine.arrays import Floats, Ints
from engine.cost import checkpoint
from engine.data import Batch
from engine.inference.listing import completions
from engine.inference.mixture.shape import equations_of
from engine.inference.sampling import sample
from engine.joint.blueprint import Blueprint, RowsAsScores
from engine.joint.labels import HIDDEN, LabelTables
from engine.kernels import mixture

_ROWS_AT_ONCE = 2048
_ROWS_AT_THE_MEAN = 0.05
_LEAST_VARIANCE = 1e-6
_WIDENING = 2.5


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

    shares: (K,). tables: (cells, K), as in `LabelTables`. regressions: (K, D) by number.
    """

    shares: Floats
    tables: Floats
    regressions: list[Floats]

    def repeated(self, times: int) -> "MixtureParameters":
        """One class as so many."""
        tables = self.tables.repeat(times, 1)
        regressions = [own.repeat(times, 0) for own in self.regressions]
        return MixtureParameters(np.full(times, 1 / times), tables, regressions)


@dataclass(frozen=True, eq=False)
class MixtureStatistics:
    """A mixture's expected sufficient statistics, which add over rows.

    sizes: (K,). counts: like the tables. scatters: (groups, K, W, W), as `add_scatters` fills it.

    blurs: (numbers, K), the sums of the rows' own.
    """

    sizes: Floats
    counts: Floats
    scatters: Floats
    blurs: Floats
    log_likelihood: float

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.sizes + other.sizes,
            self.counts + other.counts,
            self.scatters + other.scatters,
            self.blurs + other.blurs,
            self.log_likelihood + other.log_likelihood,
        )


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
        self.blueprint, self.classes = blueprint, classes
        self.labels = LabelTables(blueprint, classes, most_bytes)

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
        return np.column_stack([self.blueprint.labels.slots_of(links), firsts]).astype(np.int64)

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

    @cached_property
    def _slope_orders(self) -> list[Ints]:
        """For each number, its regressors among the indicators and scores of `add_scatters`."""
        blueprint, flags, found = self.blueprint, self._first_score - 1, []
        sizes = [link.size - 1 for link in blueprint.links]
        for at, number in enumerate(blueprint.numbers):
            gate = blueprint.gates.get(number.name)
            kept = np.flatnonzero(np.repeat([link != gate for link in blueprint.links], sizes))
            found.append(np.append(flags + np.arange(min(at, blueprint.core)), kept))
        return found

    def flat(self) -> MixtureParameters:
        """Uniform labels and independent standard scores."""
        regressions = []
        for own in self.blueprint.regressors:
            regressions.append(np.zeros((self.classes, len(own.plain.members) + 1)))
            regressions[-1][:, -1] = 1.0
        shares = np.full(self.classes, 1 / self.classes)
        return MixtureParameters(shares, self.labels.uniform(), regressions)

    def _equations(self, parameters: MixtureParameters) -> mixture.Equations:
        blueprint = self.blueprint
        core = frozenset(number.name for number in blueprint.numbers[: blueprint.core])
        regressions = list(zip(blueprint.regressors, parameters.regressions, strict=True))
        return equations_of(regressions, blueprint.labels, self.classes, core)

    def scores(self, parameters: MixtureParameters, count: int, rng: np.random.Generator) -> Floats:
        """(numbers, count): draws, with NaN at a point mass."""
        labels = sample(self.labels.network(parameters.shares, parameters.tables), count, rng)
        layout, numbers = self.blueprint.labels, self.blueprint.numbers
        found = mixture.draws(
            self._equations(parameters),
            np.full((1, len(numbers)), np.nan),
            layout.blank(1).codes,
            np.zeros(count, np.int64),
            labels.column(HIDDEN).astype(np.int64),
            labels.select(layout).codes,
            rng.normal(size=(len(numbers), count)),
        )
        for own, number in zip(found, numbers, strict=True):
            if gate := self.blueprint.gates.get(number.name):
                own[labels.column(gate.name) > 0] = np.nan
        return found

    def _class_logs(
        self, parameters: MixtureParameters, equations: mixture.Equations, rows: CompletedRows
    ) -> Floats:
        """(N, K): of each class, and of a row's scores in it."""
        logs = mixture.log_densities(equations, rows.scores, rows.labels.codes)
        if parameters.regressions:
            logs -= rows.blurs @ np.array([own[:, -1] for own in parameters.regressions]) ** -2 / 2
        logs += np.log(parameters.shares)
        return logs

    def log_likelihoods(
        self, parameters: MixtureParameters, rows: Iterable[CompletedRows]
    ) -> Floats:
        """Of each row's labels and scores."""
        step, equations = self.labels.step(parameters.tables), self._equations(parameters)
        found = []
        for own in rows:
            logs = self._class_logs(parameters, equations, own)
            found.append(step.log_likelihoods(own.labels, logs, own.firsts))
        return np.concatenate(found)

    def expect(
        self,
        parameters: MixtureParameters,
        rows: Iterable[CompletedRows],
        classes: Ints | None = None,
    ) -> MixtureStatistics:
        """classes: each row's own, in place of its posterior."""
        step, equations = self.labels.step(parameters.tables), self._equations(parameters)
        width, start, total = self._first_score + self.blueprint.core + 1, 0, None
        for own in rows:
            checkpoint()
            logs, weights = self._class_logs(parameters, equations, own), own.labels.row_weights
            if classes is not None:
                logs[classes[start + own.source, None] != np.arange(self.classes)] = -np.inf
                start += len(own.firsts)
            each, shares, counts = step.expectations(own.labels, logs, own.firsts)
            scatters = np.zeros((len(self._groups), self.classes, width, width))
            given = own.scores, own.labels.codes, shares, weights, self._links, self._groups
            mixture.add_scatters(equations, *given, scatters)
            blurs, likelihood = (own.blurs.T * weights) @ shares, float(each @ weights[own.firsts])
            found = MixtureStatistics(weights @ shares, counts, scatters, blurs, likelihood)
            total = found if total is None else total + found
        assert total is not None
        return total

    def maximise(self, statistics: MixtureStatistics, smoothing: Smoothing) -> MixtureParameters:
        sizes = statistics.sizes + 0.1
        tables = self.labels.estimated(statistics.counts, smoothing.tables)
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
        return np.column_stack([intercept, slopes[:, self._slope_orders[at]], sd])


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
