"""What every family in the registry must do."""

import json
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from pytest import approx

from engine.cpd.additive.design import Sums
from engine.cpd.base import Node
from engine.cpd.gradient import GradientFamily
from engine.cpd.options import NodeOptions, Prior
from engine.cpd.registry import FAMILIES
from engine.errors import InvalidInput
from engine.formats import stored
from engine.formats.document import Graph, GraphDocument, network_document
from engine.inference.sampling import sample
from engine.learn.complete import fit_complete
from engine.learn.iterative.em import EmOptions, fit_em
from engine.learn.iterative.sgd import SgdOptions, fit_sgd
from engine.learn.task import Task
from engine.network import Network
from engine.questions.diff import diff
from engine.questions.parameter_table import parameter_rows
from engine.steps import finish
from engine.variables import Variable
from tests.engine.networks import discrete, random_cpd, unfitted, with_gaps

A, B, X = discrete("a"), discrete("b", 3), Variable("x")


class Case(NamedTuple):
    """make: a random CPD, from the variable, its parents and a generator."""

    variable: Variable
    parents: tuple
    make: Callable


CASES = {
    family: Case(variable, parents, partial(random_cpd, family))
    for family, variable, parents in [
        ("table", discrete("y", 3), (A, B)),
        ("gaussian", Variable("y"), (A, X, B)),
        ("logistic", discrete("y", 3), (A, X, B)),
        ("noisy_or", discrete("y"), (A, B)),
        ("neural", discrete("y", 3), (A, X, B)),
        ("additive", discrete("y", 3), (A, X, B)),
    ]
}

pytestmark = pytest.mark.parametrize("family", FAMILIES)


def truth(family):
    rng = np.random.default_rng(5)
    roots = [random_cpd("table" if v.discrete else "gaussian", v, (), rng) for v in (A, B, X)]
    roots[:2] = [replace(cpd, p=np.full_like(cpd.p, 1 / cpd.p.size)) for cpd in roots[:2]]
    variable, parents, make = CASES[family]
    return Network.of([*roots, make(variable, parents, rng)]), rng


def divergence(true, fitted, rng):
    rows = sample(true, 20_000, rng)
    return float((true.cpds["y"].log_density(rows) - fitted.cpds["y"].log_density(rows)).mean())


def parameters(cpd):
    if cpd.family == "logistic":  # Only differences between states and levels are determined.
        layer = cpd.layers[0] - cpd.layers[0][:, :1]
        return np.vstack(
            [layer[0] + layer[1] + layer[3], layer[[2, 4, 5]] - layer[[1, 3, 3]], layer[6]]
        )
    return np.array([parameter.value for parameter in cpd.parameter_rows()])


def test_fitting_a_sample_recovers_the_cpd(family):
    true, rng = truth(family)
    flexible = family in ("neural", "additive")
    rows = 8000 if flexible else 60_000
    fitted = finish(fit_complete(Task(unfitted(true)), [sample(true, rows, rng)])).network
    assert divergence(true, fitted, rng) < (0.005 if flexible else 0.0005)
    if not flexible:  # Many sets of weights make one perceptron, and many knots one curve.
        tolerance = 0.02 if family in ("table", "noisy_or") else 0.12
        assert parameters(fitted.cpds["y"]) == approx(parameters(true.cpds["y"]), abs=tolerance)


def test_gradients_match_finite_differences(family):
    true, rng = truth(family)
    batch = sample(true, 200, rng).weighted(rng.uniform(0.5, 2, 200))
    learner = FAMILIES[family](true.nodes["y"])
    statistics = learner.summarise(batch)
    if isinstance(learner, GradientFamily):
        node = replace(
            learner.node, options=NodeOptions(**{"l2": 0.7} if family != "additive" else {})
        )
        learner = replace(learner, node=node).for_iteration(statistics)
        theta = learner.vector(true.cpds["y"])
        steps = 1e-6 * np.eye(len(theta))
        rises = [
            learner.objective(theta + h, statistics)[0]
            - learner.objective(theta - h, statistics)[0]
            for h in steps
        ]
        assert learner.objective(theta, statistics)[1] == approx(np.array(rises) / 2e-6, abs=1e-5)
        return
    # A closed form claims that the gradient is zero at its estimate.
    best = learner.estimate(statistics)
    for field in ("p",) if family == "table" else ("intercept", "coefficients", "sd"):
        value = getattr(best, field)
        step = 1e-6 * rng.normal(size=value.shape)
        if family == "table":
            step = value * (step - (value * step).sum(1, keepdims=True))
        up, down = (replace(best, **{field: value + h}).log_density(batch) for h in (step, -step))
        assert (up - down) @ batch.weights / 2e-6 == approx(0, abs=1e-5)


def test_statistics_add_and_weights_are_repeats(family):
    true, rng = truth(family)
    batch, repeats = sample(true, 300, rng), rng.integers(3, size=300)
    learner, cpd = FAMILIES[family](true.nodes["y"]), true.cpds["y"]
    halves = [learner.summarise(part) for part in batch.weighted(repeats * 1.0).chunks(150)]
    repeated = batch.take(np.repeat(np.arange(300), repeats))
    expected = cpd.log_density(repeated).sum()
    assert learner.log_likelihood(cpd, halves[0] + halves[1]) == approx(expected)
    assert learner.log_likelihood(cpd, learner.summarise(repeated) * 2.0) == approx(2 * expected)


@pytest.mark.parametrize("prior", [None, Prior("bdeu", 2.0)])
def test_json_round_trips_exactly(family, prior):
    true, rng = truth(family)
    batch = sample(true, 200, rng)
    network = finish(fit_complete(Task(unfitted(true), prior), [batch])).network
    text = json.dumps(network_document(network), allow_nan=False)
    public = Graph(GraphDocument.model_validate_json(text)).network(10**6, notices := [])
    assert not notices
    for again in (public, stored.loads(stored.dumps(network))):
        assert json.dumps(network_document(again)) == text
        assert (again.cpds["y"].log_density(batch) == network.cpds["y"].log_density(batch)).all()


@pytest.mark.parametrize("prior", [None, Prior("uniform", 2.0)])
def test_the_objective_of_em_never_falls(family, prior):
    true, rng = truth(family)
    whole = sample(true, 400, rng)
    batch = with_gaps(whole, 0.25, rng)
    if family != "gaussian":
        batch.column("x")[:] = whole.column("x")
    fitted = finish(fit_em(Task(unfitted(true), prior), [batch], EmOptions(25, 0.0)))
    assert len(fitted.trace) == 26
    assert np.diff(fitted.trace).min() > -1e-9
    assert fitted.trace[-1] > fitted.trace[0] + 1


def test_sgd_learns_it_from_rows_with_gaps(family):
    true, rng = truth(family)
    batch = with_gaps(sample(true, 6000, rng), 0.2, rng)
    options = SgdOptions(epochs=4, batch_size=256, samples=16)
    fitted = finish(fit_sgd(Task(unfitted(true), most_bytes=2**28), [batch], options))
    assert divergence(true, fitted.network, rng) < 0.01


def test_no_rows_still_give_a_distribution(family):
    true, rng = truth(family)
    learner = FAMILIES[family](Node(*CASES[family][:2], family))
    statistics = learner.summarise(true.layout.blank(0))
    cpd = learner.estimate(statistics)
    assert np.isfinite(cpd.log_density(sample(true, 50, rng))).all()
    assert "unseen_configuration" in [notice.code for notice in learner.notices(cpd, statistics)]


def test_its_parameters_are_listed_once_each_and_compared(family):
    true, rng = truth(family)
    rows = [row for row in parameter_rows(true) if row["node"] == "y"]
    keys = {(row["given"], row["parameter"], row["state"], row["parent"]) for row in rows}
    assert len(keys) == len(rows) >= true.cpds["y"].parameter_count
    variable, parents, make = CASES[family]
    other = true.with_cpds({"y": make(variable, parents, rng)})
    theirs = [row["value"] for row in parameter_rows(other) if row["node"] == "y"]
    largest = max(abs(row["value"] - value) for row, value in zip(rows, theirs, strict=True))
    [change] = diff(true, other).cpds
    assert (change.node, change.change, change.largest_difference) == ("y", "parameters", largest)
    assert not diff(true, true).cpds


@pytest.mark.parametrize(
    "spoil",
    [lambda a: a * np.nan, lambda a: a + np.inf, lambda a: a[:-1], lambda a: np.append(a, a, 0)],
    ids=["nan", "infinite", "short", "long"],
)
def test_a_network_refuses_any_array_that_is_spoilt(family, spoil):
    true, _ = truth(family)
    cpd, spoilt = true.cpds["y"], []
    for field in fields(cpd):
        value = getattr(cpd, field.name)
        if isinstance(value, np.ndarray) and value.size:
            spoilt.append({field.name: spoil(value)})
        elif isinstance(value, Sums):
            spoilt.append({field.name: replace(value, values=spoil(value.values))})
        elif isinstance(value, tuple) and isinstance(value[0], np.ndarray):
            spoilt.append({field.name: (*value[:-1], spoil(value[-1]))})
    assert spoilt
    for change in spoilt:
        with pytest.raises(InvalidInput) as refusal:
            Network.of((true.cpds | {"y": replace(cpd, **change)}).values())
        assert (refusal.value.code, refusal.value.node) == ("invalid_cpd", "y")
