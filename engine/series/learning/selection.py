"""The parents of each node of a joint model of series, by forward selection.

Within a step the columns are in a fixed order, labels first. A label only shifts a number's mean.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, chdtri, xlogy

from engine.arrays import Floats
from engine.cpd.regression.scores import scores_of
from engine.data import Batch
from engine.kernels import counting
from engine.series.windows import lagged, positions_of
from engine.variables import Variable, configurations

_MOST_PARENTS, _STEPS_FOR_A_PARENT = 60, 8
_MOST_SHIFTS, _MOST_TABLE_CELLS = 700, 5000
"""Joint states of the labels that shift one number, and cells of one label's table."""
_MOST_LABEL_LAG = 3
_MOST_CELLS, _MOST_COLUMNS = 20_000_000, 3000
_MOSTLY_MISSING = 0.5
_OVERFIT, _CLEARLY_MORE = 0.01, 0.001


def chosen_parents(
    steps: Batch, filled: Batch, calendar: Sequence[Variable], lags: Sequence[int]
) -> dict[str, list[Variable]]:
    """Each node's parents among the calendar, the earlier columns and the `lags`.

    filled: `steps` with its gaps drawn. Each node is judged where it was itself observed.
    """
    gaps = {v: steps.missing(v.name).mean() for v in steps.variables if v not in calendar}
    order = sorted(gaps, key=lambda v: (not v.discrete, round(gaps[v], 1), v.name))
    lags = lags[: max(_MOST_COLUMNS // len(order) - 1, 1)]
    past = [
        v.lagged(lag) for lag in lags for v in order if lag <= _MOST_LABEL_LAG or not v.discrete
    ]
    window = lagged(filled, [*calendar, *order, *past])
    rows = np.flatnonzero(positions_of(steps) >= max(lags, default=0))
    rows = rows[:: max(math.ceil(len(rows) * len(window.variables) / _MOST_CELLS), 1)]
    window, found = window.take(rows), {}
    regressions = _Regressions(window)
    for at, child in enumerate(order):
        offered = [*calendar, *order[:at], *past]
        offered = (
            [
                own
                for own in offered
                if own.node == child.name or steps.missing(own.node).mean() <= _MOSTLY_MISSING
            ]
            if steps.incomplete
            else offered
        )
        shown = ~steps.missing(child.name)[rows]
        if child.discrete:
            labels = [own for own in offered if own.discrete]
            found[child.name] = _of_a_label(window.take(shown), child, labels)
        else:
            found[child.name] = regressions.of(child, offered, shown)
    return found


def _of_a_label(rows: Batch, child: Variable, offered: list[Variable]) -> list[Variable]:
    def bic(parents: list[Variable]) -> float:
        if (cells := configurations(members := [*parents, child])) > _MOST_TABLE_CELLS and parents:
            return -math.inf
        counts = counting.count(rows.codes, rows.layout.axes(members), rows.row_weights, cells)
        totals = counts.reshape(-1, child.size).sum(1)
        fit = xlogy(counts, counts).sum() - xlogy(totals, totals).sum()
        return round(fit - (cells - len(totals)) * math.log(rows.total_weight + 1) / 2, 6)

    chosen: list[Variable] = []
    while others := [own for own in offered if own not in chosen]:
        best = max(others, key=lambda own: bic([*chosen, own]))
        if bic([*chosen, best]) <= bic(chosen):
            break
        chosen.append(best)
    return chosen


def _price(steps: float, offered: int) -> float:
    """Of a slope in deviance, between AIC's and BIC's, once the numbers that BIC left out prove
    to matter together.

    Small slopes add up over a forecast, so it is the least at which useless parents are expected to
    add no more than 1% to the variance of a prediction: offered × P(χ²₃ > price) / steps.
    """
    least = chdtri(3, min(_OVERFIT * steps / max(offered, 1), 1.0))
    return min(max(float(least), 2.0), math.log(steps + 1))


class _Regressions:
    """Least squares among the scores of a window's numbers and the indicators of its labels."""

    def __init__(self, window: Batch) -> None:
        columns = [*scores_of(window, window.layout.continuous)]
        self._places = {own: [at] for at, own in enumerate(window.layout.continuous)}
        for label in (own for own in window.layout.discrete if own.size <= 60):
            self._places[label] = [*range(len(columns), len(columns) + label.size - 1)]
            columns += [window.column(label.name) == state for state in range(1, label.size)]
        self._table, self._weights = (
            np.reshape(columns, (-1, window.rows)) * 1.0,
            window.row_weights,
        )
        self._last: tuple[bytes, Floats] | None = None

    def _scatter(self, shown: np.ndarray) -> Floats:
        if self._last is None or self._last[0] != shown.tobytes():
            table, weights = self._table[:, shown], self._weights[shown]
            table = (table - (table @ weights / weights.sum())[:, None]) * np.sqrt(weights)
            self._last = shown.tobytes(), table @ table.T
        return self._last[1]

    def of(self, child: Variable, offered: list[Variable], shown: np.ndarray) -> list[Variable]:
        if not (most := min(_MOST_PARENTS, int(shown.sum()) // _STEPS_FOR_A_PARENT)):
            return []
        scatter, weight, [y] = self._scatter(shown), self._weights[shown].sum(), self._places[child]
        numbers = [own for own in offered if not own.discrete]
        labels = [own for own in offered if own.discrete and self._places.get(own)]
        at = np.array([self._places[own][0] for own in numbers], np.int64)
        # Rows of a Cholesky factor: what the chosen columns explain of every other.
        explained, chosen = np.zeros((0, len(scatter))), list[Variable]()
        floor, price = 1e-9 * scatter.diagonal() + 1e-300, math.log(weight + 1)

        def directions(columns: list[int]) -> Floats:
            left = scatter[columns] - explained[:, columns].T @ explained
            sizes, vectors = np.linalg.eigh(left[:, columns])
            kept = sizes > floor[columns].max()
            return (vectors[:, kept] / np.sqrt(sizes[kept])).T @ left

        while len(chosen) < most:
            left = scatter.diagonal() - (explained**2).sum(0)
            if left[y] <= floor[y]:
                break
            shared = scatter[y, at] - explained[:, y] @ explained[:, at]
            falls = np.where(left[at] > floor[at], shared**2 / np.maximum(left[at], floor[at]), 0)
            offers = [(numbers[falls.argmax()], falls.max(), 1)] if len(at) else []
            for label in labels:
                if label not in chosen and configurations([*chosen, label]) <= _MOST_SHIFTS:
                    own = directions(self._places[label])
                    if len(explained) + len(own) <= shown.sum() / 3:
                        offers.append((label, (own[:, y] ** 2).sum(), len(own)))
            gains = [
                -weight * math.log(max(1 - fall / left[y], 1e-12)) - size * price
                for _, fall, size in offers
            ]
            if gains and max(gains) <= 0 and price > (lower := _price(weight, len(offered))):
                rest = directions(at.tolist())[:, y] if len(at) else np.zeros(0)
                fall = -(weight - len(explained) - len(rest)) * math.log(
                    max(1 - rest @ rest / left[y], 1e-12)
                )
                if len(rest) and fall > 0 and chdtrc(len(rest), fall) < _CLEARLY_MORE:
                    price = lower
                    continue
            if not gains or max(gains) <= 0:
                break
            chosen.append(best := offers[int(np.argmax(gains))][0])
            explained = np.vstack([explained, directions(self._places[best])])
        return chosen
