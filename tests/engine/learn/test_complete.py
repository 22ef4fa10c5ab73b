"""Fits by counting, the figures beside them, and their continuation on new rows."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm

from engine.cpd.base import Node
from engine.cpd.options import NodeOptions, Prior
from engine.data import Batch, concatenate
from engine.learn.complete import fit_complete
from engine.learn.likelihood import likelihood_notices, log_likelihood
from engine.learn.task import Task
from engine.learn.update import continuation
from engine.network import Network
from engine.steps import finish
from engine.variables import Variable
from tests.engine.inference.plain_inference import diamond, table
from tests.engine.learn.plain_learning import (
    codes,
    diamond_rows,
    diamond_task,
    family_counts,
    in_parts,
    plain_log_likelihood,
    proportions,
    refused,
)
from tests.engine.networks import BYTES, discrete

A, B, X, Y = discrete("a"), discrete("b"), Variable("x"), Variable("y")


def fit(task, batch, *missing):
    return finish(fit_complete(task, in_parts(batch), *missing))


@pytest.mark.parametrize(
    ("prior", "virtual"),
    [
        (None, lambda cells: 0),
        (Prior("uniform", 2.0), lambda cells: 2),
        (Prior("uniform", 2.0, "map"), lambda cells: 1),
        (Prior("bdeu", 12.0), lambda cells: 12 / cells),
    ],
)
def test_a_table_is_the_proportions_of_its_real_and_virtual_counts(prior, virtual):
    batch = diamond_rows(300)
    for cpd in fit(diamond_task(prior), batch).network.cpds.values():
        counts = family_counts(batch, cpd)
        assert cpd.p == approx(proportions(counts + virtual(counts.size)))


def test_the_criteria_take_the_likelihood_without_the_prior():
    batch = diamond_rows(200)
    fitted = fit(diamond_task(Prior("uniform", 3.0)), batch)
    best = plain_log_likelihood(fit(diamond_task(), batch).network, batch)
    parameters, weight = 1 + 2 * 2 + 2 * 1 + 6 * 2 + 3 * 1, batch.weights.sum()
    assert fitted.log_likelihood == approx(plain_log_likelihood(fitted.network, batch))
    assert fitted.maximum_log_likelihood == approx(best)
    assert (fitted.rows_used, fitted.weight) == (np.count_nonzero(batch.weights), weight)
    assert fitted.aic == approx(best - parameters)
    assert fitted.bic == approx(best - parameters / 2 * math.log(weight))


@pytest.mark.parametrize(
    ("missing", "notice"), [("available", "missing_cells"), ("drop", "rows_dropped")]
)
def test_a_node_counts_the_rows_that_show_its_family_or_only_whole_ones(missing, notice):
    batch = diamond_rows(200, gaps=0.15)
    fitted = fit(diamond_task(Prior("uniform", 1.0)), batch, missing)
    used = batch.take((batch.codes >= 0).all(0)) if missing == "drop" else batch
    for cpd in fitted.network.cpds.values():
        assert cpd.p == approx(proportions(family_counts(used, cpd) + 1))
    assert fitted.log_likelihood == approx(plain_log_likelihood(fitted.network, used))
    assert notice in codes(fitted.notices)


def regression_rows(rows, seed=0):
    rng = np.random.default_rng(seed)
    a, x = rng.integers(2, size=rows), rng.normal(3, 2, rows)
    columns = {"a": a, "x": x, "y": 1 + (2 - 3 * a) * x + rng.normal(size=rows)}
    return Batch.of([A, X, Y], columns, rng.uniform(0.5, 2, rows))


REGRESSION = [Node(A, ()), Node(X, (), "gaussian"), Node(Y, (A, X), "gaussian")]


def test_a_gaussian_is_weighted_least_squares_in_each_configuration():
    batch = regression_rows(60)
    cpd = fit(Task(REGRESSION), batch).network.cpds["y"]
    for state in range(2):
        own = batch.take(batch.column("a") == state)
        line = np.polyfit(*own.values, 1, w=np.sqrt(own.weights))
        errors = own.column("y") - np.polyval(line, own.column("x"))
        assert (cpd.coefficients[state, 0], cpd.intercept[state]) == approx(tuple(line))
        assert cpd.sd[state] ** 2 == approx(np.average(errors**2, weights=own.weights))


def test_a_fixed_node_keeps_its_table_and_has_no_parameters():
    given = Node(A, (), cpd=table(A, (), [0.9, 0.1]), options=NodeOptions(fixed=True))
    x = np.array([1.0, 2.0, 6.0])
    batch = Batch.of([A, X], {"a": np.array([0, 1, 1]), "x": x})
    fitted = fit(Task([given, Node(X, (), "gaussian")]), batch)
    assert fitted.network.cpds["a"].p.tolist() == [[0.9, 0.1]]
    assert fitted.parameters == 2
    assert fitted.log_likelihood == approx(math.log(0.009) + norm.logpdf(x, 3, x.std()).sum())


def test_counting_refuses_a_latent_node_and_rows_without_weight():
    task, batch = diamond_task(), diamond_rows(10)
    latent = replace(task.nodes[0], options=NodeOptions(latent=True))
    with refused("latent_needs_em"):
        fit(Task([latent, *task.nodes[1:]]), batch)
    with refused("no_usable_rows"):
        fit(task, batch.weighted(np.zeros(10)))


def test_a_likelihood_sums_out_the_gaps_or_says_that_it_could_not():
    network, batch = diamond(), diamond_rows(40, gaps=0.4)
    found = finish(log_likelihood(network, in_parts(batch), BYTES))
    assert found == approx(plain_log_likelihood(network, batch))
    too_wide = finish(log_likelihood(network, [batch], 8))
    out_of_time = finish(log_likelihood(network, in_parts(batch), BYTES), lambda _: True)
    assert math.isnan(too_wide) and math.isnan(out_of_time)
    assert codes(likelihood_notices(too_wide)) == {"likelihood_not_computed"}


@pytest.mark.parametrize(("weight", "expected"), [(0.0, 3 * math.log(0.25)), (0.1, -math.inf)])
def test_an_impossible_row_counts_only_if_it_has_weight(weight, expected):
    three = discrete("a", 3)
    batch = Batch.of([three], {"a": np.array([0, 2])}, np.array([3.0, weight]))
    network = Network.of([table(three, (), [0.25, 0.75, 0])])
    assert finish(log_likelihood(network, [batch], BYTES)) == approx(expected)


def updated(base, batch, prior=None, decay=1.0):
    return fit(continuation(base, batch.layout.by_name, prior, decay, 10**6), batch).network


@pytest.mark.parametrize("decay", [1.0, 0.25])
@pytest.mark.parametrize("virtual", [0.0, 2.0])
def test_an_update_adds_the_new_counts_to_the_decayed_old_and_the_prior_once(virtual, decay):
    old, new = diamond_rows(300), diamond_rows(50, seed=1)
    prior = Prior("uniform", virtual) if virtual else None
    for cpd in updated(fit(diamond_task(prior), old).network, new, prior, decay).cpds.values():
        counts = decay * family_counts(old, cpd) + family_counts(new, cpd)
        assert cpd.p == approx(proportions(counts + virtual))


def test_an_update_keeps_a_prior_that_came_from_the_graph():
    old, new, expert = diamond_rows(50), diamond_rows(50, seed=1), diamond(5)
    prior = Prior("graph", 10.0)
    base = fit(Task(list(expert.nodes.values()), prior), old).network
    for name, cpd in updated(base, new, prior, 0.5).cpds.items():
        counts = 0.5 * family_counts(old, cpd) + family_counts(new, cpd)
        assert cpd.p == approx(proportions(counts + 10 * expert.cpds[name].p))


def test_an_updated_gaussian_equals_one_fit_on_all_the_rows():
    old, new = regression_rows(40), regression_rows(30, seed=1)
    found = updated(fit(Task(REGRESSION), old).network, new, decay=0.5)
    whole = fit(Task(REGRESSION), concatenate([old.weighted(old.weights / 2), new])).network
    assert found.cpds["y"].parameters == approx(whole.cpds["y"].parameters)


def test_old_counts_keep_their_cells_when_new_states_appear():
    old = Batch.of([A, B], {"a": np.array([0, 0, 0, 1]), "b": np.array([0, 0, 1, 0])})
    new = Batch.of(
        [discrete("a", 3), discrete("b", 3)], {"a": np.array([2, 1]), "b": np.array([1, 2])}
    )
    found = updated(fit(Task([Node(A, ()), Node(B, (A,))]), old).network, new)
    assert found.cpds["b"].counts.tolist() == [[2, 1, 0], [1, 0, 1], [0, 1, 0]]


def test_a_table_without_counts_cannot_be_updated():
    with refused("cannot_update"):
        updated(diamond(), diamond_rows(10))
