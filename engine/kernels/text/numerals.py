"""Telling which labels are plainly written numbers, several times faster than a regex does."""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Flags
from engine.kernels import kernel
from engine.kernels.inner import inner, signed

_PLUS, _MINUS, _POINT, _ZERO, _NINE, _SMALL_E, _CAPITAL_E = b"+-.09eE"


@kernel
def are_plain(text: NDArray[np.uint8], starts: NDArray[np.uint32], plain: Flags) -> None:
    """Fills `plain` (N,): a sign, digits with no leading zero, a point, digits and an exponent.

    Any of these may be absent, but for one run of digits. Label i is text[starts[i]:starts[i + 1]].
    """
    for label in range(len(plain)):
        end = signed(starts[label + 1])
        first = _after_sign(text, signed(starts[label]), end)
        at = _after_digits(text, first, end)
        digits = at - first
        well_formed = digits < 2 or text[first] != _ZERO
        if at < end and text[at] == _POINT:
            first, at = at + 1, _after_digits(text, at + 1, end)
            digits += at - first
        if at < end and (text[at] == _SMALL_E or text[at] == _CAPITAL_E):
            first = _after_sign(text, at + 1, end)
            at = _after_digits(text, first, end)
            well_formed = well_formed and at > first
        plain[label] = well_formed and digits > 0 and at == end


@inner
def _after_sign(text: NDArray[np.uint8], at: int, end: int) -> int:
    return at + 1 if at < end and (text[at] == _PLUS or text[at] == _MINUS) else at


@inner
def _after_digits(text: NDArray[np.uint8], at: int, end: int) -> int:
    while at < end and _ZERO <= text[np.uint64(at)] <= _NINE:
        at += 1
    return at
