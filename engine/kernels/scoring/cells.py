"""The cells of one family's table, and how well their counts fit.

A cell's key is configuration × r + state, for a child of r states. With n_jk rows in state k
under configuration j, and n_j their sum, a table's *fit* is

    α = 0:  Σ_jk n_jk ln n_jk − Σ_j n_j ln n_j                          (maximised likelihood)
    α > 0:  Σ_jk ln Γ(n_jk + α)/Γ(α) − Σ_j ln Γ(n_j + rα)/Γ(rα)         (Dirichlet evidence)

Empty cells add nothing to either, so only the occupied ones are kept.
"""

import math

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Codes, Floats, Ints
from engine.kernels import kernel
from engine.kernels.inner import inner

Rows = NDArray[np.uint32]
"""Row numbers. Unsigned, so that indexing by them needs no test for a negative index."""

_RUNS = 4


@inner
def count_term(count: float, alpha: float) -> float:
    if count <= 0.0:
        return 0.0
    if alpha == 0.0:
        return count * math.log(count)
    return math.lgamma(count + alpha) - math.lgamma(alpha)


@inner
def _place(row: np.uint64, key_of: Rows, cursor: Rows, rows: Rows) -> None:
    key = key_of[row]
    at = cursor[key]
    cursor[key] = at + np.uint32(1)
    rows[at] = row


@kernel
def group_rows(codes: Codes, sizes: Ints, members: Ints, skipped: Ints) -> tuple[Rows, Ints, Ints]:
    """Sort the rows by the joint state of `members`, the last fastest, with `skipped` at the end.

    Returns the rows, the keys (C,) of the occupied cells, and their bounds (C + 1,) in the rows.
    """
    total = codes.shape[1]
    key_of = np.zeros(total, np.uint32)
    cells = 1
    for member in members:
        size = np.uint32(sizes[member])
        column = codes[member]
        for row in range(total):
            key_of[row] = key_of[row] * size + np.uint32(column[row])
        cells *= sizes[member]
    for row in skipped:
        key_of[row] = cells

    # In a small table most rows share a few cells, and each would wait for the last one's
    # counter. So the rows are cut into runs that take turns, each with counters of its own.
    runs = _RUNS if cells * _RUNS * _RUNS <= total else 1
    length = total // _RUNS
    cursor = np.zeros((runs, cells + 1), np.uint32)
    for step in range(length):
        for run in range(_RUNS):
            cursor[min(run, runs - 1), key_of[np.uint64(run * length + step)]] += np.uint32(1)
    for row in range(_RUNS * length, total):
        cursor[runs - 1, key_of[row]] += np.uint32(1)

    keys = np.zeros(min(cells, total), np.int64)
    bounds = np.zeros(len(keys) + 1, np.int64)
    occupied = placed = 0
    for key in range(cells + 1):
        for run in range(runs):
            cursor[run, key], placed = placed, placed + cursor[run, key]
        if key < cells and placed > bounds[occupied]:
            keys[occupied] = key
            occupied += 1
            bounds[occupied] = placed

    rows = np.zeros(total, np.uint32)
    for step in range(length):
        for run in range(_RUNS):
            _place(np.uint64(run * length + step), key_of, cursor[min(run, runs - 1)], rows)
    for row in range(_RUNS * length, total):
        _place(np.uint64(row), key_of, cursor[runs - 1], rows)
    return rows, keys[:occupied], bounds[: occupied + 1]


@kernel
def table_fit(keys: Ints, counts: Floats, states: int, alpha: float) -> float:
    """The fit of the cells with ascending `keys`."""
    fit = 0.0
    in_configuration = 0.0
    for cell in range(len(keys)):
        fit += count_term(counts[cell], alpha)
        in_configuration += counts[cell]
        if cell + 1 == len(keys) or keys[cell + 1] // states != keys[cell] // states:
            fit -= count_term(in_configuration, alpha * states)
            in_configuration = 0.0
    return fit


@kernel
def fit_without_parents(
    keys: Ints, counts: Floats, sizes: Ints, members: Ints, alphas: Floats, fits: Floats
) -> None:
    """Set `fits[p]` to the fit with parent p summed out, and `fits[child]` to the table's own.

    `members` are the parents and then the child; `alphas` and `fits` are by variable.
    """
    child = members[-1]
    states = sizes[child]
    fits[child] = table_fit(keys, counts, states, alphas[child])
    cells = 1
    for member in members:
        cells *= sizes[member]
    stride = cells
    for parent in members[:-1]:
        span = stride
        stride //= sizes[parent]
        merged = np.zeros(cells // sizes[parent], np.float64)
        for cell in range(len(keys)):
            merged[keys[cell] // span * stride + keys[cell] % stride] += counts[cell]
        fit = 0.0
        for first in range(0, len(merged), states):
            in_configuration = 0.0
            for key in range(first, first + states):
                fit += count_term(merged[key], alphas[parent])
                in_configuration += merged[key]
            fit -= count_term(in_configuration, alphas[parent] * states)
        fits[parent] = fit


@kernel
def fit_with_columns(
    codes: Codes,
    weights: Floats,
    rows: Rows,
    keys: Ints,
    bounds: Ints,
    sizes: Ints,
    child: int,
    candidates: Ints,
    alphas: Floats,
    fits: Floats,
) -> None:
    """Set `fits[x]` to the fit with x as one more parent, for each of `candidates`.

    For columns of many states: the cost is linear in the rows however many x has.
    """
    states = sizes[child]
    for candidate in candidates:
        column = codes[candidate]
        size = sizes[candidate]
        alpha = alphas[candidate]
        in_cell = np.zeros(size, np.float64)
        in_configuration = np.zeros(size, np.float64)
        fit = 0.0
        opened = 0
        for cell in range(len(keys)):
            first, end = bounds[cell], bounds[cell + 1]
            for row in rows[first:end]:
                in_cell[np.uint16(column[row])] += weights[row]
            # Visit the states or the rows, whichever are fewer.
            for at in range(min(size, end - first)):
                state = at if size <= end - first else column[rows[first + at]]
                fit += count_term(in_cell[state], alpha)
                in_configuration[state] += in_cell[state]
                in_cell[state] = 0.0
            if cell + 1 == len(keys) or keys[cell + 1] // states != keys[cell] // states:
                for at in range(min(size, end - opened)):
                    state = at if size <= end - opened else column[rows[opened + at]]
                    fit -= count_term(in_configuration[state], alpha * states)
                    in_configuration[state] = 0.0
                opened = end
        fits[candidate] = fit
