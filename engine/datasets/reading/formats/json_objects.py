"""JSON objects as rows, for both JSON formats."""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from engine.datasets.reading.input_file import InputFile
from engine.datasets.reading.raw_table import (
    RawTable,
    batched,
    check_filled,
    check_names,
    check_width,
)
from engine.errors import InvalidInput, quoted
from engine.labels import label_of

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class Record(NamedTuple):
    """An object, with any keys that repeat, in a fraction of the memory of a dict."""

    keys: tuple[str, ...]
    values: tuple[Any, ...]


def parser() -> Callable[[str, int], Any]:
    """Parses JSON that starts on a given line. Numbers become labels, and objects records."""
    shared = lru_cache(256)(lambda keys: keys)

    def record(pairs: list[tuple[str, Any]]) -> Record:
        keys, values = zip(*pairs, strict=True) if pairs else ((), ())
        return Record(shared(keys), tuple([sys.intern(v) if type(v) is str else v for v in values]))

    decoder = json.JSONDecoder(
        object_pairs_hook=record,
        parse_int=str,
        parse_float=lambda text: label_of(float(text)),
        parse_constant=str,
    )

    def parse(text: str, line: int) -> Any:
        try:
            return decoder.decode(text)
        except json.JSONDecodeError as error:
            where = f"line {line + error.lineno - 1:,}, character {error.colno:,}"
            cause = f"{error.msg.removesuffix(' at')} at {where}"
        except RecursionError:
            cause = "it is nested too deeply"
        raise InvalidInput(
            "invalid_json",
            f"The file is not valid JSON: {cause}. If it is delimited text, give `format=csv`.",
            option="format",
        )

    return parse


def table_of(records: Callable[[], Iterable[Any]], source: InputFile) -> RawTable:
    """Goes through the records twice, because the last may bring a new column."""
    positions: dict[str, int] = {}
    keys: tuple[str, ...] = ()
    row = cells = 0
    for row, record in enumerate(records(), 1):
        if not isinstance(record, Record):
            raise InvalidInput(
                "not_records",
                f"Row {row:,} is not an object. Give each row as an object of column names and "
                'values, such as {"A": "a", "B": 1}.',
                row=row,
            )
        cells += len(record.keys) + 1
        if record.keys != keys:
            keys = record.keys
            for name in _names(keys, row):
                positions.setdefault(name, len(positions))
            check_width(len(positions), source)
    if not positions:
        raise InvalidInput("no_rows", "The JSON holds no rows with values.")
    check_filled(cells, row * len(positions))
    names = [name or _free_name(positions) for name in positions]
    check_names(names, "Rename it in the file.")
    unnamed = {positions[""]} if "" in positions else set()
    read = {"encoding": source.encoding}
    return RawTable(names, batched(_rows(records(), positions), len(names)), read, ".", unnamed)


def _free_name(positions: dict[str, int]) -> str:
    return f"column_{positions[''] + 1}"


def _names(keys: tuple[str, ...], row: int) -> list[str]:
    names = [key.strip() for key in keys]
    if len(set(names)) < len(names):
        [(name, _)] = Counter(names).most_common(1)
        raise InvalidInput(
            "duplicate_key",
            f"Row {row:,} has the key {quoted(name)} twice. Keep one of them.",
            column=name,
            row=row,
        )
    _check_text(names, names, row)
    return names


def _rows(records: Iterable[Record], positions: dict[str, int]) -> Iterator[list[str]]:
    names = tuple(positions)
    for row, (keys, values) in enumerate(records, 1):
        labels = [
            value if type(value) is str else _label(value, key, row)
            for key, value in zip(keys, values, strict=True)
        ]
        _check_text(labels, keys, row)
        if keys != names:
            given, labels = labels, [""] * len(names)
            for key, label in zip(keys, given, strict=True):
                labels[positions[key.strip()]] = label
        yield labels


def _label(value: object, key: str, row: int) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return label_of(value)
    raise InvalidInput(
        "nested_value",
        f"Row {row:,} has a list or an object under {quoted(key)}. A cell is text, a number, "
        'true, false or null, and a table is a list of rows such as [{"A": "a", "B": 1}].',
        column=key,
        row=row,
    )


def is_text(label: str) -> bool:
    return not _NOT_TEXT.search(label)


def _check_text(texts: list[str], keys: Iterable[str], row: int) -> None:
    if _NOT_TEXT.search("".join(texts)):
        key = next(key for key, text in zip(keys, texts, strict=True) if _NOT_TEXT.search(text))
        raise InvalidInput(
            "not_text",
            f"Row {row:,} has a NUL character or half a surrogate pair at "
            f"{quoted(ascii(key)[1:-1])}. Remove it.",
            row=row,
        )
