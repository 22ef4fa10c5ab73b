import random
from collections import defaultdict
from functools import cache
from itertools import pairwise

import pytest

from engine.graph.pdag import Pdag
from engine.structure.constraints import Constraints
from engine.structure.equivalence import equivalence_class, hamming_distance
from engine.structure.options import SearchOptions
from engine.variables import Variable
from tests.engine.structure.every_graph import colliders, every_graph, parents_of, skeleton


@cache
def classes(names):
    found = defaultdict(list)
    for graph in every_graph(names):
        found[skeleton(graph), colliders(graph)].append(graph)
    return list(found.values())


def assert_class(found, graph, members):
    shared = frozenset.intersection(*members)
    assert set(found.oriented) == shared
    assert set(found.unoriented) == graph - shared


@pytest.mark.parametrize(("names", "graphs", "count"), [("abcd", 543, 185), ("abcde", 29281, 8782)])
def test_an_edge_is_oriented_if_every_equivalent_graph_agrees(names, graphs, count):
    assert (len(every_graph(names)), len(classes(names))) == (graphs, count)
    for members in classes(names):
        assert_class(equivalence_class(parents_of(members[-1], names)), members[-1], members)


def test_constraints_and_experiments_narrow_the_class():
    names, rng = "abcde", random.Random(0)
    variables = [Variable(name, ("no", "yes")) for name in names]
    large = [members for members in classes(names) if len(members) > 5]
    for _ in range(1500):
        members = rng.choice(large)
        graph = rng.choice(members)
        required = [edge for edge in sorted(graph) if rng.random() < 0.1]
        forbidden = [(b, a) for a, b in sorted(graph) if rng.random() < 0.1]
        tiers = [[name] for name in rng.choice(sorted(graph))] if rng.random() < 0.3 else []
        experiments = [rng.sample(names, rng.randint(1, 2)) for _ in range(rng.random() < 0.3)]

        def after(graph, experiments=experiments):
            return [skeleton(e for e in graph if e[1] not in targets) for targets in experiments]

        barred = {*forbidden, *((b, a) for [a], [b] in pairwise(tiers))}
        alike = [
            other
            for other in members
            if other >= set(required) and not other & barred and after(other) == after(graph)
        ]
        options = SearchOptions(required=required, forbidden=forbidden, tiers=tiers)
        found = equivalence_class(
            parents_of(graph, names), Constraints(variables, options), experiments
        )
        assert_class(found, graph, alike)


def test_a_patterns_ordering_gives_a_member_of_its_class():
    for members in classes("abcde")[::7]:
        numbered = [{("abcde".index(a), "abcde".index(b)) for a, b in g} for g in members]
        pattern = Pdag(5, numbered[0])
        for edge in set.intersection(*numbered):
            pattern.orient(*edge)
        places = pattern.ordering()
        assert {tuple(sorted(edge, key=places.__getitem__)) for edge in numbered[0]} in numbered


@pytest.mark.parametrize(
    ("other", "distance"),
    [
        ({"a": ["b"], "b": ["c"]}, 0),
        ({"a": ["b"], "c": ["b"]}, 0),
        ({"b": ["a", "c"]}, 2),
        ({"b": ["a"]}, 1),
        ({"b": ["a"], "c": ["a", "b"]}, 1),
        ({"b": ["a"], "c": ["b"], "d": ["c"], "e": []}, 1),
        ({"y": ["x"]}, 3),
        ({}, 2),
    ],
)
def test_hamming_distance_from_a_chain(other, distance):
    chain = {"a": [], "b": ["a"], "c": ["b"]}
    assert hamming_distance(chain, other) == hamming_distance(other, chain) == distance


def test_opposite_directions_count_once():
    assert hamming_distance({"b": ["a", "x"]}, {"a": ["b", "y"]}) == 3


def test_a_collider_orients_the_whole_of_a_long_chain():
    chain = {f"n{at}": [f"n{at + 1}"] for at in range(3000)}
    assert len(equivalence_class(chain).unoriented) == 3000
    assert not equivalence_class(chain | {"n3000": ["a", "b"]}).unoriented
