"""The log: one JSON object a line on standard error, or plain text for a terminal."""

import atexit
import logging
import os
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any, Literal

import orjson

Style = Literal["auto", "json", "text"]
Entry = dict[str, Any]

REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)
JOB_ID: ContextVar[str | None] = ContextVar("job_id", default=None)

_MOST_WAITING = 50_000
_LONGEST_MESSAGE, _LONGEST_TRACEBACK = 2000, 20_000
_SECONDS_BETWEEN_WRITES = 0.1
_WHOLE_WRITE = 4096
"""A pipe keeps a write of this size in one piece, whatever other processes write to it."""


class LogBuffer:
    """Buffers log lines for a writer thread, so that a slow log reader stalls no request."""

    def __init__(self) -> None:
        self._waiting: deque[Entry] = deque()
        self._writing, self._urgent = threading.Lock(), threading.Event()
        self._as_text = self.started = False
        self.dropped = 0

    def start(self, style: Style) -> None:
        self._as_text = style == "text" or (style == "auto" and sys.stderr.isatty())
        self.started = True
        logging.basicConfig(handlers=[_Handler()], force=True)
        logging.captureWarnings(True)
        logging.getLogger("dagfit").setLevel(logging.INFO)
        logging.getLogger("dbos").addHandler(logging.NullHandler())  # Or it adds its own.
        threading.Thread(target=self._write_forever, daemon=True).start()
        atexit.register(self.flush)

    def add(self, entry: Entry, urgent: bool = False) -> None:
        """Queue a line. entry: `time` in seconds, `level`, `message`, and any other fields."""
        if len(self._waiting) >= _MOST_WAITING:
            self.dropped += 1
            return
        self._waiting.append(entry)
        if urgent:
            self._urgent.set()

    def _write_forever(self) -> None:
        while True:
            self._urgent.wait(_SECONDS_BETWEEN_WRITES)
            self._urgent.clear()
            with self._writing:
                self._write_waiting()

    def flush(self) -> None:
        """Write the buffered lines before an exit, waiting at most a second for the reader."""
        self._urgent.set()
        deadline = time.monotonic() + 1
        while (self._waiting or self._writing.locked()) and time.monotonic() < deadline:
            time.sleep(0.002)

    def _write_waiting(self) -> None:
        held = b""
        for _ in range(len(self._waiting)):
            line = self._line(self._waiting.popleft())
            if len(held) + len(line) > _WHOLE_WRITE:
                _write(held)
                held = b""
            held += line
        _write(held)

    def _line(self, entry: Entry) -> bytes:
        entry["time"] = datetime.fromtimestamp(entry["time"], UTC)
        if not self._as_text:
            options = orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE
            return orjson.dumps(entry, default=str, option=options)
        line = f"{entry['time'].astimezone():%F %T} {entry['level'].upper()} {entry['message']}"
        if "exception" in entry:
            line += f" (request {entry['request_id']})" if "request_id" in entry else ""
            line += "\n" + entry["exception"]
        return f"{line}\n".encode()


JOURNAL = LogBuffer()


def _write(content: bytes) -> None:
    with suppress(OSError):  # A full disk, or a reader that has gone.
        while content:
            content = content[os.write(2, content) :]


def _loggable(text: str, longest: int) -> str:
    """Valid UTF-8, shortened in the middle because a traceback's cause is at its end."""
    if len(text) > longest:
        text = f"{text[: longest // 2]} … {text[-longest // 2 :]}"
    return text.encode(errors="backslashreplace").decode()


class _Handler(logging.Handler):
    """A record's `extra={"fields": {...}}` become fields of its line."""

    def emit(self, record: logging.LogRecord) -> None:
        entry = {
            "time": record.created,
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _loggable(record.getMessage().rstrip(), _LONGEST_MESSAGE),
        }
        entry |= {id.name: id.get() for id in (REQUEST_ID, JOB_ID) if id.get()}
        entry |= getattr(record, "fields", {})
        if record.exc_info:
            traceback = logging.Formatter().formatException(record.exc_info)
            entry["exception"] = _loggable(traceback, _LONGEST_TRACEBACK)
        JOURNAL.add(entry, urgent=True)
