"""An Arrow table as a request's `columns`: each cell means what it would in JSON.

NaN is null. What JSON has no type for, such as a date or an infinity, is its text.
"""

import math
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from engine.arrays import Floats
from engine.data.encoder import RawColumn
from engine.datasets.packed.arrow_ipc import too_large
from engine.datasets.packed.cells import NULL, CellCodes, Pool, PooledColumn
from engine.datasets.reading.arrow import is_nested, labels_of
from engine.datasets.records import Columns, CompactColumn, by_shortest_text
from engine.errors import InvalidInput, quoted
from engine.limits import Limits

_A_LIST = pa.array([[]])
"""It stands for every nested cell, since such a one is only ever refused."""


def columns_of(table: pa.Table, limits: Limits) -> Columns:
    for name in (name for name, count in Counter(table.column_names).items() if count > 1):
        message = f"More than one column is named {quoted(name)}. Rename them."
        raise InvalidInput("duplicate_columns", message, column=name)
    if table.num_rows and not table.num_columns:
        raise InvalidInput("invalid_request", "The table has rows, but no column.")
    if sum(map(_viewed_bytes, _chunks(table))) > (most := limits.max_json_bytes):
        raise too_large(f"The texts of the body add up to over {most:,} bytes")
    columns = dict(zip(table.column_names, table.columns, strict=True))
    held = table.get_total_buffer_size() + 4 * table.num_rows * table.num_columns
    return Columns({name: _ArrowColumn(name, cells) for name, cells in columns.items()}, held)


def _chunks(table: pa.Table) -> list[pa.Array]:
    return [chunk for column in table.columns for chunk in column.chunks]


def _viewed_bytes(cells: pa.Array) -> int:
    """Views may all point at one long text, which is copied for each when they are read."""
    if types.is_dictionary(cells.type):
        return _viewed_bytes(cells.dictionary)
    if isinstance(cells, pa.ExtensionArray):
        return _viewed_bytes(cells.storage)
    if not (len(cells) and (types.is_string_view(cells.type) or types.is_binary_view(cells.type))):
        return 0
    sizes = np.frombuffer(cells.buffers()[1], np.uint32, 4 * len(cells), 16 * cells.offset)[::4]
    return int(sizes[cells.is_valid().to_numpy(zero_copy_only=False)].sum(dtype=np.int64))


class _ArrowColumn(CompactColumn):
    """It is coded when it is first read, so one that the question passes over may hold anything."""

    def __init__(self, name: str, cells: pa.ChunkedArray) -> None:
        self._name, self._cells = name, cells

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, rows: slice, /) -> list[Any]:
        return self._pooled[rows]

    def raw(self, rows: slice, as_numbers: bool) -> RawColumn | None:
        return self._pooled.raw(rows, as_numbers)

    @cached_property
    def _pooled(self) -> PooledColumn:
        try:
            values, codes = self._coded()
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid, pa.ArrowTypeError):
            kind = quoted(self._cells.type)
            message = f"Column {quoted(self._name)} cannot be read as {kind}. Send it as text."
            raise InvalidInput("invalid_arrow", message, column=self._name) from None
        return PooledColumn(_ArrowPool(values), codes)

    def _coded(self) -> tuple[pa.Array, CellCodes]:
        """The values, of which the first is null, and each row's position among them."""
        cells = self._cells
        if not len(cells) or types.is_null(cells.type):
            return pa.nulls(1), np.full(len(cells), NULL, np.int32)
        if types.is_dictionary(cells.type):
            chunks = cells.chunks
        elif is_nested(cells.type) and not types.is_run_end_encoded(cells.type):
            absent = cells.is_null().to_numpy()
            indices = pa.array(np.zeros(len(cells), np.int32), mask=absent)
            chunks = [pa.DictionaryArray.from_arrays(indices, _A_LIST)]
        else:
            chunks = [self._plain(cells.combine_chunks()).dictionary_encode()]
        values, codes, first, known = [], [], 1, None
        for chunk in chunks:
            if known is None or not chunk.dictionary.equals(known):  # Batches mostly share theirs.
                first += 0 if known is None else len(known)
                values.append(self._plain(known := chunk.dictionary))
            own = pc.add(chunk.indices.cast(pa.int32()), pa.scalar(first, pa.int32()))
            codes.append(own.fill_null(NULL).to_numpy())
        return pa.concat_arrays([pa.nulls(1, values[0].type), *values]), np.concatenate(codes)

    def _plain(self, cells: pa.Array) -> pa.Array:
        """In a type whose values are JSON's."""
        kind = cells.type
        if types.is_run_end_encoded(kind):
            raise pa.ArrowNotImplementedError
        if is_nested(kind):
            return _A_LIST.take(np.zeros(len(cells), np.int32))
        if types.is_floating(kind):
            return by_shortest_text(cells)
        if types.is_string_view(kind):
            return cells.cast(pa.string())
        as_it_is = types.is_integer, types.is_boolean, types.is_string, types.is_large_string
        if any(is_one(kind) for is_one in (*as_it_is, types.is_null)):
            return cells
        return pc.if_else(cells.is_valid(), labels_of(cells, self._name), None)


class _ArrowPool(Pool):
    def __init__(self, values: pa.Array) -> None:
        self._values = values

    @property
    def held_bytes(self) -> int:
        return int(self._values.nbytes)

    def decoded(self, codes: CellCodes) -> list[Any]:
        values: list[Any] = self._values.take(codes).to_pylist()
        if types.is_floating(self._values.type):
            return [own if own is None or math.isfinite(own) else str(own) for own in values]
        return values

    def numbers(self, codes: CellCodes) -> Floats | None:
        if not (types.is_floating(self._values.type) or types.is_integer(self._values.type)):
            return None
        own = self._values.take(codes).cast(pa.float64(), safe=False)
        found: Floats = own.to_numpy(zero_copy_only=False)
        return None if np.isinf(found).any() else found
