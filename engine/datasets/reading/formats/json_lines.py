"""JSON Lines: one object on each line."""

import re
from collections.abc import Iterator
from typing import Any

from engine.datasets.reading.formats.json_objects import parser, table_of
from engine.datasets.reading.input_file import HEAD_BYTES, InputFile
from engine.datasets.reading.raw_table import Lines, RawTable, warn_of_blank_lines

_TWO_OBJECTS = re.compile(r'\s*+\{[ \t]*["}][^\n]*+(?<!,)\s++\{')


def recognises(source: InputFile) -> bool:
    if not source.opening.startswith("{"):
        return False
    start = _TWO_OBJECTS.match(source.text(4 * HEAD_BYTES))
    return start is not None and start[0][:-1].rstrip().endswith("}")


def read(source: InputFile) -> RawTable:
    parse = parser()
    passes: list[Lines] = []

    def records() -> Iterator[Any]:
        passes.append(blank := Lines())
        for block in source.blocks():
            for line, text in enumerate(block.content.decode().split("\n")[:-1], block.first_line):
                if text.strip():
                    yield parse(text, line)
                else:
                    blank.add([line])

    table = table_of(records, source)
    warn_of_blank_lines(passes[0], source)
    return table
