"""The columns of delimited text: which fields they are, and what they are called."""

from typing import NamedTuple

from engine.datasets.reading.input_file import InputFile
from engine.datasets.reading.numbers.spellings import is_number
from engine.datasets.reading.raw_table import check_names, check_width, wrong_column_count
from engine.datasets.reading.text.fields import Row, extent
from engine.errors import InvalidInput, counted, listing, quoted

_WITHOUT_HEADER = "give `header=false`, and names with `columns` if you have them"


class Header(NamedTuple):
    present: bool
    names: list[str]
    fields: list[int]
    """The position in a line of each named column. Other fields must be empty."""
    unnamed: set[int]


def header_of(sample: list[Row], source: InputFile) -> Header:
    given = source.options.columns
    check_width(extent(sample[0].cells), source)
    first = [cell.strip() for cell in sample[0].cells]
    present = _has_header(first, sample, source)
    rows = [row.cells for row in sample[present:]]
    if not present:
        first = [""] * (len(given) if given else len(first))
    elif _has_row_names(first, sample[1:]):
        first = ["", *first]
    if given and (not present or len(given) == len(first)):
        first = [*given, *first[len(given) :]]
    used = set() if all(first) else _used_fields(rows)
    fields = [at for at, name in enumerate(first) if name or at in used]
    if not present:
        fields = list(range(max(fields, default=0) + 1))
    names = [first[at] for at in fields]
    if given:
        width = len(names) if present else max(map(extent, rows))
        if not width <= len(given) <= (width if present else max(map(len, rows))):
            raise wrong_column_count(len(given), width)
        names = given if present else names
    check_width(len(names), source)
    if dropped := len(first) - len(fields):
        source.warn(
            "empty_columns", f"Dropped {counted(dropped, 'column')} with no name and no values."
        )
    if len(names) == 1 and not source.options.delimiter and set(names[0]) & set(",;:|\t"):
        source.warn(
            "one_column",
            f"The file was read as one column, {quoted(names[0])}. If it has more, give "
            "`delimiter`, or remove the quotes around its lines.",
            option="delimiter",
        )
    unnamed = {at for at, name in enumerate(names) if not name} if present else set()
    names = [name or f"column_{at + 1}" for at, name in enumerate(names)]
    check_names(
        names,
        "Rename them in the file, or give `header=true` and all the names with `columns`. If the "
        f"first row is data, {_WITHOUT_HEADER}.",
        option="header",
    )
    return Header(present, names, fields, unnamed)


def _used_fields(rows: list[list[str]]) -> set[int]:
    return {at for cells in rows for at, cell in enumerate(cells) if cell.strip()}


def _has_row_names(names: list[str], rows: list[Row]) -> bool:
    """R and pandas print a row's number in front of it, with no place for it in the header."""
    if not rows or any(len(row.cells) != len(names) + 1 for row in rows):
        return False
    numbered = [row.cells[0] for row in rows]
    if all(row.lines[0].startswith('"') for row in rows):
        return len(set(numbered)) == len(rows) > 1 and all(map(str.isdigit, numbered))
    return "\t" in rows[0].lines[0] and numbered == [str(at) for at in range(len(rows))]


def _has_header(first: list[str], sample: list[Row], source: InputFile) -> bool:
    options = source.options
    if options.header is not None:
        return options.header
    if options.columns == first[: extent(first)]:
        return True
    rows = [row.cells for row in sample[1:200]]
    markers = options.markers
    words = [at for at, cell in enumerate(first) if cell not in markers]
    names_numbers = any(
        holds_numbers(at, rows, markers) for at in words if not is_number(first[at])
    )
    line = f"Line {sample[0].line:,} ({quoted(sample[0].lines[0])})"
    if options.columns:
        if names_numbers:
            raise InvalidInput(
                "header_unclear",
                f"{line} looks like a header, but `columns` is for a file without one. Give "
                "`header=true` to replace its names, or `header=false` to keep it as a row.",
                option="header",
            )
        source.warn(
            "header_guessed",
            f"{line} was read as data, because `columns` is given. If it is a header, add "
            "`header=true`.",
            option="header",
        )
        return False
    if not names_numbers and (cause := _sign_of_data(first, rows, markers)):
        raise InvalidInput(
            "header_unclear",
            f"{line} looks like data, not a header: {cause}. If the file has no header, "
            f"{_WITHOUT_HEADER}. If these are the names, give `header=true`.",
            option="header",
        )
    return True


def holds_numbers(field: int, rows: list[list[str]], markers: tuple[str, ...]) -> bool:
    cells = [cells[field].strip() for cells in rows[:20] if field < len(cells)]
    numbers = [is_number(cell) for cell in cells if cell not in markers]
    return sum(numbers) > len(numbers) / 2


def _sign_of_data(first: list[str], rows: list[list[str]], markers: tuple[str, ...]) -> str | None:
    numbers = [c for at, c in enumerate(first) if is_number(c) and holds_numbers(at, rows, markers)]
    if numbers:
        return f"it has {listing(numbers, 3)} above other numbers"
    named = [at for at, name in enumerate(first) if name]
    recurring = [
        first[at]
        for at in named
        if any(at < len(cells) and cells[at].strip() == first[at] for cells in rows)
    ]
    if len(recurring) > len(named) / 2:
        return f"the rows below it also hold {listing(recurring, 3)}"
    return None
