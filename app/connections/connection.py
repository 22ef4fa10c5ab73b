"""One connection: uvicorn's protocol, held to limits on what its client may make it wait for."""

import asyncio
from collections import deque
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.connections import refusals
from app.connections.heads import HeadReader
from app.errors import HttpError
from app.telemetry.requests import CLIENT_LEFT, PROBES

if TYPE_CHECKING:
    from app.connections.pool import Pool

_MOST_BYTES_AHEAD = 2**16
"""Of an unwanted body, or of requests sent ahead of an answer. More ends the connection."""
_BUFFERED_WRITE = 2**16
"""The transport may keep up to this much for a moment, though its client reads."""


class Phase(Enum):
    HEAD = auto()
    BODY = auto()
    ANSWER = auto()
    CLOSING = auto()


class _Outlet:
    """The transport as a request sees it, so that its end does not have to be abrupt."""

    def __init__(self, connection: "Connection") -> None:
        self.write, self.close = connection.write, connection.close
        self.is_closing = connection.transport.is_closing


class Connection(HttpToolsProtocol):
    """It has one request at a time: the parser is given the next when the last answer has left.

    The app learns from `request.state.cut_off`, a status, that its answer reached nobody.
    """

    def __init__(self, pool: "Pool", **arguments: Any) -> None:
        super().__init__(**arguments)
        self._pool, self._settings = pool, pool.settings
        self._heads, self._phase = HeadReader(pool.settings), Phase.HEAD
        self._body_left: int | None = None  # None if it comes in chunks.
        self._bytes_since_content = 0
        self._ahead = b""
        self._may_stay, self._sends_on = True, False
        self._seconds_waited = self.seconds_unread = 0.0
        self._unsent_before = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._pool.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._cut_off(CLIENT_LEFT)
        self._phase = Phase.CLOSING
        self._pool.remove(self)
        super().connection_lost(exc)

    def shutdown(self) -> None:
        if self._answering:
            self._close_after_answer()
        else:
            self.transport.close()

    # Reading.

    def data_received(self, data: bytes) -> None:
        try:
            if self._phase is Phase.HEAD:
                data = self._read_head(data)
            if data and self._phase is Phase.BODY:
                data = self._read_body(data)
        except HttpError as error:
            return self.refuse(error)
        if data and self._phase is not Phase.CLOSING:
            self._keep_ahead(data)
        if self._phase is Phase.ANSWER:
            self._go_on_if_answered()
        return None

    def _read_head(self, data: bytes) -> bytes:
        begun = self._heads.begun
        if (found := self._heads.read(data)) is None:
            if self._heads.begun and not begun:
                self._seconds_waited = 0
            return b""
        head, rest = found
        super().data_received(head)
        return rest

    def _read_body(self, data: bytes) -> bytes:
        if self._body_left is None:
            self._bytes_since_content += len(data)
            super().data_received(data)
            if self._bytes_since_content > self._settings.max_header_bytes:
                raise refusals.headers_too_large(self._settings)
            return b""
        own, rest = data[: self._body_left], data[self._body_left :]
        self._body_left -= len(own)
        super().data_received(own)
        return rest

    def _keep_ahead(self, data: bytes) -> None:
        """Reading goes on meanwhile, since nothing else shows that the client has left."""
        if len(self._ahead) + len(data) > _MOST_BYTES_AHEAD:
            self._sends_on = True
            self._close_after_answer()
        elif self._may_stay:
            self._ahead += data

    # What the parser calls.

    def on_message_begin(self) -> None:
        if self._phase is not Phase.HEAD:
            raise ValueError("a request follows chunks, whose end could not be seen beforehand")
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        cycle, self._may_stay = self.cycle, self.cycle.keep_alive
        cycle.transport = cast(asyncio.Transport, _Outlet(self))
        length = dict(self.headers).get(b"content-length")
        self._body_left = None if length is None else int(length)
        if length is None or int(length) > _MOST_BYTES_AHEAD or self.expect_100_continue:
            cycle.keep_alive = False  # Unless the body is whole before the answer begins.
        self.headers = cast(Any, deque(maxlen=0))  # Trailers must not become headers.
        self._enter(Phase.BODY)
        if not self._pool.begin_request(self) and self.scope["path"] not in PROBES:
            self.scope["state"]["refusal"] = refusals.too_many_requests()

    def on_body(self, body: bytes) -> None:
        earned = len(body) / self._settings.min_body_bytes_per_second
        self._seconds_waited = max(self._seconds_waited - earned, 0)
        self._bytes_since_content = 0
        # Added to empty bytes, a chunk that the app takes alone reaches it without two copies.
        cycle = cast(Any, self.cycle)
        if not cycle.body:
            cycle.body = b""
        elif isinstance(cycle.body, bytes):
            cycle.body = bytearray(cycle.body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if not self.cycle.response_started:
            self.cycle.keep_alive = self._may_stay
        self._bytes_since_content = 0
        self._enter(Phase.ANSWER)

    def send_400_response(self, msg: str) -> None:
        if self._phase is Phase.ANSWER:
            self._close_after_answer()
        else:
            self.refuse(refusals.malformed())

    # Answering.

    def write(self, data: bytes) -> None:
        self.transport.write(data)
        if len(data) > _BUFFERED_WRITE and self.transport.get_write_buffer_size():
            self._pool.charge(self, len(data))  # All of it is held until its last byte has left.

    def on_response_complete(self) -> None:
        if not self.transport.is_closing():
            self.flow.resume_reading()
        self._go_on_if_answered()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._pool.charge(self, self.transport.get_write_buffer_size())

    def resume_writing(self) -> None:
        super().resume_writing()
        self.seconds_unread = 0
        if not self.transport.get_write_buffer_size():
            self._pool.discharge(self)
        self.loop.call_soon(self._go_on_if_answered)

    @property
    def _answering(self) -> bool:
        return bool(self.cycle) and not (self.cycle.response_complete or self.cycle.disconnected)

    def _go_on_if_answered(self) -> None:
        if self._answering or self.flow.write_paused or self._phase is Phase.HEAD:
            return
        self._pool.end_request(self)
        if self._phase is Phase.ANSWER and not self._may_stay:
            self.close()
        elif self._phase is Phase.ANSWER:
            self._enter(Phase.HEAD)
            if ahead := self._ahead:
                self._ahead = b""
                self.data_received(ahead)

    # Time.

    def _enter(self, phase: Phase) -> None:
        self._phase, self._seconds_waited = phase, 0

    @property
    def _awaits_body(self) -> bool:
        return self._phase is Phase.BODY and not (
            self.flow.read_paused or self.cycle.waiting_for_100_continue
        )

    @property
    def stalled_seconds(self) -> float | None:
        """How long the client has kept its request waiting. None if the service is at work."""
        if self.flow.write_paused:
            return self.seconds_unread
        return self._seconds_waited if self._awaits_body else None

    @property
    def has_caller(self) -> bool:
        return self.scope["state"].get("caller") is not None

    def pass_time(self, seconds: float) -> None:
        settings, unsent = self._settings, self.transport.get_write_buffer_size()
        stuck = unsent > 0 and unsent >= self._unsent_before
        self.seconds_unread = self.seconds_unread + seconds if stuck else 0
        self._unsent_before = unsent
        if not unsent:
            self._pool.discharge(self)
        if self.seconds_unread > settings.max_stall_seconds:
            return self.drop("answer_unread")
        if self._phase is Phase.ANSWER or (self._phase is Phase.BODY and not self._awaits_body):
            return None
        self._seconds_waited = waited = self._seconds_waited + seconds
        if self._phase is Phase.BODY:
            if waited > settings.max_stall_seconds:
                self.refuse(refusals.body_too_slow(settings))
        elif self._phase is Phase.CLOSING:
            if waited > settings.max_linger_seconds:
                self.transport.close()
        elif self._heads.begun:
            if waited > settings.max_head_seconds:
                self.refuse(refusals.head_too_slow(settings))
        elif waited > settings.max_idle_seconds:
            self.transport.close()
        return None

    # Ending.

    def _close_after_answer(self) -> None:
        self._may_stay = self.cycle.keep_alive = False
        self._ahead = b""

    def close(self) -> None:
        """To close while the client still sends would reset it, and it might lose the answer."""
        if self._phase is Phase.CLOSING or self.transport.is_closing():
            return
        linger = self._sends_on or self._phase is Phase.BODY
        self._enter(Phase.CLOSING)
        self._heads.clear()
        self._ahead = b""
        if self.cycle:
            self.cycle.body = bytearray()
            self.cycle.disconnected = not self.cycle.response_complete
            self.cycle.message_event.set()
        if linger:
            self.flow.resume_reading()
            self.transport.write_eof()
        else:
            self.transport.close()
        self._go_on_if_answered()

    def _cut_off(self, status: int) -> None:
        if self._answering:
            self.scope["state"].setdefault("cut_off", status)

    def refuse(self, error: HttpError) -> None:
        """Answers in the app's place, unless that has begun to, and takes nothing more."""
        if self._phase is Phase.CLOSING or self.transport.is_closing():
            return
        self._pool.cuts[error.code] += 1
        if self._phase is Phase.HEAD:
            self._write_refusal(scope := self._scope_so_far(), error)
            self._pool.request_log.record(scope, error.status, self._seconds_waited)
        elif not self.cycle.response_started:
            self._write_refusal(cast(dict[str, Any], self.scope), error)
        self._cut_off(error.status)
        self._sends_on = True
        self.close()

    def _write_refusal(self, scope: dict[str, Any], error: HttpError) -> None:
        id = self._pool.request_log.id_of(scope)
        headers = [*self.server_state.default_headers, (b"x-request-id", id.encode())]
        self.transport.write(refusals.as_last_answer(scope, error, headers))

    def _scope_so_far(self) -> dict[str, Any]:
        method, url, *_ = *self._heads.first_words, b"", b""
        path = url.partition(b"?")[0]
        return {
            "type": "http",
            "method": method.decode("latin-1"),
            "path": path.decode("latin-1"),
            "raw_path": path,
            "headers": [],
            "client": self.client,
        }

    def give_way(self) -> None:
        """Its request has stalled, and another needs the place."""
        if self.flow.write_paused:
            self.drop("answer_unread")
        else:
            self.refuse(refusals.too_many_requests())

    def drop(self, reason: str) -> None:
        self._pool.cuts[reason] += 1
        self._cut_off(refusals.TooSlow.status)
        self._phase = Phase.CLOSING
        if self.cycle:
            self.cycle.disconnected = True
        self._pool.remove(self)
        self.transport.abort()
