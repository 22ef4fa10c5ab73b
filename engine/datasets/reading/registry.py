"""The formats that are read, and how a file finds its own."""

from collections.abc import Callable
from typing import NamedTuple

from engine.datasets.reading import unsupported
from engine.datasets.reading.declarations import refuse_stray_states_line
from engine.datasets.reading.formats import arff, json_lines, json_records, parquet, xlsx
from engine.datasets.reading.input_file import InputFile
from engine.datasets.reading.raw_table import RawTable
from engine.datasets.reading.text import delimited
from engine.datasets.schemas import UploadOptions
from engine.errors import InvalidInput, quoted, suggestion


class TableFormat(NamedTuple):
    recognises: Callable[[InputFile], bool]
    read: Callable[[InputFile], RawTable]
    options: tuple[str, ...]
    """Those it takes, of the options that not every format does."""


_GRID = ("decimal", "header", "columns", "skip_rows", "skip_footer")
_BINARY = {
    "parquet": TableFormat(parquet.recognises, parquet.read, ("columns",)),
    "xlsx": TableFormat(xlsx.recognises, xlsx.read, (*_GRID, "sheet")),
}
# Tried in order, so delimited text comes last.
FORMATS = _BINARY | {
    "arff": TableFormat(arff.recognises, arff.read, ("encoding", "columns")),
    "jsonl": TableFormat(json_lines.recognises, json_lines.read, ("encoding",)),
    "json": TableFormat(json_records.recognises, json_records.read, ("encoding",)),
    "csv": TableFormat(
        delimited.recognises, delimited.read, (*_GRID, "encoding", "delimiter", "quote")
    ),
}
_OTHER_NAMES = {"tsv": "csv", "txt": "csv", "ndjson": "jsonl", "excel": "xlsx", "xlsm": "xlsx"}


def format_of(source: InputFile) -> str:
    """The format that the user named, or else the first that recognises the content."""
    named = (source.options.format or "").lower()
    named = _OTHER_NAMES.get(named, named)
    if named and named not in FORMATS:
        raise InvalidInput(
            "unknown_format",
            f"{quoted(named)} is not a table format. {suggestion(named, FORMATS)}",
            option="format",
        )
    binary = next((name for name, format in _BINARY.items() if format.recognises(source)), None)
    if not binary:
        unsupported.refuse(source)
    elif named not in ("", binary):
        raise InvalidInput(
            "wrong_format",
            f"The file is {binary}, not {named}. Leave out `format`.",
            option="format",
        )
    name = named or next(name for name, format in FORMATS.items() if format.recognises(source))
    _check_options(name, source.options)
    if name not in _BINARY and not source.options.skip_rows:
        refuse_stray_states_line(source.opening)
    return name


def _check_options(name: str, options: UploadOptions) -> None:
    """An option that would have no effect is refused, unless it says what is so anyway."""
    usual = {"decimal": ".", "header": True, "skip_rows": 0, "skip_footer": 0, "encoding": "utf-8"}
    for option in (*_GRID, "encoding", "delimiter", "quote", "sheet"):
        given = getattr(options, option) not in (None, usual.get(option))
        if given and option not in FORMATS[name].options:
            raise InvalidInput(
                "option_not_for_format",
                f"The file is {name}, where the option `{option}` has no meaning. Leave it out.",
                option=option,
            )
