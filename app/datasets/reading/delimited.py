"""Delimited text.

Arrow parses each block of lines straight into codes. It cannot say which line a row came from,
nor pad a short one, so a block that is not one full row to a line is parsed again, slowly.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from app.datasets.reading.fields import (
    Row,
    extent,
    is_well_quoted,
    rows_of,
    separator_of,
    unaligned,
)
from app.datasets.reading.header import Header, header_of
from app.datasets.reading.layout import Layout, layout_of
from app.datasets.reading.source import LONGEST_ROW, Block, Source
from app.datasets.reading.table import (
    CELLS_PER_BATCH,
    LABELS,
    Batch,
    Lines,
    Table,
    batch_of,
    check_filled,
    warn_of_blank_lines,
)
from engine.arrays import Flags
from engine.errors import InvalidInput, counted, quoted


def recognises(source: Source) -> bool:
    return True


def read(source: Source) -> Table:
    layout = layout_of(source)
    body = _Body(layout, source)
    read = {
        "encoding": source.encoding,
        "delimiter": layout.delimiter[0],
        "header": body.header.present,
        "skip_rows": layout.skipped,
    }
    header = body.header
    return Table(header.names, body.batches(), read, source.options.decimal, header.unnamed)


class _Body:
    def __init__(self, layout: Layout, source: Source) -> None:
        self._source = source
        self._delimiter = layout.delimiter
        self._separator = separator_of(layout.delimiter)
        self._aligned = self._separator != self._delimiter
        self._blank, self._short, self._joined = Lines(), Lines(), Lines()
        first = layout.sample[0]
        self._check_quotes(first)
        self.header: Header = header_of(layout.sample, source)
        self._blank.add(range(layout.skipped + 1, first.line))
        self._start = first.line + len(first.lines) * self.header.present
        self._width = self.header.fields[-1] + 1
        self._unused = sorted(set(range(self._width)) - set(self.header.fields))
        self._given = self._cells = 0
        self._unfinished: Row | None = None

    def batches(self) -> Iterator[Batch]:
        for block in self._blocks():
            batches = None if self._unfinished else self._parsed_fast(block)
            yield from self._parsed_slowly(block) if batches is None else batches
        if self._unfinished:
            raise _open_quote(self._unfinished)
        self._warn()

    def _blocks(self) -> Iterator[Block]:
        for content, line, lines in self._source.blocks():
            above = max(self._start - line, 0)
            if above < lines:
                content = content.split(b"\n", above)[-1]
                if self._aligned:
                    content = unaligned(content.decode(), self._delimiter).encode()
                yield Block(content, line + above, lines - above)

    def _parsed_fast(self, block: Block) -> list[Batch] | None:
        content = block.content
        first = content[: content.index(b"\n") + 1].decode()
        width = max(len(next(rows_of(first, self._separator, 1)).cells), self._width)
        # Arrow would fill a flood of blank lines with cells.
        if block.lines * width > 2 * len(content) or width > 2 * self._source.settings.max_columns:
            return None
        names = [str(at) for at in range(width)]
        try:
            table = csv.read_csv(
                pa.py_buffer(content),
                csv.ReadOptions(column_names=names, block_size=max(2**21, width * 2**13)),
                csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
                csv.ConvertOptions(column_types=dict.fromkeys(names, LABELS), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        parts = [batch.columns for batch in table.to_batches()]
        if table.num_rows != block.lines or (b'"' in content and any(map(_has_odd_quotes, parts))):
            return None
        others = [*self._unused, *range(self._width, width)]
        if not all(_are_empty(part[at]).all() for part in parts for at in others):
            return None
        batches, line = [], block.first_line
        for part in parts:
            batches.append(self._without_blanks([part[at] for at in self.header.fields], line))
            line += len(part[0])
        return batches

    def _without_blanks(self, batch: Batch, first_line: int) -> Batch:
        blank = _are_empty(batch[0])
        for column in batch[1:]:
            if not blank.any():
                return batch
            blank &= _are_empty(column)
        self._blank.add((first_line + np.flatnonzero(blank)).tolist())
        kept = pa.array(~blank)
        return [column.filter(kept) for column in batch] if blank.any() else batch

    def _parsed_slowly(self, block: Block) -> Iterator[Batch]:
        text, line = block.content.decode(), block.first_line
        if self._unfinished:
            carried = "\n".join(self._unfinished.lines)
            if len(carried) > LONGEST_ROW:
                raise _open_quote(self._unfinished)
            text, line, self._unfinished = f"{carried}\n{text}", self._unfinished.line, None
        rows: list[list[str]] = []
        for row in rows_of(text, self._separator, line):
            if not row.closed:
                self._unfinished = row
            elif size := extent(row.cells):
                rows.append(self._fitted(row, size))
            else:
                self._blank.add([row.line])
            if len(rows) * self._width >= CELLS_PER_BATCH and len(rows) >= 64:
                yield batch_of(rows)
                rows = []
        if rows:
            yield batch_of(rows)

    def _fitted(self, row: Row, size: int) -> list[str]:
        cells = row.cells
        if len(row.lines) > 1:
            self._check_quotes(row)
        if size > self._width:
            raise self._misfit(row, size, "Quote any cell that holds the delimiter")
        if len(cells) < self._width:
            if self._aligned:
                raise self._misfit(row, size, "Spaces cannot show which is empty, so write NA")
            self._short.add([row.line])
            self._given += len(cells)
            self._cells += self._width
            check_filled(self._given, self._cells)
        cells = cells[: self._width] + [""] * (self._width - len(cells))
        if not self._unused:
            return cells
        if stray := [at + 1 for at in self._unused if cells[at].strip()]:
            raise InvalidInput(
                "unnamed_column",
                f"Line {row.line:,} has a value in field {stray[0]}, which has no name and is "
                "empty in the first rows. Name that column in the header.",
            )
        return [cells[at] for at in self.header.fields]

    def _check_quotes(self, row: Row) -> None:
        if not row.closed or (len(row.lines) > 1 and not is_well_quoted(row, self._separator)):
            raise _open_quote(row)
        # Two stray quotes are valid CSV, but then each line between them looks like a row.
        separators = len(row.cells) - 1
        if len(row.lines) > 1 and all(t.count(self._separator) >= separators for t in row.lines):
            self._joined.add([row.line])

    def _misfit(self, row: Row, size: int, way_out: str) -> InvalidInput:
        return InvalidInput(
            "long_row" if size > self._width else "short_row",
            f"Line {row.line:,} ({quoted(row.lines[0])}) has {counted(size, 'field')}, and the "
            f"table has {counted(self._width, 'column')}. {way_out}. If the delimiter is not "
            f"{self._delimiter[0]!r}, give `delimiter`; if the table starts lower, `skip_rows`.",
        )

    def _warn(self) -> None:
        warn_of_blank_lines(self._blank, self._source)
        if self._short.count:
            self._source.warn(
                "short_rows",
                f"Filled the end of {counted(self._short.count, 'short row')} with missing "
                f"cells: {self._short}.",
            )
        if self._joined.count:
            self._source.warn(
                "rows_joined",
                f"A quoted cell runs over lines that look like rows, from {self._joined}. If they "
                "are rows, remove the stray quotes.",
            )


def _has_odd_quotes(batch: Batch) -> bool:
    """A quote left open at the end of a block, or one after a space, which Arrow takes for text."""
    labels = pa.chunked_array([column.dictionary for column in batch])
    spaced = labels.filter(pc.starts_with(labels, " "))
    found = pc.ends_with(labels, "\n"), pc.starts_with(pc.ascii_ltrim(spaced, " "), '"')
    return any(pc.any(flags).as_py() for flags in found)


def _are_empty(column: pa.DictionaryArray) -> Flags:
    empty = pc.equal(pc.utf8_trim_whitespace(column.dictionary), "").to_numpy(zero_copy_only=False)
    return empty[column.indices.to_numpy()] if empty.any() else np.zeros(len(column), bool)


def _open_quote(row: Row) -> InvalidInput:
    return InvalidInput(
        "unclosed_quote",
        f"A quote that opens on line {row.line:,} ({quoted(row.lines[0])}) is not closed at the "
        'end of its cell. Close it, and write a quote inside a quoted cell as "".',
    )
