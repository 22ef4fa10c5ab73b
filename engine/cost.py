"""What work is expected to cost, and whether its caller can afford it.

The engine states costs and sets no limits on them. A door that has some, as the service does,
puts an `Allowance` in force; without one, everything is afforded.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Cost:
    """An estimate from sizes alone, so that a request gets one verdict on any machine.

    seconds: on one ordinary core. memory: the most bytes held at once. answer: bytes written.
    """

    seconds: float = 0
    memory: float = 0
    answer: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        """Both, with what each holds kept to the end."""
        return Cost(
            self.seconds + other.seconds, self.memory + other.memory, self.answer + other.answer
        )

    def then(self, other: "Cost") -> "Cost":
        """One after the other: the first has freed its memory."""
        memory = max(self.memory, other.memory)
        return Cost(self.seconds + other.seconds, memory, self.answer + other.answer)

    def repeated(self, times: float) -> "Cost":
        """A loop, each round of which frees its memory."""
        return Cost(self.seconds * times, self.memory, self.answer * times)


class Allowance(Protocol):
    """What a door puts in force to limit the work of one request."""

    def afford(self, cost: Cost, advice: str, reusable: bool) -> None: ...

    def checkpoint(self) -> None: ...


class Interrupted(BaseException):
    """The allowance ends the work here. Not an `Exception`, so no fallback takes it for a fault."""


_allowance: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


@contextmanager
def within(allowance: Allowance) -> Iterator[None]:
    token = _allowance.set(allowance)
    try:
        yield
    finally:
        _allowance.reset(token)


def afford(cost: Cost, advice: str, reusable: bool = False) -> None:
    """Call it before the work, with all of its inner loops. Raises `TooLarge` or `Interrupted`.

    Calls do not add up, so a part may repeat what its whole has said.
    advice: a sentence that tells the user how to ask for less.
    reusable: the result is kept for later requests, as a loaded model is.
    """
    if allowance := _allowance.get():
        allowance.afford(cost, advice, reusable)


def is_limited() -> bool:
    """Whether `afford` can refuse anything here. If not, small work may spare its estimate."""
    return _allowance.get() is not None


def checkpoint() -> None:
    """For each round of a loop whose cost is not known before, such as planning."""
    if allowance := _allowance.get():
        allowance.checkpoint()
