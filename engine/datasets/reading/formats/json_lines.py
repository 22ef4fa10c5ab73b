"""JSON Lines: one object on each line."""

import re
from collections.abc import Iterator
from typing import Any

from engine.datasets.reading.formats.json_objects import Rows
from engine.datasets.reading.formats.json_stream import (
    PIECE_CHARACTERS,
    expect_parsing,
    parsed_line,
)
from engine.datasets.reading.input_file import HEAD_BYTES, InputFile
from engine.datasets.reading.raw_table import Lines, RawTable, warn_of_blank_lines

_TWO_OBJECTS = re.compile(r'\s*+\{[ \t]*["}][^\n]*+(?<!,)\s++\{')


def recognises(source: InputFile) -> bool:
    if not source.opening.startswith("{"):
        return False
    start = _TWO_OBJECTS.match(source.text(4 * HEAD_BYTES))
    return start is not None and start[0][:-1].rstrip().endswith("}")


def read(source: InputFile) -> RawTable:
    rows, blank = Rows(source), Lines()

    def records(text: str, first_line: int) -> Iterator[Any]:
        for line, written in enumerate(text.split("\n")[:-1], first_line):
            if written.strip():
                yield parsed_line(written, line)
            else:
                blank.add([line])

    for block in source.blocks(PIECE_CHARACTERS):
        source.effort.spend(block.lines * 1e-6)
        expect_parsing(text := block.content.decode(), source)
        rows.add(records(text, block.first_line))
    table = rows.table()
    warn_of_blank_lines(blank, source)
    return table
