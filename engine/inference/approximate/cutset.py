"""Which missing cells to draw, so that all the others can be summed out cheaply."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from engine.cost import checkpoint
from engine.graph.dag import with_ancestors
from engine.inference.approximate.conditioning import Conditioning
from engine.variables import Variable, configurations

_MOST_CLUSTER_CELLS = 64
_MOST_LISTED = 4
"""Joint states of a compact CPD's parents: each costs as much as a draw."""


class Cutset(NamedTuple):
    """The missing variables that are drawn, so that the others can be summed out.

    Each list is in the network's order.

    states, numbers: drawn from a proposal, the states first, and weighed by the evidence.
    late: needed by the targets alone, and drawn from their exact posterior given the others.
    plannable: `states` can also be drawn from their exact posterior in the relaxed network.
    """

    states: list[str]
    numbers: list[str]
    late: list[str]
    plannable: bool

    @property
    def weighed(self) -> frozenset[str]:
        return frozenset([*self.states, *self.numbers])

    @property
    def whole(self) -> frozenset[str]:
        return self.weighed.union(self.late)


def choose_cutset(problem: Conditioning, every_state: bool) -> Cutset:
    """The variables to draw, given which a cheap exact plan exists.

    every_state: draw each discrete variable that has a child, even where a plan is cheap.
    """
    network = problem.network
    if every_state:
        discrete = (v.name for v in network.layout.discrete if v.name in problem.missing)
        return _with_numbers(problem, {name for name in discrete if network.children[name]}, True)
    listed = (own for _, own in problem.listed_parents(()) if configurations(own) > _MOST_LISTED)
    costly = {parent.name for own in listed for parent in own}
    if problem.numbers and not costly:
        cutset = _with_numbers(problem, set(), False)
        plans = (
            problem.plan(cutset.whole, problem.targets),
            problem.plan(cutset.weighed),
            problem.plan((), relaxed=True),
        )
        if all(map(problem.affords, plans)):
            return cutset
    # Otherwise the relaxed network is the very one that was too wide.
    simpler = bool(problem.numbers) or len(problem.above_evidence) < len(network.nodes)
    return _with_numbers(problem, _narrowing_states(problem, costly), simpler)


def _with_numbers(problem: Conditioning, states: set[str], try_plan: bool) -> Cutset:
    network = problem.network
    numbers = problem.numbers_for(problem.above_evidence)
    barren = (cpd.name for cpd in problem.nonlinear if cpd.name not in problem.above_evidence)
    late = states & with_ancestors(network.children, barren)
    late.update(set(problem.numbers).difference(numbers))
    early = [name for name in network.order if name in states and name not in late]
    worth_trying = try_plan and bool(early and problem.above_evidence)
    plannable = worth_trying and problem.affords(problem.plan((), relaxed=True), 1)
    return Cutset(early, numbers, [name for name in network.order if name in late], plannable)


def _scopes(problem: Conditioning) -> Iterator[Sequence[Variable]]:
    """The discrete variables that each factor of a plan would tie together."""
    for term in problem.gaussian_terms(problem.missing):
        yield term.scope
    observed = problem.network.nodes.keys() - problem.missing
    for cpd in (cpd for cpd in problem.network.cpds.values() if not cpd.linear_gaussian):
        for members in [factor.variables for factor in cpd.factors or ()] or [cpd.members]:
            yield [v for v in members if v.discrete and v.name not in observed]


def _narrowing_states(problem: Conditioning, first: Iterable[str]) -> set[str]:
    """A w-cutset: sum out whatever is cheap, and when nothing is, draw the busiest variable.

    Its ancestors are drawn with it, so that it can be drawn given its parents. So are `first`.
    """
    network, sizes = problem.network, {}
    most = min(_MOST_CLUSTER_CELLS, problem.most_cells // (8 * len(network.nodes)))
    neighbours: dict[str, set[str]] = {}
    for scope in _scopes(problem):
        names = {variable.name for variable in scope}
        for variable in scope:
            checkpoint()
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

    def draw(names: Iterable[str]) -> None:
        ancestors = with_ancestors(network.parents, names) & problem.missing & sizes.keys()
        remove(ancestors - drawn)
        drawn.update(ancestors)

    draw(first)
    while waiting or busiest:
        checkpoint()
        if not waiting:
            degree, name = heapq.heappop(busiest)
            if name in neighbours and len(neighbours[name]) == -degree:
                draw([name])
        elif (name := waiting.pop()) in neighbours:
            around = neighbours[name]
            if len(around) <= most and math.prod(sizes[each] for each in (name, *around)) <= most:
                for other in around:
                    neighbours[other] |= around - {other}
                remove([name])
            elif name in network.nodes:
                heapq.heappush(busiest, (-len(around), name))
    return drawn
