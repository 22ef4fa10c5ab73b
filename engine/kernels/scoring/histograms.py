"""Counting weighted rows, which bit sets cannot do: one pass fills every column's histogram."""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints
from engine.kernels import kernel
from engine.kernels.scoring.cells import Rows, count_term


@kernel
def fit_with_histograms(
    table: NDArray[np.uint8],
    weights: Floats,
    columns: Ints,
    starts: Rows,
    rows: Rows,
    keys: Ints,
    bounds: Ints,
    states: int,
    alphas: Floats,
    fits: Floats,
) -> None:
    """Set `fits[x]` to the family's fit with x as one more parent, for each of `columns`.

    table: (N, C), the codes of `columns`. starts: (C + 1,), the running total of their states.
    rows, keys, bounds: from `group_rows`. alphas: by variable.
    """
    in_cell = np.zeros(starts[-1], np.float64)
    in_configuration = np.zeros(starts[-1], np.float64)
    for column in columns:
        fits[column] = 0.0
    for cell in range(len(keys)):
        for row in rows[bounds[cell] : bounds[cell + 1]]:
            weight, codes = weights[row], table[row]
            for at in range(len(codes)):
                in_cell[starts[at] + codes[at]] += weight
        closes = cell + 1 == len(keys) or keys[cell + 1] // states != keys[cell] // states
        for at in range(len(columns)):
            alpha, fit = alphas[columns[at]], 0.0
            for slot in range(starts[at], starts[at + 1]):
                fit += count_term(in_cell[slot], alpha)
                in_configuration[slot] += in_cell[slot]
                in_cell[slot] = 0.0
                if closes:
                    fit -= count_term(in_configuration[slot], alpha * states)
                    in_configuration[slot] = 0.0
            fits[columns[at]] += fit
