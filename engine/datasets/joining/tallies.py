"""Stored cells, tallied again as they were when their file was read."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.data.states import is_missing, marked_numbers
from engine.datasets.partitions import Partition
from engine.datasets.reading.cells import Cells, Totals
from engine.datasets.reading.numbers.spellings import flags, matches


def stored_cells(
    partition: Partition,
    at: int,
    markers: Collection[str],
    states: Collection[str] = (),
    as_words: bool = False,
) -> Cells:
    """states: values, even if they are markers. as_words: the column is declared to be labels."""
    labels, indices = partition.labels(at), partition.indices(at)
    counts, values = np.bincount(indices, minlength=len(labels)), np.full(len(labels), np.nan)
    if (numbers := partition.numbers(at)) is not None:
        parsed = ~np.isnan(numbers)
        values[indices[parsed]] = numbers[parsed]
    missing = flags(pc.is_in(labels, pa.array(["", *markers])))
    if marked_numbers(tuple(markers)):
        unread = np.flatnonzero(np.isnan(values) & matches(labels, "[-+.0-9eE]+"))
        missing[unread] = [is_missing(own, markers) for own in labels.take(unread).to_pylist()]
    if states:
        missing &= ~flags(pc.is_in(labels, pa.array(list(states))))
    if as_words:
        values[:] = np.nan
    numeric = ~np.isnan(values)
    codes = numeric & flags(pc.starts_with(labels, "0"))
    codes[codes] = matches(labels.filter(codes), "0[0-9]+")
    kinds = missing, numeric, codes, numeric & (values != np.rint(values))
    gaps, read, coded, fractions = (int(counts[kind].sum()) for kind in kinds)
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    totals = Totals(gaps, read, coded, fractions, low, high)
    return Cells(labels, values, missing, counts, indices, totals, None, None)
