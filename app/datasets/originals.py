"""The bytes of an upload, kept so that it can be read again.

They are further numbered Arrow files after the dataset's partitions, so whatever stores, sweeps,
backs up or deletes those takes these along.
"""

import hashlib
import io
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, BinaryIO, NamedTuple

import pyarrow as pa

from app.db.blobs import Blobs, Write
from app.db.tables import DatasetRow
from app.errors import Conflict
from engine.cost import checkpoint

FORMAT = 1
PART_BYTES = 2**23

_SCHEMA = pa.schema([("original", pa.uint8())], {"dagfit_original": str(FORMAT)})


class Kept(NamedTuple):
    parts: int
    sha256: str


@contextmanager
def keeping(file: BinaryIO, blobs: Blobs) -> Iterator[Callable[[Write], Kept]]:
    """Yields a function that writes the file's parts, for when it has been read.

    A large file is hashed and compressed meanwhile on another thread, so that its upload need not
    wait.
    """
    starts, digest = range(0, file.seek(0, io.SEEK_END), PART_BYTES), hashlib.sha256()
    file.seek(0)

    def hashed_and_packed(content: bytes) -> pa.Buffer:
        digest.update(content)
        return _packed(content)

    if len(starts) < 2 or isinstance(file, io.BytesIO) or not hasattr(os, "pread"):

        def pack_and_write(write: Write) -> Kept:
            for start in starts:
                file.seek(start)
                write(hashed_and_packed(file.read(PART_BYTES)))
            return Kept(len(starts), digest.hexdigest())

        yield pack_and_write
        return
    file.flush()
    descriptor, unneeded = file.fileno(), threading.Event()

    def pack(into: IO[bytes]) -> list[int]:
        parts = (os.pread(descriptor, PART_BYTES, at) for at in starts if not unneeded.is_set())
        return [into.write(packed) for packed in map(hashed_and_packed, parts)]

    with blobs.scratch() as packed, ThreadPoolExecutor(1) as thread:
        packing = thread.submit(pack, packed)

        def write_packed(write: Write) -> Kept:
            sizes = packing.result()
            packed.seek(0)
            for size in sizes:
                write(pa.py_buffer(packed.read(size)))
            return Kept(len(sizes), digest.hexdigest())

        try:
            yield write_packed
        finally:
            unneeded.set()


def _packed(content: bytes) -> pa.Buffer:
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
