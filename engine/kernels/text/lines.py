"""One pass over a file's bytes, to see whether they need decoding."""

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel

_STRIP = 2**15
"""Its count fits 16 bits, of which a vector holds many."""


@kernel
def ascii_lines(text: NDArray[np.uint8]) -> int:
    """The number of line ends, or −1 if a byte is beyond ASCII, a NUL, a CR or a ^Z."""
    lines = 0
    for start in range(0, len(text), _STRIP):
        strip, count, odd = text[start : start + _STRIP], np.uint16(0), False
        for at in range(len(strip)):
            byte = strip[at]
            count = np.uint16(count + (byte == 0x0A))
            odd |= (np.int8(byte) <= 0) | (byte == 0x0D) | (byte == 0x1A)
        if odd:
            return -1
        lines += int(count)
    return lines
