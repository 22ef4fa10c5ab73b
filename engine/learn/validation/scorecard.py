"""How well probabilities of a class match its true states. Every figure is weighted."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.arrays import CodedColumn, Floats, Ints
from engine.learn.likelihood import weighted_sum

CALIBRATION_BINS = 10
_MOST_SCORES = 2**22
_ROC_POINTS = 100


class _Ranking(NamedTuple):
    """One state's distinct log-odds, rising, and the weight of its rows and others at each."""

    scores: Floats
    own: Floats
    others: Floats

    def plus(self, scores: Floats, own: Floats, others: Floats, most: int) -> "_Ranking":
        scores = np.concatenate([self.scores, scores])
        distinct, which = np.unique(scores, return_inverse=True)
        if len(distinct) > most:
            # Neighbours become ties, which moves the AUC by about 1 / `most`.
            stride = -(-2 * len(distinct) // most)
            distinct, which = distinct[::stride], which // stride
        pairs = (self.own, own), (self.others, others)
        own, others = (np.bincount(which, np.concatenate(pair)).astype(float) for pair in pairs)
        return _Ranking(distinct, own, others)


def _log_odds(p: Floats, label: Ints) -> Floats:
    """Rounded, since rows that tie but for a fit's tolerance would otherwise be ranked by it."""
    likeliest = np.arange(len(p))[:, None] == label
    rest = np.where(likeliest, np.where(likeliest, 0.0, p).sum(0), 1 - p)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(p > 0, np.round(np.log(p) - np.log(rest), 6), -np.inf)


class Scorecard:
    """confusion: the weight of each (true, predicted) pair. totals: that of each true state.

    calibration: (bins, 3): the weight, and its sums of the probability and of the outcome. With
        two states those are of the second, and with more, of the predicted one.
    """

    def __init__(self, states: tuple[str, ...]) -> None:
        self.states = states
        self.totals = np.zeros(len(states))
        self.confusion: dict[tuple[int, int], float] = {}
        self.calibration = np.zeros((CALIBRATION_BINS, 3))
        self._correct = self._log_loss = self._squares = 0.0
        self._rankings = [_Ranking(*np.empty((3, 0)))] * len(states)

    def add(
        self, p: Floats, truth: CodedColumn, weights: Floats, log_p: Floats | float = -np.inf
    ) -> None:
        """p: (states, N), all zero in a row that is impossible, which counts as wrong.

        log_p: (N,), of the true state. It is read where `p` is too small for a float.
        """
        size, rows, truth = len(p), np.arange(len(truth)), truth.astype(np.int64)
        label, of_truth, answered = p.argmax(0), p[truth, rows], p.any(0)
        self.totals += np.bincount(truth, weights, size)
        self._correct += float(weights[answered & (label == truth)].sum())
        self._squares += float(weights @ ((p**2).sum(0) - 2 * of_truth + 1))
        with np.errstate(divide="ignore"):
            self._log_loss -= weighted_sum(np.where(of_truth, np.log(of_truth), log_p), weights)

        cells, which = np.unique((truth * size + label)[answered], return_inverse=True)
        for cell, weight in zip(cells.tolist(), np.bincount(which, weights[answered]), strict=True):
            pair = divmod(cell, size)
            self.confusion[pair] = self.confusion.get(pair, 0.0) + float(weight)

        watched = np.ones_like(label) if size == 2 else label
        stated = p[watched, rows]
        bins = np.minimum((stated * CALIBRATION_BINS).astype(np.int64), CALIBRATION_BINS - 1)
        for at, values in enumerate((1, stated, truth == watched)):
            shares = weights * answered * values
            self.calibration[:, at] += np.bincount(bins, shares, CALIBRATION_BINS)

        scores = _log_odds(p, label)
        for state, ranking in enumerate(self._rankings):
            own = weights * (truth == state)
            self._rankings[state] = ranking.plus(
                scores[state], own, weights - own, _MOST_SCORES // size
            )

    @property
    def weight(self) -> float:
        return float(self.totals.sum())

    @property
    def accuracy(self) -> float:
        return self._correct / self.weight

    @property
    def baseline(self) -> float:
        """The accuracy of always naming the commonest state."""
        return float(self.totals.max()) / self.weight

    @property
    def log_loss(self) -> float:
        return self._log_loss / self.weight

    @property
    def brier(self) -> float:
        """The mean of Σ (p − outcome)² over the states; halved for two, as is the custom."""
        return self._squares / self.weight / (2 if len(self.states) == 2 else 1)

    @property
    def _ranked(self) -> dict[str, _Ranking]:
        pairs = zip(self.states, self._rankings, strict=True)
        return {state: each for state, each in pairs if each.own.any() and each.others.any()}

    @property
    def areas(self) -> dict[str, float]:
        """The AUC of each state against the rest. Ties count half."""
        return {
            state: own @ (others.cumsum() - others / 2) / (own.sum() * others.sum())
            for state, (_, own, others) in self._ranked.items()
        }

    @property
    def auc(self) -> float | None:
        """The mean of `areas`."""
        return float(np.mean(areas)) if (areas := list(self.areas.values())) else None

    def placements(self, p: Floats, truth: CodedColumn) -> Iterator[tuple[int, Floats]]:
        """For each state that has an AUC, (N,): the share of the other side that a row beats.

        The rows must have been added. Its mean over either side is that state's AUC (DeLong).
        """
        scores = _log_odds(p, p.argmax(0))
        for state, (known, own, others) in enumerate(self._rankings):
            if own.any() and others.any():
                at = np.maximum(np.searchsorted(known, scores[state], "right") - 1, 0)
                below = (others.cumsum() - others / 2) / others.sum()
                above = 1 - (own.cumsum() - own / 2) / own.sum()
                yield state, np.where(truth == state, below[at], above[at])

    def roc(self) -> dict[str, Floats]:
        """By state, (points, 2): false and true positive rates, evenly spaced along the curve."""
        curves = {}
        for state, (_, own, others) in self._ranked.items():
            rates = np.column_stack([others[::-1].cumsum(), own[::-1].cumsum()])
            rates = np.vstack([np.zeros(2), rates / rates[-1]])
            marks = np.searchsorted(rates.sum(1), np.linspace(0, 2, _ROC_POINTS + 1))
            curves[state] = rates[np.unique(np.minimum(marks, len(rates) - 1))]
        return curves
