"""Latent states that their children cannot tell apart: a saddle, which EM and SGD never leave."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.spatial.distance import pdist

from engine.arrays import Floats
from engine.data import Batch
from engine.errors import Notice, listing
from engine.learn.iterative.starts import guessed_rows
from engine.learn.task import Task
from engine.network import Network

_ROWS = 200
_TIED = 0.01
"""Nats for a row. Nearer than this, steps gain so little that they pass for convergence."""
_MOST_COMPARED = 30


def tied_latents(task: Task, network: Network, sample: Batch) -> list[str]:
    few = sample.take(slice(None, None, max(sample.rows // _ROWS, 1)))
    return tied_in(task, network, lambda: guessed_rows(task, few))


def tied_in(task: Task, network: Network, guessed: Callable[[], Batch]) -> list[str]:
    """Those with two values that give their children one density, or with a twin.

    Only the graph's own CPDs are suspected: an update has to keep its base's meaning of a state.
    """
    started = (any(n.cpd for n in task.nodes if name in n.parent_names) for name in task.latent)
    if task.earlier or not any(started) or not (rows := guessed()).rows:
        return []
    latent = [
        name
        for name, node in network.nodes.items()
        if node.options.latent
        and any(not network.nodes[child].options.fixed for child in network.children[name])
    ]
    tied = {name for name in latent if _has_tied_values(network, rows, name)}
    for pair in combinations(latent[:_MOST_COMPARED], 2):
        if _are_twins(network, rows, *pair):
            tied.update(pair)
    return sorted(tied)


def _of_children(network: Network, rows: Batch, name: str) -> Floats:
    with np.errstate(all="ignore"):
        logs = np.sum(
            [network.cpds[child].log_density(rows) for child in network.children[name]], 0
        )
    return np.nan_to_num(logs, nan=-1e30, neginf=-1e30)


def _has_tied_values(network: Network, rows: Batch, name: str) -> bool:
    variable, logs, rows = network.nodes[name].variable, [], rows.take(slice(None))
    form = network.cpds[name].linear_gaussian
    spread = float(form.parameters[:, -1].max()) if form else 1.0
    for value in range(variable.size) if variable.discrete else (-spread, spread):
        rows.column(name)[:] = value
        logs.append(_of_children(network, rows, name))
    return len(logs) > 1 and bool(pdist(logs, "chebyshev").min() < _TIED)


def _are_twins(network: Network, rows: Batch, first: str, second: str) -> bool:
    """Whether their children are the same, and do not notice if the two are exchanged."""
    alike = network.nodes[first].variable.size == network.nodes[second].variable.size
    if not alike or set(network.children[first]) != set(network.children[second]):
        return False
    rows = rows.take(slice(None))
    rows.column(second)[:] = np.roll(rows.column(first), 1)
    exchanged = rows.take(slice(None))
    exchanged.column(first)[:], exchanged.column(second)[:] = (
        rows.column(second),
        rows.column(first),
    )
    change = _of_children(network, rows, first) - _of_children(network, exchanged, first)
    return bool(np.abs(change).max() < _TIED)


def tie_notice(names: list[str]) -> Notice:
    return Notice(
        "tie_broken",
        f"From the graph's CPDs, no row tells the values of the latent {listing(names)} apart, "
        "and no step ever would. The fit also started from clusters of the rows.",
        node=names[0],
    )
