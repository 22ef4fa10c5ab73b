"""What the service's two allowances share, and the refusals of those who pass them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sqlalchemy import event

from app.db.database import Database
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


def watch_commits(database: Database) -> None:
    """So that no route has to say when it stores."""
    event.listen(database.engine, "commit", lambda _: begin_storing())


def too_costly(need: str, limit: str, setting: str, advice: str) -> TooLarge:
    message = f"This request would {need}; the limit here is {limit} ({setting}). {advice}"
    return TooLarge("too_costly", message.strip(), option=setting)


def mebibytes(size: float) -> str:
    return f"{size / MIB:,.0f} MiB" if size >= 10 * MIB else f"{size:,.0f} bytes"
