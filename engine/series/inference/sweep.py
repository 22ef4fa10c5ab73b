"""Exact passes along series, and GPB2 where hidden labels switch between hidden numbers.

Steps are run in blocks, whose tapes are made again on the way back. So beside its results a pass
keeps one block's tape, and one belief for each block.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.cost import Cost, afford, checkpoint
from engine.data import Batch
from engine.inference.exact.ordering import NotExact
from engine.kernels.series import passes
from engine.kernels.series.backward import Wanted
from engine.kernels.series.forward import Room, new_room
from engine.kernels.series.frontier import Cells, Step, new_step
from engine.network import Network
from engine.series.inference.marginals import Belief, Marginals, Resumed
from engine.series.inference.program import Compiled

MOST_COMPONENTS = 64
FEWER_STEPS = "Send fewer rows at once; `state` carries a filter on from one request to the next."

_TAPE_FLOATS = 2**24
_MOST_SECONDS_A_STEP, _SECONDS_ALWAYS_EXACT = 0.02, 20.0
_NO_DRAWS = np.zeros(0, np.uint64)


class _Block(NamedTuple):
    """belief: the one that comes in, unless the block before hands it on."""

    first: int
    stop: int
    belief: Floats | None
    continued: bool


def stream_of(*seeds: int) -> np.ndarray:
    return np.random.SeedSequence(seeds).generate_state(1, np.uint64)


class Sweep:
    """A network's parameters over compiled steps. It refuses steps that are too wide."""

    def __init__(
        self, compiled: Compiled, network: Network, resumed: Sequence[Resumed] = ()
    ) -> None:
        self.compiled, self.program = compiled, compiled.program(network)
        self._cells, self._steps, self._resumed = compiled.cells, compiled.steps, resumed
        self._live = np.ones(self._steps.rows, np.bool_)
        for start, first, _ in resumed:
            self._live[start:first] = False
        self._sizes, self.seconds = self._measured(self._cells.values, alone=False)
        self._beliefs: dict[int, Floats] = {}
        self._held: tuple[_Block, Floats, Ints] | None = None

    def _measured(self, now: Floats, alone: bool) -> tuple[Ints, float]:
        afford(Cost(len(now) * self._seconds_to_lay_out, 50 * len(now)), FEWER_STEPS)
        sizes = passes.measure(self.program, self._cells, 0, now, alone, new_step(self.program, 1))
        if self._resumed:
            sizes[~self._live] = 0
        largest, seconds = int(sizes[:, passes.RECORD].max(initial=0)), self._seconds(sizes)
        slow = seconds > max(_SECONDS_ALWAYS_EXACT, _MOST_SECONDS_A_STEP * len(now))
        if slow or 64 * largest > self.compiled.most_bytes:
            entries, numbers = sizes[:, passes.WIDEST].max(), sizes[:, passes.NUMBERS].max()
            raise NotExact(
                "too_wide",
                f"Too much is hidden at once for an exact step: up to {entries:,} joint states of "
                f"labels, and {numbers:,} numbers.",
                option="max_inference_bytes",
            )
        return sizes, seconds

    @property
    def _seconds_to_lay_out(self) -> float:
        return 2e-7 + 4e-9 * len(self.program.window)

    def _seconds(self, sizes: Ints) -> float:
        """Of one pass."""
        records, entries, numbers = (
            sizes[:, at] * 1.0 for at in (passes.RECORD, passes.ENTRIES, passes.NUMBERS)
        )
        squares, nodes = entries * numbers * numbers, len(self.program.sizes)
        labels = (records.sum() - squares.sum()) * (self.program.sizes.max() + 1)
        roots = squares.sum() * (nodes + 4) + (squares * (entries > 1)) @ numbers
        members = 6e-9 * len(self.program.members) * entries.sum()
        return float(
            1e-8 * labels + 5e-10 * roots + members + len(sizes) * self._seconds_to_lay_out
        )

    def afford(self, sweeps: float, floats: float = 0) -> None:
        """sweeps: passes over all the steps. floats: what is kept for each step."""
        records = self._sizes[:, passes.RECORD]
        tape = min(records.sum(), _TAPE_FLOATS) + 8 * records.max(initial=0)
        sweeps += len(self._blocks) > 1
        afford(Cost(sweeps * self.seconds, 8 * (tape + (floats + 8) * len(records))), FEWER_STEPS)

    @cached_property
    def _blocks(self) -> list[_Block]:
        given = {first: belief.exact for start, first, belief in self._resumed}
        edges = np.flatnonzero(np.diff(self._live, prepend=False, append=False)).tolist()
        ends, found = self._sizes[:, passes.RECORD].cumsum(), []
        for first, stop in zip(edges[::2], edges[1::2], strict=True):
            belief = given[first] if self._cells.positions[first] else np.zeros(1)
            while first < stop:
                cut = int(np.searchsorted(ends, ends[first] + _TAPE_FLOATS, "right"))
                cut = min(cut, stop)
                continued = cut < stop and bool(self._cells.positions[cut])
                found.append(_Block(first, cut, belief, continued))
                first, belief = cut, None if continued else np.zeros(1)
        return found

    def _room_for(self, sizes: Ints) -> tuple[Step, Room]:
        widest, numbers = (
            int(sizes[:, at].max(initial=1)) for at in (passes.WIDEST, passes.NUMBERS)
        )
        return new_step(self.program, widest), new_room(self.program, widest, numbers)

    @cached_property
    def _room(self) -> tuple[Step, Room]:
        return self._room_for(self._sizes)

    @cached_property
    def _largest_belief(self) -> int:
        given = (len(block.belief) for block in self._blocks if block.belief is not None)
        return max(int(self._sizes[:, passes.BELIEF].max(initial=1)), *given, 1)

    @cached_property
    def _tape(self) -> Floats:
        """One for all the blocks, since fresh memory costs as much as a pass."""
        sizes = (self._sizes[own.first : own.stop, passes.RECORD].sum() for own in self._blocks)
        return np.empty(max(sizes, default=0) + self._largest_belief)

    def _up_to(self, block: _Block) -> Cells:
        return Cells(*(own[: block.stop] for own in self._cells))  # type: ignore[arg-type]

    def _taped(
        self, block: _Block, best: bool, figures: Floats | None = None
    ) -> tuple[Floats, Ints]:
        checkpoint()
        first, stop, belief, _ = block
        belief = self._beliefs[first] if belief is None else belief
        starts = np.append(len(belief), self._sizes[first:stop, passes.RECORD]).cumsum()
        tape, own = self._tape[: starts[-1]], np.empty((3, stop - first))
        tape[: len(belief)] = belief
        passes.forward(
            self.program, self._up_to(block), first, tape, starts, *self._room, best, own
        )
        if block.continued:
            self._beliefs[stop] = tape[-self._sizes[stop - 1, passes.BELIEF] :].copy()
        if figures is not None:
            figures[:, first:stop] = own
        self._held = block, tape, starts
        return tape, starts

    def forward(self, best: bool = False, ends: bool = False) -> None:
        """Sets `logs`, `misfits` and `merged`, each (T,), and `ends` if they are wanted."""
        figures, self._best = np.zeros((3, self._steps.rows)), best
        self.ends: dict[int, Belief] = {}
        is_last = np.append(self._cells.positions[1:] == 0, True)
        for block in self._blocks:
            tape, starts = self._taped(block, best, figures)
            for at in np.flatnonzero(is_last[block.first : block.stop]).tolist() if ends else ():
                size, stop = self._sizes[block.first + at, passes.BELIEF], starts[at + 1]
                self.ends[block.first + at] = Belief(tape[stop - size : stop].copy())
        self.scores, self.misfits, merged = figures
        self.logs = self.scores + self.compiled.jacobians(self._steps) * self._live
        self.merged = bool(merged.any())

    def _tapes(self) -> Iterator[tuple[_Block, Floats, Ints]]:
        """After `forward`, from the last block to the first."""
        for block in reversed(self._blocks):
            held = self._held and self._held[0] is block and self._held
            yield held or (block, *self._taped(block, self._best))

    def _wanted(
        self, targets: Sequence[str], shown: Batch, entries: int
    ) -> tuple[Wanted, Marginals]:
        """entries: the most that a step has. A number's shape needs as many components."""
        variables, numbers = self._steps.layout.by_name, self.compiled.outline.numbers
        labels = [variables[name] for name in targets if variables[name].discrete]
        others = [name for name in targets if not variables[name].discrete]
        firsts, columns = np.cumsum([0, *(own.size for own in labels)]), np.full(len(numbers), -1)
        columns[[numbers[own.name] for own in labels]] = firsts[:-1]
        columns[[numbers[name] for name in others]] = np.arange(len(others))
        shape = shown.rows, len(others), min(entries, MOST_COMPONENTS), 3
        self.afford(3, firsts[-1] + np.prod(shape[1:]))
        by_state, mixtures = np.zeros((shown.rows, firsts[-1])), np.zeros(shape)
        found = Marginals(
            shown,
            {v.name: by_state[:, at : at + v.size] for v, at in zip(labels, firsts, strict=False)},
            {name: mixtures[:, at] for at, name in enumerate(others)},
        )
        none = np.zeros(0)
        return Wanted(columns, by_state, mixtures, none, none, np.zeros(0, np.int64), none), found

    def _components(self, targets: Sequence[str], sizes: Ints, shaped: bool) -> int:
        """Mean and sd alone take one, except through a transform."""
        shaped |= any(self._steps.layout.by_name[name].transform for name in targets)
        return (
            int(sizes[sizes[:, passes.NUMBERS] > 0, passes.ENTRIES].max(initial=1)) if shaped else 1
        )

    def backward(self, wanted: Wanted) -> None:
        posteriors = np.zeros((2, self._largest_belief))
        for block, tape, starts in self._tapes():
            cells, first = self._up_to(block), block.first
            passes.backward(
                self.program,
                cells,
                first,
                tape,
                starts,
                *self._room,
                posteriors,
                block.continued,
                wanted,
            )

    def smoothed(self, targets: Sequence[str], shaped: bool = False) -> Marginals:
        """shaped: a number's whole distribution is wanted, and not only its moments."""
        wanted, found = self._wanted(
            targets, self._steps, self._components(targets, self._sizes, shaped)
        )
        self.backward(wanted)
        return found

    def counted(self, counts: Floats, moment_offsets: Ints, moments: Floats) -> None:
        wanted = self._wanted((), self._steps, 1)[0]
        weights = self._steps.row_weights
        self.backward(
            wanted._replace(
                weights=weights, counts=counts, moment_offsets=moment_offsets, moments=moments
            )
        )

    def probed(
        self,
        now: Floats,
        shown: Batch,
        targets: Sequence[str] = (),
        shaped: bool = False,
        stream: np.ndarray = _NO_DRAWS,
    ) -> tuple[Floats, Marginals, Floats]:
        """Each step with the scores `now` in place of its own, given the earlier ones as they are.

        shown: `now` in the data's units. Returns ln p(now | the past) on the scale of scores, the
        targets' marginals, and with a `stream` a draw of each step, (T, V).
        """
        sizes, seconds = self._measured(now, alone=True)
        wanted, found = self._wanted(targets, shown, self._components(targets, sizes, shaped))
        afford(Cost(2 * seconds + self.seconds), FEWER_STEPS)
        room, logs = self._room_for(sizes), np.zeros(len(now))
        scratch = np.empty((2, int(sizes[:, passes.RECORD].max(initial=1))))
        drawn = np.full(now.shape, np.nan) if len(stream) else np.zeros((0, 0))
        for block, tape, starts in self._tapes():
            first, stop, figures = block.first, block.stop, np.empty((3, block.stop - block.first))
            own = self.program, self._up_to(block), first, tape, starts, *room
            passes.probe(*own, now[:stop], scratch, figures, wanted, drawn, stream)
            logs[first:stop] = figures[passes.LOG]
        return logs, found, drawn

    def path(self, stream: np.ndarray = _NO_DRAWS) -> Batch:
        """The steps with their hidden cells drawn, or after `forward(best=True)` at their best."""
        filled, entry = self._cells.values.copy(), -1
        for block, tape, starts in self._tapes():
            own = self.program, self._up_to(block), block.first, tape, starts, *self._room
            entry = passes.trace(*own, entry if block.continued else -1, filled, stream)
        return filled_from(self._steps, self.compiled.outline.names, filled)


def filled_from(steps: Batch, names: Sequence[str], scores: Floats) -> Batch:
    """`steps` with its missing cells taken from `scores`, (T, names), in the data's units."""
    filled = replace(steps, codes=steps.codes.copy(), values=steps.values.copy())
    for name, own in zip(names, scores.T, strict=True):
        gaps, transform = steps.missing(name) & ~np.isnan(own), steps.layout.by_name[name].transform
        with np.errstate(over="ignore", invalid="ignore"):
            filled.column(name)[gaps] = transform.value(own[gaps]) if transform else own[gaps]
    return filled
