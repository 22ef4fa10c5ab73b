"""The sheet of an xlsx workbook that is to be read."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from openpyxl.utils import range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from engine.datasets.reading.formats.xlsx_cells import MOST_ROWS, CellReader
from engine.datasets.reading.formats.xlsx_package import (
    START,
    TEXT,
    Link,
    Package,
    refusing_damage,
    too_large,
)
from engine.datasets.reading.input_file import InputFile
from engine.datasets.schemas import Mark
from engine.errors import InvalidInput, listing, quoted, suggestion

_MOST_SHEETS = 10_000
_LONGEST_TITLE = 200
_ROWS_OF_A_COVER = 100


class Area(NamedTuple):
    """Columns and rows from 1, with both ends."""

    left: int
    top: int
    right: int
    bottom: int


class _Tab(NamedTuple):
    title: str
    path: str
    visible: bool


class Sheet:
    """merged: the areas of merged cells. tables: those formatted as a table, without totals."""

    def __init__(self, source: InputFile) -> None:
        self._source = source
        self.merged: list[Area] = []
        self.listed_rows = 0
        with refusing_damage():
            self._package = Package(source)
            tabs = self._open_book()
            self.names = [tab.title for tab in tabs]
            self.name, self._path, _ = self._chosen(tabs)
            self._survey()
            self.tables = list(self._tables())

    def rows(self, decimal: Mark, to_the_end: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Each row's number and cells. A merged cell's value is in all the rows that it spans."""
        waiting = sorted(self.merged, key=lambda area: -area.top)
        spanning: list[tuple[Area, str]] = []
        with refusing_damage():
            listed = self._cells.rows(self._path, decimal == ",", to_the_end)
            for line, cells in _without_gaps(listed) if waiting else listed:
                while waiting and waiting[-1].top <= line:
                    area = waiting.pop()
                    spanning.append((area, "".join(cells[area.left - 1 : area.left])))
                spanning = [(area, label) for area, label in spanning if line <= area.bottom]
                for area, label in spanning:
                    cells += [""] * (area.left - len(cells))
                    cells[area.left - 1] = label
                if spanning:
                    self._source.effort.spend((len(cells) + 3 * len(spanning)) * 2e-7)
                    self._source.check_row(sum(map(len, cells)), f"Row {line:,}", line=line)
                yield line, cells

    def _open_book(self) -> list[_Tab]:
        package = self._package
        book = _linked(package.links(""), "officeDocument", "xl/workbook.xml")
        links, epoch, tabs = package.links(book), WINDOWS_EPOCH, []
        for kind, tag, about in package.events(book):
            if kind == START and tag == "workbookPr" and about.get("date1904") in ("1", "true"):
                epoch = MAC_EPOCH
            elif kind == START and tag == "sheet":
                link = next((links.get(about[key]) for key in about if key.endswith(":id")), None)
                if link and link.kind != "chartsheet":
                    visible = about.get("state", "visible") == "visible"
                    tabs.append(_Tab(about["name"][:_LONGEST_TITLE], link.path, visible))
                if len(tabs) > _MOST_SHEETS:
                    raise too_large(f"over {_MOST_SHEETS:,} sheets")
        if not tabs:
            raise InvalidInput("empty_file", "The workbook has no sheet of cells.")
        strings = _linked(links, "sharedStrings", "xl/sharedStrings.xml")
        styles = _linked(links, "styles", "xl/styles.xml")
        self._cells = CellReader(package, self._source, strings, styles, epoch)
        return tabs

    def _chosen(self, tabs: list[_Tab]) -> _Tab:
        wanted = self._source.options.sheet
        if wanted is None:
            if len(tabs) == 1:
                return tabs[0]
            used = [tab for tab in tabs if any(cells for _, cells in self._glance(tab))] or tabs
            used.sort(key=lambda tab: (not tab.visible, self._is_cover(tab)))
            if others := [tab.title for tab in used[1:]]:
                self._source.warn(
                    "other_sheets",
                    f"Read the sheet {quoted(used[0].title)} and not {listing(others)}. The "
                    "option `sheet` chooses another.",
                    option="sheet",
                )
            return used[0]
        choices = {str(at): tab for at, tab in enumerate(tabs, 1)}
        choices |= {tab.title.strip().casefold(): tab for tab in tabs}
        if (chosen := choices.get(wanted.strip().casefold())) is None:
            raise InvalidInput(
                "unknown_sheet",
                f"The workbook has no sheet {quoted(wanted)}. {suggestion(wanted, self.names)}",
                option="sheet",
            )
        return chosen

    def _glance(self, tab: _Tab) -> Iterator[tuple[int, list[str]]]:
        return self._cells.rows(tab.path, comma=False, to_the_end=False)

    def _is_cover(self, tab: _Tab) -> bool:
        """A few lines of text, where a table has several rows of several cells."""
        rows = takewhile(lambda row: row[0] <= _ROWS_OF_A_COVER, self._glance(tab))
        sizes = [sum(map(bool, cells)) for _, cells in rows]
        return sum(size > 1 for size in sizes) < 2 and sum(sizes) < 10

    def _survey(self) -> None:
        """For what must be known before the first row: merged cells are listed after the last."""
        cell: dict[str, str] = {}
        results: set[str] = set()
        awaited = in_value = False
        length, longest = 0, self._source.limits.max_row_length
        for kind, tag, about in self._package.events(self._path):
            if kind == START:
                in_value = tag in ("v", "t")
                if tag == "c":
                    cell, length = about, 0
                elif tag == "f":
                    awaited = cell.get("t") != "str"  # Text may well be empty.
                elif tag == "row":
                    self.listed_rows += 1
                elif tag == "mergeCell":
                    self._source.effort.spend(5e-6)
                    self._source.effort.hold(200)
                    self.merged.append(_area(about["ref"]))
            elif kind == TEXT:
                if in_value and (length := length + len(about)) > longest:
                    self._source.check_row(length, f"The cell {quoted(cell.get('r', '?'))}")
                if awaited and in_value:
                    awaited = False
                    if len(results) < 2:
                        results.add(about)
            elif awaited and tag == "c":
                raise _never_computed(cell.get("r", "?"), self.name)
            else:
                in_value = False
        if results == {"0"}:
            self._source.warn(
                "formulas_all_zero",
                "Every formula's saved value is 0, as some programs write in place of the result. "
                "If so, open the workbook in a spreadsheet program, recalculate and save it.",
            )

    def _tables(self) -> Iterator[Area]:
        for link in self._package.links(self._path).values():
            if link.kind == "table":
                _, _, table = next(self._package.events(link.path, to_the_end=False))
                area = _area(table["ref"])
                if table.get("headerRowCount") != "0":
                    yield area._replace(bottom=area.bottom - int(table.get("totalsRowCount") or 0))


def _linked(links: dict[str, Link], kind: str, usual: str) -> str:
    return next((link.path for link in links.values() if link.kind == kind), usual)


def _without_gaps(rows: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    last = 0
    for line, cells in rows:
        yield from ((absent, []) for absent in range(last + 1, line))
        yield (last := line), cells


def _area(reference: str) -> Area:
    left, top, right, bottom = range_boundaries(reference)
    return Area(left or 1, top or 1, right or 1, bottom or MOST_ROWS)


def _never_computed(cell: str, sheet: str) -> InvalidInput:
    return InvalidInput(
        "formula_without_value",
        f"The formula in cell {quoted(cell)} of {quoted(sheet)} was saved without its value. Open "
        "the workbook in a spreadsheet program, and save it again.",
    )
