"""What the connections of one process share: places, and memory for answers not yet read."""

import time
from collections import Counter, OrderedDict

from app.connections.connection import Connection
from app.settings import Settings
from app.telemetry.requests import RequestLog

_STALLED_SECONDS = 1.0
"""From then on, a request that waits for its client gives way to others that need its room."""
_LONGEST_TICK = 1.0
"""While the event loop is held up it reads nothing, and that is no client's fault."""


class Pool:
    """Only the event loop calls it. cuts: the connections that it has ended, by reason."""

    def __init__(self, settings: Settings, request_log: RequestLog) -> None:
        self.settings, self.request_log = settings, request_log
        self.cuts: Counter[str] = Counter()
        self.unsent_bytes = 0
        # The rest is kept for newcomers, so that a probe is answered and others are told why not.
        self._most_requests = settings.max_connections * 7 // 8
        self._busy: set[Connection] = set()
        self._idle: OrderedDict[Connection, None] = OrderedDict()
        self._unsent: dict[Connection, int] = {}
        self._last_tick = time.monotonic()

    def __len__(self) -> int:
        return len(self._busy) + len(self._idle)

    def _holds(self, connection: Connection) -> bool:
        return connection in self._busy or connection in self._idle

    def add(self, connection: Connection) -> None:
        self._idle[connection] = None
        if len(self) > self.settings.max_connections:
            next(iter(self._idle)).drop("no_room")

    def remove(self, connection: Connection) -> None:
        self.discharge(connection)
        self._busy.discard(connection)
        self._idle.pop(connection, None)

    def begin_request(self, connection: Connection) -> bool:
        """False if there is no room for it. It is idle again after `end_request` either way."""
        if len(self._busy) >= self._most_requests:
            self._make_room()
        self._idle.pop(connection, None)
        self._busy.add(connection)
        return len(self._busy) <= self._most_requests

    def end_request(self, connection: Connection) -> None:
        if connection in self._busy:
            self._busy.remove(connection)
            self._idle[connection] = None

    def _make_room(self) -> None:
        """A client without a key gives way first, and at once."""
        stalled = {
            own: (not own.has_caller, seconds)
            for own in self._busy
            if (seconds := own.stalled_seconds) is not None
            and (seconds >= _STALLED_SECONDS or not own.has_caller)
        }
        if stalled:
            max(stalled, key=stalled.__getitem__).give_way()

    def charge(self, connection: Connection, size: int) -> None:
        """It holds at least this many bytes, until it has sent all that it holds."""
        more = size - self._unsent.get(connection, 0)
        if more > 0 and self._holds(connection):
            self._unsent[connection] = size
            self.unsent_bytes += more
            # Between ticks nobody has stalled yet, so a burst has a limit of its own.
            self._shed_unsent(2 * self.settings.max_unsent_bytes, 0)

    def discharge(self, connection: Connection) -> None:
        self.unsent_bytes -= self._unsent.pop(connection, 0)

    def _shed_unsent(self, most: int, least_seconds: float) -> None:
        if self.unsent_bytes <= most:
            return
        for own in sorted(self._unsent, key=lambda own: -own.seconds_unread):
            if self.unsent_bytes <= most or own.seconds_unread < least_seconds:
                return
            own.drop("answer_unread")

    def tick(self) -> None:
        """A few times a second."""
        now = time.monotonic()
        seconds, self._last_tick = min(now - self._last_tick, _LONGEST_TICK), now
        for connection in [*self._busy, *self._idle]:
            if self._holds(connection):
                connection.pass_time(seconds)
        self._shed_unsent(self.settings.max_unsent_bytes, _STALLED_SECONDS)
