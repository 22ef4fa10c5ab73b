"""Fill missing cells with exact draws from their joint posterior under a network."""

from itertools import combinations

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from engine.arrays import Flags, Floats, Ints
from engine.data import Batch, concatenate
from engine.inference.answers import Method, infer
from engine.inference.exact.planning import Planner
from engine.network import Network
from engine.steps import Progress, Steps

_CELLS_AT_ONCE = 2**21


def completions(
    network: Network, batch: Batch, copies: Ints, most_bytes: int, rng: np.random.Generator
) -> Steps[Batch | None]:
    """Row i `copies[i]` times over, each filled apart and with an equal share of its weight.

    None if time runs out.
    """
    planner = Planner(network, most_bytes)
    parts: list[Batch] = []
    chunk_of = copies.cumsum() * len(batch.variables) // _CELLS_AT_ONCE
    for rows in np.split(np.arange(batch.rows), np.flatnonzero(np.diff(chunk_of)) + 1):
        if parts and (yield Progress(len(parts), phase="filling cells")):
            return None
        origins = rows.repeat(copies[rows])
        part = batch.take(origins)
        _fill(network, planner, part, origins, rng)
        parts.append(part.take(slice(None)).weighted(part.row_weights / copies[origins]))
    return concatenate(parts)


def _fill(
    network: Network, planner: Planner, batch: Batch, origins: Ints, rng: np.random.Generator
) -> None:
    """Gaps that share no family, even through other gaps, are independent given their row.

    So each pass draws one cell of every such group from its marginal. The discrete cells come
    first, which leaves the continuous ones Gaussian.
    """
    names = [variable.name for variable in (*batch.layout.discrete, *batch.layout.continuous)]
    number = {name: at for at, name in enumerate(names)}
    families = (sorted(map(number.__getitem__, n.member_names)) for n in network.nodes.values())
    links = sorted({pair for family in families for pair in combinations(family, 2)})
    gaps = np.array([batch.missing(name) for name in names])
    uniforms = np.zeros(gaps.shape)
    for own, missing in zip(uniforms, gaps, strict=True):
        own[missing] = _stratified(origins[missing], rng)

    while len(rows := np.flatnonzero(gaps.any(0))):
        due = _first_of_each_group(gaps[:, rows], links)
        targets = [names[at] for at in np.flatnonzero(due.any(1))]
        found = infer(network, planner, batch.take(rows), targets, method=Method("exact"))
        for name in targets:
            at = number[name]
            cells = rows[due[at]]
            posterior, uniform = found.posteriors[name][:, due[at]], uniforms[at, cells]
            if batch.layout.by_name[name].discrete:
                batch.column(name)[cells] = (posterior[:-1].cumsum(0) < uniform).sum(0)
            else:
                batch.column(name)[cells] = posterior[0] + posterior[1] * ndtri(uniform)
            gaps[at, cells] = False


def _stratified(origins: Ints, rng: np.random.Generator) -> Floats:
    """Uniform numbers. The c copies of one row get one in each c-th of (0, 1), in random order."""
    _, first, counts = np.unique(origins, return_index=True, return_counts=True)
    places = np.argsort(origins + rng.random(len(origins)), kind="stable") - first.repeat(counts)
    return ((places + rng.random(len(origins))) / counts.repeat(counts)).clip(1e-12, 1 - 1e-12)


def _first_of_each_group(gaps: Flags, links: list[tuple[int, int]]) -> Flags:
    """(n, N): in each row, the first of every set of gaps that `links` connect."""
    cells = np.flatnonzero(gaps)
    numbers = gaps.cumsum().reshape(gaps.shape) - 1
    joined = [numbers[np.ix_(link, gaps[link[0]] & gaps[link[1]])] for link in links]
    ends = np.hstack([np.zeros((2, 0), np.int64), *joined])
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(cells), len(cells)))
    _, groups = connected_components(graph, directed=False)
    first = np.zeros(gaps.shape, np.bool_)
    first.flat[cells[np.unique(groups, return_index=True)[1]]] = True
    return first
