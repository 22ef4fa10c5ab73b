"""The calendar in a search, where it only shifts a number's mean.

A search gives a label's child a regression for each state, and no data pays for 24 of them. The
cycle would then pass for edges between the columns that share it. So it is taken out of all the
numbers first, which leaves their slopes on each other as they are (Frisch and Waugh), and each
number chooses its parts of the calendar after the search.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats
from engine.data import Batch
from engine.structure.options import SearchOptions
from engine.variables import Variable

_ONLY_THE_CYCLE = 1e-10
"""Of a column's variance. With less left, the calendar is all that there is to find."""


def _residuals(rows: Batch, numbers: Floats, regressors: Sequence[Variable]) -> tuple[Floats, int]:
    """Of (numbers, N) on the regressors, a label by its indicators; and the rank of those."""
    columns = [np.ones((1, rows.rows))]
    for own in regressors:
        cells = rows.column(own.name)
        columns.append(cells == np.arange(own.size)[:, None] if own.discrete else _standard(cells))
    design = np.vstack(columns)
    weighted = design * rows.row_weights
    slopes, _, rank, _ = np.linalg.lstsq(weighted @ design.T, weighted @ numbers.T, 1e-11)
    return numbers - slopes.T @ design, int(rank)


def _standard(cells: Floats) -> Floats:
    return ((cells - cells.mean()) / (cells.std() or 1.0))[None]


def _shifts(
    rows: Batch, child: Variable, parents: Sequence[Variable], offered: Sequence[Variable]
) -> list[Variable]:
    """The offered parts that BIC keeps beside the parents."""
    weight = rows.total_weight

    def bic(parts: list[Variable]) -> float:
        left, rank = _residuals(rows, _standard(rows.column(child.name)), [*parents, *parts])
        variance = max(left[0] ** 2 @ rows.row_weights / weight, _ONLY_THE_CYCLE)
        fit = -weight * math.log(variance) - rank * math.log(weight + 1)
        return fit if rank <= rows.rows / 2 else -math.inf

    chosen: list[Variable] = []
    reached = bic(chosen)
    while scores := {own: bic([*chosen, own]) for own in offered if own not in chosen}:
        if scores[best := max(scores, key=scores.__getitem__)] <= reached + 1e-6:
            break
        chosen, reached = [*chosen, best], scores[best]
    return chosen


@dataclass(frozen=True)
class Seasons:
    """Removes the calendar's effects before a search, and gives them back after it.

    rows: complete windows. parts: those of the calendar that some number follows.
    """

    rows: Batch
    options: SearchOptions
    parts: list[Variable]

    @classmethod
    def of(cls, rows: Batch, options: SearchOptions) -> "Seasons":
        """A part that is required of a number is the search's own affair."""
        known = rows.layout.by_name
        required = {a for a, b in options.required if not known[b].discrete}
        calendar = [known[n] for n in options.roots if not known[n].lag and n not in required]
        numbers = [own for own in rows.layout.continuous if calendar and not own.lag]
        followed = set()
        for own in numbers:
            offered = [part for part in calendar if (part.name, own.name) not in options.forbidden]
            followed |= {*_shifts(rows, own, [known[own.lagged(1).name]], offered)}
        return cls(rows, options, [part for part in calendar if part in followed])

    def taken_out(self) -> tuple[Batch, SearchOptions]:
        """What the search is given."""
        if not self.parts:
            return self.rows, self.options
        values, numbers = self.rows.values, self.rows.layout.continuous
        left = _residuals(self.rows, values - values.mean(1)[:, None], self.parts)[0]
        left[left.var(1) <= _ONLY_THE_CYCLE * values.var(1)] = 0.0
        ruled_out = {(part.name, own.name) for part in self.parts for own in numbers if not own.lag}
        start = self.options.start and {
            child: [parent for parent in its if (parent, child) not in ruled_out]
            for child, its in self.options.start.items()
        }
        forbidden = [*self.options.forbidden, *sorted(ruled_out)]
        return replace(self.rows, values=left), replace(
            self.options, forbidden=forbidden, start=start
        )

    def chosen(self, parents: Mapping[str, Sequence[str]]) -> dict[str, list[Variable]]:
        """By number, the parts that shift it, within `max_parents`."""
        known, most, found = self.rows.layout.by_name, self.options.max_parents, {}
        for own in (own for own in self.rows.layout.continuous if self.parts and not own.lag):
            others = [known[name] for name in parents[own.name]]
            offered = [p for p in self.parts if (p.name, own.name) not in self.options.forbidden]
            room = None if most is None else max(most - len(others), 0)
            found[own.name] = _shifts(self.rows, own, others, offered)[:room]
        return found
