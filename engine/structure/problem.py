"""What every search is given, and how it reports."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np

from engine.arrays import Floats
from engine.steps import Progress, Steps
from engine.structure.constraints import Constraints, NumberedFamily, ParentSet, ParentSets
from engine.structure.options import SearchOptions, SearchResult
from engine.structure.scores import SCORES
from engine.structure.scores.sample import ScoredRows
from engine.threads import ordered_map

_CACHE_BYTES = 128 * 2**20
_BYTES_PER_ENTRY = 400
_CELLS_PER_REPORT = 2e8
"""About a tenth of a second of sweeping, counted in cells of the data."""
_CELLS_PER_TASK = 2e7
"""Less work than this is not worth handing to a thread."""
_OVERHEAD_CELLS = 2e5
"""What a sweep costs before it reads a row."""


class Problem:
    """A score and constraints over nodes 0 to n − 1, and the best graph found so far."""

    def __init__(self, sample: ScoredRows, options: SearchOptions) -> None:
        self.sample = sample
        self.options = options
        self.nodes = len(sample.names)
        self.constraints = Constraints(sample.variables, options)
        self.score = SCORES[options.score](sample, options.ess, options.penalty)
        self.tolerance = self.score.tolerance
        self.rng = np.random.default_rng(options.seed)

        self.best: ParentSets = list(self.constraints.start)
        self.trace = [self.score.total(self.best)]
        self.out_of_time = False
        self._step = 0

        entries = _CACHE_BYTES // (8 * self.nodes + _BYTES_PER_ENTRY)
        self.sweep = lru_cache(entries)(self._sweep)
        """`Score.sweep`, cached, with −∞ where the constraints do not allow the change."""
        slowness = 1 if sample.batch.weights is None and not len(sample.batch.values) else 10
        self._sweep_cells = slowness * (sample.batch.rows * self.nodes + _OVERHEAD_CELLS)
        self._unreported = 0.0

    def offer(self, graph: Sequence[ParentSet], score: float) -> bool:
        """Keep `graph` if it is the best so far, and say whether it is."""
        if better := score > self.trace[-1] + self.tolerance:
            self.best = list(graph)
            self.trace.append(float(score))
        return better

    def report(self, phase: str | None = None) -> Steps[bool]:
        """Yield progress, and say whether time is up. Once it is, nothing more is yielded."""
        self._unreported = 0.0
        if not self.out_of_time:
            self._step += 1
            self.out_of_time = bool((yield Progress(self._step, self.trace[-1], phase)))
        return self.out_of_time

    def spend(self, sweeps: float = 1.0) -> Steps[bool]:
        """Count work, `report` when enough has gathered, and say whether time is up."""
        self._unreported += sweeps * self._sweep_cells
        if self._unreported >= _CELLS_PER_REPORT:
            yield from self.report()
        return self.out_of_time

    def sweep_all(
        self,
        families: Iterable[NumberedFamily],
        use: Callable[[int, ParentSet, Floats], object],
    ) -> Steps[bool]:
        """Sweep each (child, parents) on threads and `use` it, in order; say if time ran out."""
        waiting = list(families)
        size = max(1, int(_CELLS_PER_TASK / self._sweep_cells))
        tasks = (waiting[at : at + size] for at in range(0, len(waiting), size))
        for done in ordered_map(lambda task: [(*f, self.sweep(*f)) for f in task], tasks):
            for swept in done:
                use(*swept)
            if (yield from self.spend(len(done))):
                break
        return self.out_of_time

    def found(self) -> SearchResult:
        """The best graph, by name."""
        names = self.sample.names
        parents = {
            names[child]: tuple(sorted(names[parent] for parent in its))
            for child, its in enumerate(self.best)
        }
        stopped = "time_limit" if self.out_of_time else "converged"
        return SearchResult(parents, self.score.total(self.best), stopped, self.trace)

    def _sweep(self, child: int, parents: ParentSet) -> Floats:
        wanted = self.constraints.toggles(child, parents)
        scores = self.score.sweep(child, parents, wanted)
        wanted[child] = True
        sweep = np.full(self.nodes, -np.inf)
        np.copyto(sweep[: len(scores)], scores, where=wanted[: len(scores)])
        return sweep
