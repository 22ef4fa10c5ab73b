"""How wide a row of an answer is, which decides how many are written at once, and the cost."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from engine.arrays import Floats
from engine.cost import Cost
from engine.limits import MIB
from engine.network import Network
from engine.variables import Variable


@dataclass(slots=True)
class Width:
    """Of some values in a row. Sizes are in bytes of text.

    keys: the names that JSON repeats in each row. text: with labels of the mean length.
    longest: with the longest labels.
    """

    values: float = 0
    keys: float = 0
    text: float = 0
    longest: float = 0

    def __add__(self, other: "Width") -> "Width":
        return Width(
            self.values + other.values,
            self.keys + other.keys,
            self.text + other.text,
            self.longest + other.longest,
        )

    def __mul__(self, times: float) -> "Width":
        return Width(
            self.values * times, self.keys * times, self.text * times, self.longest * times
        )


NUMBER = Width(1, 0, 20, 25)
FIELD = Width(1, 16, 10, 25)
"""One of the answer's own, with a flag, a word or a number."""


def as_keys(names: Iterable[str]) -> Width:
    return Width(keys=sum(len(name.encode(errors="replace")) + 3 for name in names))


def one_of(labels: Iterable[str]) -> Width:
    sizes = [len(label.encode(errors="replace")) + 3 for label in labels]
    return Width(1, 0, sum(sizes) / len(sizes), max(sizes))


class Form(NamedTuple):
    """A way of writing answers. A value takes memory beside its text while it is made."""

    repeats_keys: bool
    bytes_per_value: int
    seconds_per_value: float
    piece_bytes: int

    def held(self, width: Width) -> float:
        """The most bytes that one row takes in a piece."""
        return width.longest + width.keys * self.repeats_keys + width.values * self.bytes_per_value

    def cost(self, width: Width, rows: float) -> Cost:
        text = rows * (width.text + width.keys * self.repeats_keys)
        seconds = rows * width.values * self.seconds_per_value + text * _SECONDS_PER_BYTE
        piece = min(rows * (one := self.held(width)), max(self.piece_bytes, one))
        return Cost(seconds, _COPIES_OF_A_PIECE * piece, text)

    def spans(self, rows: int, width: Width, more: Floats | None = None) -> Iterator[slice]:
        """more: the bytes that each row takes beside `width`."""
        return spans(rows, self.held(width), self.piece_bytes, more)


JSON = Form(True, 80, 2e-7, 4 * MIB)
TABLE = Form(False, 8, 1e-7, 24 * MIB)
"""Each column of each piece has a cost of its own, so these are larger."""

_SECONDS_PER_BYTE = 2e-9
_COPIES_OF_A_PIECE = 4


def spans(rows: int, each: float, most: float, more: Floats | None = None) -> Iterator[slice]:
    """Runs of rows that take `each` + `more` bytes apiece, and `most` together, or are one row.

    No rows are one empty run.
    """
    if more is None or not rows:
        step = max(int(most / max(each, 1)), 1)
        yield from (slice(start, min(start + step, rows)) for start in range(0, rows or 1, step))
        return
    ends, start, before = np.cumsum(more + each), 0, 0.0
    while start < rows:
        stop = max(int(np.searchsorted(ends, before + most, "right")), start + 1)
        yield slice(start, stop)
        start, before = stop, ends[stop - 1]


class NetworkWidths:
    """Each is measured once, since it takes a look at every label."""

    def __init__(self, network: Network) -> None:
        self._layout = layout = network.layout
        self._by_state: dict[str, tuple[Width, Width]] = {}
        self.coded_bytes = 2 * len(layout.discrete) + 8 * len(layout.continuous)
        """Of a row in a batch."""
        self.states = sum(variable.size or 2 for variable in layout.variables)
        """The numbers in a row's posteriors of all the nodes."""
        self.most_states = max((variable.size for variable in layout.discrete), default=0)
        computed = (cpd.variable.size for cpd in network.cpds.values() if cpd.table is None)
        self.most_computed_states = max(computed, default=0)
        """Of the nodes without a table, whose every state is weighed to score one."""

    def label(self, variable: Variable) -> Width:
        return self._of_states(variable)[0]

    def by_state(self, variable: Variable) -> Width:
        """A number for each state."""
        return self._of_states(variable)[1]

    def _of_states(self, variable: Variable) -> tuple[Width, Width]:
        if (found := self._by_state.get(variable.name)) is None:
            states = variable.states
            found = one_of(states), as_keys(states) + NUMBER * len(states)
            self._by_state[variable.name] = found
        return found

    @cached_property
    def names(self) -> Width:
        return as_keys(self._layout.by_name)

    @cached_property
    def one_name(self) -> Width:
        return one_of(self._layout.by_name)

    @cached_property
    def _cells(self) -> list[Width]:
        return [one_of(v.states) if v.discrete else NUMBER for v in self._layout.variables]

    @cached_property
    def row(self) -> Width:
        """A cell of every node."""
        return sum(self._cells, self.names)

    @cached_property
    def one_cell(self) -> Width:
        """Of any node."""
        longest = max(cell.longest for cell in self._cells)
        return Width(1, 0, self.row.text / len(self._cells), longest)


_measured: WeakKeyDictionary[Network, NetworkWidths] = WeakKeyDictionary()


def widths_of(network: Network) -> NetworkWidths:
    if (found := _measured.get(network)) is None:
        found = _measured[network] = NetworkWidths(network)
    return found
