"""How a value names a state. A state is a label, never a position."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Decimal
from functools import cached_property

Value = str | int | float | bool | None

DEFAULT_MISSING = ("", "?", "NA", "N/A", "NaN", "null")

_WHOLE_WITH_POINT = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
# No leading zeros: `01` is a code and keeps its own text.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,3})?")
_ANY_NUMBER = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")


def is_number(label: str) -> bool:
    return _ANY_NUMBER.fullmatch(label) is not None


def label_of(value: str | int | float | bool) -> str:
    """The text of a JSON value: trimmed, `true` for a boolean, `1` for the number 1.0."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return "true" if value else "false"
    return canonical(repr(value))


def canonical(label: str) -> str:
    """`1.0` is the state `1`: tools write whole numbers so once a column has a gap."""
    whole = _WHOLE_WITH_POINT.fullmatch(label)
    return whole[1] if whole else label


def _number(label: str) -> Decimal | None:
    return Decimal(label) if _PLAIN_NUMBER.fullmatch(label) else None


def _folded(label: str) -> str:
    """macOS writes an accent as a separate mark."""
    return unicodedata.normalize("NFC", label.casefold())


def in_natural_order(labels: Iterable[str]) -> list[str]:
    """Numbers by size, then text. The order does not depend on the order of rows."""

    def key(label: str) -> tuple[bool, Decimal, str]:
        number = _number(label)
        return number is None, number or Decimal(0), label

    return sorted(labels, key=key)


class Matcher:
    """Finds the position that a value names among states, or a name among names."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._exact = {canonical(label): position for position, label in enumerate(labels)}
        self._exact |= {label: position for position, label in enumerate(labels)}

    def exact(self, label: str) -> int | None:
        position = self._exact.get(label)
        return self._exact.get(canonical(label)) if position is None else position

    def loose(self, value: str | int | float | bool) -> int | None:
        """The only label that differs just in case or Unicode form, or, for a number, spelling."""
        label = label_of(value)
        if not isinstance(value, str | bool):
            return self._by_number.get(_number(label))
        return self._by_folded.get(_folded(label))

    def find(self, value: str | int | float | bool) -> int | None:
        position = self.exact(label_of(value))
        return self.loose(value) if position is None else position

    @cached_property
    def _by_folded(self) -> dict[Hashable, int]:
        return self._unique(_folded)

    @cached_property
    def _by_number(self) -> dict[Hashable, int]:
        return self._unique(_number)

    def _unique(self, key: Callable[[str], Hashable]) -> dict[Hashable, int]:
        groups = defaultdict(list)
        for position, label in enumerate(self._labels):
            groups[key(label)].append(position)
        return {k: found[0] for k, found in groups.items() if len(found) == 1 and k is not None}
