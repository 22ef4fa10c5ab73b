"""A request's rows as a batch. They have the shape of uploaded rows."""

from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import Any

import numpy as np

from app.models.loaded import Loaded
from engine.arrays import CodedColumn, Floats
from engine.data import MISSING
from engine.data.encoder import LARGEST, UNKNOWN, bad_weight, code_of, far_outside, number_of
from engine.datasets.coding import Misfit, derive_indicators
from engine.errors import InvalidInput, listing, quoted
from engine.labels import Matcher
from engine.variables import Variable

_ROWS_IN_CACHE = 128
_SCALARS = {str, int, float, bool, type(None)}


class Records:
    """keys: every key but the weights'. unused: those that the model has no node for.
    read: the keys of each node that was read. misfits: cells that count as missing.
    outliers: numbers far outside the range of the training data.
    """

    def __init__(
        self, version: Loaded, rows: Sequence[Any], skipped: Collection[str], weights: str | None
    ) -> None:
        if set(map(type, rows)) - {dict}:
            at = next(at for at, row in enumerate(rows, 1) if not isinstance(row, dict))
            raise InvalidInput(
                "invalid_request", f"Row {at:,} must be an object of values by column."
            )
        self._rows, self._markers = rows, version.markers
        self.batch = version.network.layout.blank(len(rows))
        self.unused: list[str] = []
        self.misfits: list[Misfit] = []
        self.outliers: list[Misfit] = []
        self.read: dict[str, list[str]] = {}
        self.keys = keys = list(dict.fromkeys(chain.from_iterable(rows)))
        if weights is not None and rows:
            at_weights = Matcher([key.strip() for key in keys]).find(weights)
            key = weights if at_weights is None else keys.pop(at_weights)
            self.batch = self.batch.weighted(self._weights(key))
        for key in keys:
            if (variable := version.find(key)) is None:
                self.unused.append(key)
            elif variable.name not in skipped:
                self.read.setdefault(variable.name, []).append(key)
        plain = self._fill_plain(version)
        for node in (version.network.nodes[name] for name in self.read if name not in plain):
            variable, cells = node.variable, self.sent(node.name)
            self._fill(variable, cells)
            if node.options.range:
                numbers = self.batch.column(node.name)
                if variable.binned:
                    numbers = self._numbers(cells, node.name)
                far = far_outside(node, numbers)
                self.outliers += [Misfit(row, variable, cells[row]) for row in far]
        derive_indicators(self.batch, (n for n in version.indicators if n.name not in skipped))

    def sent(self, name: str) -> list[Any]:
        """A node's cells or a key's, unread."""
        if name in self.read:
            return self._cells(name, self.read[name])
        cells = [row.get(name) for row in self._rows]
        _kinds(cells, name)
        return cells

    def _fill_plain(self, version: Loaded) -> Collection[str]:
        """Fills and names the nodes whose every cell is a state as it stands, as most are."""
        plain = {
            name: (keys[0], version.plain_codes[name].__getitem__, self.batch.column(name))
            for name, keys in self.read.items()
            if len(keys) == 1 and name in version.plain_codes
            if not version.network.nodes[name].options.range
        }
        for start in range(0, len(self._rows), _ROWS_IN_CACHE):
            some = self._rows[start : start + _ROWS_IN_CACHE]
            for name, (key, code, column) in list(plain.items()):
                try:
                    column[start : start + len(some)] = [code(row.get(key)) for row in some]
                except (KeyError, TypeError):
                    del plain[name]
        return plain

    def _cells(self, name: str, keys: list[str]) -> list[Any]:
        """The exact name wins over other spellings of it in the same row."""
        if len(keys) == 1:
            [key] = keys
            return [row.get(key) for row in self._rows]
        cells, known = [], set(keys)
        for at, row in enumerate(self._rows, 1):
            present = [key for key in row if key in known]
            exact = [key for key in present if key.strip() == name] or present
            if len(exact) > 1:
                message = f"Row {at:,} names {quoted(name)} twice: {listing(exact)}."
                raise InvalidInput("duplicate_column", message)
            self.unused += [key for key in present if key not in exact and key not in self.unused]
            cells.append(row[exact[0]] if exact else None)
        return cells

    def _fill(self, variable: Variable, cells: list[Any]) -> None:
        column = self.batch.column(variable.name)
        if variable.discrete:
            found = _read(
                cells, variable.name, lambda v: code_of(variable, v, self._markers), MISSING
            )
            bad = found == UNKNOWN
            column[:] = np.where(bad, MISSING, found)
        else:
            found = self._numbers(cells, variable.name)
            bad = np.isinf(found)
            column[:] = np.where(bad, np.nan, found)
        self.misfits += [Misfit(row, variable, cells[row]) for row in np.flatnonzero(bad).tolist()]

    def _numbers(self, cells: list[Any], name: str) -> Floats:
        return _read(cells, name, lambda value: number_of(value, self._markers), np.nan)

    def _weights(self, key: str) -> Floats:
        cells = [row.get(key) for row in self._rows]
        weights = self._numbers(cells, key).astype(np.float64)
        for row in np.flatnonzero(~((weights >= 0) & (weights <= LARGEST)))[:1].tolist():
            raise bad_weight(row + 1, key, "null" if cells[row] is None else cells[row])
        return weights


def _kinds(cells: list[Any], name: str) -> set[type]:
    kinds = set(map(type, cells))
    if kinds - _SCALARS:
        at = next(at for at, cell in enumerate(cells, 1) if type(cell) not in _SCALARS)
        message = f"Row {at:,} has a list or an object in {quoted(name)}. A cell is one value."
        raise InvalidInput("invalid_request", message)
    return kinds


def _read(cells: list[Any], name: str, read: Callable[[Any], float], absent: float) -> CodedColumn:
    """`read` of each distinct cell, spread over the cells."""
    if bool in _kinds(cells, name):  # As keys of a dict, True and 1 would be one.
        cells = [("true" if cell else "false") if type(cell) is bool else cell for cell in cells]
    meanings = {cell: absent if cell is None else read(cell) for cell in set(cells)}
    return np.fromiter(map(meanings.__getitem__, cells), type(absent), len(cells))
