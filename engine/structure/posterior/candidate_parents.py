"""The families that a sampler of graphs chooses among.

With few nodes that is every family. With more, it is the families that the chains have visited
and those one parent away, less the additions that cost too much ever to be drawn.
"""

import math
from collections.abc import Iterable

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.graph.dag import topological_order
from engine.kernels.search.gibbs import Choices, State
from engine.steps import Steps
from engine.structure.constraints import NumberedFamily, ParentSet, ParentSets, toggled
from engine.structure.problem import Problem
from engine.structure.subsets import members_of, with_gap

FEW_NODES = 10
_HOPELESS = 8.0
"""An addition that loses this many nats is 3,000 times less likely than the family without it."""
_MOST_FAMILIES = 500_000


def _best_first(logs: dict[ParentSet, float]) -> list[ParentSet]:
    """Rounded, so that the last digits do not rank families that tie."""
    families, values = list(logs), np.fromiter(logs.values(), np.float64)
    losses = (values.max(initial=-np.inf) - values).round(6)
    return [families[at] for at in losses.argsort(kind="stable").tolist()]


class Catalogue:
    """The families known at one time, numbered as the kernel reads them.

    explored: (M,), whether a family's neighbours are all known.
    """

    def __init__(self, logs: list[dict[ParentSet, float]], swept: set[NumberedFamily]) -> None:
        self.families = [
            (child, parents) for child, own in enumerate(logs) for parents in _best_first(own)
        ]
        self._numbers = {lead: at for at, lead in enumerate(self.families)}
        self.explored: Flags = np.array([lead in swept for lead in self.families])
        width = max(1, *(len(parents) for _, parents in self.families))
        padding = (len(logs),) * width
        parents = np.array([(its + padding)[:width] for _, its in self.families], np.uint32)
        counts = np.array([len(own) for own in logs])
        first, first_word = (np.append(0, n.cumsum()) for n in (counts, -(-counts // 64)))
        bits = np.arange(len(parents)) + (64 * first_word - first)[:-1].repeat(counts)
        holders = np.zeros((len(logs) + 1, first_word[-1]), np.uint64)
        for column in (*parents.T, len(logs)):
            np.bitwise_or.at(holders, (column, bits // 64), 1 << (bits % 64).astype(np.uint64))
        weights = np.array([logs[child][its] for child, its in self.families])
        self.choices = Choices(first, parents, weights, first_word, holders)

    def state(self, graph: ParentSets) -> State:
        named = {str(node): [str(parent) for parent in its] for node, its in enumerate(graph)}
        order = [int(node) for node in topological_order(named)]
        return State(np.array([self._numbers[lead] for lead in enumerate(graph)]), np.array(order))

    def graph(self, chosen: Ints) -> ParentSets:
        return [self.families[at][1] for at in chosen.tolist()]

    def visits(self, draws: Ints) -> Ints:
        """(M,): how many of the graphs `draws` (any, n) use each family."""
        return np.bincount(draws.ravel(), minlength=len(self.families))

    def edge_shares(self, draws: Ints) -> Floats:
        """(n, n): the share of the graphs `draws` (S, n) that have [child, parent]."""
        nodes, visits = draws.shape[1], self.visits(draws)
        used = np.flatnonzero(visits)
        children = self.choices.first.searchsorted(used, side="right") - 1
        counts = np.zeros((nodes, nodes + 1))
        np.add.at(counts, (children[:, None], self.choices.parents[used]), visits[used, None])
        return counts[:, :nodes] / len(draws)


class CandidateParents:
    """A family's log weight is its score in nats, plus ln `edge_odds` for each parent."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._log_odds = math.log(problem.options.edge_odds)
        self._logs: list[dict[ParentSet, float]] = [{} for _ in range(problem.nodes)]
        self._swept: set[NumberedFamily] = set()

    def catalogue(self) -> Catalogue:
        return Catalogue(self._logs, self._swept)

    def seed(self, graph: ParentSets) -> Steps[None]:
        """Learn every family if they are few; else `graph`'s, and those that turn its edges."""
        problem, required = self._problem, self._problem.constraints.required
        if problem.nodes <= FEW_NODES:
            yield from self._enumerate()
            return
        leads = [*enumerate(required), *enumerate(graph)]
        for child, parents in leads:
            self._logs[child][parents] = self._log(problem.score(child, parents), parents)
        for child, parents in enumerate(graph):
            for parent in (p for p in parents if p not in required[child]):
                leads.append((child, toggled(parents, parent)))
                turned = graph[parent]
                for other in (child, *parents):
                    if other not in turned and problem.constraints.toggles(parent, turned)[other]:
                        turned = toggled(turned, other)
                        leads.append((parent, turned))
        yield from self.explore(dict.fromkeys(leads))

    def explore(self, leads: Iterable[NumberedFamily]) -> Steps[None]:
        room = _MOST_FAMILIES - sum(map(len, self._logs))

        def learn(child: int, parents: ParentSet, sweep: Floats) -> None:
            nonlocal room
            known = self._logs[child]
            known.setdefault(parents, self._log(sweep[child], parents))
            gains = (sweep - sweep[child]) / self._problem.score.nat + self._log_odds
            near = gains > -_HOPELESS
            near[list(parents)], near[child] = gains[list(parents)] > -np.inf, False
            if room > 0:
                room += len(known)
                for other in np.flatnonzero(near).tolist():
                    family = toggled(parents, other)
                    known.setdefault(family, self._log(sweep[other], family))
                room -= len(known)
                self._swept.add((child, parents))

        yield from self._problem.sweep_all(leads, learn)

    def _enumerate(self) -> Steps[None]:
        problem = self._problem
        for child, known in enumerate(self._logs):
            for mask in np.flatnonzero(problem.constraints.subsets(child)).tolist():
                parents = members_of(with_gap(mask, child))
                known[parents] = self._log(problem.score(child, parents), parents)
                self._swept.add((child, parents))
                if (yield from problem.spend(0.5)):
                    return

    def _log(self, score: float, parents: ParentSet) -> float:
        return float(score) / self._problem.score.nat + len(parents) * self._log_odds
