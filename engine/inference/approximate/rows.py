"""Approximate answers for rows: by quadrature where that is precise, and else by sampling.

Each choice is made from one row's own cells, so no answer depends on the rows beside it, unless
they are so many that all get fewer draws.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple, TypeVar

import numpy as np

from engine.arrays import Floats, Ints
from engine.cost import Cost, afford
from engine.data import Batch
from engine.errors import InvalidInput
from engine.inference.approximate.conditioning import Conditioning, certain
from engine.inference.approximate.cutset import Cutset, choose_cutset
from engine.inference.approximate.direct import direct_cost, direct_estimate, is_direct
from engine.inference.approximate.importance import ImportanceSampler, importance_cost
from engine.inference.approximate.precision import Estimate, streams
from engine.inference.approximate.quadrature import PointCosts, Quadrature
from engine.inference.distributions import NormalMixture
from engine.inference.exact.planning import Planner
from engine.inference.patterns import by_pattern, probes
from engine.inference.rates import DRAW_FEWER, US, side_by_side
from engine.network import Network
from engine.threads import ordered_map

MOST_SAMPLED_CELLS = 2 * 10**9
"""Rows × samples × nodes in one call: a few minutes' work."""
FEWER_DRAWS = 1000
"""For each row, once `samples` of them would pass the budget."""

_PLANS = 2
"""That a pattern takes, with all else that is prepared for it."""
_SURPRISES = 0.25

T = TypeVar("T")


class _Prepared(NamedTuple):
    """For the rows of one pattern. Each part is made when it is first needed."""

    problem: Conditioning
    quadrature: Callable[[], Quadrature]
    direct: Callable[[], bool]
    cutset: Callable[[], Cutset]


@dataclass(eq=False)
class Approximation:
    """Answers rows that have no exact plan.

    forced: sample, whatever else could be done. reason: why the rows are not exact.

    budget: as in `Method`.
    most_components: of each continuous target's distribution, or None if none is wanted.
    """

    network: Network
    targets: Sequence[str]
    soft: Mapping[str, Floats]
    planner: Planner
    samples: int
    budget: int | None
    seed: int
    forced: bool
    most_components: int | None
    reason: str | None = None

    def estimates(self, batch: Batch) -> Iterator[tuple[list[int], Estimate]]:
        """The places of rows that are the same, and their answer. In no particular order."""
        same: dict[int, list[int]] = defaultdict(list)
        for row, stream in enumerate(streams(batch)):
            same[stream].append(row)
        keys, rows = list(same), batch.take(np.array([places[0] for places in same.values()]))
        left = dict.fromkeys(at for own in by_pattern(rows) for at in own.tolist())
        for at, estimate in self._by_quadrature(rows, keys) if self._integrable else ():
            del left[at]
            yield same[keys[at]], self._with_observed(estimate, rows, at)
        draws = self._draws(len(left))
        self._require_affordable(len(left), len(left) * draws)
        sampled = self._by_sampling(rows, keys, list(left), draws)
        for at, estimate in zip(left, sampled, strict=True):
            yield same[keys[at]], self._with_observed(estimate, rows, at)

    def cost(self, batch: Batch, patterns: Iterable[tuple[Ints, float]], copies: int) -> Cost:
        """patterns: rows that lack the same cells, and how many such groups each stands for.

        Rows that quadrature cannot settle are known only afterwards, and are afforded then.
        """
        parts, sampled, rows, groups, whole = [], [], 0.0, 0.0, True
        for own, weight in patterns:
            row = batch.take(own[:1])
            distinct = copies * (len(set(streams(batch.take(own)))) if len(own) > 1 else 1)
            rows, groups = rows + len(own) * copies * weight, groups + weight
            whole &= weight == 1
            if self._integrable and (points := self._point_costs(row)):
                parts.append((points.of(distinct), weight))
            else:
                sampled.append((row, distinct * weight))
        draws = self._draws(count := round(sum(count for _, count in sampled)))
        if whole:
            self._require_affordable(count, count * draws)
        parts += [(self._row_cost(row, draws), count) for row, count in sampled]
        states = sum(self.network.layout.by_name[name].size + 20 for name in self.targets)
        kept = Cost(
            rows * (6 + len(self.targets)) * US,
            rows * (700 + 8 * (states + 3 * len(batch.variables))),
        )
        return side_by_side(parts) + kept + self.planner.planning_cost.repeated(_PLANS * groups)

    def _remembered(self, row: Batch, what: Hashable, make: Callable[[_Prepared], T]) -> T:
        """A request that repeats a pattern then pays nothing for its estimate."""
        how = self.samples, self.forced, self.most_components is None
        key = what, row.absent, tuple(self.targets), tuple(self.soft), how
        return self.planner.remembered(key, lambda _: make(self._prepared(row.absent)))

    def _point_costs(self, row: Batch) -> PointCosts | None:
        def make(own: _Prepared) -> PointCosts | None:
            quadrature = own.quadrature()
            return quadrature.costs(own.problem.rows(row)) if quadrature.least_points else None

        return self._remembered(row, "quadrature", make)

    def _row_cost(self, row: Batch, draws: int) -> Cost:
        def make(own: _Prepared) -> Cost:
            problem, mixtures = own.problem, self.most_components is not None
            cost = importance_cost(problem, own.cutset(), problem.rows(row), draws, mixtures)
            if own.direct():
                # Few rows need the sampler as well, but any may.
                return direct_cost(problem, problem.rows(row), draws).then(
                    cost.repeated(_SURPRISES)
                )
            return cost

        return self._remembered(row, draws, make)

    @cached_property
    def _integrable(self) -> bool:
        cpds = self.network.cpds.values()
        return not self.forced and any(c.continuous_parents and not c.linear_gaussian for c in cpds)

    def _draws(self, rows: int) -> int:
        cells = rows * self.samples * len(self.network.nodes)
        return self.samples if self.budget is None or cells <= self.budget else self._fewest_draws

    @property
    def _fewest_draws(self) -> int:
        return self.samples if self.budget is None else min(self.samples, FEWER_DRAWS)

    @cached_property
    def _prepared(self) -> Callable[[frozenset[str]], _Prepared]:
        # Without `self`, or a cycle would keep the plans until the next collection.
        network, targets, soft, forced = self.network, self.targets, self.soft, self.forced
        how, most_bytes = (self.samples, self.seed, self.most_components), self.planner.most_bytes

        @lru_cache(maxsize=8)
        def prepared(absent: frozenset[str]) -> _Prepared:
            unknown = [name for name in targets if name in absent]
            problem = Conditioning(network, absent, unknown, soft, most_bytes)
            return _Prepared(
                problem,
                cache(partial(Quadrature, problem, *how)),
                cache(lambda: not forced and is_direct(problem)),
                cache(partial(choose_cutset, problem, forced)),
            )

        return prepared

    def _by_quadrature(self, rows: Batch, keys: Sequence[int]) -> Iterator[tuple[int, Estimate]]:
        def tasks() -> Iterator[tuple[Ints, Batch, Quadrature]]:
            points, draws = 0, self._fewest_draws
            for own in by_pattern(rows):
                prepared = self._prepared((alike := rows.take(own)).absent)
                problem, quadrature = prepared.problem, prepared.quadrature()
                points += len(own) * min(quadrature.least_points or draws, draws)
                self._require_affordable(rows.rows, points)
                if quadrature.least_points:
                    yield own, problem.rows(alike), quadrature

        def run(task: tuple[Ints, Batch, Quadrature]) -> list[tuple[int, Estimate]]:
            own, alike, quadrature = task
            found = quadrature.estimates(alike, [keys[at] for at in own])
            return [(int(own[at]), estimate) for at, estimate in found.items()]

        def bytes_of(task: tuple[Ints, Batch, Quadrature]) -> float:
            own, alike, quadrature = task
            return quadrature.costs(alike).of(len(own)).memory

        return (each for found in ordered_map(run, tasks(), bytes_of) for each in found)

    def _by_sampling(
        self, rows: Batch, keys: Sequence[int], left: list[int], draws: int
    ) -> Iterator[Estimate]:
        if not left:
            return iter(())
        patterns = probes(by_pattern(some := rows.take(np.array(left))))
        parts = [(self._row_cost(some.take(own[:1]), draws), len(own) * n) for own, n in patterns]
        afford(side_by_side(parts), DRAW_FEWER)
        held = max(cost.memory for cost, _ in parts)

        def run(at: int) -> Estimate:
            row, rng = rows.take(slice(at, at + 1)), np.random.default_rng([self.seed, keys[at]])
            problem, _, direct, cutset = self._prepared(row.absent)
            row = problem.rows(row)
            if direct() and (found := direct_estimate(problem, row, draws, rng, keys[at])):
                return found
            sampler = ImportanceSampler(problem, cutset(), row, draws, rng)
            return sampler.estimate(keys[at], self.most_components)

        return ordered_map(run, left, lambda _: held)

    def _with_observed(self, estimate: Estimate, rows: Batch, at: int) -> Estimate:
        """Adds the targets that the row shows."""
        possible = estimate.log_evidence > -np.inf
        for name in (name for name in self.targets if name not in estimate.posteriors):
            variable, cell = rows.layout.by_name[name], rows.column(name)[at : at + 1]
            estimate.posteriors[name] = certain(variable, cell)[:, 0] * possible
            estimate.precision.posteriors[name] = np.zeros(variable.size or 1)
            if possible and self.most_components and not variable.discrete:
                estimate.distributions[name] = NormalMixture.certain(cell)
        return estimate

    def _require_affordable(self, rows: int, draws: int) -> None:
        if (cells := draws * len(self.network.nodes)) > MOST_SAMPLED_CELLS:
            message = (
                f"Sampling {rows:,} rows would draw {cells:,} values; the limit is "
                f"{MOST_SAMPLED_CELLS:,}. Send fewer rows or lower `samples`. {self.reason or ''}"
            )
            raise InvalidInput("too_much_sampling", message.strip(), option="samples")
