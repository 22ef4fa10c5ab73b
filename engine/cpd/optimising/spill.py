"""Blocks of rows in temporary files, for fits that read their rows many times.

The files have no names, so they vanish with their last block, or with a process that is killed.
Blocks share files, so that a network of many nodes needs few descriptors.
"""

import os
import tempfile
import threading
import weakref
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from engine.data import Batch, Layout
from engine.errors import TooLarge

_FILE_BYTES = 256 * 2**20
"""A longer file takes no more blocks, so that those of EM's past steps give their space back."""


class _File:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._lock, self.size, self.process = threading.Lock(), 0, os.getpid()
        weakref.finalize(self, self._file.close)

    def append(self, content: bytes) -> int:
        """Returns where it starts."""
        with self._lock:
            start, left = self._file.seek(self.size), memoryview(content)
            while left:
                left = left[self._file.write(left) :]
            self.size += len(content)
            return start

    def read_into(self, start: int, arrays: list[Any]) -> None:
        with self._lock:
            self._file.seek(start)
            for array in arrays:
                if self._file.readinto(array) != array.nbytes:
                    raise OSError("A fit's temporary file was cut short.")


_newest: "weakref.ref[_File] | None" = None


def _file_with_room() -> _File:
    global _newest
    file = _newest() if _newest else None
    if file is None or file.size >= _FILE_BYTES or file.process != os.getpid():
        _newest = weakref.ref(file := _File())
    return file


@dataclass(frozen=True, eq=False)
class SpilledBlock:
    """The cells and weights of a batch. weight: their total. scale: a factor of all."""

    layout: Layout
    rows: int
    weighted: bool
    weight: float
    file: _File
    start: int
    scale: float = 1.0

    @classmethod
    def of(cls, batch: Batch) -> Self:
        weights = () if batch.weights is None else (batch.weights,)
        arrays: list[Any] = [batch.codes, batch.values, *weights]
        content = b"".join(array.tobytes() for array in arrays)
        try:
            start = (file := _file_with_room()).append(content)
        except OSError as error:
            raise TooLarge(
                "no_temporary_space",
                f"This fit keeps its rows in a temporary file, which could not be written "
                f"({error.strerror}). Set TMPDIR to a folder with more room.",
            ) from error
        return cls(batch.layout, batch.rows, bool(weights), batch.total_weight, file, start)

    def read(self) -> Batch:
        codes = np.empty((len(self.layout.discrete), self.rows), np.int16)
        values = np.empty((len(self.layout.continuous), self.rows))
        weights = np.ones(self.rows)
        self.file.read_into(self.start, [codes, values, *[weights] * self.weighted])
        plain = not self.weighted and self.scale == 1
        return Batch(self.layout, codes, values, None if plain else weights * self.scale)

    def __mul__(self, weight: float) -> Self:
        return replace(self, scale=self.scale * weight)

    def __reduce__(self) -> tuple[Any, tuple[Batch]]:
        """Another process writes the rows to a file of its own."""
        return type(self).of, (self.read(),)
