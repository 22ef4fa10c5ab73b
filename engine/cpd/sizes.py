"""How large a CPD's JSON form is, without making it. Each of its rows repeats the labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from engine.cost import Cost
from engine.variables import Variable

NUMBER_BYTES = 20
"""With its punctuation."""


@dataclass(frozen=True)
class DocumentSize:
    """text: its bytes as JSON. values: its numbers, labels and containers, each time they occur.

    intervals: those that have to be worked out for it.
    """

    text: float = 0
    values: float = 0
    intervals: float = 0

    def __add__(self, other: "DocumentSize") -> "DocumentSize":
        return DocumentSize(
            self.text + other.text, self.values + other.values, self.intervals + other.intervals
        )

    @property
    def seconds(self) -> float:
        return 1.5e-9 * self.text + 2e-7 * self.values + 5e-6 * self.intervals

    @property
    def as_values(self) -> Cost:
        """To hold all of it as Python's values, which share their labels."""
        return Cost(self.seconds, 70 * self.values)

    @property
    def as_text(self) -> Cost:
        """To hold its text too, in a buffer that doubles as it grows."""
        return self.as_values + Cost(memory=3 * self.text)


def given_bytes(parents: Iterable[Variable]) -> float:
    """Of a row's `given`, on average."""
    return sum(own.name_bytes + own.state_bytes / own.size + 1 for own in parents) + 2


def label_bytes(variables: Sequence[Variable]) -> int:
    """Of each name and each state once."""
    return sum(own.name_bytes + own.state_bytes + 4 for own in variables)


def array_bytes(value: Any) -> int:
    """Of the arrays in the fields of a CPD, however deep."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, tuple | list):
        return sum(map(array_bytes, value))
    if is_dataclass(value):
        own = (field.name for field in fields(value) if field.name not in ("variable", "parents"))
        return sum(array_bytes(getattr(value, name)) for name in own)
    return 0
