"""Which missing cells to draw, so that all the others can be summed out cheaply."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from engine.graph.dag import with_ancestors
from engine.inference.approximate.conditioning import Conditioning
from engine.variables import Variable

_MOST_CLUSTER_CELLS = 64


class Cutset(NamedTuple):
    """Each in the network's order.

    states, numbers: drawn from a proposal, the states first, and weighed by the evidence.
    late: needed by the targets alone, and drawn from their exact posterior given the others.
    """

    states: list[str]
    numbers: list[str]
    late: list[str]

    @property
    def weighed(self) -> frozenset[str]:
        return frozenset([*self.states, *self.numbers])

    @property
    def whole(self) -> frozenset[str]:
        return self.weighed.union(self.late)


def choose_cutset(problem: Conditioning, every_state: bool) -> Cutset:
    """every_state: draw each discrete variable that has a child, even where a plan is cheap."""
    network = problem.network
    if every_state:
        discrete = (v.name for v in network.layout.discrete if v.name in problem.missing)
        return _with_numbers(problem, {name for name in discrete if network.children[name]})
    if problem.numbers:
        cutset = _with_numbers(problem, set())
        plans = (
            problem.plan(cutset.whole, problem.targets),
            problem.plan(cutset.weighed),
            problem.plan((), relaxed=True),
        )
        if all(map(problem.affords, plans)):
            return cutset
    return _with_numbers(problem, _narrowing_states(problem))


def _with_numbers(problem: Conditioning, states: set[str]) -> Cutset:
    network = problem.network
    numbers = problem.numbers_for(problem.above_evidence)
    barren = (cpd.name for cpd in problem.nonlinear if cpd.name not in problem.above_evidence)
    late = states & with_ancestors(network.children, barren)
    late.update(set(problem.numbers).difference(numbers))
    early = [name for name in network.order if name in states and name not in late]
    return Cutset(early, numbers, [name for name in network.order if name in late])


def _scopes(problem: Conditioning) -> Iterator[Sequence[Variable]]:
    """The discrete variables that each factor of a plan would tie together."""
    for term in problem.gaussian_terms(problem.missing):
        yield term.scope
    observed = problem.network.nodes.keys() - problem.missing
    for cpd in (cpd for cpd in problem.network.cpds.values() if not cpd.linear_gaussian):
        for members in [factor.variables for factor in cpd.factors or ()] or [cpd.members]:
            yield [v for v in members if v.discrete and v.name not in observed]


def _narrowing_states(problem: Conditioning) -> set[str]:
    """A w-cutset: sum out whatever is cheap, and when nothing is, draw the busiest variable.

    Its ancestors are drawn with it, so that it can be drawn given its parents.
    """
    network, sizes = problem.network, {}
    most = min(_MOST_CLUSTER_CELLS, problem.most_cells // (8 * len(network.nodes)))
    neighbours: dict[str, set[str]] = {}
    for scope in _scopes(problem):
        names = {variable.name for variable in scope}
        for variable in scope:
            sizes[variable.name] = variable.size
            neighbours.setdefault(variable.name, set()).update(names - {variable.name})
    drawn: set[str] = set()
    waiting = sorted(neighbours)
    busiest: list[tuple[int, str]] = []

    def remove(names: Iterable[str]) -> None:
        for name in sorted(names):
            for other in sorted(neighbours.pop(name, ())):
                neighbours[other].remove(name)
                waiting.append(other)

    while waiting or busiest:
        if not waiting:
            degree, name = heapq.heappop(busiest)
            if name in neighbours and len(neighbours[name]) == -degree:
                ancestors = with_ancestors(network.parents, [name]) & problem.missing
                drawn |= (new := (ancestors & sizes.keys()) - drawn)
                remove(new)
        elif (name := waiting.pop()) in neighbours:
            around = neighbours[name]
            if len(around) <= most and math.prod(sizes[each] for each in (name, *around)) <= most:
                for other in around:
                    neighbours[other] |= around - {other}
                remove([name])
            elif name in network.nodes:
                heapq.heappush(busiest, (-len(around), name))
    return drawn
