"""Many JSON objects of one shape, written from their columns with no Python object for each."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Ints
from engine.json_text import Json, dumps


class Coded(NamedTuple):
    """A column whose rows have `values[codes[row]]`."""

    values: Sequence[Any]
    codes: Ints


def written_objects(shape: Json) -> list[orjson.Fragment]:
    """A list that `dumps` writes as it would a list of the objects. It is good for nothing else.

    shape: each value is a `Coded`, an array of numbers or flags, or another such shape.
    """
    texts: list[bytes | pa.Array] = []
    for text in _texts(shape, b"},"):
        if texts and isinstance(text, bytes) and isinstance(texts[-1], bytes):
            texts[-1] += text  # Each text is a step for every row.
        else:
            texts.append(text)
    objects = pc.binary_join_element_wise(*texts, b"")
    _, offsets, text = objects.buffers()
    size = np.frombuffer(offsets, np.int32)[len(objects)] - len(",")
    return [orjson.Fragment(text[:size].to_pybytes())]


def _texts(shape: Json, end: bytes) -> Iterator[bytes | pa.Array]:
    for number, (name, column) in enumerate(shape.items()):
        yield (b"," if number else b"{") + dumps(name) + b":"
        if isinstance(column, dict):
            yield from _texts(column, b"}")
        elif isinstance(column, Coded):
            yield pa.array(map(dumps, column.values), pa.binary()).take(column.codes)
        else:
            listed = pa.array([dumps(np.ascontiguousarray(column))[1:-1]])
            yield pc.split_pattern(listed, ",").flatten()
    yield end
