"""Markov chains over graphs, and how far they agree. `engine.kernels.search.gibbs` has the step."""

from collections.abc import Sequence
from functools import cache
from itertools import permutations, product

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernels.search.gibbs import Blocks, Masks, redraw
from engine.steps import Steps
from engine.structure.constraints import ParentSets
from engine.structure.posterior.candidate_parents import Catalogue
from engine.structure.problem import Problem
from engine.structure.subsets import members_of
from engine.threads import ordered_map

BLOCK_SIZE = 4
"""A step sums over every graph on its block: 543 for four nodes, but 29,281 for five."""
_PARTNERS = 128
_STRANGERS = 0.1
"""The share of a node's partners that are picked without regard to its edges."""
_READS_PER_REPORT = 20_000_000


class Chain:
    """One Markov chain's present graph, and its own random numbers."""

    def __init__(self, graph: ParentSets, rng: np.random.Generator) -> None:
        self.graph = graph
        self.rng = rng


class Sampler:
    """Runs chains over one catalogue. affinity: (n, n), how often each edge has been seen."""

    def __init__(self, problem: Problem, catalogue: Catalogue, affinity: Floats) -> None:
        self._problem = problem
        self.catalogue = catalogue
        nodes = problem.nodes
        odds = np.sqrt(affinity + affinity.T)
        odds = odds / np.maximum(odds.sum(1, keepdims=True), 1e-9) + _STRANGERS / nodes
        partners = [problem.rng.choice(nodes, _PARTNERS, p=row / row.sum()) for row in odds]
        self._blocks = Blocks(np.array(partners), *small_graphs(min(BLOCK_SIZE, nodes)))
        self._step_reads = 2_000 + 10 * nodes + 2 * len(catalogue.families) // nodes

    def run(self, chains: Sequence[Chain], temperatures: Floats, steps: int) -> Steps[Ints]:
        """(chains, S, n): each chain's families after `steps` steps at each of S temperatures.

        S is smaller if time runs out.
        """
        catalogue = self.catalogue
        states = [catalogue.state(chain.graph) for chain in chains]
        draws = np.zeros((len(chains), len(temperatures), self._problem.nodes), np.int64)
        size = max(1, _READS_PER_REPORT // (steps * self._step_reads))
        done = 0

        def advance(at: int) -> None:
            for draw in range(done, min(done + size, len(temperatures))):
                beta = 1 / temperatures[draw]
                redraw(catalogue.choices, self._blocks, states[at], beta, steps, chains[at].rng)
                draws[at, draw] = states[at].chosen

        while done < len(temperatures) and not self._problem.out_of_time:
            for _ in ordered_map(advance, range(len(chains))):
                pass
            done += size
            yield from self._problem.report("sampling")
        for chain, state in zip(chains, states, strict=True):
            chain.graph = catalogue.graph(state.chosen)
        return draws[:, :done]

    def logs(self, draws: Ints) -> Floats:
        """The log weight of each graph."""
        return self.catalogue.choices.logs[draws].sum(-1)

    def disagreement(self, draws: Ints) -> tuple[float, float]:
        """The largest split R̂, of the log weight or an edge; and an edge's largest standard error.

        Each chain is cut in two. With B the variance of the halves' means and W their mean
        variance, R̂ = √(1 + B / W), and a standard error is √(B / halves).
        """
        length = draws.shape[1] // 2
        halves = draws[:, -2 * length :].reshape(-1, length, draws.shape[2])
        shares = np.array([self.catalogue.edge_shares(half) for half in halves])
        between = shares.var(0, ddof=1)
        # The floors keep the figure finite for chains that stand still.
        edges = between / np.maximum((shares * (1 - shares)).mean(0), 1 / length)
        logs = self.logs(halves)
        overall = logs.mean(1).var(ddof=1) / max(logs.var(1).mean(), 0.1)
        r_hat = np.sqrt(1 + max(edges.max(), overall))
        return float(r_hat), float(np.sqrt(between.max() / len(halves)))


@cache
def small_graphs(size: int) -> tuple[Masks, Masks]:
    """`Blocks.graphs` and `Blocks.ranks`."""
    ranks_of: dict[tuple[int, ...], list[int]] = {}
    for places in permutations(range(1, size + 1)):
        ranks = [max((places[m] for m in members_of(mask)), default=0) for mask in range(1 << size)]
        earlier = [[mask for mask, rank in enumerate(ranks) if rank < place] for place in places]
        for graph in product(*earlier):
            ranks_of.setdefault(graph, ranks)
    return np.array(list(ranks_of), np.uint8), np.array(list(ranks_of.values()), np.uint8)
