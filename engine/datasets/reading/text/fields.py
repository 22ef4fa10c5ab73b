"""Splitting lines into fields with the standard library: slow, but it knows every line."""

import csv
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from engine.datasets.reading.input_file import LONGEST_ROW

csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_ROW))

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
    rows = ([cell.span() for cell in _CELLS[delimiter].finditer(line)] for line in lines)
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
        split = ["\t".join(line.split()) for line in lines]
    else:
        runs = _RUNS[delimiter]
        split = [runs.sub(lambda found: found[1] or "\t", line.strip()) for line in lines]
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
