"""What the service's two allowances share, and the refusals of those who pass them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sqlalchemy import event

from app.budgets.admission import PROCESS_BYTES
from app.db.database import Database
from app.settings import Settings
from engine import cost
from engine.cost import Cost
from engine.errors import TooLarge
from engine.limits import MIB


class RequestAllowance(ABC):
    @abstractmethod
    def afford(self, cost: Cost, advice: str, reusable: bool) -> None: ...

    @abstractmethod
    def checkpoint(self) -> None: ...

    @abstractmethod
    def begin_storing(self) -> None:
        """From here on the request must not be run again, or it would store twice."""

    @abstractmethod
    def allow_stream(self) -> None:
        """The answer is sent as it is made, so it may be longer and take longer."""

    @abstractmethod
    def begin_streaming(self) -> None:
        """From here on the request goes at its client's pace."""

    @contextmanager
    def in_force(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            with cost.within(self):
                yield
        finally:
            _current.reset(token)


_current: ContextVar[RequestAllowance | None] = ContextVar("request_allowance", default=None)


def current() -> RequestAllowance | None:
    return _current.get()


def begin_storing() -> None:
    if allowance := current():
        allowance.begin_storing()


def allow_stream() -> None:
    if allowance := current():
        allowance.allow_stream()


def begin_streaming() -> None:
    if allowance := current():
        allowance.begin_streaming()


def watch_commits(database: Database) -> None:
    """So that no route has to say when it stores."""
    event.listen(database.engine, "commit", lambda _: begin_storing())


class RequestLimits:
    """The most that one request may cost. time_limit: the name of a setting."""

    def __init__(self, settings: Settings, time_limit: str) -> None:
        self._settings, self._time_limit, self._streams = settings, time_limit, False
        self.memory = settings.request_memory_bytes - PROCESS_BYTES

    def allow_stream(self) -> None:
        self._time_limit, self._streams = "max_stream_seconds", True

    def require(self, cost: Cost, advice: str) -> None:
        if cost.seconds > (most := getattr(self._settings, self._time_limit)):
            about = f"{cost.seconds:,.0f}" if cost.seconds >= 10 else f"{cost.seconds:.2g}"
            raise too_costly(f"take about {about} seconds", f"{most:,g}", self._time_limit, advice)
        if cost.memory > self.memory:
            need = f"take about {mebibytes(cost.memory)} of memory"
            raise too_costly(need, mebibytes(self.memory), "request_memory_bytes", advice)
        if cost.answer > (most := self._settings.max_answer_bytes) and not self._streams:
            need = f"have an answer of about {mebibytes(cost.answer)}"
            raise too_costly(need, mebibytes(most), "max_answer_bytes", advice)


def too_costly(need: str, limit: str, setting: str, advice: str) -> TooLarge:
    message = f"This request would {need}; the limit here is {limit} ({setting}). {advice}"
    return TooLarge("too_costly", message.strip(), option=setting)


def mebibytes(size: float) -> str:
    return f"{size / MIB:,.0f} MiB" if size >= 10 * MIB else f"{size:,.0f} bytes"
