"""Stored cells, tallied again as they were when their file was read."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Flags
from engine.data.states import is_missing, marked_numbers
from engine.datasets.joining.indices import counts_of
from engine.datasets.partitions import Partition
from engine.datasets.reading.cells import Cells, Totals
from engine.datasets.reading.numbers.spellings import flags, matches

_FASTER_IN_PYTHON = 50


def among(labels: pa.StringArray, wanted: Collection[str]) -> Flags:
    if len(labels) <= _FASTER_IN_PYTHON:
        return np.array([label in wanted for label in labels.to_pylist()])
    # Measurements are mostly longer than any marker, and are then not looked up.
    longest = max((len(label.encode()) for label in wanted), default=-1)
    found = pc.binary_length(labels).to_numpy() <= longest
    found[found] = flags(pc.is_in(labels.filter(found), pa.array(list(wanted), pa.string())))
    return found


def have_leading_zeros(labels: pa.StringArray, candidates: Flags) -> Flags:
    """Which of the candidates are written as `007` is."""
    if not candidates.any():
        return candidates
    found = candidates & flags(pc.starts_with(labels, "0"))
    if found.any():
        found[found] = matches(labels.filter(found), "0[0-9]+")
    return found


def stored_cells(
    partition: Partition,
    at: int,
    markers: Collection[str],
    states: Collection[str] = (),
    as_words: bool = False,
) -> Cells:
    """states: values, even if they are markers. as_words: the column is declared to be labels."""
    labels, indices = partition.labels(at), partition.indices(at)
    counts, values = counts_of(indices, len(labels)), np.full(len(labels), np.nan)
    if (numbers := partition.numbers(at)) is not None:
        parsed = ~np.isnan(numbers)
        values[indices[parsed]] = numbers[parsed]
    missing = among(labels, ["", *markers])
    if marked_numbers(tuple(markers)):
        unread = np.flatnonzero(np.isnan(values))
        unread = unread[matches(labels.take(unread), "[-+.0-9eE]+")]
        missing[unread] = [is_missing(own, markers) for own in labels.take(unread).to_pylist()]
    if states:
        missing &= ~among(labels, states)
    if as_words:
        values[:] = np.nan
    numeric = ~np.isnan(values)
    codes = have_leading_zeros(labels, numeric & (values == np.rint(values)))
    kinds = missing, numeric, codes, numeric & (values != np.rint(values))
    gaps, read, coded, fractions = (int(counts[kind].sum()) for kind in kinds)
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    totals = Totals(gaps, read, coded, fractions, low, high)
    return Cells(labels, values, missing, counts, indices, totals, None, None)
