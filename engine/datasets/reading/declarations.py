"""What a file says of its own columns. It wins over any guess."""

import json
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from engine.errors import InvalidInput, quoted, suggestion
from engine.labels import label_of
from engine.variables import MOST_STATES

STATES_LINE = re.compile(rb"(?:\xef\xbb\xbf)?#states=[^\r\n]*\r?\n?")
"""After any byte-order mark. It holds a JSON object of each column's states, above a table that
cannot declare any."""
_STRAY_STATES_LINE = re.compile(r'"?# ?states ?= ?\{', re.IGNORECASE)


class Declared(NamedTuple):
    """states: in order, with or without rows. Labels that the rows add come after them.

    closed: the format has its own way to write a gap, so a state is never a missing marker.
    """

    kind: Literal["numbers", "text", "states"]
    states: Sequence[str] = ()
    closed: bool = False


def of_categories(labels: Sequence[str], max_states: int) -> Declared:
    """Too long a list is dropped, because the rows may use only a few of it."""
    states = [label.strip() for label in labels]
    return Declared("states", states if len(states) <= min(max_states, MOST_STATES) else ())


def of_states_line(line: bytes, names: list[str], max_states: int) -> dict[int, Declared]:
    """By the position of the column."""
    positions = {name: at for at, name in enumerate(names)}
    declared = {}
    for name, states in _parsed(line).items():
        if (at := positions.get(name.strip())) is None:
            raise InvalidInput(
                "unknown_column",
                f"The line `#states=` names {quoted(name)}, which is not a column. "
                + suggestion(name, names),
                column=name,
            )
        declared[at] = of_categories(states, max_states)
    return declared


def refuse_stray_states_line(start: str) -> None:
    """One that `STATES_LINE` did not find would pass for a title or for the header."""
    if _STRAY_STATES_LINE.match(start):
        raise InvalidInput(
            "invalid_states",
            "The line `#states=` is read only as the very first line of UTF-8 text, with no spaces "
            "or quotes added, and a spreadsheet splits it into cells. Write it so, or delete it.",
        )


def _parsed(line: bytes) -> dict[str, list[str]]:
    try:
        document = json.loads(line.partition(b"=")[2].decode())
        found = {name: _labels(states) for name, states in document.items()}
        json.dumps(found, ensure_ascii=False).encode()  # Refuses half a surrogate pair.
    except (ValueError, AttributeError, RecursionError):
        raise InvalidInput(
            "invalid_states",
            "The first line must give a list of states for each column that it names, as JSON in "
            'UTF-8: #states={"size": ["small", "large"]}.',
        ) from None
    return found


def _labels(states: object) -> list[str]:
    if not isinstance(states, list) or not all(isinstance(s, str | int | float) for s in states):
        raise ValueError("not a list of states")
    labels = [label_of(state) for state in states]
    if any("\0" in label for label in labels):
        raise ValueError("not text")
    return labels
