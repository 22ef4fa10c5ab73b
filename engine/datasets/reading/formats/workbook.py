"""A sheet of an xlsx workbook as rows of text, as they look on the screen."""

import datetime
import weakref
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from defusedxml.ElementTree import XMLParser
from openpyxl import load_workbook
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import REL_NS
from openpyxl.xml.functions import fromstring

from engine.datasets.reading.foreign import unsupported
from engine.datasets.reading.formats.strict_xlsx import as_transitional, is_strict
from engine.datasets.reading.input_file import InputFile
from engine.datasets.schemas import Mark
from engine.errors import InvalidInput, TooLarge, listing, quoted, suggestion
from engine.labels import label_of

_MOST_ROWS = 2**20
_MOST_HELD_BYTES = 2**28


class Area(NamedTuple):
    """Columns and rows from 1, with both ends."""

    left: int
    top: int
    right: int
    bottom: int


class Sheet:
    """merged: the areas of merged cells. tables: those formatted as a table, without totals."""

    def __init__(self, source: InputFile) -> None:
        self._source = source
        with _refusing_damage():
            content = source.seekable()
            archive = zipfile.ZipFile(content)
            _check_size(archive, source)
            _refuse_other_documents(archive)
            if is_strict(archive):
                archive = zipfile.ZipFile(content := as_transitional(archive))
                weakref.finalize(self, content.close)
            book = load_workbook(content, read_only=True, data_only=True, keep_links=False)
            if not book.worksheets:
                raise InvalidInput("empty_file", "The workbook has no sheet of cells.")
            self.names = [sheet.title for sheet in book.worksheets]
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Writers get them wrong.
            self._sheet = self._chosen(book.worksheets)
            self.name: str = self._sheet.title
            self.merged = self._merged_areas(archive)
            self.tables = list(_tables(archive, self._sheet._worksheet_path))

    def rows(self, decimal: Mark) -> Iterator[tuple[int, list[str]]]:
        """Each row's number and cells. A merged cell's value is in all the rows that it spans."""
        waiting = sorted(self.merged, key=lambda area: -area.top)
        spanning: list[tuple[Area, str]] = []
        comma, size = decimal == ",", 0
        with _refusing_damage():
            for line, values in enumerate(self._sheet.iter_rows(values_only=True), 1):
                if line > _MOST_ROWS:
                    raise ValueError(f"more than {_MOST_ROWS:,} rows")
                cells = ["" if value is None else _label(value, comma) for value in values]
                while waiting and waiting[-1].top == line:
                    area = waiting.pop()
                    spanning.append((area, "".join(cells[area.left - 1 : area.left])))
                spanning = [(area, label) for area, label in spanning if line <= area.bottom]
                for area, label in spanning:
                    cells += [""] * (area.left - len(cells))
                    cells[area.left - 1] = label
                # Cells share their text, so a small file can hold a great deal of it.
                size += len(cells) + sum(map(len, cells))
                self._source.check_size(size)
                yield line, cells

    def _chosen(self, sheets: list[Any]) -> Any:
        wanted = self._source.options.sheet
        if wanted is None:
            used = [sheet for sheet in sheets if _has_cells(sheet)] or sheets
            used.sort(key=lambda sheet: (sheet.sheet_state != "visible", _is_cover(sheet)))
            if others := [sheet.title for sheet in used[1:]]:
                self._source.warn(
                    "other_sheets",
                    f"Read the sheet {quoted(used[0].title)} and not {listing(others)}. The "
                    "option `sheet` chooses another.",
                    option="sheet",
                )
            return used[0]
        choices = {str(at): sheet for at, sheet in enumerate(sheets, 1)}
        choices |= {sheet.title.strip().casefold(): sheet for sheet in sheets}
        if (chosen := choices.get(wanted.strip().casefold())) is None:
            raise InvalidInput(
                "unknown_sheet",
                f"The workbook has no sheet {quoted(wanted)}. {suggestion(wanted, self.names)}",
                option="sheet",
            )
        return chosen

    def _merged_areas(self, archive: zipfile.ZipFile) -> list[Area]:
        parser = XMLParser(target=(survey := _Survey()))
        with archive.open(self._sheet._worksheet_path) as part:
            while content := part.read(2**16):
                parser.feed(content)
        if survey.uncomputed:
            raise InvalidInput(
                "formula_without_value",
                f"The formula in cell {quoted(survey.uncomputed)} of {quoted(self.name)} was saved "
                "without its value. Open the workbook in a spreadsheet program, and save it again.",
            )
        if survey.results == {"0"}:
            self._source.warn(
                "formulas_all_zero",
                "Every formula's saved value is 0, as some programs write in place of the result. "
                "If so, open the workbook in a spreadsheet program, recalculate and save it.",
            )
        return survey.merged


class _Survey:
    """What openpyxl does not tell while it streams a sheet."""

    def __init__(self) -> None:
        self.merged: list[Area] = []
        self.uncomputed: str | None = None
        self.results: set[str] = set()
        """Up to two of the formulas' values."""
        self._cell: dict[str, str] = {}
        self._awaited = self._in_value = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition("}")[2]
        self._in_value = name in ("v", "t")
        if name == "c":
            self._cell = attributes
        elif name == "f":
            self._awaited = self._cell.get("t") != "str"  # Text may well be empty.
        elif name == "mergeCell":
            self.merged.append(_area(attributes["ref"]))

    def data(self, text: str) -> None:
        if self._awaited and self._in_value:
            self._awaited = False
            if len(self.results) < 2:
                self.results.add(text)

    def end(self, tag: str) -> None:
        if self._awaited and tag.endswith("}c"):
            self.uncomputed, self._awaited = self.uncomputed or self._cell.get("r", "?"), False


def _area(reference: str) -> Area:
    left, top, right, bottom = range_boundaries(reference)
    return Area(left or 1, top or 1, right or 1, bottom or _MOST_ROWS)


def _tables(archive: zipfile.ZipFile, path: str) -> Iterator[Area]:
    links = get_rels_path(path)  # type: ignore[no-untyped-call]
    if links not in archive.namelist():
        return
    for link in get_dependents(archive, links).find(f"{REL_NS}/table"):
        table = fromstring(archive.read(link.target))
        area = _area(table.attrib["ref"])
        if table.get("headerRowCount") != "0":
            yield area._replace(bottom=area.bottom - int(table.get("totalsRowCount") or 0))


def _refuse_other_documents(archive: zipfile.ZipFile) -> None:
    parts = archive.namelist()
    if "xl/workbook.bin" in parts:
        raise unsupported("a binary Excel workbook (xlsb)")
    if "[Content_Types].xml" not in parts:
        raise unsupported("a zip archive")


def _check_size(archive: zipfile.ZipFile, source: InputFile) -> None:
    """zipfile never gives more bytes than a part declares."""
    source.check_size(sum(part.file_size for part in archive.infolist()))
    for part in archive.infolist():
        held = part.filename.endswith((".xml", ".rels"))
        streamed = part.filename.startswith(("xl/worksheets/sheet", "xl/pivotCache/"))
        if held and not streamed and part.file_size > _MOST_HELD_BYTES:
            raise TooLarge(
                "workbook_too_large",
                f"The workbook's {quoted(part.filename)} is read whole, and is over "
                f"{_MOST_HELD_BYTES:,} bytes. Save the sheet as CSV, which streams.",
            )


def _has_cells(sheet: Any) -> bool:
    rows = sheet.iter_rows(max_row=_MOST_ROWS, values_only=True)
    return any(value is not None for row in rows for value in row)


def _is_cover(sheet: Any) -> bool:
    """A few lines of text, where a table has several rows of several cells."""
    rows = sheet.iter_rows(max_row=100, values_only=True)
    sizes = [sum(value is not None for value in row) for row in rows]
    return sum(size > 1 for size in sizes) < 2 and sum(sizes) < 10


def _label(value: object, comma: bool) -> str:
    """`comma`: numbers are spelt as those that were typed as text are said to be."""
    if isinstance(value, str):
        # Control characters are saved as `_x000D_`.
        return unescape(value).replace("\0", "") if "_x00" in value else value
    if isinstance(value, int | float):
        return label_of(value).replace(".", ",") if comma else label_of(value)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (InvalidInput, TooLarge, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error of its own for a malformed part.
        raise InvalidInput(
            "damaged_xlsx",
            f"The file cannot be read as a workbook ({quoted(ascii(str(error))[1:-1])}). Upload it "
            "again; with curl, use --data-binary, because -d changes the bytes.",
        ) from None
