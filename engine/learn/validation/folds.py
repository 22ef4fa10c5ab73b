"""Seeded splits of a table into rows to fit on and rows to hold out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from engine.arrays import Codes, Flags, Floats, Ints
from engine.cluster import over_parts
from engine.data import Batch, Source, concatenate
from engine.data.cases import as_cases, cases_by_row, count_cases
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
    if count_cases(source, most) > most:
        source = as_cases(source)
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

    target: what is predicted. If it has states, they are spread evenly over the parts.
    """

    folds: int | None = None
    holdout: float = 0.2
    target: str | None = None

    @property
    def count(self) -> int:
        return self.folds or 1

    def check(self, source: Source) -> None:
        if (cases := count_cases(source, self.folds or 2)) < (self.folds or 2):
            raise InvalidInput(
                "too_few_rows",
                f"Holding rows out needs at least {self.folds or 2} of them with weight, but the "
                f"data has {counted(cases, 'row')}.",
                option="validate",
            )

    def of(self, source: Source, seed: int) -> list[tuple[Source, Source]]:
        """Pairs of training and held-out cases. A weighted row's copies may be on both sides."""
        self.check(source)
        deal = _Deal(self, as_cases(source), seed)
        return [(_Side(deal, fold, False), _Side(deal, fold, True)) for fold in range(self.count)]


class _Deal:
    """Rows are lined up by the target's state, then by part, then at random, and dealt in turn.

    A part's folds follow from a few counts, so nothing is held for each row of a large table.
    Such a table keeps its weights: one case of each row is dealt, and its copies fall at random.
    """

    def __init__(self, split: Split, source: Source, seed: int) -> None:
        self._split, self.source, self._seed = split, source, seed
        self._kept: dict[int, Codes] = {}
        discrete = split.target and source[0].layout.by_name[split.target].discrete
        self._target = split.target if discrete else None
        self._stratum_of_state = _by_first_appearance(source[0], self._target)
        sizes = np.array(list(over_parts(self._sizes, len(source))))
        self._rows = int(sizes.sum())
        in_line = sizes.T.cumsum().reshape(sizes.T.shape).T
        # (parts, strata): a row's place in the whole line, less its place within its part.
        self._shifts = in_line - sizes.cumsum(1)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}}

    def _strata(self, batch: Batch) -> Codes:
        target = self._target
        return self._stratum_of_state[batch.column(target) if target else np.zeros(batch.rows, int)]

    def _sizes(self, part: int) -> Ints:
        batch, strata = self.source[part], len(self._stratum_of_state)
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
            held = max(min(round(self._split.holdout * rows), rows - 1), 1)
            before, after = (np.ceil((places + step) * float(held) / rows - 0.5) for step in (0, 1))
            folds[order] = before == after
        if part < _MOST_PARTS_KEPT:
            self._kept[part] = folds
        return folds

    def copies_held_out(self, part: int, fold: int, copies: Floats) -> Floats:
        """(N,): one column of a multinomial over the folds, drawn by halving their range."""
        whole = np.minimum(copies, 2**52).astype(np.int64)
        held, low, high = whole, 0, self._split.count
        if not self._split.folds:
            held = np.random.default_rng([self._seed, part, 1]).binomial(held, self._split.holdout)
        while high - low > 1:
            middle, rng = (low + high) // 2, np.random.default_rng([self._seed, part, low, high])
            left = rng.binomial(held, (middle - low) / (high - low))
            held, low, high = (left, low, middle) if fold < middle else (held - left, middle, high)
        return held * (copies / np.maximum(whole, 1))


def _by_first_appearance(batch: Batch, target: str | None) -> Codes:
    """A place for each state and then for a missing cell, which their names do not decide."""
    if target is None:
        return np.zeros(1, np.int16)
    firsts = np.full(batch.layout.by_name[target].size + 1, batch.rows)
    seen, rows = np.unique(batch.column(target), return_index=True)
    firsts[seen] = rows
    return firsts.argsort(kind="stable").argsort().astype(np.int16)


@dataclass(frozen=True, eq=False)
class _Side(Sequence[Batch]):
    deal: _Deal
    fold: int
    held_out: bool

    def __len__(self) -> int:
        return len(self.deal.source)

    def __getitem__(self, part: Any) -> Any:
        batch, part = self.deal.source[part], range(len(self))[part]
        folds = self.deal.folds(part, batch)
        dealt = (folds >= 0) & ((folds == self.fold) == self.held_out)
        if batch.weights is None or not (copies := np.maximum(cases_by_row(batch) - 1, 0)).any():
            return batch.take(dealt)
        held = self.deal.copies_held_out(part, self.fold, copies)
        weights = dealt * (batch.weights - copies) + (held if self.held_out else copies - held)
        return batch.weighted(weights).take(weights > 0)
