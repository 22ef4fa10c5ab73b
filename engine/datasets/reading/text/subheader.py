"""Lines between the header and the rows: dashes, units, or each column's number of states."""

import re
from typing import NamedTuple

from engine.datasets.reading.declarations import Declared
from engine.datasets.reading.input_file import InputFile
from engine.datasets.reading.text.fields import Row, extent
from engine.datasets.reading.text.header import Header, holds_numbers
from engine.errors import quoted

_RULE = re.compile(r"[-=+:|,;\s]+")
_DASH = re.compile(r"[-–—−]+")
_BRACKETED = re.compile(r"[(\[][\d.,]*+[^\d.,].*[)\]]")
_FIGURE = re.compile(r"\W*\d")
# Units that start as a number does, and those that are known even if every column has the same.
_UNIT = re.compile(
    r"1/[^\W\d]\S*|[x×]?10[\^*]-?\d+/\S+|%|°[CFK]?|[kcmµμn]?[mgsLlV](?:/\w+)?|[kM]?(?:Pa|Hz|W)|pp[mb]"
)
_DATE_FORM = re.compile(r"(?i:(?:yy|yyyy|mm|dd|hh|ss)(?:[-/.: ](?:yy|yyyy|mm|dd|hh|ss))+)")
_ENOUGH_ROWS = 3


class Subheader(NamedTuple):
    """rows: how many are no data. declared: what they say of every column."""

    rows: int
    declared: Declared | None = None

    def by_column(self, header: Header) -> dict[int, Declared]:
        return dict.fromkeys(range(len(header.names)), self.declared) if self.declared else {}


def subheader_of(rows: list[Row], source: InputFile) -> Subheader:
    """rows: the first that are below the header."""
    skipped = int(_skips_rule(rows, source))
    if source.options.skip_rows is not None:
        return Subheader(skipped)
    if _skips_state_counts(rows[skipped:], source):
        return Subheader(skipped + 1, Declared("states"))
    if _skips_units(rows[skipped:], source):
        skipped += 1 + _skips_rule(rows[skipped + 1 :], source)
    return Subheader(skipped)


def _skips_rule(rows: list[Row], source: InputFile) -> bool:
    """Markdown and database consoles underline the header. A dash that recurs is a cell."""
    if not rows or not _RULE.fullmatch(line := rows[0].lines[0]):
        return False
    cells = list(_filled(rows[0]).values())
    dashes = set(cells)
    if "---" not in line and (
        source.options.skip_rows is not None
        or len(cells) < 2
        or len(rows) <= _ENOUGH_ROWS
        or dashes.intersection(source.options.markers)
        or any(cell.strip() in dashes for row in rows[1:] for cell in row.cells)
    ):
        return False
    source.warn("rule_skipped", f"Skipped the dashes on line {rows[0].line:,}.", line=rows[0].line)
    return True


def _skips_units(rows: list[Row], source: InputFile) -> bool:
    """Words that stand only above numbers. A dash is for a column that has no unit."""
    if len(rows) < 2:
        return False
    below, markers, cells = (
        [row.cells for row in rows[1:]],
        source.options.markers,
        _filled(rows[0]),
    )
    units = {at: cell for at, cell in cells.items() if not _DASH.fullmatch(cell)}
    known = any(_BRACKETED.fullmatch(cell) for cell in units.values())
    known |= len(cells) > 1 and all(map(_UNIT.fullmatch, units.values()))
    if not units or not (known or (len(below) >= _ENOUGH_ROWS and len(set(cells.values())) > 1)):
        return False
    if len(below) < _ENOUGH_ROWS and not any(holds_numbers(at, below, markers) for at in units):
        return False
    for at, cell in units.items():
        heads = holds_numbers(at, below, markers) or _BRACKETED.fullmatch(cell)
        recurs = any(at < len(row) and row[at].strip() == cell for row in below)
        figure = _FIGURE.match(cell) and not _UNIT.fullmatch(cell)
        if not (heads or _DATE_FORM.fullmatch(cell)) or recurs or cell in markers or figure:
            return False
    _warn("units_skipped", "units", rows[0], source)
    return True


def _skips_state_counts(rows: list[Row], source: InputFile) -> bool:
    """GOBNILP and its peers give each column's number of states k, above codes from 0 to k − 1."""
    if len(rows) < 2:
        return False
    counts = [cell.strip() for cell in rows[0].cells[: extent(rows[0].cells)]]
    if len(counts) < 2 or not all(map(_is_count, counts)):
        return False
    markers = source.options.markers
    reached = repeating = 0
    for at, count in enumerate(map(int, counts)):
        cells = [row.cells[at].strip() for row in rows[1:] if at < len(row.cells)]
        labels = set(cells).difference(markers)
        if not labels or not all(map(_is_count, labels)):
            return False
        if (largest := max(map(int, labels))) >= count:
            return False
        reached += largest == count - 1 and "0" in labels
        repeating += len(labels) < len(cells)
    if reached < len(counts) / 2:
        return False
    if len(rows) <= _ENOUGH_ROWS or repeating < len(counts) / 2:
        if all(int(count) > 1 for count in counts):
            _doubt_state_counts(rows[0], source)
        return False
    _warn("state_counts_skipped", "each column's number of states", rows[0], source)
    return True


def _doubt_state_counts(row: Row, source: InputFile) -> None:
    source.warn(
        "possible_state_counts",
        f"Line {row.line:,} ({quoted(row.lines[0])}) was read as data, but it may give each "
        "column's number of states. If so, remove it.",
        line=row.line,
    )


def _is_count(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 6


def _filled(row: Row) -> dict[int, str]:
    return {at: cell.strip() for at, cell in enumerate(row.cells) if cell.strip()}


def _warn(code: str, content: str, row: Row, source: InputFile) -> None:
    source.warn(
        code,
        f"Skipped line {row.line:,} ({quoted(row.lines[0])}), which seems to give {content}. If it "
        "is data, give `skip_rows`, even as 0.",
        line=row.line,
        option="skip_rows",
    )
