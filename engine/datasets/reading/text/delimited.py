"""Delimited text.

Blocks of lines are parsed on threads. The fast parsers cannot say which line a row came from, nor
pad a short one, so a block that is not one full row to a line is parsed again, slowly.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Flags
from engine.datasets.reading.footer import above_footer
from engine.datasets.reading.input_file import BLOCK_CHARACTERS, InputFile
from engine.datasets.reading.raw_table import (
    ArrowRows,
    Lines,
    RawTable,
    batch_of,
    check_filled,
    is_coded,
    positions,
    rows_per_batch,
    uncoded,
    warn_of_blank_lines,
)
from engine.datasets.reading.text.block_parsers import parsed_by_arrow, parsed_by_kernel
from engine.datasets.reading.text.fields import (
    Row,
    extent,
    is_well_quoted,
    most_fields,
    rows_of,
    separator_of,
    spans_of,
    too_many_fields,
    unaligned,
)
from engine.datasets.reading.text.header import Header, header_of
from engine.datasets.reading.text.layout import TextLayout, layout_of
from engine.datasets.reading.text.single_quotes import as_double
from engine.datasets.reading.text.subheader import subheader_of
from engine.datasets.reading.text_block import TextBlock
from engine.errors import InvalidInput, counted, quoted
from engine.threads import ordered_map

_ROWS_PER_BLOCK = 128
_KERNEL_LINES = 512
"""In a block of fewer, a column's labels hardly repeat."""
# For text that Python goes through, and not only Arrow.
_SECONDS_PER_LINE = 3e-6
_SECONDS_PER_FIELD = 2e-7


def recognises(source: InputFile) -> bool:
    return True


def read(source: InputFile) -> RawTable:
    layout = layout_of(source)
    body = _Body(layout, source)
    read = {
        "encoding": source.encoding,
        "delimiter": layout.delimiter[0],
        "header": body.header.present,
        "skip_rows": layout.skipped,
    }
    header, declared = body.header, body.subheader.by_column(body.header)
    batches = above_footer(body.batches(), source)
    table = RawTable(header.names, batches, read, source.options.decimal, header.unnamed, declared)
    table.expected_rows = source.expected_lines
    return table


class _Body:
    def __init__(self, layout: TextLayout, source: InputFile) -> None:
        self._source = source
        self._delimiter, self._single_quotes = layout.delimiter, layout.single_quotes
        self._separator = separator_of(layout.delimiter)
        self._aligned = self._separator != self._delimiter
        self._blank, self._short, self._joined, self._misquoted = (Lines() for _ in range(4))
        first = layout.sample[0]
        if not first.closed:
            raise _open_quote(first)
        self.header: Header = header_of(layout.sample, source)
        if self.header.present:
            self._check_quotes(first)
        self._blank.add(range(layout.skipped + 1, first.line))
        self._start = first.line + len(first.lines) * self.header.present
        self._width = self.header.fields[-1] + 1
        self._spans = spans_of(layout.text, self._delimiter, self._width)
        self._unused = sorted(set(range(self._width)) - set(self.header.fields))
        # Arrow's cost for each column of a block would outweigh the cells of a short, wide one.
        most = BLOCK_CHARACTERS * min(1 + self._width // 2500, 4)
        wanted = int(_ROWS_PER_BLOCK * source.size / max(source.expected_lines, 1))
        self._block_size = min(max(wanted, BLOCK_CHARACTERS), most)
        self._given = self._cells = 0
        self._unfinished: Row | None = None
        self.subheader = subheader_of(layout.sample[1:] if self.header.present else [], source)
        for row in layout.sample[1 : 1 + self.subheader.rows]:
            self._blank.add(range(self._start, row.line))
            self._start = row.line + len(row.lines)

    def batches(self) -> Iterator[ArrowRows]:
        parsed = ordered_map(lambda b: (b, self._parsed_fast(b)), self._blocks(), _parsing_bytes)
        for block, table in parsed:
            if table is None or self._unfinished:
                yield from self._parsed_slowly(block)
            else:
                yield self._filled(table, block)
        if self._unfinished:
            raise _open_quote(self._unfinished)
        self._warn()

    def _blocks(self) -> Iterator[TextBlock]:
        for block in self._source.blocks(self._block_size):
            above = max(self._start - block.first_line, 0)
            if not (above or self._single_quotes or self._aligned):
                yield block
            elif above < block.lines:
                content = block.content.split(b"\n", above)[-1]
                if self._single_quotes or self._aligned:
                    self._spend_on_splitting(content, block.lines, self._delimiter[0])
                if self._single_quotes:
                    content = as_double(content.decode(), self._delimiter).encode()
                if self._aligned:
                    content = unaligned(content.decode(), self._delimiter, self._spans).encode()
                yield TextBlock.of(content, block.first_line + above)

    def _spend_on_splitting(self, content: bytes, lines: int, separator: str) -> None:
        fields = content.count(separator.encode())
        self._source.effort.spend(lines * _SECONDS_PER_LINE + fields * _SECONDS_PER_FIELD)

    def _parsed_fast(self, block: TextBlock) -> ArrowRows | None:
        """None unless each line is one row that fits."""
        first = block.opening_line.decode()
        width = max(len(next(rows_of(first, self._separator, 1)).cells), self._width)
        # Arrow would fill a flood of blank lines with cells.
        if block.lines * width > 2 * block.size or width > 2 * self._source.limits.max_columns:
            return None
        table = None
        if self._source.is_worth_kernels and block.lines >= _KERNEL_LINES:
            table = parsed_by_kernel(block, self._separator, width)
        if table is None:
            table = parsed_by_arrow(block, self._separator, width)
        if table is None:
            return None
        if width == len(self.header.fields):
            return table
        others = [*self._unused, *range(self._width, width)]
        if not all(_are_empty(table.column(at)).all() for at in others):
            return None
        return table.select(self.header.fields).rename_columns(positions(len(self.header.fields)))

    def _filled(self, batch: ArrowRows, block: TextBlock) -> ArrowRows:
        """The rows that are not blank."""
        blank = np.flatnonzero(_are_empty(batch.column(0)))
        for at in range(1, batch.num_columns):
            if len(blank):
                blank = blank[_are_empty(batch.column(at).take(blank))]
        if not len(blank):
            return batch
        self._source.effort.spend(len(blank) * (4e-7 + batch.num_columns * 5e-8))
        self._blank.add((block.first_line + blank).tolist())
        return uncoded(batch).take(np.delete(np.arange(batch.num_rows), blank))

    def _parsed_slowly(self, block: TextBlock) -> Iterator[ArrowRows]:
        self._given += block.size
        self._cells += block.lines * self._width
        check_filled(self._given, self._cells)
        content = block.content
        self._spend_on_splitting(content, block.lines, self._separator)
        text, line = content.decode(), block.first_line
        if self._unfinished:
            carried = "\n".join(self._unfinished.lines)
            if len(carried) > self._source.limits.max_row_length:
                raise _endless_quote(self._unfinished, self._source.limits.max_row_length)
            text, line, self._unfinished = f"{carried}\n{text}", self._unfinished.line, None
        rows: list[list[str]] = []
        most_rows, widest = rows_per_batch(self._width), most_fields(self._source)
        for row in rows_of(text, self._separator, line):
            if len(row.cells) > widest:
                raise too_many_fields(row, self._source)
            if not row.closed:
                self._unfinished = row
            elif size := extent(row.cells):
                rows.append(self._fitted(row, size))
            else:
                self._blank.add([row.line])
            if len(rows) >= most_rows:
                self._source.effort.spend(len(rows) * self._width * 1e-7)
                yield batch_of(rows)
                rows = []
        if rows:
            yield batch_of(rows)

    def _fitted(self, row: Row, size: int) -> list[str]:
        cells = row.cells
        if '"' in row.lines[0]:
            self._check_quotes(row)
        if size > self._width:
            raise self._misfit(row, size, "Quote any cell that holds the delimiter")
        if len(cells) < self._width:
            if self._aligned:
                raise self._misfit(row, size, "The spaces do not show which is empty: write NA")
            self._short.add([row.line])
        cells = cells[: self._width] + [""] * (self._width - len(cells))
        if not self._unused:
            return cells
        if stray := [at + 1 for at in self._unused if cells[at].strip()]:
            raise InvalidInput(
                "unnamed_column",
                f"Line {row.line:,} has a value in field {stray[0]}, which has no name and is "
                "empty in the first rows. Name that column in the header.",
                line=row.line,
            )
        return [cells[at] for at in self.header.fields]

    def _check_quotes(self, row: Row) -> None:
        if not row.closed or not is_well_quoted(row, self._separator):
            if len(row.lines) > 1 or not row.closed:
                raise _open_quote(row)
            self._misquoted.add([row.line])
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
            line=row.line,
        )

    def _warn(self) -> None:
        warn_of_blank_lines(self._blank, self._source)
        if self._short.count:
            self._source.warn(
                "short_rows",
                f"Filled the end of {counted(self._short.count, 'short row')} with missing "
                f"cells: {self._short}.",
            )
        if self._misquoted.count:
            self._source.warn(
                "quotes_dropped",
                f"Text follows a closing quote on {self._misquoted}, and the two quotes were "
                'dropped. Write a quote inside a quoted cell as "".',
            )
        if self._joined.count:
            self._source.warn(
                "rows_joined",
                f"A quoted cell runs over lines that look like rows, from {self._joined}. If they "
                "are rows, remove the stray quotes.",
            )


def _parsing_bytes(block: TextBlock) -> int:
    return 8 * block.size


def _are_empty(column: pa.ChunkedArray) -> Flags:
    if is_coded(column):
        coded = column.combine_chunks()
        return _are_empty(pa.chunked_array([coded.dictionary])).take(coded.indices.to_numpy())
    return pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()


def _endless_quote(row: Row, longest: int) -> InvalidInput:
    return InvalidInput(
        "unclosed_quote",
        f"A quote that opens on line {row.line:,} ({quoted(row.lines[0])}) is not closed within "
        f"the {longest:,} characters that a row may have. Close it, or raise "
        "DAGFIT_MAX_ROW_LENGTH.",
        line=row.line,
        option="max_row_length",
    )


def _open_quote(row: Row) -> InvalidInput:
    return InvalidInput(
        "unclosed_quote",
        f"A quote that opens on line {row.line:,} ({quoted(row.lines[0])}) is not closed at the "
        'end of its cell. Close it, and write a quote inside a quoted cell as "".',
        line=row.line,
    )
