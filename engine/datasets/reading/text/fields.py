"""Splitting lines into fields with the standard library: slow, but it knows every line."""

import csv
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from engine.datasets.reading.input_file import ReadingContext
from engine.errors import InvalidInput

csv.field_size_limit(2**31 - 1)  # A row's length is checked before it is split.

SPACES = " "
GAPS = "  "
"""Runs of two or more spaces, between cells that may hold single ones."""

_QUOTED = r'(?<!\S)("(?:[^"\n]|"")*+")|'
_RUNS = {SPACES: re.compile(_QUOTED + r"[ \t]+"), GAPS: re.compile(_QUOTED + r"[ \t]{2,}|\t")}
_CELLS = {
    SPACES: re.compile(r'"(?:[^"]|"")*+"|[^ ]+'),
    GAPS: re.compile(r'"(?:[^"]|"")*+"|[^ ]+(?: [^ ]+)*+'),
}
_END = "\0"
_MOST_FIELDS = 2**19
"""Whatever the limit on columns is. A line is not split much further than that."""
_SPARE_FIELDS = 2**14
"""A spreadsheet may write all its empty columns."""


Span = tuple[int, int]


class Row(NamedTuple):
    line: int
    cells: list[str]
    lines: list[str]
    """As written, without line ends. More than one if a quoted cell spans them."""
    closed: bool
    """False if the text ended inside quotes."""


def separator_of(delimiter: str) -> str:
    """The character between the fields of `unaligned` text."""
    return "\t" if delimiter in _RUNS else delimiter


def spans_of(text: str, delimiter: str, width: int) -> list[Span]:
    """Where each column stands in the lines, if they are so aligned that none touches another."""
    if delimiter not in _RUNS or GAPS not in text or "\t" in text:
        return []
    lines = text.split("\n", 1000)[:-1]
    found = (islice(_CELLS[delimiter].finditer(line), width + 1) for line in lines)
    rows = ([cell.span() for cell in cells] for cells in found)
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    spans = [(min(cells)[0], max(end for _, end in cells)) for cells in columns]
    return spans if all(left[1] < right[0] for left, right in pairwise(spans)) else []


def _placed(line: str, delimiter: str, spans: Sequence[Span]) -> str | None:
    """A line with empty cells, if each of its others stands under just one column."""
    cells = [""] * len(spans)
    for cell in _CELLS[delimiter].finditer(line):
        at = bisect_right(spans, cell.start(), key=lambda span: span[1])
        under = [start for start, _ in spans[at : at + 2] if start < cell.end()]
        if len(under) != 1 or cells[at]:
            return None
        cells[at] = cell[0]
    return "\t".join(cells)


def unaligned(text: str, delimiter: str, spans: Sequence[Span] = ()) -> str:
    """Columns aligned by spaces become tab-separated. Other text stays as it is."""
    if delimiter not in _RUNS:
        return text
    lines = text.split("\n")
    if delimiter == SPACES and '"' not in text:
        split = ["\t".join(line.split(None, _MOST_FIELDS)) for line in lines]
    else:
        runs, most = _RUNS[delimiter], 2 * _MOST_FIELDS
        split = [runs.sub(lambda found: found[1] or "\t", line.strip(), most) for line in lines]
    for at, line in enumerate(split if spans else ()):
        if line and line.count("\t") < len(spans) - 1:
            split[at] = _placed(lines[at], delimiter, spans) or line
    return "\n".join(split)


def rows_of(text: str, separator: str, first_line: int) -> Iterator[Row]:
    """The rows of whole lines of text."""
    lines = text.split("\n")[:-1]
    # The extra line is swallowed only by a quote that is still open.
    ended = (line + "\n" for line in [*lines, _END])
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True)
    start = 0
    for cells in reader:
        if start == len(lines):
            return
        end = reader.line_num
        yield Row(first_line + start, cells, lines[start:end], end <= len(lines))
        start = end


def most_fields(source: ReadingContext) -> int:
    return min(source.limits.max_columns + _SPARE_FIELDS, _MOST_FIELDS)


def too_many_fields(row: Row, source: ReadingContext) -> InvalidInput:
    return InvalidInput(
        "too_many_columns",
        f"Line {row.line:,} has {len(row.cells):,} fields, and the limit is "
        f"{source.limits.max_columns:,} columns. Put each row on a line of its own, or raise "
        "DAGFIT_MAX_COLUMNS.",
        line=row.line,
        option="max_columns",
    )


def extent(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    size = len(cells)
    while size and not cells[size - 1].strip():
        size -= 1
    return size


def is_well_quoted(row: Row, separator: str) -> bool:
    """Whether every quote that opens a cell is closed at the end of that cell."""
    mark = re.escape(separator)
    cell = rf' *+(?:"(?:[^"]++|"")*+" *+|(?!")[^{mark}\n]*+)'
    return bool(re.fullmatch(rf"{cell}(?:{mark}{cell})*+", "\n".join(row.lines)))
