"""What the engine says to users: refusals, warnings, and the phrases they share."""

import difflib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from typing import Annotated, Any, TypedDict, Unpack, cast

from pydantic import Field

from engine.cost import checkpoint

_LONGEST_QUOTE = 80
_NOTICES_PER_CODE = 10
_LEAST_LIKENESS = 0.6
_MOST_CHOICES_SEARCHED = 50_000
_MOST_PAIRS_OF_LETTERS_COMPARED = 20_000


class Subject(TypedDict, total=False):
    """What a refusal or a warning is about, for programs: a message's wording may change.

    row: among a table's or a request's rows, from 1. line: of a file, from 1.
    option: the request's field or the setting that would mend it, such as `validate.target`.
    """

    node: str | None
    column: str | None
    row: int | None
    line: int | None
    option: str | None


class Refusal(ValueError):
    """Why something cannot be done. The message names the cause and the way out."""

    def __init__(self, code: str, message: str, **subject: Unpack[Subject]) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.node, self.column = subject.get("node"), subject.get("column")
        self.row, self.line = subject.get("row"), subject.get("line")
        self.option = subject.get("option")

    @property
    def subject(self) -> Subject:
        return _subject_of(self)

    def __str__(self) -> str:
        return self.message


class InvalidInput(Refusal):
    """Input that cannot be used."""


class TooLarge(Refusal):
    """Input past a limit of size."""


_IF_KNOWN = Field(exclude_if=lambda value: value is None)


@dataclass(frozen=True)
class Notice:
    """A warning: something was assumed, merged or passed over. The other fields say where."""

    code: str
    message: str
    _: KW_ONLY
    node: Annotated[str | None, _IF_KNOWN] = None
    column: Annotated[str | None, _IF_KNOWN] = None
    row: Annotated[int | None, _IF_KNOWN] = None
    line: Annotated[int | None, _IF_KNOWN] = None
    option: Annotated[str | None, _IF_KNOWN] = None

    @property
    def subject(self) -> Subject:
        return _subject_of(self)

    def document(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, **self.subject}


def _subject_of(said: Refusal | Notice) -> Subject:
    fields = ((name, getattr(said, name)) for name in Subject.__annotations__)
    return cast(Subject, {name: value for name, value in fields if value is not None})


def quoted(value: object) -> str:
    """A user's name or value for a message, cut short if it is long."""
    text = str(value)
    if len(text) > _LONGEST_QUOTE:
        text = text[:_LONGEST_QUOTE] + "…"
    return "'" + text.encode(errors="backslashreplace").decode() + "'"


def field_name(option: str) -> str:
    """A request's field as the subject of a sentence."""
    return {"graph": "The graph", "base": "The base version"}.get(option, f"`{option}`")


def listing(values: Collection[object], most: int = 12) -> str:
    """`'a', 'b' and 3 more`."""
    shown = ", ".join(quoted(value) for value in islice(values, most))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def counted(number: float, noun: str) -> str:
    """`1 row`, `2,500 rows`."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or lists them if none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if (nearest := _nearest(name[:_LONGEST_QUOTE].casefold(), by_folded)) is not None:
        return f"Did you mean {quoted(by_folded[nearest])}?"
    return f"The choices are {listing(by_folded.values())}." if by_folded else "There are none."


def _nearest(name: str, choices: Iterable[str]) -> str | None:
    """Likeness is costly. Letters in common bound it, so the likeliest are compared first."""
    matcher = difflib.SequenceMatcher(b=name[:_LONGEST_QUOTE])
    bounds = []
    for choice in islice(choices, _MOST_CHOICES_SEARCHED):
        checkpoint()
        matcher.set_seq1(choice)
        if matcher.real_quick_ratio() >= _LEAST_LIKENESS:
            bounds.append((matcher.quick_ratio(), choice))
    best, pairs = (_LEAST_LIKENESS, ""), 0
    for bound, choice in sorted(bounds, reverse=True):
        if (bound, choice) < best or pairs > _MOST_PAIRS_OF_LETTERS_COMPARED:
            break
        checkpoint()
        matcher.set_seq1(choice)
        best = max(best, (matcher.ratio(), choice))
        pairs += len(name) * len(choice)
    return best[1] or None


def abridged(notices: Iterable[Notice], noun: str = "node") -> list[Notice]:
    """The first few of each code, and then a count of the rest."""
    seen: Counter[str] = Counter()
    kept = []
    for notice in notices:
        seen[notice.code] += 1
        if seen[notice.code] <= _NOTICES_PER_CODE:
            kept.append(notice)
    return kept + [
        Notice(code, f"The same holds for {counted(times - _NOTICES_PER_CODE, f'more {noun}')}.")
        for code, times in seen.items()
        if times > _NOTICES_PER_CODE
    ]
