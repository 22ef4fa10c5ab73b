"""Seeded splits of a table into rows to fit on and rows to hold out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from engine.arrays import Codes, Flags, Ints
from engine.cluster import over_parts
from engine.data import Batch, Source, concatenate
from engine.errors import InvalidInput, counted

_MOST_PARTS_KEPT = 32


@dataclass(frozen=True, eq=False)
class Subset(Sequence[Batch]):
    """Some rows of each part of a source, read when a part is indexed."""

    source: Source
    rows: Sequence[Flags]

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, part: int) -> Batch: ...
    @overload
    def __getitem__(self, part: slice) -> Source: ...
    def __getitem__(self, part: int | slice) -> Batch | Source:
        if isinstance(part, slice):
            return Subset(self.source[part], self.rows[part])
        return self.source[part].take(self.rows[part])


def sample_rows(source: Source, seed: int, most: int) -> Batch:
    """Every row with weight, in order, or a seeded sample of `most` of them."""
    ends = np.cumsum(list(over_parts(lambda part: len(_counted(source[part])), len(source))))
    if ends[-1] <= most:
        return concatenate(batch.take(_counted(batch)) for batch in source)
    chosen = np.sort(np.random.default_rng(seed).choice(ends[-1], max(most, 1), replace=False))
    places, starts = np.split(chosen, np.searchsorted(chosen, ends[:-1])), [0, *ends[:-1]]

    def taken(part: int) -> Batch:
        batch = source[part]
        return batch.take(_counted(batch)[places[part] - starts[part]])

    return concatenate(over_parts(taken, len(source)))


def _counted(batch: Batch) -> Ints:
    return np.flatnonzero(batch.row_weights > 0)


@dataclass(frozen=True)
class Split:
    """`folds` equal parts, each held out in turn, or else one held-out share.

    target: a discrete variable whose states are spread evenly over the parts.
    """

    folds: int | None = None
    holdout: float = 0.2
    target: str | None = None

    @property
    def count(self) -> int:
        return self.folds or 1

    def check(self, rows: int) -> None:
        if rows < (self.folds or 2):
            raise InvalidInput(
                "too_few_rows",
                f"Holding rows out needs at least {self.folds or 2} of them with weight, but the "
                f"data has {counted(rows, 'row')}.",
                option="validate",
            )

    def of(self, source: Source, seed: int) -> list[tuple[Source, Source]]:
        """Pairs of training and held-out rows. Rows without weight are in neither."""
        deal = _Deal(self, source, seed)
        return [(_Side(deal, fold, False), _Side(deal, fold, True)) for fold in range(self.count)]


class _Deal:
    """Rows are lined up by the target's state, then by part, then at random, and dealt in turn.

    A part's folds follow from a few counts, so nothing is held for each row of a large table.
    """

    def __init__(self, split: Split, source: Source, seed: int) -> None:
        self._split, self.source, self._seed = split, source, seed
        self._kept: dict[int, Codes] = {}
        sizes = np.array(list(over_parts(self._sizes, len(source))))
        self._rows = int(sizes.sum())
        split.check(self._rows)
        in_line = sizes.T.cumsum().reshape(sizes.T.shape).T
        # (parts, strata): a row's place in the whole line, less its place within its part.
        self._shifts = in_line - sizes.cumsum(1)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}}

    def _strata(self, batch: Batch) -> Codes:
        """(N,): 0 where the target is missing, and its states from 1."""
        target = self._split.target
        return batch.column(target) + np.int16(1) if target else np.zeros(batch.rows, np.int16)

    def _sizes(self, part: int) -> Ints:
        batch, target = self.source[part], self._split.target
        strata = 1 + (batch.layout.by_name[target].size if target else 0)
        return np.bincount(self._strata(batch)[_counted(batch)], minlength=strata)

    def folds(self, part: int, batch: Batch) -> Codes:
        """(N,): the fold that holds each row out, or −1 for a row without weight."""
        if (kept := self._kept.get(part)) is not None:
            return kept
        strata, rows = self._strata(batch), self._rows
        order = np.random.default_rng([self._seed, part]).permutation(_counted(batch))
        order = order[np.argsort(strata[order], kind="stable")]
        places = np.arange(len(order)) + self._shifts[part][strata[order]]
        folds = np.full(batch.rows, -1, np.int16)
        if self._split.folds:
            folds[order] = places % self._split.folds
        else:
            held = min(max(round(self._split.holdout * rows), 1), rows - 1)
            before, after = (np.ceil((places + step) * float(held) / rows - 0.5) for step in (0, 1))
            folds[order] = before == after
        if part < _MOST_PARTS_KEPT:
            self._kept[part] = folds
        return folds


@dataclass(frozen=True, eq=False)
class _Side(Sequence[Batch]):
    deal: _Deal
    fold: int
    held_out: bool

    def __len__(self) -> int:
        return len(self.deal.source)

    def __getitem__(self, part: Any) -> Any:
        batch = self.deal.source[part]
        folds = self.deal.folds(range(len(self))[part], batch)
        return batch.take((folds >= 0) & ((folds == self.fold) == self.held_out))
