"""The PC-stable algorithm: a graph from tests of conditional independence, not from a score.

After the skeleton, a − c − b with a and b parted by a set without c becomes a collider if adding
c to that set joins them again. The clearest colliders come first, and the other directions follow
from them. Tests on a finite sample can contradict each other; the weaker then gives way.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from engine.errors import InvalidInput, Notice, counted, listing, quoted, suggestion
from engine.graph.pdag import Pair, Pdag
from engine.steps import Steps
from engine.structure.constraint_based.independence import IndependenceTest
from engine.structure.constraint_based.registry import TESTS
from engine.structure.constraint_based.skeleton import Skeleton
from engine.structure.constraints import Constraints, ParentSet, ParentSets
from engine.structure.edge_assembly import acyclic_graph, constrained_pattern, directed
from engine.structure.options import SearchOptions, SearchResult
from engine.structure.problem import Problem
from engine.structure.scores.base import Suits

Collider = tuple[int, int, int]
"""(a, c, b) for a → c ← b."""


def check_tests(constraints: Constraints, options: SearchOptions) -> None:
    if options.start is not None and any(options.start.values()):
        raise InvalidInput(
            "unsupported_option",
            f"{options.algorithm} starts with every pair joined and takes no starting graph. Leave "
            "the graph's edges out, or list those to keep under `required`.",
            option="graph",
        )
    if not 0 < options.alpha < 1:
        raise InvalidInput(
            "invalid_option",
            f"alpha must be between 0 and 1, not {options.alpha:g}.",
            option="alpha",
        )
    if options.test is not None and options.test not in TESTS:
        raise InvalidInput(
            "unknown_test",
            f"There is no test {quoted(options.test)}. {suggestion(options.test, TESTS)}",
            option="test",
        )
    kind = _kind_of(constraints)
    suitable = [name for name, test in TESTS.items() if test.suits in (kind, "any")]
    if options.test is not None and options.test not in suitable:
        raise InvalidInput(
            "unsuitable_test",
            f"The test {quoted(options.test)} is not for {kind.replace('any', 'mixed')} columns. "
            f"Use {listing(suitable)}.",
            option="test",
        )


def _kind_of(constraints: Constraints) -> Suits:
    labels = constraints.discrete
    return "discrete" if labels.all() else "any" if labels.any() else "continuous"


def chosen_test(problem: Problem) -> IndependenceTest:
    default = next(
        name for name, own in TESTS.items() if own.suits == _kind_of(problem.constraints)
    )
    return TESTS[problem.options.test or default](problem.sample)


def pc(problem: Problem) -> Steps[SearchResult]:
    test = chosen_test(problem)
    skeleton = Skeleton(problem, test)
    yield from skeleton.thin()
    if problem.out_of_time:
        return unfinished(problem, skeleton)
    pairs = skeleton.pairs()
    pattern = constrained_pattern(problem.constraints, pairs)
    colliders = yield from _colliders(problem, test, skeleton, pattern)
    if problem.out_of_time:
        return unfinished(problem, skeleton)

    for a, c, b in colliders:
        if not pattern.leads_to(c, a) and not pattern.leads_to(c, b):
            pattern.orient(a, c)
            pattern.orient(b, c)
    pattern.propagate()
    for parent, child in _by_experiment(problem, test, pattern):
        if child in pattern.loose[parent]:
            pattern.orient(parent, child)
            pattern.propagate()
    graph, left_out = acyclic_graph(problem.constraints, directed(pattern, pairs))

    score = problem.score.total(graph)
    problem.best, problem.trace = graph, [problem.trace[0], score]
    notices = _notices(problem.constraints, graph, pattern, colliders, left_out)
    return replace(problem.found(), notices=tuple(notices))


def unfinished(problem: Problem, skeleton: Skeleton) -> SearchResult:
    """The strongest edges so far, with no more parents to a node than the tests have been given."""
    if skeleton.levels:
        strongest = skeleton.pairs()[: skeleton.levels * problem.nodes]
        graph, _ = acyclic_graph(problem.constraints, strongest, skeleton.levels)
        problem.offer(graph, problem.score.total(graph))
    return problem.found()


def _colliders(
    problem: Problem, test: IndependenceTest, skeleton: Skeleton, pattern: Pdag
) -> Steps[list[Collider]]:
    """The clearest first."""
    ranked, aside = [], problem.constraints.aside
    for c, around in enumerate(pattern.adjacent):
        ends = [] if aside[c] else sorted(end for end in around if not aside[end])
        for at, a in enumerate(ends):
            parted_by: dict[ParentSet, list[int]] = defaultdict(list)
            for b in ends[at + 1 :]:
                if (separator := skeleton.separator(a, b)) is not None and c not in separator:
                    parted_by[separator].append(b)
            for separator, others in parted_by.items():
                outcomes = test(a, np.array(others), (*separator, c))
                found = zip(others, outcomes.p, outcomes.strength, strict=True)
                ranked += [(-z, (a, c, b)) for b, p, z in found if p <= problem.options.alpha]
                if (yield from problem.spend(len(others) / problem.nodes)):
                    return []
    return [collider for _, collider in sorted(ranked)]


def _by_experiment(problem: Problem, test: IndependenceTest, pattern: Pdag) -> list[Pair]:
    """The undirected edges whose ends were set in different rows, the way that scores better.

    Only the two families are compared, and the widest margin comes first.
    """

    def gain(parent: int, child: int) -> float:
        others = tuple(sorted(pattern.parents[child]))
        return problem.score(child, tuple(sorted((*others, parent)))) - problem.score(child, others)

    orientable = [(a, b) for a, b in pattern.undirected() if test.regimes[a] != test.regimes[b]]
    margins = {(a, b): gain(a, b) - gain(b, a) for a, b in orientable}
    orientable.sort(key=lambda pair: -abs(margins[pair]))
    return [(a, b) if margins[a, b] >= 0 else (b, a) for a, b in orientable]


def _notices(
    constraints: Constraints,
    graph: ParentSets,
    pattern: Pdag,
    colliders: list[Collider],
    left_out: list[Pair],
) -> Iterator[Notice]:
    names = constraints.names
    made = {
        (a, c, b)
        for c, parents in enumerate(graph)
        for a, b in combinations(parents, 2)
        if b not in pattern.adjacent[a] and not constraints.aside[c]
    }
    if lost := sorted(set(colliders) - made):
        shown = [f"{names[a]} → {names[c]} ← {names[b]}" for a, c, b in lost]
        yield Notice(
            "conflicting_orientations",
            f"The tests found {counted(len(lost), 'collider')} that the constraints or clearer "
            f"tests overruled: {listing(shown, 5)}. Treat those directions with care.",
        )
    if unfounded := sorted(made.difference(colliders)):
        shown = [f"{names[a]} → {names[c]} ← {names[b]}" for a, c, b in unfounded]
        yield Notice(
            "untested_colliders",
            f"To direct every edge, the graph has {counted(len(unfounded), 'collider')} that no "
            f"test showed: {listing(shown, 5)}. Treat those directions with care.",
        )
    if left_out:
        shown = [f"{names[a]} − {names[b]}" for a, b in left_out]
        yield Notice(
            "edges_left_out",
            f"The tests kept {counted(len(left_out), 'edge')} that no direction could fit within "
            f"the constraints and the limits on a node's parents: {listing(shown, 5)}.",
        )
