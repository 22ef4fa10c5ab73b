"""Public constructors refuse what is invalid, and refusals say what they are about."""

import numpy as np
import pytest

from engine.cpd.base import Node
from engine.cpd.gaussian import Gaussian
from engine.cpd.logistic import Logistic
from engine.cpd.noisy_or import NoisyOr
from engine.cpd.options import NodeOptions
from engine.cpd.table import Table
from engine.data import Batch
from engine.errors import InvalidInput
from engine.formats.document import Graph, GraphDocument
from engine.formats.registry import read
from engine.learn.complete import fit_complete
from engine.learn.task import Task
from engine.network import Network
from engine.steps import finish
from engine.structure.constraints import Constraints
from engine.structure.options import SearchOptions
from engine.variables import Variable
from tests.engine.networks import discrete

A, B, X = discrete("a"), discrete("b"), Variable("x")


def table(variable, parents, *rows, **more):
    return Table(variable, parents, np.array(rows), **more)


def normal(variable, sd):
    return Gaussian(variable, (), np.zeros(1), np.zeros((1, 0)), np.array([sd]))


def refused(make, *arguments):
    with pytest.raises(InvalidInput) as refusal:
        make(*arguments)
    return refusal.value.code, refusal.value.subject


EVEN = [0.5, 0.5]
ROOT = table(A, (), EVEN)


@pytest.mark.parametrize(
    ("cpd", "code"),
    [
        (table(B, (discrete("c"),), EVEN, EVEN), "unknown_parent"),
        (table(B, (discrete("a", 3),), EVEN, EVEN, EVEN), "wrong_parents"),
        (table(B, (Variable("a", ("yes", "no")),), EVEN, EVEN), "wrong_parents"),
        (table(B, (A, A), *[EVEN] * 4), "wrong_parents"),
        (table(B, (B,), EVEN, EVEN), "cycle"),
        (ROOT, "duplicate_node"),
        (table(B, (A,), EVEN, [7.0, 7.0]), "row_sum"),
        (table(B, (), [1.5, -0.5]), "invalid_cpd"),
        (table(B, (), EVEN, counts=np.array([[-1.0, 2.0]])), "invalid_cpd"),
        (table(B, (), EVEN, alpha=np.ones(2)), "invalid_cpd"),
        (Table(B, (), [EVEN]), "invalid_cpd"),
        (Table(B, (), np.ma.masked_equal([[1.0, 0.0]], 0)), "invalid_cpd"),
        (table(X, (), [1.0]), "wrong_family"),
        (normal(B, 1.0), "wrong_family"),
        (normal(X, 0.0), "invalid_cpd"),
        (normal(X, -1.0), "invalid_cpd"),
        (Logistic(B, (), (np.zeros((1, 3)), np.zeros((4, 2)))), "invalid_cpd"),
        (NoisyOr(B, (A,), np.array([0.1, 0.0, 1.5]), (0, 0)), "invalid_cpd"),
        (NoisyOr(B, (A,), np.array([0.1, 0.2, 0.5]), (0, 0)), "invalid_cpd"),
        (NoisyOr(B, (A,), np.array([0.1, 0.0, 0.5]), (0, 2)), "invalid_cpd"),
    ],
)
def test_a_network_refuses(cpd, code):
    found, subject = refused(Network.of, [ROOT, cpd])
    assert (found, subject["node"]) == (code, cpd.name)


@pytest.mark.parametrize(
    "node",
    [
        Node(B, (), "table", ROOT),
        Node(A, (), "logistic", ROOT),
        Node(A, (), "table", ROOT, NodeOptions(l2=1.0)),
        Node(X, (), "gaussian", normal(X, 1.0), NodeOptions(min_sd=-1.0)),
    ],
)
def test_a_node_must_agree_with_its_cpd_in_a_network_and_in_a_fit(node):
    rows = Batch.of([node.variable], {node.name: [0, 1]})
    for make in (Network, lambda nodes: finish(fit_complete(Task(nodes), [rows]))):
        code, subject = refused(make, [node])
        assert (code, subject["node"]) == ("invalid_node", node.name)


@pytest.mark.parametrize(
    ("columns", "weights", "code", "subject"),
    [
        ({"a": [0, 2]}, None, "bad_code", {"column": "a", "row": 2}),
        ({"a": [-2]}, None, "bad_code", {"column": "a", "row": 1}),
        ({"a": [65_536]}, None, "bad_code", {"column": "a", "row": 1}),
        ({"a": [0.5]}, None, "bad_code", {"column": "a", "row": 1}),
        ({"a": [np.nan]}, None, "bad_code", {"column": "a", "row": 1}),
        ({"a": ["1"]}, None, "not_numbers", {"column": "a"}),
        ({"x": [[1.0]]}, None, "not_numbers", {"column": "x"}),
        ({"x": np.ma.masked_equal([1.0], 1.0)}, None, "not_numbers", {"column": "x"}),
        ({"x": [0, -np.inf]}, None, "not_finite", {"column": "x", "row": 2}),
        ({"b": [0]}, None, "unknown_column", {"column": "b"}),
        ({"a": [0, 1], "x": [1.0]}, None, "unequal_columns", {"column": "x"}),
        ({}, None, "no_columns", {}),
        ({"a": [0, 1]}, [1.0], "bad_weights", {"option": "weights"}),
        ({"a": [0, 1]}, [1, -1], "bad_weights", {"row": 2, "option": "weights"}),
        ({"a": [0]}, [np.nan], "bad_weights", {"row": 1, "option": "weights"}),
        ({"a": [0]}, [np.inf], "bad_weights", {"row": 1, "option": "weights"}),
    ],
)
def test_a_batch_refuses(columns, weights, code, subject):
    assert refused(Batch.of, [A, X], columns, weights) == (code, subject)


def test_a_batch_refuses_two_variables_of_one_name():
    assert refused(Batch.of, [A, A], {"a": [0]}) == ("duplicate_column", {"column": "a"})


def test_a_batch_takes_missing_cells_and_any_type_of_number():
    batch = Batch.of([A, B, X], {"a": [-1.0, 1.0], "b": [True, False], "x": [np.nan, 2]}, [0, 3])
    assert batch.codes.tolist() == [[-1, 1], [1, 0]]
    assert (batch.incomplete, batch.weights.dtype) == ({"a", "x"}, np.float64)


def test_a_fault_in_a_file_has_its_line_and_node():
    text = "network n {}\nvariable a { type discrete [2] {x, y}; }\nprobability (a) {table 7, 7;}"
    assert refused(read, text) == ("row_sum", {"node": "a", "line": 3})


def test_a_fault_in_a_document_has_its_node():
    entry = {"name": "a", "states": ["x"], "cpd": {"rows": [{"p": {"y": 1.0}}]}}
    graph = Graph(GraphDocument.model_validate({"nodes": [entry]}))
    assert refused(graph.network, 100, []) == ("unknown_state", {"node": "a"})


def test_a_fault_in_constraints_has_its_option():
    options = SearchOptions(forbidden=[("a", "c")])
    subject = {"node": "c", "option": "forbidden"}
    assert refused(Constraints, [A, B], options) == ("unknown_node", subject)
    with pytest.raises(InvalidInput, match="In the required edges there is a cycle"):
        Constraints([A, B], SearchOptions(required=[("a", "b"), ("b", "a")]))


@pytest.mark.parametrize("cuts", [(np.nan,), (np.inf,)])
def test_a_cut_point_is_a_finite_number(cuts):
    with pytest.raises(InvalidInput, match="cut points"):
        Variable("v", ("low", "high"), cuts=cuts)
