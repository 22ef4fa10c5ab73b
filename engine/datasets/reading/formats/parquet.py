"""Parquet. Its typed values become the labels that the same table would have as text."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet, types

from engine.datasets.reading.arrow import (
    DAMAGE,
    Categories,
    as_pandas_spells,
    is_nested,
    labels_of,
    warn_of_nested,
    with_declarations,
)
from engine.datasets.reading.input_file import InputFile
from engine.datasets.reading.pandas_metadata import pandas_metadata
from engine.datasets.reading.raw_table import ArrowRows, RawTable, check_width, named, positions
from engine.datasets.reading.spool import spooled
from engine.errors import InvalidInput, Refusal, quoted

_CELLS_PER_BATCH = 2**20
_BYTES_PER_BATCH = 2**25
_BYTES_PER_STRIP = 2**27
_BYTES_PER_READER = 2**13
_MOST_OPEN_PAGES = 3 * 2**20
_OFFSET_BYTES = 4
_SECONDS_PER_CELL = 3e-8
_SECONDS_PER_BYTE = 4e-9


def recognises(source: InputFile) -> bool:
    return bool(re.match(rb"PAR1[\x00-\x08\x15]", source.head))


def read(source: InputFile) -> RawTable:
    with _refusing_damage():
        reader = _Reader(source)
        reader.survey()
    names, unnamed = named(reader.names, source)
    table = RawTable(names, reader.batches(), {}, ".", unnamed, expected_rows=reader.rows)
    return with_declarations(table, reader.schema, reader.names, reader.categories)


class _Reader:
    def __init__(self, source: InputFile) -> None:
        self._source = source
        content = source.seekable()
        _expect_footer(content, source)
        first = parquet.ParquetFile(content)
        about, fields = first.metadata, first.schema_arrow
        check_width(about.num_columns, source)
        nested = [field.name for field in fields if is_nested(field.type)]
        if len(nested) == len(fields):
            raise InvalidInput("no_rows", "The Parquet file has no column of plain values.")
        if nested:
            warn_of_nested(nested, source)
        self.names = [field.name for field in fields if field.name not in nested]
        # Reading by position is the only way to tell apart two columns of one name.
        leaves = [about.schema.column(at) for at in range(about.num_columns)]
        plain = {at: leaf for at, leaf in enumerate(leaves) if leaf.path == leaf.name}
        self._columns = [at for at, leaf in plain.items() if leaf.name not in nested]
        self._texts = [at for at in self._columns if leaves[at].physical_type == "BYTE_ARRAY"]
        self._row_bytes = sum(_width(leaves[at]) for at in self._columns)
        groups = self._groups = [about.row_group(at) for at in range(about.num_row_groups)]
        self.rows: int = sum(group.num_rows for group in groups)
        # Text stays coded until it is measured: one long label may fill millions of cells.
        coded = [at for at in self._texts if all(_may_stay_coded(g.column(at)) for g in groups)]
        self._file = parquet.ParquetFile(
            content, metadata=about, read_dictionary=coded, buffer_size=2**16, pre_buffer=False
        )
        self.schema, self._pandas = fields, pandas_metadata(fields)
        # Any text may have a dictionary page. The schema says which of them hold categories.
        categorical = {field.name for field in fields if types.is_dictionary(field.type)}
        categorical |= self._pandas.categorical if self._pandas else set()
        self.categories = {
            place: Categories(source, (), leaves[at].name)
            for place, at in enumerate(self._columns)
            if leaves[at].name in categorical
            and at in coded
            and all(group.column(at).has_dictionary_page for group in groups)
        }

    def survey(self) -> None:
        """Checks the size by the footer and by the lengths of the text, and finds categories."""
        size, effort = self._row_bytes * self.rows, self._source.effort
        unpacked = sum(group.total_byte_size for group in self._groups)
        self._source.check_size(max(size, unpacked))
        for group in self._groups:
            # Before a huge cell is decoded. A dictionary may also hold labels that no row has.
            text = sum(group.column(at).total_uncompressed_size for at in self._texts)
            self._source.check_row((text - _BYTES_PER_BATCH) // max(group.num_rows, 1), "A row")
        effort.spend(unpacked * 2e-9 + self.rows * len(self._columns) * _SECONDS_PER_CELL)
        categories = {self._columns[place]: own for place, own in self.categories.items()}
        for number in range(len(self._groups)):
            for strip in self._strips(number, self._texts):
                for batch in self._read(number, strip, self._batch_rows(number, strip)):
                    size += _text_bytes(batch)
                    self._source.check_size(size)
                    effort.expect(size * _SECONDS_PER_BYTE)
                    for at, column in zip(strip, batch.columns, strict=True):
                        if at in categories and types.is_dictionary(column.type):
                            categories[at].add(column.dictionary)

    def batches(self) -> Iterator[ArrowRows]:
        self._source.effort.begin_pass(self.rows)
        row = 1
        with _refusing_damage():
            for number in range(len(self._groups)):
                for part in chain.from_iterable(map(self._in_parts, self._whole_rows(number))):
                    if len(part) == 1:
                        self._source.check_row(_text_bytes(part), f"Row {row:,}", row=row)
                    self._source.effort.spend(0, len(part))
                    row += len(part)
                    columns = map(as_pandas_spells, part.columns) if self._pandas else part.columns
                    cells = list(map(labels_of, columns, self.names))
                    yield pa.table(cells, names=positions(len(cells)))

    def _whole_rows(self, group: int) -> Iterator[pa.RecordBatch]:
        """Strips are read one after the other, and wait on disk to be put side by side."""
        rows, scratch = self._batch_rows(group, self._columns), self._source.scratch
        if len(strips := self._strips(group, self._columns)) == 1:
            yield from self._read(group, self._columns, rows)
            return
        start = scratch.seek(0, io.SEEK_END)
        waiting = [
            [spooled(pa.table(batch), self._source) for batch in self._read(group, strip, rows)]
            for strip in strips
        ]
        for parts in zip(*waiting, strict=True):
            columns = [column for part in parts for column in part.table().columns]
            yield from pa.table(columns, positions(len(columns))).to_batches()
        scratch.truncate(start)

    def _strips(self, group: int, columns: list[int]) -> list[list[int]]:
        """Runs of columns that can be read together. Each holds its dictionary and a page."""
        strips: list[list[int]] = []
        held = most = 0
        for at in columns:
            pages = 2 * self._groups[group].column(at).total_uncompressed_size
            size = _BYTES_PER_READER + min(pages, _MOST_OPEN_PAGES)
            if not strips or held + size > _BYTES_PER_STRIP:
                strips.append([])
                held = 0
            strips[-1].append(at)
            most = max(most, held := held + size)
        self._source.effort.need(most, "pages")
        return strips

    def _batch_rows(self, group: int, columns: list[int]) -> int:
        about = self._groups[group]
        row_bytes = self._row_bytes + about.total_byte_size // max(about.num_rows, 1)
        return max(min(_CELLS_PER_BATCH // len(columns), _BYTES_PER_BATCH // row_bytes), 1)

    def _read(self, group: int, columns: list[int], rows: int) -> Iterator[pa.RecordBatch]:
        about = self._groups[group]
        size = sum(about.column(at).total_uncompressed_size for at in columns)
        self._source.effort.need(3 * size * rows / max(about.num_rows, rows), "batch")
        for batch in self._file.reader.iter_batches(rows, [group], columns, False):
            self._source.effort.spend(len(columns) * 3e-5 + batch.get_total_buffer_size() * 2e-9)
            yield batch

    def _in_parts(self, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        """Of bounded text. A row that is too long so comes alone."""
        most = min(_BYTES_PER_BATCH, self._source.limits.max_row_length)
        if batch.num_rows > 1 and _text_bytes(batch) > most:
            yield from self._in_parts(batch[: batch.num_rows // 2])
            yield from self._in_parts(batch[batch.num_rows // 2 :])
        else:
            yield batch


def _expect_footer(content: IO[bytes], source: InputFile) -> None:
    """It describes each column of each row group, and is held whole."""
    content.seek(max(source.size - 8, 0))
    length, ending = int.from_bytes(content.read(4), "little"), content.read()
    if ending == b"PAR1" and length < source.size:
        source.effort.spend(length * 2e-7)
        source.effort.hold(length * 15)


def _width(leaf: parquet.ColumnSchema) -> int:
    """The bytes of a decoded cell, without those of its text."""
    widths = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "BYTE_ARRAY": _OFFSET_BYTES}
    return widths.get(leaf.physical_type) or max(leaf.length or 0, 8)


def _may_stay_coded(chunk: parquet.ColumnChunkMetaData) -> bool:
    """Not one that is mostly plain text, all of which Arrow would gather in its dictionary."""
    size = chunk.total_uncompressed_size
    if size > _BYTES_PER_BATCH // 4 and size > 5 * chunk.num_values and chunk.num_values > 10_000:
        return False
    return not any(encoding.startswith("DELTA") for encoding in chunk.encodings)


def _text_bytes(batch: pa.RecordBatch) -> int:
    size = 0
    for column in batch.columns:
        if types.is_dictionary(column.type):
            size += pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
        elif not types.is_primitive(column.type):
            size += column.nbytes
    return size


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except DAMAGE as error:
        raise InvalidInput(
            "damaged_parquet",
            f"The file cannot be read as Parquet ({quoted(ascii(str(error))[1:-1])}). Upload it "
            "again; with curl, use --data-binary, because -d changes the bytes.",
        ) from None
