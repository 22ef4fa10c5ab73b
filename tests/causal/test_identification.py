"""Identification against brute force: every subset, every hedge, and the true effect."""

import itertools

import pytest
from pytest import approx

import dagfit
from engine.causal.identification.criteria import Criteria, instruments
from engine.causal.identification.diagram import Diagram, reached
from engine.causal.identification.estimand import estimand, is_identified
from engine.causal.identification.orientations import possible_causes
from engine.graph.dag import edges, topological_order
from engine.structure.equivalence import equivalence_class, hamming_distance
from tests.causal.worlds import World, diagram, random_diagram, separated, subsets

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

NAPKIN = "wz zx xy Uw Ux Vw Vy"


def pairs(graph):
    return [
        (x, y) for x in graph.order for y in graph.order if x != y and y in graph.descendants([x])
    ]


def has_a_hedge(graph, x, y):
    """Two sets, each joined by hidden causes, that lead to the same roots above y; only the larger
    holds x. One exists exactly if the effect is not identified (Shpitser and Pearl, 2006)."""
    above = reached(graph.causes, [y], graph.causes.keys() - {x})
    joined = [own for own in subsets(graph.order) if own and graph.district(min(own), own) == own]
    return any(
        inner < outer and reached(graph.causes, inner & above, outer) == outer
        and reached(graph.causes, inner & above, inner) == inner
        for inner in joined if x not in inner and inner & above
        for outer in joined if x in outer
    )  # fmt: skip


@pytest.mark.parametrize("seeds", [range(at, 240, 4) for at in range(4)], ids=str)
def test_an_effect_is_identified_exactly_if_there_is_no_hedge(seeds):
    outcomes = set()
    for graph in map(random_diagram, seeds):
        for x, y in pairs(graph):
            outcomes.add(found := estimand(graph, [x], [y]) is not None)
            assert found != has_a_hedge(graph, x, y), (graph.parents, x, y)
    assert outcomes == {True, False}


@pytest.mark.parametrize("seed", range(25))
def test_the_adjustment_sets_are_the_minimal_ones_that_give_the_true_effect(seed):
    world = World(graph := random_diagram(seed, 6, 2), seed)
    p, cells = world.joint()

    def adjusted(x, y, held):
        strata = sum((cells[name] * 2**at for at, name in enumerate(held)), 0 * cells[x])
        each = (p * (strata == stratum) for stratum in range(2 ** len(held)))
        return sum(w.sum() * (w * cells[x] * cells[y]).sum() / (w * cells[x]).sum() for w in each)

    for x, y in pairs(graph)[-4:]:
        others, truth = [n for n in graph.order if n not in (x, y)], world.mean(y, {x: 1})
        valid = [own for own in subsets(others) if abs(adjusted(x, y, own) - truth) < 1e-13]
        rules = Criteria(graph, x, y)
        assert rules.can_adjust == bool(valid) == (rules.open_path is None)
        assert [*map(set, rules.minimal_adjustments)] == sorted(
            (own for own in valid if not any(less < own for less in valid)),
            key=lambda s: (len(s), sorted(s)),
        )
        assert not valid or {*rules.efficient_adjustment} in valid


def test_the_efficient_set_has_the_outcomes_causes_and_no_instrument():
    rules = Criteria(diagram("ix ax ab by xm my cm py"), "x", "y")
    assert (rules.minimal_adjustments, rules.efficient_adjustment) == ([["a"], ["b"]], [*"bcp"])


@pytest.mark.parametrize("seed", [*range(14), NAPKIN, "xm my Ux Uy gm gy"])
def test_an_identified_effect_is_the_true_one_from_the_measured_nodes_alone(seed):
    graph = diagram(seed) if isinstance(seed, str) else random_diagram(seed, 4, 2, 0.6)
    world = World(graph, 1)
    how = {"graph": world.graph_document, "weights": "n", "max_iterations": 1, "restarts": 1}
    model, true_one = dagfit.fit(world.rows(1000), "em", **how), dagfit.load(world.document)
    for (x, y), population in itertools.product(pairs(graph), ["all", "treated"]):
        for given in [{}, *({n: 1} for n in graph.order[:1] if n not in graph.descendants([x]))]:
            asked = {"population": population, "given": given, "draws": 20}
            truth = world.effect(x, y, **given, **{x: 1} if population == "treated" else {})
            for found in (own.effect(x, y, **asked) for own in (model, true_one)):
                if found["identified"]:
                    assert (found["effect"], found["method"]) == (approx(truth, abs=1e-9), "exact")
                else:
                    assert found["effect"] is None and found["path"][:: len(found["path"]) - 1] == [
                        x,
                        y,
                    ]
                    assert found["bounds"][0] <= truth <= found["bounds"][1]


@pytest.mark.parametrize(
    ("graph", "rule"),
    [
        ("xy zx zy", "backdoor"),
        ("xm my Ux Uy", "front_door"),
        (NAPKIN, "id_algorithm"),
        ("xy Ux Uy", None),
        ("yx", "no_causal_path"),
    ],
)
def test_each_rule_is_named(graph, rule):
    found = dagfit.load(World(diagram(graph)).document).identify("x", "y")
    assert (found["rule"], found["identified"]) == (rule, rule is not None)
    if rule == "front_door":
        assert found["formula"] == "Σ[m] (P(m | x) Σ[x′] (P(x′) P(y | m, x′)))"
    assert found["path"] == (None if rule else [*"xUy"])


def test_instruments_and_what_they_need():
    assert instruments(diagram("zx xy Ux Uy wz wy"), "x", "y", ()) == {"z": ["w"]}
    assert instruments(diagram("zx xy Ux Uy zy"), "x", "y", ()) == {}


def test_evidence_can_spoil_or_spare_an_effect():
    assert not is_identified(diagram("xz zy Ux Uz"), "x", "y", "")
    assert is_identified(diagram("xz zy Ux Uz"), "x", "y", "z")
    assert is_identified(diagram("xz yz Ux Uz"), "x", "y", "")
    assert not is_identified(diagram("xz yz Ux Uz"), "x", "y", "z")


@pytest.mark.parametrize("seed", range(12))
def test_the_possible_causes_are_those_of_the_equivalent_graphs(seed):
    graph, members = random_diagram(seed, 5, 0), []
    loose = equivalence_class(graph.parents).unoriented
    for turned in subsets(loose):
        arrows = [edge[::-1] if edge in turned else edge for edge in edges(graph.parents)]
        parents = {name: [a for a, b in arrows if b == name] for name in graph.order}
        try:
            topological_order(parents)
        except dagfit.InvalidInput:
            continue
        members += [Diagram(parents)] * (not hamming_distance(parents, graph.parents))
    for x, y in itertools.permutations(graph.order, 2):
        found = possible_causes(graph, loose, x, y)
        acting = {(*sorted(own.parents[x]),) for own in members if y in own.descendants([x])}
        assert acting == {(*own,) for own in found if own is not None}
        if None in found:
            assert any(y not in own.descendants([x]) for own in members)
        assert separated(graph, x, y, ()) <= (found == [None])
