"""Exact beliefs by listing each row's completions, for rows that lack only a few states.

A compact CPD with many parents ties them all together, so rows that miss different cells
cannot share a plan, and planning for each would take far longer than this.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from engine.arrays import Flags, Ints
from engine.cost import Cost, afford
from engine.data import Batch
from engine.inference.exact.plan import Beliefs
from engine.inference.listing import completions
from engine.inference.rates import ASK_FOR_LESS, NS, densities_cost, on_threads, row_bytes
from engine.network import Network
from engine.threads import ordered_map

MOST_COMPLETIONS = 4096
_CELLS_AT_ONCE = 2**21


def _log_counts(batch: Batch) -> np.ndarray:
    total = np.zeros(batch.rows)
    for variable in batch.layout.discrete:
        if variable.name in batch.incomplete:
            total += np.log2(variable.size) * batch.missing(variable.name)
    return total


def enumerable(batch: Batch) -> Flags:
    """(N,): the rows that have few completions, and no missing continuous value."""
    return (_log_counts(batch) <= np.log2(MOST_COMPLETIONS)) & ~np.isnan(batch.values).any(0)


def cost(network: Network, batch: Batch, rows: Ints, copies: int = 1) -> Cost:
    listed, nodes = copies * float(np.exp2(_log_counts(batch)[rows]).sum()), len(network.nodes)
    at_once = min(listed, _CELLS_AT_ONCE / nodes + MOST_COMPLETIONS)
    piece = densities_cost(network.cpds.values(), at_once) + Cost(
        at_once * (40 + 12 * len(batch.incomplete)) * NS, at_once * (row_bytes(batch.layout) + 60)
    )
    return on_threads(piece, listed / at_once)


def beliefs(
    network: Network, batch: Batch, rows: Ints, targets: Sequence[str]
) -> Iterator[tuple[Ints, Beliefs]]:
    """`rows` must be enumerable, and `targets` discrete."""
    afford(cost(network, batch, rows), ASK_FOR_LESS)
    cells = np.exp2(_log_counts(batch)[rows]).cumsum() * len(network.nodes)
    pieces = np.split(rows, np.flatnonzero(np.diff(cells // _CELLS_AT_ONCE)) + 1)
    held = cost(network, batch, pieces[0]).memory if len(pieces) > 1 else 0
    return ordered_map(
        lambda own: (own, _beliefs(network, batch.take(own), targets)), pieces, lambda _: held
    )


@np.errstate(over="ignore", invalid="ignore")
def _beliefs(network: Network, batch: Batch, targets: Sequence[str]) -> Beliefs:
    completed, counts = completions(batch, batch.layout.discrete)
    firsts, source = counts.cumsum() - counts, np.repeat(np.arange(batch.rows), counts)
    logs = np.zeros(completed.rows)
    for cpd in network.cpds.values():
        cpd.add_log_density(completed, logs)
    largest = np.maximum.reduceat(logs, firsts)
    shares = np.exp(logs - np.where(largest > -np.inf, largest, 0.0)[source])
    totals = np.maximum(np.add.reduceat(shares, firsts), 1.0)
    posteriors = {}
    for name in targets:
        cells = completed.column(name).astype(np.int64) * batch.rows + source
        sums = np.bincount(cells, shares, batch.layout.by_name[name].size * batch.rows)
        posteriors[name] = sums.reshape(-1, batch.rows) / totals
    return Beliefs(largest + np.log(totals), posteriors)
