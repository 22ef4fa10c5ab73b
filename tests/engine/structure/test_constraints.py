import numpy as np
import pytest

from engine.errors import InvalidInput
from engine.structure.constraints import Constraints, toggled
from engine.structure.search import SearchOptions, check
from engine.structure.subsets import members_of, with_gap
from engine.variables import Variable

VARIABLES = [
    Variable("Cancer", ("no", "yes")),
    Variable("Region", ("north", "east", "south", "west")),
    Variable("Smoker", ("no", "once", "yes")),
    Variable("Age"),
    Variable("Weight"),
]
EDGE = ("Smoker", "Cancer")
TWO_PARENTS = [EDGE, ("Region", "Cancer")]

REFUSALS = [
    ({"forbidden": [("Smokr", "Cancer")]}, "unknown_node", "'Smokr'.*Did you mean 'Smoker'"),
    ({"required": [("Smoker", "cancer")]}, "unknown_node", "Did you mean 'Cancer'"),
    ({"tiers": [["Smoker"], ["Regon"]]}, "unknown_node", "Tier 2.*Did you mean 'Region'"),
    ({"start": {"Wieght": []}}, "unknown_node", "starting graph.*Did you mean 'Weight'"),
    (
        {"required": [EDGE], "forbidden": [EDGE]},
        "conflicting_constraints",
        "'Smoker' → 'Cancer'.*also forbidden",
    ),
    (
        {"required": [EDGE], "tiers": [["Cancer"], ["Smoker"]]},
        "conflicting_constraints",
        "from tier 2 back to tier 1",
    ),
    ({"tiers": [["Age"], ["Age"]]}, "conflicting_constraints", "'Age' is in both tier 1 and"),
    ({"required": [("Age", "Age")]}, "conflicting_constraints", "its own parent"),
    ({"required": [("Age", "Cancer")]}, "conflicting_constraints", "discretize 'Age'"),
    (
        {"required": TWO_PARENTS, "max_parents": 1},
        "conflicting_constraints",
        "'Cancer' has 2 parents.*max_parents is 1",
    ),
    (
        {"start": {"Cancer": ["Smoker"]}, "forbidden": [EDGE]},
        "conflicting_constraints",
        "starting graph, but it is also forbidden",
    ),
    ({"required": [EDGE, EDGE[::-1]]}, "cycle", "required edges there is a cycle.*Smoker"),
    ({"required": [EDGE], "start": {"Smoker": ["Cancer"]}}, "cycle", "graph and the required"),
    ({"required": TWO_PARENTS, "max_table_cells": 23}, "table_too_large", "24 cells.*limit is 23"),
    (
        {"algorithm": "chow_liu", "required": TWO_PARENTS},
        "conflicting_constraints",
        "'Cancer' has 2 required parents",
    ),
    ({"algorithm": "chow_liu", "start": {"Cancer": ["Smoker"]}}, "unsupported_option", "start"),
    ({"algorithm": "hillclimb"}, "unknown_algorithm", "Did you mean 'hill_climb'"),
    ({"max_parents": -1}, "invalid_option", "max_parents"),
    ({"effort": 0}, "invalid_option", "effort"),
]


@pytest.mark.parametrize(("options", "code", "words"), REFUSALS)
def test_refusals_name_the_conflict(options, code, words):
    with pytest.raises(InvalidInput, match=words) as refusal:
        check(VARIABLES, SearchOptions(**options))
    assert refusal.value.code == code


def test_the_exact_search_refuses_too_many_variables():
    variables = [Variable(f"x{at}") for at in range(23)]
    check(variables[:22], SearchOptions(algorithm="exact"))
    with pytest.raises(InvalidInput, match="at most 22 variables, not 23"):
        check(variables, SearchOptions(algorithm="exact"))


def test_tiers_bar_only_edges_back_to_an_earlier_tier():
    variables = [Variable(name) for name in "abcd"]
    allowed = Constraints(variables, SearchOptions(tiers=[["a", "b"], ["c"]])).allowed
    barred = np.argwhere(~allowed & ~np.eye(4, dtype=bool))
    assert {("abcd"[parent], "abcd"[child]) for child, parent in barred} == {("c", "a"), ("c", "b")}


@pytest.mark.parametrize(
    "options",
    [
        SearchOptions(),
        SearchOptions(max_parents=2, required=[EDGE, ("Age", "Weight")]),
        SearchOptions(max_table_cells=18, forbidden=[("Cancer", "Age"), EDGE]),
    ],
)
def test_subsets_and_toggles_permit_the_same_families(options):
    def permitted(child, parents):
        node, members = VARIABLES[child], [VARIABLES[parent] for parent in parents]
        edges = {(member.name, node.name) for member in members}
        slopes = sum(not member.discrete for member in members)
        cells = np.prod([member.size or 1 for member in members]) * (node.size or slopes + 2)
        return (
            {edge for edge in options.required if edge[1] == node.name} <= edges
            and edges.isdisjoint(options.forbidden)
            and len(parents) <= (options.max_parents or 5)
            and cells <= options.max_table_cells
            and not (node.discrete and slopes)
        )

    constraints = Constraints(VARIABLES, options)
    for child in range(5):
        sets = [members_of(with_gap(mask, child)) for mask in range(16)]
        assert constraints.subsets(child).tolist() == [permitted(child, p) for p in sets]
        for parents in (parents for parents in sets if permitted(child, parents)):
            expected = [x != child and permitted(child, toggled(parents, x)) for x in range(5)]
            assert constraints.toggles(child, parents).tolist() == expected
