"""The scores of two models on the same rows, gathered into the differences of their figures."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.learn.validation.paired import figures
from engine.learn.validation.paired.figures import Mean, Outcome, Pairs
from engine.learn.validation.paired.row_scores import APPROXIMATED, RowScores
from engine.variables import Variable

KEPT_BYTES = 2**26
"""Of scores. Beyond it the rows are scored again for the second pass."""

LIKELIHOOD = "mean_log_likelihood"
_OF_A_NUMBER = "rmse", "mae", "crps", "coverage"


class Both(NamedTuple):
    """blocks: (N,), if the rows are steps, which then come all at once."""

    this: RowScores
    other: RowScores
    blocks: Ints | None = None


def aligned(first: Iterable[RowScores], second: Iterable[RowScores]) -> Iterator[Both]:
    """Each model cuts the rows into parts by its own size."""
    others, held = (own for own in second if own.rows), None
    for this in first:
        while this.rows:
            held = held if held is not None and held.rows else next(others)
            count = min(this.rows, held.rows)
            yield Both(this.take(slice(count)), held.take(slice(count)))
            this, held = this.take(slice(count, None)), held.take(slice(count, None))


class Comparison:
    """targets: each model's, both classes or both numbers. likelihood: whether it is comparable.

    rows: those with weight. one_sided: those in which only one model predicted the target.
    """

    def __init__(
        self, targets: tuple[Variable, Variable] | None, likelihood: bool, sampling: bool
    ) -> None:
        self.figures: dict[str, Mean] = {LIKELIHOOD: Mean(1, sampling)} if likelihood else {}
        self.rows = self.one_sided = 0
        self._sampling, self._unit, self._targets = sampling, 0.0, targets
        if targets and targets[0].discrete:
            self._states, self._codes = _in_common(*targets)
            self.figures |= {
                "accuracy": figures.Proportion(1, sampling),
                "log_loss": Mean(-1, sampling),
                "brier": Mean(-1, sampling),
                "auc": figures.Auc(self._states, sampling),
            }
        elif targets:
            self.figures |= {
                "rmse": figures.RootOfMean(-1, sampling),
                "mae": Mean(-1, sampling),
                "crps": Mean(-1, sampling),
                "coverage": figures.Coverage(sampling),
            }

    def outcomes(self, scores: Callable[[], Iterable[Both]], level: float) -> dict[str, Outcome]:
        """Of each figure that some row has."""
        kept: list[Both] = []
        nbytes = 0
        with np.errstate(all="ignore"):  # An impossible row has infinite scores.
            for both in scores():
                self._count(both)
                for name, pairs in self._pairs(both):
                    self.figures[name].add(pairs)
                nbytes += sum(own.nbytes for own in (*both.this, *both.other))
                kept = [*kept, both] if nbytes <= KEPT_BYTES or both.blocks is not None else []
            for both in kept or scores():
                for name, pairs in self._pairs(both):
                    self.figures[name].add_again(pairs)
            return {name: own.outcome(level) for name, own in self.figures.items() if own.exists}

    def _count(self, both: Both) -> None:
        weighted = both.this.weights > 0
        self.rows += int(weighted.sum())
        self.one_sided += int((weighted & (both.this.predicted != both.other.predicted)).sum())
        # Only the ratios of sampling weights matter, and their squares have to stay in range.
        self._unit = self._unit or (both.this.weights.max(initial=0) if self._sampling else 1.0)

    def _pairs(self, both: Both) -> Iterator[tuple[str, Pairs]]:
        this, other, blocks = both

        def among(rows: Flags, values: Iterable[Floats], truth: Ints | None = None) -> Pairs:
            weights = this.weights[rows] / self._unit
            own = None if blocks is None else blocks[rows]
            return Pairs(np.array([*values], np.float64), weights, own, truth)

        usable = (this.weights > 0) & this.scored & other.scored
        alike = ((this.cells == other.cells) & (this.cells != APPROXIMATED)).all(0)
        if LIKELIHOOD in self.figures and (rows := usable & alike).any():
            yield LIKELIHOOD, among(rows, (this.logs[rows], other.logs[rows]))
        if not (self._targets and (rows := usable & this.predicted & other.predicted).any()):
            return
        if not self._targets[0].discrete:
            for at, name in enumerate(_OF_A_NUMBER):
                yield name, among(rows, (this.of_target[at, rows], other.of_target[at, rows]))
            return
        first, second = map(self._of_class, (this.take(rows), other.take(rows)), self._codes)
        truth = this.truth[rows].astype(np.int64)
        for name in first:
            yield name, among(rows, (first[name], second[name]), truth)

    def _of_class(self, scores: RowScores, codes: Ints) -> dict[str, Floats]:
        """Each row's share of the figures of `Scorecard`, and for AUC its probabilities."""
        p, truth = scores.of_target[:-1], scores.truth.astype(np.int64)
        of_truth, in_common = (
            p[truth, np.arange(scores.rows)],
            np.zeros((len(self._states), scores.rows)),
        )
        in_common[codes] = p
        return {
            "accuracy": p.any(0) & (p.argmax(0) == truth),
            "log_loss": -np.where(of_truth, np.log(of_truth), scores.of_target[-1]),
            "brier": ((p**2).sum(0) - 2 * of_truth + 1) / (2 if len(self._states) == 2 else 1),
            "auc": in_common,
        }


def _in_common(this: Variable, other: Variable) -> tuple[tuple[str, ...], tuple[Ints, Ints]]:
    """The states of either, and the place among them of each one's own."""
    states, places = list(this.states), []
    exact = set(map(this.matcher.exact, other.states))
    for state in other.states:
        at = this.matcher.exact(state)
        if at is None and (
            (at := this.matcher.loose(state)) is None or at in exact or at in places
        ):
            at = len(states)
            states.append(state)
        places.append(at)
    return tuple(states), (np.arange(this.size), np.array(places))
