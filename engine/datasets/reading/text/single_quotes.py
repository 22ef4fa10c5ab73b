"""Cells in single quotes, as Weka, SQL and Python write them. They are given double quotes."""

import re
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from engine.datasets.reading.text.fields import separator_of

_ESCAPE = re.compile(r"''|\\['\"\\%]")


def _ends(delimiter: str) -> str:
    """The characters that end a cell, for a character class."""
    return r" \t\n" if separator_of(delimiter) != delimiter else rf"\x{ord(delimiter):02x}\n"


def _start(delimiter: str) -> str:
    ends = _ends(delimiter)
    return rf"(?<![^{ends}])" + ("" if " " in ends else " *+")


@cache
def _quoted_cell(delimiter: str) -> re.Pattern[str]:
    """Group 1 is the content of single quotes. Double ones match too, to pass over their content.

    A lone apostrophe inside must follow a letter, so a search ends at the next cell's quote.
    """
    start, end = _start(delimiter), rf" *(?![^{_ends(delimiter)}])"
    inside = rf"(?:[^'\\\n]++|\\.|''|(?<=\w)'(?!{end}))*+"
    return re.compile(rf"""{start}(?:'({inside})'|"(?:[^"]++|"")*+")(?={end})""")


def are_used(text: str, delimiter: str) -> bool:
    """Whether they quote cells, and are not apostrophes or a part of some labels.

    Writers put them around all the cells of a column, or around all that need them.
    """
    if "'" not in text:
        return False
    found = [cell[1] for cell in _quoted_cell(delimiter).finditer(text)]
    contents = [content for content in found if content is not None]
    unclosed = len(re.findall(_start(delimiter) + "'", _quoted_cell(delimiter).sub("", text)))
    if not any(contents) or len(contents) <= max(len(found) / 2, 10 * unclosed):
        return False
    needed = all(re.search(r"\W", content) or not content for content in contents)
    return needed or len(contents) >= text.count("\n") / 2


def as_double(text: str, delimiter: str) -> str:
    """Whole lines, with the same cells in double quotes."""
    ends = _ends(delimiter)
    plain = rf"""^(?:(?:'[^'"\\\n]*'|[^'"{ends}]*)[{ends}])*$"""
    if pc.match_substring_regex(pa.scalar(text), plain).as_py():
        return text.replace("'", '"')
    return _quoted_cell(delimiter).sub(_requoted, text)


def _requoted(cell: re.Match[str]) -> str:
    if cell[1] is None:
        return cell[0]
    content = _ESCAPE.sub(lambda escape: escape[0][1], cell[1])
    return '"' + content.replace('"', '""') + '"'
