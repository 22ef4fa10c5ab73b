"""The bytes of an upload, kept so that it can be read again.

They are further numbered Arrow files after the dataset's partitions, so whatever stores, sweeps,
backs up or deletes those takes these along.
"""

import hashlib
import io
import mmap
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import IO, BinaryIO, NamedTuple

import pyarrow as pa

from app.db.blobs import Blobs, Write
from app.db.tables import DatasetRow
from app.errors import Conflict
from engine.cost import checkpoint
from engine.machine import CORES

FORMAT = 1
PART_BYTES = 2**23

_THREADS = min(max(CORES // 2, 1), 4)
"""Compressing a table of labels is about as much work as reading it."""
_HASHED_AT_ONCE = 2**20
_SCHEMA = pa.schema([("original", pa.uint8())], {"dagfit_original": str(FORMAT)})


class Original(NamedTuple):
    parts: int
    sha256: str


def digest_of(file: BinaryIO) -> str:
    """It leaves the file at its start."""
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(0)
    return digest


@contextmanager
def keeping(
    file: BinaryIO, blobs: Blobs, sha256: str | None
) -> Iterator[Callable[[Write], Original]]:
    """Yields a function that writes the file's parts, for when it has been read.

    A large file is compressed meanwhile, and hashed unless its `sha256` is known, so that its
    upload need not wait.
    """
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if size <= PART_BYTES or isinstance(file, io.BytesIO) or not hasattr(os, "pread"):
        yield partial(_pack_and_write, file, sha256)
        return
    file.flush()
    with blobs.scratch() as scratch, ThreadPoolExecutor(_THREADS + (not sha256)) as threads:
        packing = _Packing(file.fileno(), size, sha256, scratch, threads)
        try:
            yield packing.write
        finally:
            packing.unneeded.set()
            threads.shutdown(cancel_futures=True)


def _pack_and_write(file: BinaryIO, sha256: str | None, write: Write) -> Original:
    parts, digest = 0, sha256 or digest_of(file)
    file.seek(0)
    while content := file.read(PART_BYTES):
        write(_packed(content))
        parts += 1
    return Original(parts, digest)


class _Packing:
    """It reads by position, beside the table's reader. Parts wait in `scratch` for their turn."""

    def __init__(
        self, descriptor: int, size: int, sha256: str | None, scratch: IO[bytes], threads: Executor
    ) -> None:
        self._descriptor, self._size, self._scratch = descriptor, size, scratch
        self._lock, self.unneeded = threading.Lock(), threading.Event()
        self._digest = sha256 or threads.submit(self._hash)
        self._parts = {at: threads.submit(self._set_aside, at) for at in range(0, size, PART_BYTES)}

    def _hash(self) -> str:
        digest = hashlib.sha256()
        for start in range(0, self._size, _HASHED_AT_ONCE):
            if self.unneeded.is_set():
                break
            digest.update(os.pread(self._descriptor, _HASHED_AT_ONCE, start))
        return digest.hexdigest()

    def _pack(self, start: int) -> pa.Buffer:
        """The part is mapped, which spares a copy of it and the fresh pages for that."""
        before = start % mmap.ALLOCATIONGRANULARITY
        length = before + min(PART_BYTES, self._size - start)
        pages = mmap.mmap(self._descriptor, length, access=mmap.ACCESS_READ, offset=start - before)
        return _packed(memoryview(pages)[before:])

    def _set_aside(self, start: int) -> tuple[int, int]:
        """The packed part's start and size in the scratch file."""
        packed = self._pack(start)
        with self._lock:
            return self._scratch.seek(0, io.SEEK_END), self._scratch.write(packed)

    def _fetched(self, start: int, size: int) -> pa.Buffer:
        with self._lock:
            self._scratch.seek(start)
            return pa.py_buffer(self._scratch.read(size))

    def write(self, write: Write) -> Original:
        """The reader's thread is free now. Rather than wait, it packs parts from the file's end."""
        untaken, taken = list(self._parts), dict[int, tuple[int, int]]()
        for start, part in self._parts.items():
            while not part.done() and self._parts[untaken[-1]].cancel():
                last = untaken.pop()
                taken[last] = self._set_aside(last)
            write(self._fetched(*(taken.get(start) or part.result())))
        digest = self._digest if isinstance(self._digest, str) else self._digest.result()
        return Original(len(self._parts), digest)


def _packed(content: bytes | memoryview) -> pa.Buffer:
    column = pa.Array.from_buffers(pa.uint8(), len(content), [None, pa.py_buffer(content)])
    options = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)
    with pa.ipc.new_file(sink := pa.BufferOutputStream(), _SCHEMA, options=options) as writer:
        writer.write_batch(pa.record_batch([column], _SCHEMA))
    return sink.getvalue()


def unpack(blobs: Blobs, row: DatasetRow, into: IO[bytes]) -> None:
    if not row.original_parts:
        raise Conflict(
            "no_original",
            "An earlier release stored this dataset, and did not keep the file. Upload the file "
            "again, with the options that you want.",
        )
    for number in range(row.partitions, row.partitions + row.original_parts):
        checkpoint()
        column = pa.ipc.open_file(blobs.read(row.id, number)).get_batch(0).column(0)
        into.write(column.buffers()[1][: len(column)])
    into.seek(0)
