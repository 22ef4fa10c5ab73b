"""JSON values that are kept as their text until they are read."""

from array import array
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine import json_text
from engine.arrays import Floats, Ints
from engine.datasets.packed.cells import CellCodes, Pool


class TokenPool(Pool):
    """Each text has a comma after it, so that any of them together are the inside of an array."""

    def __init__(self) -> None:
        self._texts, self._offsets = bytearray(b"null,"), array("q", [0, len("null,")])

    def __len__(self) -> int:
        return len(self._offsets) - 1

    @property
    def held_bytes(self) -> int:
        return len(self._texts) + 8 * len(self._offsets)

    def add(self, texts: memoryview, ends: Ints) -> None:
        """They take the next codes. ends: within `texts`."""
        self._offsets.frombytes((len(self._texts) + ends).tobytes())
        self._texts += texts

    def decoded(self, codes: CellCodes) -> list[Any]:
        """Raises `JsonFault` if one is not valid."""
        tokens = self._taken(codes)
        _, offsets, texts = tokens.buffers()
        size = np.frombuffer(offsets, np.int64)[len(tokens)]
        found: list[Any] = json_text.strictly(b"[%b]" % texts[: max(size - 1, 0)].to_pybytes())
        return found

    def numbers(self, codes: CellCodes) -> Floats | None:
        firsts = np.frombuffer(self._texts, np.uint8)[np.asarray(self._offsets)[codes]]
        null = firsts == ord("n")
        if not (null | (firsts == ord("-")) | ((firsts >= ord("0")) & (firsts <= ord("9")))).all():
            return None
        found = np.full(len(codes), np.nan)
        texts = pc.binary_slice(self._taken(codes[~null]), 0, -1)
        found[~null] = texts.cast(pa.float64()).to_numpy()
        return found

    def _taken(self, codes: CellCodes) -> pa.Array:
        buffers = [None, pa.py_buffer(self._offsets), pa.py_buffer(self._texts)]
        return pa.Array.from_buffers(pa.large_binary(), len(self), buffers).take(codes)
