"""The best graph on the observed cells so far, and a climb from it by single edges.

Each neighbour costs a fit by EM, so the available cases rank them and the work is limited. On a
small table every neighbour is fitted; on a larger one, those for which there is hope.
"""

import numpy as np

from engine.arrays import Flags
from engine.errors import InvalidInput, Notice
from engine.graph.dag import Parents
from engine.steps import Progress, Steps, finish
from engine.structure.constraints import Constraints, ParentSets, toggled
from engine.structure.incomplete.available_cases import AvailableCases, Toggles
from engine.structure.incomplete.moves import (
    CLEAR_GAIN,
    EstimatedMove,
    after,
    after_all,
    moves_from,
    pairs_from,
    ranked,
    spanning_forest,
)
from engine.structure.incomplete.observed_score import ObservedFit, ObservedScore
from engine.structure.incomplete.rows import Filled, IncompleteRows
from engine.structure.options import Edge, SearchOptions
from engine.structure.progress import Clock
from engine.structure.scores import score_graph
from engine.structure.search import ALGORITHMS

_SMALL_TABLE = 1.1e5
"""The most work for one step of EM on every neighbour, in `ObservedScore.work`'s units."""
_LEAST_STEP_WORK = 600.0
_WORK_IF_SMALL = 1e7
_WORK_AT_LEAST = 1e6
_WORK_OF_A_REPLICATE = 1e5
_SHARE_OF_WORK = 0.5
"""A larger table's climbs may add this share to the work of its other fits."""
_LEAST_GAIN = 0.01
_MOST_LEAPS = 8
"""So often, the moves with a clear gain are tried all at once. They have a budget of their own."""
_MOST_CELLS_FOR_PAIRS = 2e8
"""Pairs of new parents are screened while columns³ × filled rows is no more than this."""


class Climb:
    """A hill climb on the observed-data score.

    best: set by `begin`. trace: the score of each graph that has been the best.

    main and replicate are those of `structural_em`.
    """

    best: ObservedFit

    def __init__(
        self,
        rows: IncompleteRows,
        apart: Flags,
        options: SearchOptions,
        clock: Clock,
        main: bool = False,
        replicate: bool = False,
    ) -> None:
        algorithm = ALGORITHMS[options.algorithm]
        self._rows, self._options, self._clock, self._main = rows, options, clock, main
        self.replicate = replicate
        self._effort = max(options.effort, 1.0) if "effort" in algorithm.options else None
        self._constraints = Constraints(rows.variables, options)
        self._constraints.max_parents = min(self._constraints.max_parents, algorithm.most_parents)
        self._rng = np.random.default_rng(options.seed)
        self._filled = rows.guessed(self._rng)
        self._filled_from: ObservedFit | None = None
        self._cases: AvailableCases | None = None
        self._score = ObservedScore(rows, self._filled, apart, options)
        self.nat = self._score.nat
        self.trace: list[float] = []
        self._leaps, self._cut_short = 0, False
        self._work_of_leaps = self._work_of_moves = 0.0

    def begin(self) -> Steps[None]:
        self._keep(
            (yield from self._clock.run(self._score.fit(self._constraints.start), "fitting"))
        )

    def named(self, graph: ParentSets) -> dict[str, tuple[str, ...]]:
        names = self._rows.names
        return {names[c]: tuple(sorted(names[p] for p in its)) for c, its in enumerate(graph)}

    def offer(self, fit: ObservedFit) -> bool:
        """Keep `fit` if it is the best so far, and say whether it is."""
        if better := fit.merit > self._to_beat:
            self._keep(fit)
        return better

    def move_to(self, parents: Parents) -> Steps[None]:
        """Take this graph for the best, whatever its score."""
        self._keep((yield from self.fitted(parents, self.best))[0])

    def fitted(
        self, parents: Parents, near: ObservedFit
    ) -> Steps[tuple[ObservedFit, InvalidInput | None]]:
        """A graph that is too wide to fit, or out of time, gets a lower bound from filled rows."""
        number = {name: at for at, name in enumerate(self._rows.names)}
        graph = [tuple(sorted(number[p] for p in parents[name])) for name in self._rows.names]
        refusal = None
        try:
            if not self._clock.out_of_time:
                return (yield from self._clock.run(self._score.fit(graph, near), "fitting")), None
        except InvalidInput as error:
            refusal = error
        filled = yield from self.filled(near)
        gain = self.score_when_filled(graph, filled) - self.score_when_filled(near.graph, filled)
        return ObservedFit(graph, near.score + gain, near.merit + gain, None), refusal

    def filled(self, fit: ObservedFit | None = None) -> Steps[Filled]:
        """The rows as `fit`, or the best, fills them; as they were last filled if it cannot."""
        fit, most_bytes = fit or self.best, self._options.max_plan_bytes
        if fit.cpds is None or fit is self._filled_from:
            return self._filled
        steps = self._rows.filled(self._score.network(fit), most_bytes, self._rng)
        try:
            # The result is made from filled rows, so these must be the fit's, even if that is late.
            drawn = (
                finish(steps) if self._clock.out_of_time else (yield from self._clock.run(steps))
            )
        except InvalidInput:
            drawn = None
        if drawn:
            self._filled, self._filled_from, self._cases = drawn, fit, None
        return self._filled

    def score_when_filled(self, graph: ParentSets, filled: Filled) -> float:
        how = self._options.score, self._options.ess, filled.intervened, self._options.penalty
        return score_graph(filled.table, self.named(graph), *how).total

    def plant_forest(self) -> Steps[None]:
        """The first estimates need no filling: there are no other parents, or only given ones."""
        if toggles := (yield from self._toggles()):
            yield from self._leap(spanning_forest(toggles))

    def to_a_peak(self) -> Steps[None]:
        """Until no neighbour is better, or the work or the time has run out."""
        while not self._clock.out_of_time:
            yield from self.filled()
            start, toggles = self.best, (yield from self._toggles())
            if not toggles:
                return
            moves = moves_from(start.graph, toggles, self._is_small)
            clear = [move for move in moves if move.hopeful and move.gain > CLEAR_GAIN]
            if self._may_leap and clear:
                self._leaps += 1
                yield from self._leap(clear)
            if self.best is start:
                yield from self._try_each(moves)
            if self.best is start and self._may_leap:
                yield from self._try_pairs()
            if self.best is start:
                return

    def strengths(self) -> Steps[dict[Edge, float]]:
        """The score lost with each edge, the largest first. On a large table it is estimated."""
        names, best, lost = self._rows.names, self.best, {}
        yield from self.filled()
        for child, parents in enumerate(best.graph):
            for parent in parents:
                if self._is_small and best.cpds is not None and not self._clock.out_of_time:
                    without = self.named(best.graph) | {
                        names[child]: tuple(names[p] for p in toggled(parents, parent))
                    }
                    loss = best.score - (yield from self.fitted(without, best))[0].score
                else:
                    loss = self._available_cases.losses(child, parents)[parent] * self.nat
                lost[names[parent], names[child]] = float(loss)
        return dict(sorted(lost.items(), key=lambda item: (-item[1], item[0])))

    def notices(self) -> list[Notice]:
        if not self._cut_short or self._clock.out_of_time:
            return []
        message = (
            "The search's budget of work ran out before every promising change of one edge had "
            "been fitted to the observed cells, so one of the weaker ones might raise the score."
        )
        if self._effort:
            message += " A higher `effort` raises the budget."
        return [Notice("edges_unchecked", message, option="effort" if self._effort else None)]

    @property
    def _to_beat(self) -> float:
        return self.best.merit + _LEAST_GAIN * self.nat + 2 * self.best.slack

    @property
    def _is_small(self) -> bool:
        step = max(self.best.step_work, _LEAST_STEP_WORK) * len(self._rows.names) ** 2
        return not self.replicate and step <= _SMALL_TABLE * (self._effort or 1.0)

    @property
    def _work_of_rounds(self) -> float:
        return self._score.work - self._work_of_leaps - self._work_of_moves

    @property
    def _may_leap(self) -> bool:
        budget = max(self._work_of_rounds, _WORK_IF_SMALL) * (self._effort or 1.0)
        return self._leaps < _MOST_LEAPS and self._work_of_leaps < budget

    @property
    def _budget(self) -> float:
        share = _SHARE_OF_WORK * self._work_of_rounds
        least = _WORK_IF_SMALL if self._is_small else _WORK_AT_LEAST
        return max(_WORK_OF_A_REPLICATE if self.replicate else least, share) * (self._effort or 1.0)

    @property
    def _available_cases(self) -> AvailableCases:
        if self._cases is None:
            scales, constraints = self._score.scales, self._constraints
            self._cases = AvailableCases(
                self._rows, self._filled, scales, constraints, self._options
            )
        return self._cases

    def _keep(self, fit: ObservedFit) -> None:
        self.best = fit
        # A tie that was broken may have cost a trifle.
        self.trace[:] = [*(score for score in self.trace if score < fit.score), fit.score]
        self._clock.objective = fit.score if self._main else self._clock.objective

    def _toggles(self) -> Steps[list[Toggles]]:
        """Each family's. None at all if time runs out."""
        toggles = []
        for child, parents in enumerate(self.best.graph):
            if (yield from self._clock.run(_pause(), "screening edges")):
                return []
            toggles.append(self._available_cases.toggles(child, parents))
        return toggles

    def _try(self, graph: ParentSets) -> Steps[bool]:
        steps = self._score.fit_above(graph, self.best, self._to_beat)
        try:
            fit = yield from self._clock.run(steps, "checking edges")
        except InvalidInput:  # `em` could not fit it either.
            return False
        return fit is not None and self.offer(fit)

    def _leap(self, moves: list[EstimatedMove]) -> Steps[None]:
        """Make all the moves at once or, failing that, the most promising of them."""
        while moves and not self._clock.out_of_time:
            graph = after_all(self.best.graph, moves, self._constraints)
            began = self._score.work
            better = yield from self._try(graph)
            self._work_of_leaps += self._score.work - began
            if better or len(moves) == 1:
                return
            moves = moves[: max(len(moves) // 4, 1)]

    def _try_pairs(self) -> Steps[None]:
        graph, moves = self.best.graph, []
        cells = len(graph) ** 3 * max(self._filled.table.rows, 10_000)
        if cells > _MOST_CELLS_FOR_PAIRS * (self._effort or 1.0):
            return
        for child in range(len(graph)):
            if (yield from self._clock.run(_pause(), "screening edges")):
                return
            moves += pairs_from(graph, self._available_cases, child)
        moves = [move for move in ranked(moves) if after(graph, move, self._constraints)]
        self._leaps += bool(moves)
        yield from self._leap(moves)

    def _try_each(self, moves: list[EstimatedMove]) -> Steps[None]:
        start, self._cut_short = self.best.graph, False
        for move in moves:
            if any(self.best.graph[child] != start[child] for child in move.children):
                continue
            if not (graph := after(self.best.graph, move, self._constraints)):
                continue
            if self._work_of_moves >= self._budget or self._clock.out_of_time:
                self._cut_short = True
                return
            began = self._score.work
            yield from self._try(graph)
            self._work_of_moves += self._score.work - began


def _pause() -> Steps[bool]:
    return bool((yield Progress(0)))
