"""An order of a table's columns that their content decides.

A search breaks ties and draws at random by position, and either can lead it to another peak. In
this order the names of columns and labels, the units, and the order of rows change nothing.
"""

import numpy as np
from scipy.special import entr

from engine.arrays import Floats, Ints
from engine.data import Batch
from engine.kernels.counting import count
from engine.variables import Variable

_ROUNDING = 1e-8
_UNWEIGHTED = np.zeros(0)


def by_content(batch: Batch) -> list[Variable]:
    """Discrete columns by entropy, then continuous ones by kurtosis.

    Among equals, how each goes with the rows' rarity decides, and only then the name.
    """
    variables = sorted(batch.variables, key=lambda variable: variable.name)
    kinds = np.array([not variable.discrete for variable in variables])
    places = _places(np.array([_shape(batch, variable) for variable in variables]))
    ties = np.zeros(len(variables))
    if len(tied := np.flatnonzero(np.bincount(places)[places] > 1)):
        rarity = np.zeros(batch.rows)
        for variable in variables:
            rarity += _rarity(batch, variable)
        ties[tied] = [_with_rarity(batch, variables[at], rarity) for at in tied]
    return [variables[at] for at in np.lexsort((_places(ties), places, kinds))]


def _places(keys: Floats) -> Ints:
    """Ranks, which keys that differ by rounding alone share."""
    order = keys.argsort()
    steps = np.diff(keys[order], prepend=keys.min()) > _ROUNDING * (1 + np.abs(keys[order]))
    return steps.cumsum()[order.argsort()]


def _shape(batch: Batch, variable: Variable) -> float:
    if variable.discrete:
        return float(entr(_shares(batch, variable)).sum())
    return _mean(batch, _rarity(batch, variable) ** 2)


def _with_rarity(batch: Batch, variable: Variable, rarity: Floats) -> float:
    if not variable.discrete:
        return _mean(batch, _rarity(batch, variable) * rarity)
    shares = _shares(batch, variable, batch.row_weights * rarity)
    return float((shares**2 / np.maximum(_shares(batch, variable), 1e-300)).sum())


def _rarity(batch: Batch, variable: Variable) -> Floats:
    """(N,): −ln of a state's share, or a number's squared z-score. Zero for a missing cell."""
    column = batch.column(variable.name)
    if variable.discrete:
        return np.append(-np.log(np.maximum(_shares(batch, variable), 1e-300)), 0.0)[column]
    seen = ~batch.missing(variable.name) if variable.name in batch.incomplete else slice(None)
    values, weights = column[seen], batch.row_weights[seen]
    squares = np.zeros(batch.rows)
    if len(values) and (reach := np.ptp(values)) > 0:
        values = (values - values[0]) / reach
        values = (values - np.average(values, weights=weights)) ** 2
        squares[seen] = values / (np.average(values, weights=weights) or 1.0)
    return squares


def _shares(batch: Batch, variable: Variable, weights: Floats | None = None) -> Floats:
    if weights is None:
        weights = _UNWEIGHTED if batch.weights is None else batch.weights
    counts = count(batch.codes, batch.layout.axes([variable]), weights, variable.size)
    return counts / batch.total_weight


def _mean(batch: Batch, values: Floats) -> float:
    return float(np.average(values, weights=batch.weights))
