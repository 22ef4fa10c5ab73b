"""States that stand for intervals of a number, as Hugin and Netica have them."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from engine.errors import Notice, quoted
from engine.formats.draft import Declaration, FileFault, Text
from engine.formats.syntax.numbers import DECIMAL
from engine.labels import is_number, label_of

_LEVEL = re.compile(rf"[-+]?(?:{DECIMAL}|infinity)", re.IGNORECASE)


def level(word: Text, name: str) -> float:
    if not _LEVEL.fullmatch(word.text):
        message = f"{quoted(name)} has the value {quoted(word.text)}, which is not a number."
        raise FileFault(word.line, message, node=name)
    return float(word.text)


def of_intervals(
    name: str, labels: Sequence[str], ends: Sequence[float], line: int, notices: list[Notice]
) -> Declaration:
    """A binned node. The file's intervals are left-closed and bins right-closed, so cuts move.

    Each cut becomes the next lower float.
    """
    ranges = [f"[{label_of(low)}, {label_of(high)})" for low, high in pairwise(ends)]
    labels = labels or ranges
    if len(labels) != len(ends) - 1:
        message = f"{quoted(name)} has {len(labels):,} states, but {len(ends):,} ends of intervals."
        raise FileFault(line, message, node=name)
    labels = [label or own for label, own in zip(labels, ranges, strict=False)]
    cuts = tuple(math.nextafter(end, -math.inf) for end in ends[1:-1])
    rising = all(low < high for low, high in pairwise(ends))
    if not rising or any(map(is_number, labels)) or any(abs(cut) > 1e150 for cut in cuts):
        message = f"{quoted(name)} takes its labels, not numbers: bins need rising ends, and "
        notices.append(
            Notice(
                "intervals_ignored", message + "labels that are not numbers.", node=name, line=line
            )
        )
        return Declaration(name, labels, line)
    if cuts and (math.isfinite(ends[0]) or math.isfinite(ends[-1])):
        message = f"Numbers outside {ends[0]:g} to {ends[-1]:g} fall in the outer bins of "
        notices.append(
            Notice("intervals_widened", f"{message}{quoted(name)}.", node=name, line=line)
        )
    return Declaration(name, labels, line, cuts)
