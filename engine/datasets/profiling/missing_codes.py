"""Numbers such as -200 and 9999, which stand for a missing value more often than for themselves.

A number is suspect if it is spelt as such codes are, lies at an end of its column, and is set
apart from the other numbers by a gap that their own spacing does not explain.
"""

import re
from functools import lru_cache

import numpy as np

from engine.arrays import Floats, Ints
from engine.labels import label_of

_NEAR_AN_END = 20
_REPEATED = 3
_NINES = r"99+(?:\.9+)?|9\.99+|9{3}\.25"
# The ends of 16 and 32 bits, and the fill values of netCDF, GDAL and Fortran.
_MACHINE = r"3276[78]|65535|214748364[78]|4294967295|(?:1|9\.9+\d*|3\.40\d*)e\+(?:[2-9]\d|\d{3})"
_UNMISTAKABLE = re.compile(rf"-?(?:{_NINES}|{_MACHINE}|777+|888+)")
# Surveys tell a refusal from a gap by 97, 98 and 99, or by 77, 88 and 99.
_BESIDE_NINES = re.compile(r"-?(?:9+[5-8]|77|88|666+)|[78]")
_NEGATIVE = re.compile(r"-[1-9]0*")


@lru_cache(1024)
def _may_be_code(number: float) -> bool:
    label = label_of(number)
    return number == 9 or any(p.fullmatch(label) for p in (_UNMISTAKABLE, _BESIDE_NINES, _NEGATIVE))


def is_unmistakable(label: str) -> bool:
    """Whether it is spelt as only codes are, such as -99 and 9999."""
    return bool(_UNMISTAKABLE.fullmatch(label))


def _outermost(values: Floats, counts: Ints) -> list[tuple[float, int]]:
    """The smallest and the largest numbers in order, each with its count."""
    if len(values) > 2 * _NEAR_AN_END:
        order = np.argpartition(values, [_NEAR_AN_END, -_NEAR_AN_END])
        kept = np.concatenate([order[:_NEAR_AN_END], order[-_NEAR_AN_END:]])
        values, counts = values[kept], counts[kept]
    return sorted(zip(values.tolist(), counts.tolist(), strict=True))


class Extremes:
    """The counts of the numbers at a column's ends that may be codes, and the range of the rest."""

    def __init__(self) -> None:
        self._counts: dict[float, int] = {}
        self._low, self._high = np.inf, -np.inf

    def add(self, values: Floats, counts: Ints, low: float, high: float) -> None:
        """One partition's numbers, with the smallest and the largest of them."""
        if _may_be_code(low) or _may_be_code(high):
            outer = _outermost(values, counts)
            while outer and _may_be_code(outer[-1][0]):
                self._note(*outer.pop())
            while outer and _may_be_code(outer[0][0]):
                self._note(*outer.pop(0))
            if not outer:
                return
            low, high = outer[0][0], outer[-1][0]
        self._low, self._high = min(self._low, low), max(self._high, high)

    def _note(self, code: float, count: int) -> None:
        self._counts[code] = self._counts.get(code, 0) + count

    def likely_codes(self, cells: int, distinct: int) -> list[str]:
        """`cells` and `distinct` count the column's numbers."""
        if self._low > self._high:
            return []
        below = sorted((code for code in self._counts if code < self._low), reverse=True)
        above = sorted(code for code in self._counts if code > self._high)
        found = []
        for outwards, edge, far_edge in (
            (below, self._low, self._high),
            (above, self._high, self._low),
        ):
            for first in range(len(outwards)):
                codes = outwards[first:]
                count = sum(self._counts[code] for code in codes)
                rest = _Rest(edge, far_edge, cells - count, distinct - len(codes))
                if rest.sets_apart(codes, count):
                    found += codes
                    break
                edge = codes[0]
        return [label_of(code) for code in sorted(found)]


class _Rest:
    """The numbers that are not suspect. edge: the nearest of them to those that are."""

    def __init__(self, edge: float, far_edge: float, cells: int, distinct: int) -> None:
        self._edge, self._low, self._width = edge, min(edge, far_edge), abs(edge - far_edge)
        self._cells, self._distinct = cells, distinct
        self._step = self._width / max(distinct - 1, 1)

    def sets_apart(self, codes: list[float], count: int) -> bool:
        """codes: from the nearest outwards. count: their cells."""
        gap, repeated = abs(codes[0] - self._edge), count >= _REPEATED
        labels = [label_of(code) for code in codes]
        if any(map(is_unmistakable, labels)):
            # Prices end in nines too.
            widths = 3 if label_of(self._edge).endswith("99") else 0.2 if repeated else 1
            return gap > max(widths * self._width, 3 * self._step, 10)
        if self._distinct < 2:
            return False
        if codes[-1] == 9:
            is_scale = self._low in (0, 1) and self._step == 1
            return is_scale and repeated and gap >= max(3, 0.75 * self._width)
        if codes[0] >= 0 or codes[0] > self._edge:
            return False
        if self._low < 0:
            return repeated and gap > max(self._width, 3 * self._step)
        if codes == [-1]:
            # Among counts, -1 is the neighbour of 0, so only a heap of it stands out.
            heaped = self._distinct > 10 and count > 3 * self._cells / self._distinct
            return repeated and self._distinct > 2 and (gap > 1.5 * self._step or heaped)
        return gap > 3 * self._step and (repeated or gap > self._width)
