"""The table on a workbook's sheet: below its titles, and above its notes."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, islice, starmap, zip_longest
from typing import Any

import pyarrow as pa
from openpyxl.utils import get_column_letter

from engine.datasets.reading.declarations import refuse_stray_states_line
from engine.datasets.reading.footer import above_footer
from engine.datasets.reading.formats.workbook import Area, Sheet
from engine.datasets.reading.input_file import InputFile
from engine.datasets.reading.numbers.spellings import Form, forms_of
from engine.datasets.reading.raw_table import (
    Lines,
    RawTable,
    batched,
    check_filled,
    warn_of_blank_lines,
)
from engine.datasets.reading.text.fields import Row, extent
from engine.datasets.reading.text.header import Header, header_of
from engine.datasets.reading.text.layout import SAMPLE_ROWS, below_titles, warn_of_titles
from engine.datasets.reading.text.subheader import subheader_of
from engine.datasets.schemas import Mark
from engine.errors import InvalidInput, counted, quoted

_MARK_ROWS = 200
_SAMPLE_BYTES = 2**26
_FEWEST_SAMPLE_ROWS = 3
_BYTES_PER_CELL = 64
_SIGNATURE = re.compile(rb"(?s)PK\x03\x04.*?xl/(?:workbook|worksheets)")


def recognises(source: InputFile) -> bool:
    return bool(_SIGNATURE.match(source.head))


def read(source: InputFile) -> RawTable:
    sheet = Sheet(source)
    decimal = source.options.decimal or _mark_in_text(sheet, source)
    body = _Body(sheet, decimal, source)
    header = body.header
    refuse_stray_states_line(header.names[0])
    read: dict[str, Any] = {"sheet": sheet.name, "sheets": sheet.names}
    read |= {"header": header.present, "skip_rows": body.skipped}
    batches = above_footer(batched(body.rows(), len(header.names), source), source)
    declared, rows = body.subheader.by_column(header), sheet.listed_rows
    return RawTable(
        header.names, batches, read, decimal, header.unnamed, declared, expected_rows=rows
    )


def _first(rows: Iterator[Row], most: int, source: InputFile) -> list[Row]:
    """Fewer if they are large, counting each as wide as the widest."""
    first: list[Row] = []
    width = characters = 0
    for row in islice(rows, most):
        first.append(row)
        width, characters = max(width, len(row.cells)), characters + len(row.lines[0])
        size = _BYTES_PER_CELL * width * len(first) + 2 * characters
        source.effort.need(size, "first rows")
        if size > _SAMPLE_BYTES and len(first) >= _FEWEST_SAMPLE_ROWS:
            break
    return first


def _row(line: int, cells: list[str]) -> Row:
    return Row(line, cells, [",".join(cells)], True)


def _mark_in_text(sheet: Sheet, source: InputFile) -> Mark:
    """A comma if some column holds numbers as text, and they have decimal commas."""
    listed = starmap(_row, sheet.rows(".", to_the_end=False))
    rows = [row.cells for row in _first(listed, _MARK_ROWS, source) if row.line <= _MARK_ROWS]
    for column in zip_longest(*rows, fillvalue=""):
        if any("," in cell for cell in column):
            forms = Counter(forms_of(pa.array([c.strip() for c in column if c]))[0].tolist())
            if forms[Form.COMMA] and forms[Form.WORD] < forms.total() / 2 and not forms[Form.LIST]:
                source.warn(
                    "decimal_comma",
                    "In numbers that are stored as text, a comma was read as the decimal mark. If "
                    "it is not, give `decimal=point`.",
                    option="decimal",
                )
                return ","
    return "."


class _Body:
    def __init__(self, sheet: Sheet, decimal: Mark, source: InputFile) -> None:
        self.sheet, self._source = sheet, source
        skip = source.options.skip_rows
        settled = skip is not None or source.options.skip_footer is not None
        self._area = sheet.tables[0] if len(sheet.tables) == 1 else None
        self._bottom = self._area.bottom if self._area and not settled else math.inf
        self._wide: dict[int, list[Area]] = defaultdict(list)
        for area in sheet.merged:
            if area.right > area.left:
                self._wide[area.top].append(area)
        self._rest = (
            _row(line, cells[:size])
            for line, cells in sheet.rows(decimal)
            if line > (skip or 0) and (size := extent(cells))
        )
        self._sample = self._from_header(_first(self._rest, SAMPLE_ROWS, source))
        self.skipped = self._sample[0].line - 1
        width = max(len(row.cells) for row in self._sample)
        for row in self._sample:
            row.cells.extend([""] * (width - len(row.cells)))
        self.header: Header = header_of(self._sample, source)
        self.subheader = subheader_of(self._sample[1:] if self.header.present else [], source)
        self._above = self.header.present + self.subheader.rows

    def _from_header(self, rows: list[Row]) -> list[Row]:
        if not rows:
            raise InvalidInput(
                "empty_file",
                f"The sheet {quoted(self.sheet.name)} has no rows. Choose another with `sheet`.",
                option="sheet",
            )
        if len(self.sheet.tables) > 1:
            self._source.warn(
                "several_tables",
                f"The sheet has {len(self.sheet.tables)} tables, which were read as one. Give each "
                "a sheet of its own.",
            )
        if self._source.options.skip_rows is not None:
            return rows
        if self._area and (inside := [row for row in rows if row.line >= self._area.top]):
            warn_of_titles(rows, len(rows) - len(inside), self._source)
            return inside
        top = below_titles(rows, self._source)
        if self._source.options.header is not False and top + 2 < len(rows):
            top += self._is_of_groups(rows[top], rows[top + 1])
        warn_of_titles(rows, top, self._source)
        if top:
            self._qualify(rows[top].cells, rows[top - 1])
        return rows[top:]

    def _is_of_groups(self, row: Row, below: Row) -> bool:
        """Merged cells above names, such as `Before` above `low` and `high`."""
        spans = [(area, below.cells[area.left - 1 : area.right]) for area in self._wide[row.line]]
        return bool(spans) and all(
            len(names) > 1 and all(re.search(r"[^\W\d]", name) for name in names)
            for _, names in spans
        )

    def _qualify(self, names: list[str], groups: Row) -> None:
        """Names that repeat are told apart by the merged cell above them."""
        if len(set(filter(None, names))) < len(list(filter(None, names))):
            for area in self._wide[groups.line]:
                group = "".join(groups.cells[area.left - 1 : area.left]).strip()
                for at in range(area.left - 1, min(area.right, len(names))):
                    names[at] = f"{group} {names[at].strip()}"

    def rows(self) -> Iterator[list[str]]:
        fields, source = self.header.fields, self._source
        known, width = set(fields), fields[-1] + 1
        blank, notes = Lines(), Lines()
        line = self._sample[self._above - 1].line if self._above else self.skipped
        given = count = 0
        for row in chain(self._sample[self._above :], self._rest):
            blank.add(range(line + 1, row.line))
            line, filled = row.line, [at for at, cell in enumerate(row.cells) if cell.strip()]
            # Rows that a program appended are below the table too, but they are full.
            if line > self._bottom and len(filled) <= len(fields) / 2:
                notes.add([line])
                continue
            if not known.issuperset(filled):
                column = get_column_letter(max({*filled} - known) + 1)
                raise InvalidInput(
                    "unnamed_column",
                    f"Cell {column}{line} has a value, and its column has no name. Name that "
                    "column in the header.",
                    line=line,
                )
            given, count = given + len(filled), count + 1
            check_filled(given, count * len(fields))
            cells = row.cells + [""] * (width - len(row.cells))
            yield [cells[at] for at in fields]
        warn_of_blank_lines(blank, source)
        if notes.count:
            dropped = counted(notes.count, "row")
            source.warn(
                "notes_skipped",
                f"Skipped {dropped} of notes below the table: {notes}.",
                option="skip_footer",
            )
        if merged := [area for area in self.sheet.merged if area.top > self.skipped + 1]:
            source.warn(
                "merged_cells",
                f"The table has {counted(len(merged), 'merged cell')}, the first in row "
                f"{min(area.top for area in merged):,}. Each gives its value to all its rows, in "
                "its first column.",
            )
