"""The pipe as a request process sees it: what it needs, and then its answer."""

import os
import tempfile
import threading
from multiprocessing.connection import Connection
from typing import IO

from starlette import types as asgi

from app.budgets.messages import SEND_FILE, Needs, WholeAnswer
from app.processes.files import send_file

_MOST_BYTES_IN_A_MESSAGE = 2**18


class ParentPipe:
    """For the threads of one request. One that outlasts it has nothing more to say."""

    def __init__(self, pipe: Connection, parent: int) -> None:
        self._pipe: Connection | None = pipe
        self._parent, self._lock = parent, threading.Lock()
        self._unsent_start: asgi.Message | None = None

    def ask(self, needs: Needs) -> None:
        with self._lock:
            if self._pipe:
                self._pipe.send(needs)
                self._pipe.recv()

    async def send(self, message: asgi.Message) -> None:
        """As ASGI's. The start is held back until it is known whether the rest is whole."""
        start, self._unsent_start = self._unsent_start, None
        content = message.get("body", b"")
        if message["type"] == "http.response.start":
            self._unsent_start = message
        elif start is None or message.get("more_body"):
            self._stream(start, memoryview(content), message)
        elif message["type"] == SEND_FILE:
            self._hand_over(start, message["file"])
        elif len(content) > _MOST_BYTES_IN_A_MESSAGE:
            with tempfile.TemporaryFile() as file:
                file.write(content)
                self._hand_over(start, file)
        else:
            self._tell(WholeAnswer(start, bytes(content), len(content)))

    def close(self) -> None:
        with self._lock:
            self._pipe = None

    def _stream(self, start: asgi.Message | None, rest: memoryview, message: asgi.Message) -> None:
        if start:
            self._tell(start)
        while len(rest) > _MOST_BYTES_IN_A_MESSAGE:
            piece, rest = rest[:_MOST_BYTES_IN_A_MESSAGE], rest[_MOST_BYTES_IN_A_MESSAGE:]
            self._tell({**message, "body": bytes(piece), "more_body": True})
        self._tell({**message, "body": bytes(rest)})

    def _hand_over(self, start: asgi.Message, file: IO[bytes]) -> None:
        file.flush()
        self._tell(WholeAnswer(start, None, os.fstat(file.fileno()).st_size), file)

    def _tell(self, message: asgi.Message | WholeAnswer, file: IO[bytes] | None = None) -> None:
        with self._lock:
            if self._pipe:
                self._pipe.send(message)
                if file:
                    send_file(self._pipe, file, self._parent)
