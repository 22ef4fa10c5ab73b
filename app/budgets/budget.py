"""The budget that a route declares."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from fastapi import Request, Response

Handler = Callable[[Request], Awaitable[Response]]
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


@dataclass(frozen=True)
class Budget:
    """Each limit is the name of a setting. Memory is shared by all: `request_memory_bytes`.

    body: None if the route takes none, and then it is never read.
    seconds: bounds the estimated work, and sets the deadline.
    place: `api` never leaves the API's process, so its work must be small whatever is stored.
        `process` is for files and jobs, whose size says nothing of the work that they are.
    lane: long requests of one lane leave a slot to the other.
    takes_turns: only a few are tried in the API's process at once, since they compute.
    """

    body: str | None = None
    seconds: str = "max_question_seconds"
    place: Literal["api", "either", "process"] = "either"
    lane: Literal["asking", "storing"] = "asking"
    takes_turns: bool = False


LOOKUP = Budget()
LOCAL = Budget(place="api")
FIELDS = Budget("max_fields_bytes", place="api")
QUESTION = Budget("max_json_bytes", takes_turns=True)
READING = Budget(takes_turns=True)
DOCUMENT = Budget("max_json_bytes", lane="storing")
JOB = Budget("max_json_bytes", "max_stream_seconds", "process", "storing")
NETWORK_FILE = Budget("max_json_bytes", place="process", lane="storing")
TABLE_FILE = Budget("max_upload_bytes", "max_stream_seconds", "process", "storing")

Around = Callable[[Request, Handler], Awaitable[Response]]


def budget(declared: Budget, around: Around | None = None) -> Callable[[Endpoint], Endpoint]:
    """Below a route's own decorator. A route without it has `LOOKUP`, and can take no body.

    around: wraps the budgeted handler, in the API's process only. It is where a request can wait
    without holding anything.
    """

    def declare(endpoint: Endpoint) -> Endpoint:
        vars(endpoint).update(budget=declared, around=around)
        return endpoint

    return declare


def declared_by(endpoint: Callable[..., Any]) -> tuple[Budget, Around | None]:
    return getattr(endpoint, "budget", LOOKUP), getattr(endpoint, "around", None)
