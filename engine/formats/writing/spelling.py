"""Names and labels as a format can spell them."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

WORD = re.compile(r"[A-Za-z][A-Za-z0-9_]*")

_SIGNS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "+": "_plus_"}
_SIGN = re.compile("|".join(map(re.escape, _SIGNS)))
_MINUS = re.compile(r"(?<![0-9A-Za-z])-(?=[0-9.]|inf)")


class Spelling(NamedTuple):
    """A format's rules for identifiers.

    allowed: must match ASCII words that start with a letter. None numbers the labels from 0.
    """

    allowed: re.Pattern[str] | None
    reserved: frozenset[str] = frozenset()

    def spell(self, labels: Sequence[str], prefix: str) -> list[str]:
        """Distinct spellings. A label that is allowed is never changed to make way for another."""
        if (allowed := self.allowed) is None:
            return [str(position) for position in range(len(labels))]
        kept = {label for label in labels if allowed.fullmatch(label)} - self.reserved
        taken, spelled = set(kept | self.reserved), []
        numbers = count(2)
        for label in labels:
            if label not in kept:
                label = stem = _word(label, prefix)
                while label in taken:
                    label = f"{stem}_{next(numbers)}"
                taken.add(label)
            spelled.append(label)
        return spelled


def _word(label: str, prefix: str) -> str:
    """`(12, 30]` gives `s_12_30`, and `Größe <5` gives `Grosse_lt_5`."""
    plain = unicodedata.normalize("NFKD", label.replace("ß", "ss"))
    plain = "".join(letter for letter in plain if not unicodedata.combining(letter))
    plain = _SIGN.sub(lambda sign: _SIGNS[sign[0]], _MINUS.sub("minus_", plain))
    parts = re.findall(r"[A-Za-z0-9]+", plain)
    return "_".join(parts if parts and parts[0][0].isalpha() else [prefix, *parts])
