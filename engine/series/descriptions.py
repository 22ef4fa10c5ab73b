"""What a dynamic network's edges and hidden states mean, from series that are drawn from it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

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
from engine.series.windows import lagged, positions_of, reaches

_STEPS, _STEPS_TO_SETTLE = 64, 64


def _typical_windows(network: Network, count: int, most_bytes: int) -> Batch:
    """Steps well after the start, in an order in which neighbours are of different series."""
    start, series = (
        max(reaches(network.nodes.values()).values()) + _STEPS_TO_SETTLE,
        count // _STEPS,
    )
    positions = np.tile(np.arange(start + _STEPS), series)
    steps = replace(network.layout.blank(len(positions)), positions=positions)
    members = dict.fromkeys(own for node in network.nodes.values() for own in node.members)
    window = lagged(simulated(network, steps, most_bytes, 0), members)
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
    latent = (node.variable for node in network.nodes.values() if node.options.latent)
    if not (described := [own for own in latent if 0 < own.size <= MOST_DESCRIBED]):
        return
    rows = _typical_windows(network, 8 * SAMPLES, most_bytes)
    if not (abs(rows.values) < 1e100).all():
        return  # It explodes, so no step is typical.
    for hidden in described:
        states, by_class = rows.column(hidden.name), {}
        sizes = np.bincount(states, minlength=hidden.size)
        for column in map(rows.layout.by_name.__getitem__, telling_columns(network, hidden)):
            cells, each = rows.column(column.name), np.maximum(sizes, 1)
            if column.discrete:
                pairs = np.bincount(
                    cells * np.int64(hidden.size) + states, None, column.size * hidden.size
                )
                by_class[column] = pairs.reshape(column.size, -1) / each
            else:
                means = np.bincount(states, cells, hidden.size) / each
                variances = np.bincount(states, (cells - means[states]) ** 2, hidden.size) / each
                by_class[column] = np.array([means, np.sqrt(variances)])
        yield hidden.name, profiles_from(hidden, sizes / rows.rows, by_class)
