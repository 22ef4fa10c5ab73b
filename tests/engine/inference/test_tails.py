import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import log_ndtr

from engine.data import Batch
from engine.errors import InvalidInput
from engine.inference.analyses.tails import TailProbabilities
from engine.inference.answers import Method, infer
from engine.inference.sampling import sample
from engine.network import Network
from engine.variables import Variable
from tests.engine.inference.plain_inference import cells_of, diamond, joint, planned, row_of, table
from tests.engine.inference.small_networks import chain, normal
from tests.engine.networks import discrete, random_network, with_gaps


def tails(network, batch, **options):
    network, planner = planned(network)
    logs = infer(network, planner, batch).log_evidence
    found = TailProbabilities(network, planner, Method(), **options).of(batch, logs)
    return found.log_probability, found.standard_error


def rows_of(network, **columns):
    return Batch.of(network.layout.variables, {n: np.array(own) for n, own in columns.items()})


def test_a_few_labels_get_the_sum_over_the_rows_that_are_no_likelier():
    network, rng = diamond(), np.random.default_rng(0)
    batch = with_gaps(sample(network, 40, rng), 0.4, rng)
    logs, errors = tails(network, batch)
    assert np.isnan(errors).all()
    for row in range(batch.rows):
        cells = cells_of(batch, row)
        p = joint(network, cells)
        assert math.exp(logs[row]) == approx(p[p <= p[tuple(cells.values())]].sum())


def test_rows_that_are_equally_likely_are_in_each_others_tails():
    coins = [discrete(f"c{at}") for at in range(40)]
    network = Network.of(table(coin, [], [0.5, 0.5]) for coin in coins)
    rng = np.random.default_rng(0)
    assert not tails(network, with_gaps(sample(network, 9, rng), 0.3, rng))[0].any()


def test_normal_numbers_get_the_chi_square_of_their_mahalanobis_distance():
    network, rng = chain(6, numbers=True), np.random.default_rng(0)
    batch = with_gaps(sample(network, 30, rng), 0.4, rng)
    batch.values[:, :10] *= 8
    logs, errors = tails(network, batch)
    assert np.isnan(errors).all()
    for log, values in zip(logs, batch.values.T, strict=True):
        at = np.flatnonzero(~np.isnan(values))
        distance = values[at] @ np.linalg.solve(0.8 ** abs(at - at[:, None]), values[at])
        assert log == approx(stats.chi2.logsf(distance, len(at)) if len(at) else 0, abs=1e-6)


def test_the_logarithm_goes_on_where_the_probability_underflows():
    network, z = chain(1, numbers=True), np.array([30, 36, 40, 1e3, 1e9])
    assert tails(network, rows_of(network, n0=z))[0] == approx(log_ndtr(-z) + math.log(2))


@pytest.mark.parametrize("states, error", [(3, 1e-7), (300, 2e-3)])
def test_numbers_below_observed_labels_get_a_sum_of_chi_squares(states, error):
    rng, label = np.random.default_rng(0), Variable("g", tuple(f"s{at}" for at in range(states)))
    p, sd = rng.dirichlet(np.ones(states)), rng.uniform(0.1, 5, states)
    means = rng.normal(size=states)
    network = Network.of([table(label, [], p), normal(Variable("x"), [label], means, sd)])
    batch = sample(network, 50, rng)
    batch.values[0, :5] += 10
    g, x = batch.column("g"), batch.column("x")
    squares = ((x - means[g]) / sd[g]) ** 2 + 2 * np.log((p / sd)[:, None] / (p / sd)[g])
    right = np.logaddexp.reduce(
        np.log(p)[:, None] + np.log(2) + log_ndtr(-(squares.clip(0) ** 0.5))
    )
    assert tails(network, batch)[0] == approx(right, abs=error, rel=error)


def test_a_mixtures_tail_holds_its_valley_and_is_near_the_truth_far_past_the_draws():
    h, x = discrete("h"), Variable("x")
    network = Network.of([table(h, [], [0.5, 0.5]), normal(x, [h], [-10, 10], [1, 1])])
    z = np.array([0.5, 1, 2, 3, 6, -9, 30, 300])
    logs, errors = tails(network, rows_of(network, x=10 + z))
    right = log_ndtr(-abs(z)) + math.log(2)
    assert (abs(np.exp(logs) - np.exp(right)) <= 4 * errors)[:4].all()
    assert logs[4:] == approx(right[4:], abs=2)
    assert (np.diff(logs) < 0).all()


@pytest.mark.parametrize("numbers", [0, 1])
def test_rows_of_many_labels_keep_their_order_and_about_their_tail(numbers):
    coins = [discrete(f"c{at}") for at in range(60)]
    cpds = [table(coin, [], [0.9, 0.1]) for coin in coins]
    network = Network.of([*cpds, *[normal(Variable("x"), [], [0], [1])] * numbers])
    ones = np.arange(8, 40, 4)
    batch = rows_of(network, **{c.name: (at < ones).astype(int) for at, c in enumerate(coins)})
    batch.values[:] = 0.5
    logs, _ = tails(network, batch)
    assert (np.diff(logs) < 0).all()
    assert logs == approx(stats.binom.logsf(ones - 1, 60, 0.1), rel=0.25)


def test_a_row_gets_the_same_tail_alone_and_among_others_in_any_units():
    rng = np.random.default_rng(3)
    network = random_network(rng, nodes=4, gaussians=3)
    batch = with_gaps(sample(network, 12, rng), 0.3, rng)
    logs, errors = tails(network, batch)
    assert np.isfinite(errors).any()
    assert tails(network, batch.take(np.arange(12)[::-1]))[0][::-1] == approx(logs)
    assert [tails(network, batch.take(np.array([row])))[0][0] for row in (0, 7)] == approx(
        logs[[0, 7]]
    )
    scaled = Network.of(
        cpd
        if cpd.variable.discrete
        else replace(cpd, intercept=cpd.intercept * 1e6, sd=cpd.sd * 1e6)
        for cpd in reversed(list(network.cpds.values()))
    )
    batch = replace(batch, values=batch.values * 1e6).select(scaled.layout)
    assert tails(scaled, batch)[0] == approx(logs, abs=1e-6)


@pytest.mark.parametrize("mixed", [False, True])
def test_a_label_that_tells_a_cell_is_missing_is_taken_as_given(mixed):
    h, gap, x = discrete("h"), discrete("gap"), Variable("x")
    cpds = [table(h, [], [0.99, 0.01]), table(gap, [h], [1, 0], [0, 1])]
    network = Network.of([*cpds, normal(x, [h], [0, 5], [1, 2])])
    row = row_of(network, gap=1, x=7.0, **{} if mixed else {"h": 1})
    assert math.exp(tails(network, row, given=["gap"])[0][0]) == approx(0.3173, abs=0.015)


def test_more_draws_can_be_asked_for_up_to_a_limit():
    network = chain(400)
    row = sample(network, 1, np.random.default_rng(0))
    [log], [error] = tails(network, row, samples=400)
    assert error == approx(math.sqrt(math.exp(log) * -math.expm1(log) / 400))
    with pytest.raises(InvalidInput) as refusal:
        tails(network, row, samples=100_000)
    assert refusal.value.option == "tail_samples"


def test_a_network_too_wide_for_a_plan_gets_an_estimate_with_an_error():
    network, planner = planned(diamond(), most_bytes=16)
    row = row_of(network, b=1, e=0)
    answers, found = infer(network, planner, row), TailProbabilities(network, planner, Method())
    [log], [error] = found.of(row, answers.log_evidence)
    p = joint(network, "be")
    assert answers.sampled
    assert not found.doubtful
    assert math.exp(log) == approx(p[p <= p[1, 0]].sum(), abs=0.02)
    assert error > 0


def test_reference_rows_with_few_effective_samples_are_admitted(monkeypatch):
    monkeypatch.setattr("engine.inference.analyses.tails._FEW_EFFECTIVE_SAMPLES", 10**9)
    network, planner = planned(diamond(), most_bytes=16)
    found = TailProbabilities(network, planner, Method(samples=200))
    found.of(row_of(network, e=0), np.array([-1.0]))
    assert found.doubtful
