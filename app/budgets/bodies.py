"""Receiving a body within its route's limit: a small one in memory, any other on disk."""

import asyncio
import hashlib
import io
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Annotated, BinaryIO, NamedTuple, cast

from fastapi import Depends, Request

from app.budgets.budget import TABLE_FILE
from app.db.store import Store
from app.errors import Unavailable
from engine.errors import TooLarge

SMALL_BYTES = 2**16
"""Whatever a body of this size holds, the event loop parses it in milliseconds."""

_WRITTEN_AT_ONCE = 2**19
_LARGE_CHUNK = 2**17
_MOST_BYTES_FREED_IN_LOOP = 2**25
"""Freeing a file's pages takes about 0.1 s for a gigabyte, for which every request would wait."""
_MOST_LARGE_BODIES = 256
_MOST_FULL_BODIES = 16
"""Bodies on disk add up to at most this many times their limit."""
_WRITERS = ThreadPoolExecutor(8, "body-writer")


class Body(NamedTuple):
    """file: it is at its start."""

    file: BinaryIO
    size: int

    @classmethod
    def of(cls, content: bytes) -> "Body":
        return cls(io.BytesIO(content), len(content))

    @property
    def small(self) -> bool:
        return self.size <= SMALL_BYTES


async def _body(request: Request) -> Body:
    return request.state.body


BodyIn = Annotated[Body, Depends(_body)]


class Receiver:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._large_bodies = 0
        self._bytes_on_disk: Counter[str] = Counter()

    async def receive(self, request: Request, setting: str, until: ExitStack) -> Body:
        """Refused as soon as it is known to pass the limit `setting`. until: it frees the disk.

        The digest of a large table's file is left in `request.state.body_sha256`.
        """
        self._require_within(int(request.headers.get("content-length", 0)), setting)
        held, size, file = _Pieces(), 0, None
        try:
            async for chunk in request.stream():
                held.add(chunk)
                self._require_within(size := size + len(chunk), setting)
                if file is None and size > SMALL_BYTES:
                    file = until.enter_context(self._file_on_disk(setting))
                if file and held.size >= _WRITTEN_AT_ONCE:
                    await file.begin_writing(held)
                    held = _Pieces()
            if file is None:
                return Body.of(b"".join(held.pieces))
            await file.begin_writing(held)
            body = await file.whole()
            request.state.body_sha256 = file.digest.hexdigest() if file.digest else None
            return body
        finally:
            if file:
                await file.settled()

    def _require_within(self, size: int, setting: str) -> None:
        if size > (limit := getattr(self._store.settings, setting)):
            message = f"The body is over {limit:,} bytes ({setting})."
            raise TooLarge("body_too_large", message, option=setting)

    @contextmanager
    def _file_on_disk(self, setting: str) -> Iterator["_FileOnDisk"]:
        if self._large_bodies >= _MOST_LARGE_BODIES:
            raise _too_many_bodies()
        most = _MOST_FULL_BODIES * getattr(self._store.settings, setting)
        scratch = cast(BinaryIO, self._store.blobs.scratch())
        file = _FileOnDisk(scratch, self._bytes_on_disk, setting, most)
        self._large_bodies += 1
        try:
            yield file
        finally:
            self._large_bodies -= 1
            self._bytes_on_disk[setting] -= file.size
            if file.size > _MOST_BYTES_FREED_IN_LOOP:
                _WRITERS.submit(scratch.close)
            else:
                scratch.close()


class _Pieces:
    """Some of a body. Large chunks are not copied. Small ones are, since each would cost a call."""

    def __init__(self) -> None:
        self.pieces: list[bytes | bytearray] = []
        self.size = 0

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if len(chunk) >= _LARGE_CHUNK:
            self.pieces.append(chunk)
        elif self.pieces and isinstance(last := self.pieces[-1], bytearray):
            last.extend(chunk)
        else:
            self.pieces.append(bytearray(chunk))


class _FileOnDisk:
    """A thread writes what has come, and hashes a table's, while more arrives."""

    def __init__(self, scratch: BinaryIO, on_disk: Counter[str], setting: str, most: int) -> None:
        self._scratch, self.size = scratch, 0
        self._on_disk, self._setting, self._most = on_disk, setting, most
        self.digest = hashlib.sha256() if setting == TABLE_FILE.body else None
        self._writing: asyncio.Future[None] | None = None

    async def begin_writing(self, content: _Pieces) -> None:
        """content: it must not change any more. Raises what the last write did."""
        await self._written()
        if self._on_disk[self._setting] + content.size > self._most:
            raise _too_many_bodies()
        self._on_disk[self._setting] += content.size
        self.size += content.size
        self._writing = asyncio.get_running_loop().run_in_executor(_WRITERS, self._write, content)

    async def whole(self) -> Body:
        await self._written()
        self._scratch.seek(0)
        return Body(self._scratch, self.size)

    async def settled(self) -> None:
        """The file can then be closed. A failed write is no news once the body is given up."""
        with suppress(OSError):
            await self._written()

    async def _written(self) -> None:
        writing, self._writing = self._writing, None
        if writing:
            await writing

    def _write(self, content: _Pieces) -> None:
        self._scratch.fileno()  # A scratch file stays in memory until it is asked for this.
        for piece in content.pieces:
            self._scratch.write(piece)
            if self.digest:
                self.digest.update(piece)
        self._scratch.flush()


def _too_many_bodies() -> Unavailable:
    return Unavailable("busy", "Too many large requests are under way. Try again shortly.", 5)
