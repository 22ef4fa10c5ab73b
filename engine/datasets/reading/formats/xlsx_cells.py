"""The cells of a workbook's sheets as text, as they look on the screen."""

import datetime
from array import array
from collections.abc import Iterator
from functools import lru_cache

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.utils.escape import unescape

from engine.datasets.reading.formats.xlsx_package import (
    END,
    START,
    TEXT,
    Event,
    Package,
    too_large,
)
from engine.datasets.reading.input_file import InputFile
from engine.labels import label_of

MOST_ROWS = 2**20
_MOST_COLUMNS = 18_278
"""Up to ZZZ."""
_MOST_SHARED_BYTES = 2**28
_LONGEST_FORMAT = 255
_NUMBER, _DATE, _DURATION = range(3)


class CellReader:
    """strings, styles: the paths of those parts. epoch: the day that dates count from."""

    def __init__(
        self,
        package: Package,
        source: InputFile,
        strings: str,
        styles: str,
        epoch: datetime.datetime,
    ) -> None:
        self._package, self._source, self._epoch = package, source, epoch
        # End to end, since millions of Python strings would take several times the memory.
        self._shared, self._shared_ends = bytearray(), array("I", [0])
        self._meanings = bytearray()
        """What a number is, by the cell's style."""
        if strings in package:
            self._read_strings(strings)
        if styles in package:
            self._read_styles(styles)

    def rows(self, path: str, comma: bool, to_the_end: bool) -> Iterator[tuple[int, list[str]]]:
        """The number of each row that the sheet lists, and its cells up to the last that is filled.

        comma: numbers are spelt as those that were typed as text are said to be.
        """
        events, line, last = self._package.events(path, to_the_end), 0, 0
        for kind, tag, about in _inside(events, "sheetData"):
            if kind == START and tag == "row":
                line = int(float(about["r"])) if "r" in about else line + 1
                if line > MOST_ROWS:
                    raise ValueError(f"more than {MOST_ROWS:,} rows")
                cells = self._row(events, line, comma)
                if line > last:
                    yield (last := line), cells
                elif cells:
                    raise ValueError(f"row {line:,} is out of order")

    def _row(self, events: Iterator[Event], line: int, comma: bool) -> list[str]:
        cells: list[str] = []
        column = length = 0
        for kind, tag, about in events:
            if kind == START and tag == "c":
                place = about.get("r")
                column = _column_of(place.rstrip("0123456789")) if place else column + 1
                if column > _MOST_COLUMNS:
                    raise ValueError(f"row {line:,} has more than {_MOST_COLUMNS:,} cells")
                holder = "t" if about.get("t") == "inlineStr" else "v"
                if text := self._text(events, "c", holder, line):
                    label = self._label(text, about, comma)
                    if (length := length + len(label)) > self._source.limits.max_row_length:
                        self._source.check_row(length, f"Row {line:,}", line=line)
                    if column > len(cells):
                        cells += [""] * (column - len(cells))
                    cells[column - 1] = label
            elif kind == END and tag == "row":
                break
        # Cells share their text and leave gaps, so little XML can stand for a long row.
        self._source.effort.spend(len(cells) * 2e-7 + length * 2e-9)
        return cells

    def _text(self, events: Iterator[Event], element: str, holder: str, line: int | None) -> str:
        """All that its `holder` elements hold up to its end, but for hints at pronunciation."""
        text, wanted, hint = "", False, False
        for kind, tag, content in events:
            if kind == TEXT:
                if wanted:
                    text += content
                    if len(text) > self._source.limits.max_row_length:
                        what = f"A cell in row {line:,}" if line else "The text of a cell"
                        self._source.check_row(len(text), what, line=line)
            elif tag == holder:
                wanted = kind == START and not hint
            elif tag == element:
                break
            elif tag == "rPh":
                hint = kind == START
        return text

    def _label(self, text: str, cell: dict[str, str], comma: bool) -> str:
        kind = cell.get("t", "n")
        if kind == "s":
            if not 0 <= (at := int(text)) < len(self._shared_ends) - 1:
                raise ValueError(f"there is no shared text {at}")
            return self._shared[self._shared_ends[at] : self._shared_ends[at + 1]].decode()
        if kind == "n":
            number = float(text) if "." in text or "e" in text or "E" in text else int(text)
            style = int(cell.get("s") or 0)
            if 0 <= style < len(self._meanings) and (meaning := self._meanings[style]):
                try:
                    return _of_time(from_excel(number, self._epoch, meaning == _DURATION))
                except (OverflowError, ValueError):
                    return "#VALUE!"
            return label_of(number).replace(".", ",") if comma else label_of(number)
        if kind == "b":
            return label_of(bool(int(text)))
        return _of_time(from_ISO8601(text)) if kind == "d" else _unescaped(text)

    def _read_strings(self, path: str) -> None:
        events, size = self._package.events(path), self._package.size(path)
        self._source.effort.need(min(size, _MOST_SHARED_BYTES), "shared text")
        for kind, tag, _ in events:
            if kind == START and tag == "si":
                text = self._text(events, "si", "t", None).replace("x005F_", "")
                self._shared += _unescaped(text).encode()
                self._shared_ends.append(len(self._shared))
                if len(self._shared) + 4 * len(self._shared_ends) > _MOST_SHARED_BYTES:
                    raise too_large(f"over {_MOST_SHARED_BYTES:,} bytes of text, which is held")

    def _read_styles(self, path: str) -> None:
        by_format = {id: _meaning(code) for id, code in BUILTIN_FORMATS.items()}
        formats, events = array("I"), self._package.events(path)
        for kind, tag, _ in events:
            if kind == START and tag == "numFmts":
                for about in _starts(events, "numFmt", tag):
                    self._source.effort.spend(1e-4)
                    code = about.get("formatCode", "")[:_LONGEST_FORMAT]
                    by_format[int(about["numFmtId"])] = _meaning(code)
            elif kind == START and tag == "cellXfs":
                ids = (int(about.get("numFmtId") or 0) for about in _starts(events, "xf", tag))
                formats.extend(max(id, 0) for id in ids)
        self._meanings = bytearray(by_format.get(id, _NUMBER) for id in formats)


def _inside(events: Iterator[Event], element: str) -> Iterator[Event]:
    """It goes on to the end of the part, which may be damaged."""
    inside = False
    for event in events:
        if event[1] == element:
            inside = event[0] == START
        elif inside:
            yield event


def _starts(events: Iterator[Event], element: str, parent: str) -> Iterator[dict[str, str]]:
    """The attributes of each such element, up to the end of their parent."""
    for kind, tag, about in events:
        if tag == parent:
            return
        if kind == START and tag == element:
            yield about


@lru_cache(_MOST_COLUMNS)
def _column_of(letters: str) -> int:
    return column_index_from_string(letters)


def _meaning(code: str) -> int:
    if not is_date_format(code):
        return _NUMBER
    return _DURATION if is_timedelta_format(code) else _DATE


def _unescaped(text: str) -> str:
    """Control characters are saved as `_x000D_`."""
    if "_x00" not in text:
        return text
    return unescape(text).replace("\0", "").encode("utf-16", "surrogatepass").decode("utf-16")


def _of_time(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value).removesuffix(" 00:00:00")
