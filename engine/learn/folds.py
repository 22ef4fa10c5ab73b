"""Seeded splits of a table into rows to fit on and rows to hold out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np

from engine.arrays import Flags
from engine.data import Batch, Source, concatenate
from engine.errors import InvalidInput, counted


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
    counted = [batch.row_weights > 0 for batch in source]
    rows = np.flatnonzero(np.concatenate(counted))
    if len(rows) > most:
        chosen = np.zeros(sum(map(len, counted)), np.bool_)
        chosen[np.random.default_rng(seed).choice(rows, max(most, 1), replace=False)] = True
        counted = np.split(chosen, np.cumsum([len(part) for part in counted])[:-1])
    return concatenate(Subset(source, counted))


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
            )

    def of(self, source: Source, seed: int) -> Iterator[tuple[Subset, Subset]]:
        """Pairs of training and held-out rows. Rows without weight are in neither."""
        strata = [self._strata(batch) for batch in source]
        ends = np.cumsum([len(part) for part in strata])[:-1]
        stratum = np.concatenate(strata)
        order = np.random.default_rng(seed).permutation(np.flatnonzero(stratum >= -1))
        order = order[np.argsort(stratum[order], kind="stable")]
        self.check(len(order))
        fold = np.full(len(stratum), -1, np.int16)
        if self.folds:
            fold[order] = np.arange(len(order)) % self.folds
        else:
            held = min(max(round(self.holdout * len(order)), 1), len(order) - 1)
            fold[order] = 1
            fold[order[((np.arange(held) + 0.5) * len(order) / held).astype(np.int64)]] = 0
        for number in range(self.count):
            masks = (fold >= 0) & (fold != number), fold == number
            yield Subset(source, np.split(masks[0], ends)), Subset(source, np.split(masks[1], ends))

    def _strata(self, batch: Batch) -> np.ndarray:
        codes = batch.column(self.target) if self.target else np.zeros(batch.rows, np.int16)
        return np.where(batch.row_weights > 0, codes, np.int16(-2))
