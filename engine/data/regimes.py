"""Which variables an experimenter set in each row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engine.arrays import Flags, Ints


@dataclass(frozen=True, eq=False)
class Regimes:
    """targets: the variables that each regime sets, in a fixed order. An observation sets none.

    of_rows: (N,), positions in `targets`.
    """

    targets: tuple[frozenset[str], ...]
    of_rows: Ints

    def take(self, rows: Ints | Flags | slice) -> Self:
        return replace(self, of_rows=self.of_rows[rows].copy())

    @property
    def names(self) -> list[str]:
        """The variables that any regime sets."""
        return sorted(frozenset[str]().union(*self.targets))

    @property
    def experimental(self) -> Flags:
        """(N,): the rows in which anything was set."""
        return np.array([bool(own) for own in self.targets])[self.of_rows]

    def rows_setting(self, name: str) -> Flags:
        return np.array([name in own for own in self.targets])[self.of_rows]

    def __iter__(self) -> Iterator[tuple[frozenset[str], Ints]]:
        """Each regime that occurs, and its rows."""
        for regime in np.unique(self.of_rows).tolist():
            yield self.targets[regime], np.flatnonzero(self.of_rows == regime)
