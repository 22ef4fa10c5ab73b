"""The Table Schema that pandas writes beside a DataFrame's rows, with `orient="table"`."""

import re
from itertools import takewhile
from typing import Any

from engine.datasets.reading.declarations import of_categories
from engine.datasets.reading.formats.json_objects import is_text
from engine.datasets.reading.formats.json_stream import Record
from engine.datasets.reading.raw_table import RawTable
from engine.labels import label_of

_INDEX_NAME = re.compile(r"index|level_\d+")


def schema_of(document: Record) -> dict[str, Any] | None:
    schema = _members(dict(document).get("schema"))
    return schema if "fields" in schema else None


def with_schema(table: RawTable, schema: dict[str, Any], max_states: int) -> RawTable:
    """Its categories, and its index, which pandas calls the primary key."""
    positions = {name: at for at, name in enumerate(table.names)}
    if "pandas_version" in schema:
        # An index that repeats is no key, and is known only by the name that pandas gives it.
        index = _labels(schema.get("primaryKey")) or takewhile(_INDEX_NAME.fullmatch, table.names)
        table.index = {positions[name] for name in index if name in positions}
    for field in map(_members, _items(schema["fields"])):
        states = _labels(_members(field.get("constraints")).get("enum"))
        for name in _labels([field.get("name")]):
            if states and name in positions:
                table.declared[positions[name]] = of_categories(states, max_states)
    return table


def _members(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, tuple) else {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _labels(values: Any) -> list[str]:
    labels = (label_of(value) for value in _items(values) if isinstance(value, str | bool))
    return list(filter(is_text, labels))
