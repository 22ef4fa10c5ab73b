"""Cut points for numbers: by quantile, by width, or by Fayyad and Irani's supervised MDL rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from scipy.special import xlogy

from engine.arrays import CodedColumn, Floats
from engine.data import Batch, Layout, Mapped, Source, in_bins
from engine.inference.state_numbers import QUANTILES_IN_A_BIN
from engine.learn.task import Fitted, Learner, Task
from engine.learn.validation.folds import sample_rows
from engine.steps import Steps
from engine.variables import Variable

_MOST_ROWS = 200_000
_MOST_CELLS = 20_000_000
"""Beyond these, quantiles and MDL look at a seeded sample."""


@dataclass(frozen=True)
class Binning:
    """bins: the most that a column gets. target: the discrete variable that `mdl` separates."""

    method: Literal["quantile", "width", "mdl"] = "quantile"
    bins: int = 5
    target: str | None = None

    def variables(self, source: Source, names: Sequence[str], seed: int) -> dict[str, Variable]:
        if not names:
            return {}
        rows = min(_MOST_ROWS, _MOST_CELLS // len(source[0].variables))
        sample = sample_rows(source, seed, rows)
        if self.method == "width":
            found = _equal_widths(source, sample, names, self.bins)
        else:
            found = {name: self._cuts(sample, name) for name in names}
        return {name: Variable.of_bins(name, cuts) for name, cuts in found.items()}

    def _cuts(self, batch: Batch, name: str) -> list[float]:
        observed = batch.observed([name, self.target or name] if self.method == "mdl" else [name])
        values, which = np.unique(batch.column(name)[observed], return_inverse=True)
        weights = batch.row_weights[observed]
        if len(values) < 2:
            return []
        if self.method == "quantile":
            return _quantiles(values, which, weights, self.bins)
        assert self.target is not None
        classes = np.unique(batch.column(self.target)[observed], return_inverse=True)[1]
        return _mdl(values, which, classes, weights, self.bins)


def _tidied(cuts: Floats, values: Floats, slack: float = 0.0) -> list[float]:
    """Without rounding noise such as 0.30000000000000004, and with a value above each.

    No value changes its bin by that. slack: the rounding of `cuts`, within which a value is on one.
    """
    scale, tidy = max(abs(values[0]), abs(values[-1])), set()
    digits = 15 if values[-1] - values[0] < 1e-4 * scale else 12
    for cut in cuts.tolist():
        above = int(np.searchsorted(values, cut + slack, "right"))
        if 0 < above < len(values):
            below, short = float(values[above - 1]), float(f"{cut:.{digits}g}")
            tidy.add(short if below <= short < values[above] else max(below, cut))
    return sorted(tidy)


def _equal_widths(
    source: Source, sample: Batch, names: Sequence[str], bins: int
) -> dict[str, list[float]]:
    low, high = np.full(len(names), np.inf), np.full(len(names), -np.inf)
    for batch in source:
        values = batch.values[[batch.layout.slots[name] for name in names]]
        values = values[:, batch.row_weights > 0]
        low = np.fmin(low, np.fmin.reduce(values, 1, initial=np.inf))
        high = np.fmax(high, np.fmax.reduce(values, 1, initial=-np.inf))
    found: dict[str, list[float]] = {name: [] for name in names}
    for name, a, b in zip(names, low, high, strict=True):
        values = np.unique(np.append(sample.column(name)[~sample.missing(name)], (a, b)))
        if a < b:
            slack = min(4 * np.spacing(max(-a, b)), (b - a) / bins / 4)
            found[name] = _tidied(np.linspace(a, b, bins + 1)[1:-1], values, slack)
    return found


def _quantiles(values: Floats, which: CodedColumn, weights: Floats, bins: int) -> list[float]:
    """Interpolated as `numpy.quantile` does, a weight being so many repeats."""
    ends = np.bincount(which, weights / min(weights.mean(), 1)).cumsum().round(9)
    places = (np.arange(1, bins) / bins * (ends[-1] - 1)).round(9)
    below, above = (
        values[np.minimum(np.searchsorted(ends, np.floor(places) + step, "right"), len(values) - 1)]
        for step in (0, 1)
    )
    cuts = below + (above - below) * (places % 1)
    # Where the greatest value fills a quantile, it becomes a bin of its own.
    cuts[cuts >= values[-1]] = values[-2]
    # Ties make cuts with no value between them, and so an empty bin.
    firsts = np.unique(np.searchsorted(values, cuts, "right"), return_index=True)[1]
    return _tidied(cuts[firsts], values)


def _mdl(
    values: Floats, which: CodedColumn, classes: CodedColumn, weights: Floats, bins: int
) -> list[float]:
    """Split where the class entropy falls most, for as long as a split pays for its description."""
    size = int(classes.max()) + 1
    if (stride := -(-len(values) * size // _MOST_CELLS)) > 1:
        which = which // stride
    counts = np.bincount(which * size + classes, weights, (which.max() + 1) * size)
    sums = np.vstack([np.zeros(size), counts.reshape(-1, size).cumsum(0)])
    places: list[int] = []
    waiting = [_best_split(sums, 0, len(sums) - 1)]
    while waiting and len(places) < bins - 1:
        waiting.sort()
        profit, low, at, high = waiting.pop()
        if profit > 0:
            places.append(at * stride)
            waiting += [_best_split(sums, low, at), _best_split(sums, at, high)]
    return _tidied(np.array([values[at - 1] / 2 + values[at] / 2 for at in places]), values)


def _information(counts: Floats) -> Floats:
    """N · H(class), in nats, along the last axis."""
    counts = np.maximum(counts, 0)
    return xlogy(counts.sum(-1), counts.sum(-1)) - xlogy(counts, counts).sum(-1)


def _best_split(sums: Floats, low: int, high: int) -> tuple[float, int, int, int]:
    """Its gain less ln(N − 1) + ln(3^k − 2) − k H + k₁ H₁ + k₂ H₂; k counts the classes present."""
    whole = sums[high] - sums[low]
    if high - low < 2 or whole.sum() <= 1:
        return 0.0, low, low, high
    left = sums[low + 1 : high] - sums[low]
    best = int((_information(left) + _information(whole - left)).argmin())
    parts = np.array([whole, left[best], whole - left[best]])
    information, present = _information(parts), (parts > 1e-9).sum(1)
    signs = np.array([1, -1, -1])
    codes = present[0] * np.log(3) + np.log1p(-2 * 3.0 ** -present[0])
    entropies = information / np.maximum(parts.sum(1), 1e-300)
    cost = np.log(whole.sum() - 1) + codes - signs @ (present * entropies)
    return float(signs @ information - cost), low, low + 1 + best, high


def quantiles_in_bins(variable: Variable, rows: Batch) -> list[list[float]] | None:
    """Of the raw numbers in each bin. An empty one gets the nearest number that it could hold."""
    values, levels = rows.column(variable.name), np.linspace(0, 1, QUANTILES_IN_A_BIN)
    if (codes := in_bins(variable, values)).max(initial=-1) < 0:
        return None
    found = []
    for state in range(variable.size):
        if (own := codes == state).any():
            distinct, which = np.unique(values[own], return_inverse=True)
            sums = np.bincount(which, rows.row_weights[own]).cumsum()
            found.append(
                distinct[np.searchsorted((sums / sums[-1]).round(9), levels.round(9))].tolist()
            )
        else:
            last = np.nextafter(variable.cuts[-1], np.inf)
            found.append([float((*variable.cuts, last)[state])] * len(levels))
    return found


def in_layout(source: Source, layout: Layout) -> Source:
    return Mapped(source, partial(_in_layout, layout))


def _in_layout(layout: Layout, batch: Batch) -> Batch:
    return batch.select(layout).with_companions()


@dataclass(frozen=True)
class BinningLearner:
    """`learner` after binning each variable that is discrete in the task and raw in the source.

    The cuts come from the rows that it is given, so validation finds them anew in each fold.
    """

    learner: Learner
    binning: Binning

    def __call__(self, task: Task, source: Source) -> Steps[Fitted]:
        raw = source[0].layout.by_name
        names = [v.name for v in task.layout.discrete if not raw[v.name].discrete]
        binned = self.binning.variables(source, names, task.seed)
        task = replace(task, nodes=[node.over(binned) for node in task.nodes])
        return self.learner(task, in_layout(source, task.layout))
