"""EM and SGD: their starts, their E-step, and where they end."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit
from scipy.stats import norm

from engine.cpd.base import Node
from engine.cpd.options import NodeOptions, Prior
from engine.data import Batch
from engine.inference.answers import without
from engine.learn.iterative.em import EmOptions, fit_em
from engine.learn.iterative.expectation import Expectation, check_exact
from engine.learn.iterative.sgd import SgdOptions, fit_sgd
from engine.learn.iterative.starts import sample_of, start
from engine.learn.task import Task
from engine.steps import finish
from engine.variables import Variable
from tests.engine.inference.plain_inference import counts_of, diamond, table
from tests.engine.learn.plain_learning import (
    codes,
    diamond_rows,
    diamond_task,
    expected_counts,
    family_counts,
    in_parts,
    plain_log_likelihood,
    proportions,
    refused,
)
from tests.engine.networks import discrete

A, B, X, Y = discrete("a"), discrete("b", 3), Variable("x"), Variable("y")
MIXTURE = [Node(A, (), options=NodeOptions(latent=True)), Node(X, (A,), "gaussian")]


def mixture_rows():
    rng = np.random.default_rng(0)
    return Batch.of([A, X], {"x": np.append(rng.normal(-10, 1, 60), rng.normal(10, 2, 140))})


def test_the_e_step_shares_each_row_among_its_completions():
    network, task, batch = diamond(1), diamond_task(), diamond_rows(40, gaps=0.2)
    total, statistics = Expectation(task, in_parts(batch), diamond())(network, task.families)
    assert total == approx(plain_log_likelihood(network, batch))
    for name, counts in expected_counts(network, batch).items():
        assert statistics[name] == approx(counts)


@pytest.mark.parametrize("virtual", [0.0, 2.0])
def test_em_takes_the_textbook_steps_from_the_graphs_own_tables(virtual):
    network, batch = diamond(1), diamond_rows(40, gaps=0.3)
    task = Task(list(network.nodes.values()), Prior("uniform", virtual) if virtual else None)
    fitted = finish(fit_em(task, in_parts(batch), EmOptions(max_iterations=3)))
    trace = []
    for step in range(4):
        if step:
            counts = expected_counts(network, batch)
            network = network.with_cpds(
                {n: replace(c, p=proportions(counts[n] + virtual)) for n, c in network.cpds.items()}
            )
        penalty = sum(virtual * np.log(c.p).sum() for c in network.cpds.values()) if virtual else 0
        trace.append(plain_log_likelihood(network, batch) + penalty)
    assert fitted.trace == approx(trace)
    assert fitted.log_likelihood == approx(plain_log_likelihood(network, batch))
    assert all(fitted.network.cpds[name].p == approx(c.p) for name, c in network.cpds.items())
    assert fitted.stopped == "max_iterations" and "not_converged" in codes(fitted.notices)


def lacking_causes(rows):
    """a → b, where a is mostly missing if b is 0, so that counting is biased. And the MLE.

    b is always there, so the likelihood factors as P(b) from all rows and P(a | b) from whole ones.
    """
    rng = np.random.default_rng(0)
    a = rng.integers(2, size=rows)
    b = (2 * a + (rng.random(rows) < 0.4) * rng.integers(1, 3, rows)) % 3
    a[rng.random(rows) < np.where(b == 0, 0.7, 0.1)] = -1
    batch = Batch.of([A, B], {"a": a, "b": b})
    best = proportions(counts_of(batch, "ba")).T * proportions(counts_of(batch, "b"))
    return Task([Node(A, ()), Node(B, (A,))]), batch, best


def joint_of(fitted):
    return fitted.network.cpds["a"].p.T * fitted.network.cpds["b"].p


def test_em_climbs_to_the_closed_form_for_cells_missing_at_random():
    task, batch, best = lacking_causes(300)
    fitted = finish(fit_em(task, in_parts(batch)))
    assert joint_of(fitted) == approx(best, abs=1e-4)
    assert fitted.stopped == "converged" and (np.diff(fitted.trace) > -1e-9).all()


def test_the_maximum_likelihood_beside_an_em_fit_is_free_of_its_prior():
    task, batch, best = lacking_causes(300)
    fitted = finish(fit_em(replace(task, prior=Prior("uniform", 10.0)), [batch]))
    a, b = batch.codes
    expected = np.log(np.where(a < 0, best.sum(0)[b], best[a, b])).sum()
    assert fitted.maximum_log_likelihood == approx(expected)
    assert fitted.log_likelihood < expected - 2


@pytest.mark.parametrize("samples", [None, 32])
def test_sgd_comes_near_that_closed_form_by_sums_or_by_draws(samples):
    task, batch, best = lacking_causes(2000)
    options = SgdOptions(epochs=8, batch_size=200, samples=samples)
    fitted = finish(fit_sgd(task, in_parts(batch, 2), options))
    assert joint_of(fitted) == approx(best, abs=0.01)


def test_em_gives_andersons_estimate_of_a_normal_pair_with_one_side_missing():
    rng = np.random.default_rng(0)
    x = rng.normal(1, 2, 200)
    y = 3 - x + rng.normal(size=200)
    shown = y < 3
    batch = Batch.of([X, Y], {"x": np.where(shown, x, np.nan), "y": y})
    task = Task([Node(X, (), "gaussian"), Node(Y, (X,), "gaussian")])
    cpds = finish(fit_em(task, [batch])).network.cpds
    line = np.polyfit(y[shown], x[shown], 1)
    variance = (x - np.polyval(line, y))[shown].var() + line[0] ** 2 * y.var()
    assert cpds["x"].intercept == approx([np.polyval(line, y.mean())], abs=1e-3)
    assert cpds["x"].sd ** 2 == approx([variance], rel=1e-3)
    assert cpds["y"].coefficients[0] == approx([line[0] * y.var() / variance], rel=1e-3)


@pytest.mark.parametrize("learner", [fit_em, fit_sgd])
def test_a_latent_class_finds_two_distant_clusters(learner):
    batch = mixture_rows()
    fitted = finish(learner(Task(MIXTURE), [batch]))
    clusters, number = np.split(batch.column("x"), [60]), fitted.network.cpds["x"]
    means, sds = [own.mean() for own in clusters], [own.std() for own in clusters]
    order = number.intercept.argsort()
    assert fitted.network.cpds["a"].p[0, order] == approx([0.3, 0.7], abs=1e-4)
    assert [*number.intercept[order], *number.sd[order]] == approx(means + sds, abs=1e-3)
    density = norm.pdf(batch.column("x")[:, None], means, sds) @ [0.3, 0.7]
    assert fitted.log_likelihood == approx(np.log(density).sum())


def test_em_keeps_the_best_of_its_runs():
    """The first run starts from a merged pair of clusters and a split one, and stays there."""
    three, rng = discrete("a", 3), np.random.default_rng(0)
    x = np.repeat([0.0, 20.0, 100.0], 40) + rng.normal(size=120)
    nodes = [Node(three, (), options=NodeOptions(latent=True)), Node(X, (three,), "gaussian")]
    labelled = Batch.of([three, X], {"a": np.repeat([0, 1, 2], [80, 20, 20]), "x": x})
    stuck = finish(fit_em(Task([Node(three, ()), nodes[1]]), [labelled])).network
    task = Task([node.with_cpd(stuck.cpds[node.name]) for node in nodes])
    options = EmOptions(max_iterations=20, restarts=3)
    fitted = finish(fit_em(task, [without(labelled, ["a"])], options))
    assert np.sort(fitted.network.cpds["x"].intercept) == approx(x.reshape(3, 40).mean(1))
    assert len(fitted.runs) == 3 and fitted.runs[0] < max(fitted.runs) == fitted.log_likelihood


def test_em_lifts_the_zeros_of_a_start_but_not_those_of_a_fixed_node():
    node = Node.of(table(A, (), [1, 0]))
    batch = Batch.of([A], {"a": np.array([0, 1, 1, 1, -1])})
    fitted = finish(fit_em(Task([node]), [batch]))
    assert fitted.network.cpds["a"].p[0] == approx([0.25, 0.75], abs=1e-5)
    assert "start_smoothed" in codes(fitted.notices)
    with refused("impossible_rows"):
        finish(fit_em(Task([replace(node, options=NodeOptions(fixed=True))]), [batch]))


def test_em_is_refused_where_its_step_cannot_be_exact():
    batch = Batch.of([X, A], {"x": np.array([np.nan, 1.0]), "a": np.array([0, 1])})
    with refused("no_exact_method"):
        check_exact(Task([Node(X, (), "gaussian"), Node(A, (X,), "logistic")]), {"x"}, batch)


def test_sgd_on_whole_rows_gives_the_counts_of_one_epoch():
    batch = diamond_rows(300)
    fitted = finish(fit_sgd(diamond_task(), in_parts(batch), SgdOptions(epochs=2, batch_size=40)))
    for cpd in fitted.network.cpds.values():
        assert cpd.p == approx(proportions(family_counts(batch, cpd)))


def test_sgd_moves_a_logistic_node_from_a_wrong_start_to_newtons_estimate():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    a = (rng.random(1000) < expit(0.5 + x)).astype(int)
    task = Task([Node(X, (), "gaussian"), Node(A, (X,), "logistic")])
    wrong = finish(fit_em(task, [Batch.of([X, A], {"x": x, "a": 1 - a})])).network
    task, batch = Task(list(wrong.nodes.values())), Batch.of([X, A], {"x": x, "a": a})
    found = finish(fit_sgd(task, [batch], SgdOptions(epochs=15, batch_size=100, learning_rate=1.0)))
    design, line = np.column_stack([np.ones(1000), x]), np.zeros(2)
    for _ in range(10):
        p = expit(design @ line)
        line += np.linalg.solve(design.T * p * (1 - p) @ design, design.T @ (a - p))
    assert np.diff(found.network.cpds["a"].layers[0])[:, 0] == approx(line, abs=0.05)


@pytest.mark.parametrize("learner", [fit_em, fit_sgd])
def test_a_fit_out_of_time_says_so_and_reports_the_likelihood_of_what_it_returns(learner):
    batch = diamond_rows(40, gaps=0.3)
    fitted = finish(learner(diamond_task(), [batch]), lambda _: True)
    assert fitted.stopped == "time_limit" and "time_limit" in codes(fitted.notices)
    assert fitted.log_likelihood == approx(plain_log_likelihood(fitted.network, batch))


def test_a_start_has_no_zeros_and_follows_from_its_seed_and_its_run():
    rows = sample_of([diamond_rows(12, gaps=0.3)], 0)

    def entries(seed, run):
        cpds = start(diamond_task(seed=seed), rows, run)[0].cpds.values()
        return np.concatenate([cpd.p.ravel() for cpd in cpds]).tolist()

    assert min(entries(0, 0)) > 0
    assert entries(0, 2) != entries(0, 1) == entries(0, 1) != entries(1, 1)


def test_the_rows_for_a_start_come_from_all_over_the_table_and_have_weight():
    places = np.arange(30_000.0)
    batch = Batch.of([X], {"x": places}, places % 3)
    found = sample_of(in_parts(batch), 0)
    x = found.column("x")
    assert 0.9 * found.rows < len(set(x)) < 10_000 and (x % 3).all()
    assert found.weights == approx(1) and (x % 3 == 2).mean() == approx(2 / 3, abs=0.02)
    assert np.histogram(x, 6, (0, 30_000))[0] / found.rows == approx(1 / 6, abs=0.02)
