"""What a dynamic network's edges and hidden states mean, from series that are drawn from it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.data import Batch
from engine.inference.analyses.influence import SAMPLES, influences
from engine.learn.class_profiles import (
    MOST_DESCRIBED,
    Profile,
    class_profiles,
    profiles_from,
    telling_columns,
)
from engine.network import Network
from engine.series.inference.simulation import simulated
from engine.series.windows import lagged, positions_of, reaches, window_of
from engine.variables import Variable

_STEPS, _STEPS_TO_SETTLE = 64, 64


def _typical_windows(network: Network, count: int, most_bytes: int) -> Batch:
    """Steps well after the start, in an order in which neighbours are of different series."""
    start, series = (
        max(reaches(network.nodes.values()).values()) + _STEPS_TO_SETTLE,
        count // _STEPS,
    )
    positions = np.tile(np.arange(start + _STEPS), series)
    steps = replace(network.layout.blank(len(positions)), positions=positions)
    window = lagged(simulated(network, steps, most_bytes, 0), window_of(network.nodes.values()))
    return window.take(np.argsort(positions_of(window), kind="stable")[start * series :])


def edge_influences(network: Network, most_bytes: int) -> dict[tuple[str, str], float]:
    """`influences`, of any network. A lagged parent has its own name."""
    if network.timing is None:
        return influences(network)
    return influences(network, _typical_windows(network, SAMPLES, most_bytes))


def state_profiles(network: Network, most_bytes: int) -> Iterator[tuple[str, list[Profile]]]:
    """`class_profiles`, of any network."""
    if network.timing is None:
        yield from class_profiles(network, most_bytes)
        return
    # Unlike a table's auxiliary class, a joint model's hidden chain has few states, and is shown.
    latent = (node.variable for node in network.nodes.values() if node.options.latent)
    if not (described := [own for own in latent if 0 < own.size <= MOST_DESCRIBED]):
        return
    rows = _typical_windows(network, 8 * SAMPLES, most_bytes)
    if not (abs(rows.values) < 1e100).all():
        return  # It explodes, so no step is typical.
    for hidden in described:
        columns = map(rows.layout.by_name.__getitem__, telling_columns(network, hidden))
        by_class = {column: _given_each_state(rows, column, hidden) for column in columns}
        shares = np.bincount(rows.column(hidden.name), minlength=hidden.size) / rows.rows
        yield hidden.name, profiles_from(hidden, shares, by_class)


def _given_each_state(rows: Batch, column: Variable, hidden: Variable) -> Floats:
    """A column's distribution among the rows in each hidden state, as `profiles_from` takes it."""
    states, cells = rows.column(hidden.name), rows.column(column.name)
    sizes = np.maximum(np.bincount(states, minlength=hidden.size), 1)
    if column.discrete:
        pairs = np.bincount(cells * np.int64(hidden.size) + states, None, column.size * hidden.size)
        return pairs.reshape(column.size, -1) / sizes
    means = np.bincount(states, cells, hidden.size) / sizes
    variances = np.bincount(states, (cells - means[states]) ** 2, hidden.size) / sizes
    return np.array([means, np.sqrt(variances)])
