"""What passes between the API and a request process."""

from typing import Any, BinaryIO, NamedTuple

from starlette import types as asgi

from app.budgets.budget import Budget

BRIEF_SECONDS = 2.0

SEND_FILE = "http.response.zerocopysend"
"""ASGI's extension for a body that is a file. A request process offers it to its routes."""


class RelayedRequest(NamedTuple):
    """content: a small body. None says that a file follows on the pipe."""

    scope: dict[str, Any]
    budget: Budget
    request_id: str | None
    content: bytes | None
    size: int


class Needs(NamedTuple):
    """The process waits for a reply. It is killed if it cannot have this now.

    long: over `BRIEF_SECONDS`, or at its client's pace. stores, streams: see `RequestAllowance`.
    """

    memory: int = 0
    long: bool = False
    stores: bool = False
    streams: bool = False


class WholeAnswer(NamedTuple):
    """An answer that needs its process no more. Any other comes as ASGI's messages.

    start: ASGI's first message. body: None while it is a file that follows on the pipe.
    """

    start: asgi.Message
    body: bytes | BinaryIO | None
    size: int


class Ended(NamedTuple):
    """The process is free again, whether or not its answer was whole."""
