"""What can be said of an effect that is not identified, if its outcome is bounded."""

from itertools import product

import numpy as np
from scipy.optimize import linprog

from engine.arrays import Floats

MOST_INSTRUMENT_STATES = 6


def natural_bounds(shares: Floats, totals: Floats, treated: float | None) -> tuple[float, float]:
    """Manski's, for an outcome in [0, 1]: whoever took another value might have had any outcome.

    shares, totals: P(X = v) and E[Y; X = v], for the control and the treated, where Y was seen.
    treated: the share of all the treated, if the effect is on them.
    """
    if treated is not None:
        return totals[1] / treated - 1, (totals[1] + treated - shares[1]) / treated
    seen = totals[1] - totals[0]
    return seen - (1 - shares[0]), seen + (1 - shares[1])


def instrument_bounds(shares: Floats, totals: Floats) -> tuple[float, float] | None:
    """Balke and Pearl's, for a treatment of two values. None if no population can give the figures.

    shares, totals: as above, (2, Z), given each state of the instrument. A kind of person takes a
    treatment for each of those states, and has an outcome for each treatment.
    """
    states = shares.shape[1]
    kinds = np.array(list(product((0, 1), repeat=states + 2)))
    takes, responds = kinds[:, :states].T, kinds[:, states:].T
    chosen = np.array([takes == 0, takes == 1])
    equations = np.vstack([*chosen, *(chosen * responds[:, None])])
    gain = responds[1] - responds[0]
    ends = [
        linprog(sign * gain, A_eq=equations, b_eq=np.append(shares, totals)) for sign in (1, -1)
    ]
    return (ends[0].fun, -ends[1].fun) if all(own.success for own in ends) else None
