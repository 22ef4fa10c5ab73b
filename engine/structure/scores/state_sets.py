"""The rows in each state as a bit set, which scores and tests of independence both count with."""

import numpy as np

from engine.arrays import Codes, Flags, Ints
from engine.kernels.scoring.contingency import Words, aligned_words


class StateSets:
    """A bit set of rows for each state of the discrete columns.

    bits: (states, words) for the `packed` variables; those of variable v start at `first[v]`.
    """

    def __init__(self, codes: Codes, sizes: Ints, packed: Flags) -> None:
        self._rows = codes.shape[1]
        self.first = np.append(0, (sizes * packed).cumsum())
        # Padded to whole vectors, so that no loop over the words has a remainder.
        self.bits = aligned_words(self.first[-1], 32 * -(-self._rows // 2048))
        for node in np.flatnonzero(packed):
            states = np.arange(sizes[node], dtype=np.int16)[:, None]
            own = np.packbits(codes[node] == states, axis=1)
            self.bits[self.first[node] : self.first[node + 1]].view(np.uint8)[:, : own.shape[1]] = (
                own
            )
        self._every_row = self._without(np.zeros(0, np.int64))

    def rows_without(self, skipped: Ints) -> Words:
        return self._without(skipped) if len(skipped) else self._every_row

    def _without(self, skipped: Ints) -> Words:
        usable = np.zeros(64 * self.bits.shape[1], np.bool_)
        usable[: self._rows] = True
        usable[skipped] = False
        return np.packbits(usable).view(np.uint64)
