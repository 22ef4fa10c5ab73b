"""Parquet. Its typed values become the labels that the same table would have as text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet, types

from engine.datasets.reading.arrow import (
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
from engine.errors import InvalidInput, quoted

_CELLS_PER_BATCH = 2**20
_BYTES_PER_BATCH = 2**25
_OFFSET_BYTES = 4


def recognises(source: InputFile) -> bool:
    return bool(re.match(rb"PAR1[\x00-\x08\x15]", source.head))


def read(source: InputFile) -> RawTable:
    with _refusing_damage():
        reader = _Reader(source)
        reader.survey()
    names, unnamed = named(reader.names, source)
    table = RawTable(names, reader.batches(), {}, ".", unnamed)
    return with_declarations(table, reader.schema, reader.names, reader.categories)


class _Reader:
    def __init__(self, source: InputFile) -> None:
        self._source = source
        content = source.seekable()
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
        size = self._row_bytes * sum(group.num_rows for group in self._groups)
        self._source.check_size(max(size, sum(group.total_byte_size for group in self._groups)))
        categories = {self._columns[place]: own for place, own in self.categories.items()}
        for batch in self._read(self._texts) if self._texts else ():
            size += _text_bytes(batch)
            self._source.check_size(size)
            for at, column in zip(self._texts, batch.columns, strict=True):
                if at in categories and types.is_dictionary(column.type):
                    categories[at].add(column.dictionary)

    def batches(self) -> Iterator[ArrowRows]:
        with _refusing_damage():
            for batch in self._read(self._columns):
                for part in _in_parts(batch):
                    columns = map(as_pandas_spells, part.columns) if self._pandas else part.columns
                    cells = list(map(labels_of, columns, self.names))
                    yield pa.table(cells, names=positions(len(cells)))

    def _read(self, columns: list[int]) -> Iterator[pa.RecordBatch]:
        for at, group in enumerate(self._groups):
            row_bytes = self._row_bytes + group.total_byte_size // max(group.num_rows, 1)
            rows = min(_CELLS_PER_BATCH // len(columns), _BYTES_PER_BATCH // row_bytes)
            yield from self._file.reader.iter_batches(max(rows, 1), [at], columns, False)


def _width(leaf: parquet.ColumnSchema) -> int:
    """The bytes of a decoded cell, without those of its text."""
    widths = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "BYTE_ARRAY": _OFFSET_BYTES}
    return widths.get(leaf.physical_type) or max(leaf.length or 0, 8)


def _may_stay_coded(chunk: parquet.ColumnChunkMetaData) -> bool:
    return not any(encoding.startswith("DELTA") for encoding in chunk.encodings)


def _text_bytes(batch: pa.RecordBatch) -> int:
    size = 0
    for column in batch.columns:
        if types.is_dictionary(column.type):
            size += pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
        else:
            size += column.nbytes
    return size


def _in_parts(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    if batch.num_rows > 1 and _text_bytes(batch) > 2 * _BYTES_PER_BATCH:
        yield from _in_parts(batch[: batch.num_rows // 2])
        yield from _in_parts(batch[batch.num_rows // 2 :])
    else:
        yield batch


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InvalidInput(
            "damaged_parquet",
            f"The file cannot be read as Parquet ({quoted(ascii(str(error))[1:-1])}). Upload it "
            "again; with curl, use --data-binary, because -d changes the bytes.",
        ) from None
