"""Approximate answers for rows: by quadrature where that is precise, and else by sampling.

Each choice is made from one row's own cells, so no answer depends on the rows beside it, unless
they are so many that all get fewer draws.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np

from engine.arrays import Floats, Ints
from engine.data import Batch
from engine.errors import InvalidInput
from engine.inference.approximate.conditioning import Conditioning, certain
from engine.inference.approximate.cutset import Cutset, choose_cutset
from engine.inference.approximate.direct import direct_estimate, is_direct
from engine.inference.approximate.importance import ImportanceSampler
from engine.inference.approximate.precision import Estimate, streams
from engine.inference.approximate.quadrature import Quadrature
from engine.inference.distributions import NormalMixture
from engine.inference.patterns import by_pattern
from engine.network import Network
from engine.threads import ordered_map

MOST_SAMPLED_CELLS = 2 * 10**9
"""Rows × samples × nodes in one call: a few minutes' work."""
FEWER_DRAWS = 1000
"""For each row, once `samples` of them would pass the budget."""


@dataclass(frozen=True, eq=False)
class Approximation:
    """forced: sample, whatever else could be done. reason: why the rows are not exact.

    budget: as in `Method`.
    most_components: of each continuous target's distribution, or None if none is wanted.
    """

    network: Network
    targets: Sequence[str]
    soft: Mapping[str, Floats]
    most_bytes: int
    samples: int
    budget: int | None
    seed: int
    forced: bool
    most_components: int | None
    reason: str | None

    def estimates(self, batch: Batch) -> Iterator[tuple[list[int], Estimate]]:
        """The places of rows that are the same, and their answer. In no particular order."""
        cpds = self.network.cpds.values()
        integrable = not self.forced and any(
            cpd.continuous_parents and not cpd.linear_gaussian for cpd in cpds
        )
        same: dict[int, list[int]] = defaultdict(list)
        for row, stream in enumerate(streams(batch)):
            same[stream].append(row)
        keys, rows = list(same), batch.take(np.array([places[0] for places in same.values()]))
        left = dict.fromkeys(at for own in by_pattern(rows) for at in own.tolist())
        for at, estimate in self._by_quadrature(rows, keys) if integrable else ():
            del left[at]
            yield same[keys[at]], self._with_observed(estimate, rows, at)
        cells = len(left) * self.samples * len(self.network.nodes)
        draws = self.samples if self.budget is None or cells <= self.budget else self._fewest_draws
        self._require_affordable(len(left), len(left) * draws)
        sampled = self._by_sampling(rows, keys, list(left), draws)
        for at, estimate in zip(left, sampled, strict=True):
            yield same[keys[at]], self._with_observed(estimate, rows, at)

    @property
    def _fewest_draws(self) -> int:
        return self.samples if self.budget is None else min(self.samples, FEWER_DRAWS)

    def _problem(self, absent: frozenset[str]) -> Conditioning:
        unknown = [name for name in self.targets if name in absent]
        return Conditioning(self.network, absent, unknown, self.soft, self.most_bytes)

    def _by_quadrature(self, rows: Batch, keys: Sequence[int]) -> Iterator[tuple[int, Estimate]]:
        def tasks() -> Iterator[tuple[Ints, Batch, Quadrature]]:
            points, draws = 0, self._fewest_draws
            for own in by_pattern(rows):
                problem = self._problem((alike := rows.take(own)).absent)
                quadrature = Quadrature(problem, self.samples, self.seed, self.most_components)
                points += len(own) * min(quadrature.least_points or draws, draws)
                self._require_affordable(rows.rows, points)
                if quadrature.least_points:
                    yield own, problem.rows(alike), quadrature

        def run(task: tuple[Ints, Batch, Quadrature]) -> list[tuple[int, Estimate]]:
            own, alike, quadrature = task
            found = quadrature.estimates(alike, [keys[at] for at in own])
            return [(int(own[at]), estimate) for at, estimate in found.items()]

        return (each for found in ordered_map(run, tasks()) for each in found)

    def _by_sampling(
        self, rows: Batch, keys: Sequence[int], left: list[int], draws: int
    ) -> Iterator[Estimate]:
        @lru_cache(maxsize=8)
        def prepared(absent: frozenset[str]) -> tuple[Conditioning, bool, Callable[[], Cutset]]:
            problem = self._problem(absent)
            direct = not self.forced and is_direct(problem)
            return problem, direct, cache(partial(choose_cutset, problem, self.forced))

        def run(at: int) -> Estimate:
            row, rng = rows.take(slice(at, at + 1)), np.random.default_rng([self.seed, keys[at]])
            problem, direct, cutset = prepared(row.absent)
            row = problem.rows(row)
            if direct and (found := direct_estimate(problem, row, draws, rng, keys[at])):
                return found
            sampler = ImportanceSampler(problem, cutset(), row, draws, rng)
            return sampler.estimate(keys[at], self.most_components)

        return ordered_map(run, left)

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
