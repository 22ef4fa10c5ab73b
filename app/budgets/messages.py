"""What passes between the API and a request process, beside the ASGI messages of the answer."""

from typing import Any, NamedTuple

from app.budgets.budget import Budget

BRIEF_SECONDS = 2.0


class Task(NamedTuple):
    """content: a small body. None says that a file follows on the pipe."""

    scope: dict[str, Any]
    budget: Budget
    request_id: str | None
    content: bytes | None
    size: int


class Needs(NamedTuple):
    """The process waits for a reply. It is killed if it cannot have this now.

    long: over `BRIEF_SECONDS`. stores, streams: as in `RequestAllowance`.
    """

    memory: int = 0
    long: bool = False
    stores: bool = False
    streams: bool = False


class Ended(NamedTuple):
    """The process is free again, whether or not its answer was whole."""
