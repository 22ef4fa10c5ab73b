"""Pairs of columns that no row shows together. The data say nothing of how they depend."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from engine.arrays import Flags
from engine.data import Batch
from engine.errors import Notice, counted, quoted
from engine.structure.options import Edge, SearchOptions

_MOST_NAMED = 10


def never_together(batch: Batch, names: Sequence[str]) -> Flags:
    """(n, n), symmetric. A row without weight shows nothing."""
    apart = np.zeros((len(names), len(names)), np.bool_)
    gappy = [at for at, name in enumerate(names) if name in batch.incomplete]
    counts = batch.row_weights > 0
    shown = np.array([np.packbits(counts & ~batch.missing(names[at])) for at in gappy])
    for place, at in enumerate(gappy):
        apart[at, gappy[place:]] = ~(shown[place:] & shown[place]).any(1)
    apart[apart.diagonal().copy()] = True
    np.fill_diagonal(apart, False)
    return apart | apart.T


def pairs_of(apart: Flags, names: Sequence[str]) -> list[Edge]:
    """Each once."""
    return [(names[a], names[b]) for a, b in np.argwhere(np.triu(apart)).tolist()]


def kept_apart(options: SearchOptions, pairs: Sequence[Edge]) -> SearchOptions:
    """With no edge between any of `pairs`, unless it is required."""
    barred = {*pairs, *((b, a) for a, b in pairs)}.difference(map(tuple, options.required))
    start = options.start and {
        child: tuple(parent for parent in its if (parent, child) not in barred)
        for child, its in options.start.items()
    }
    return replace(options, forbidden=(*options.forbidden, *sorted(barred)), start=start)


def apart_notices(pairs: Sequence[Edge], batch: Batch) -> list[Notice]:
    """Of the pairs whose columns each have cells: `column` is one, and `node` the other."""
    pairs = [pair for pair in pairs if batch.absent.isdisjoint(pair)]
    notices = [
        Notice(
            "never_together",
            f"No row shows both {quoted(a)} and {quoted(b)}, so no edge was sought between them. "
            "What the model says of the two together is assumed, not learned.",
            column=a,
            node=b,
        )
        for a, b in islice(pairs, _MOST_NAMED)
    ]
    if (more := len(pairs) - _MOST_NAMED) > 0:
        message = f"The same holds for {counted(more, 'more pair')} of columns."
        notices.append(Notice("never_together", message))
    return notices
