import math

import numpy as np
import pytest
from pytest import approx
from scipy.stats import chisquare

from engine.inference.answers import Method, infer
from engine.inference.sampling import sample, weighted_completions
from engine.network import Network
from engine.variables import Variable
from tests.engine.inference.plain_inference import (
    cells_of,
    counts_of,
    diamond,
    joint,
    planned,
    posterior,
    row_of,
    table,
)
from tests.engine.networks import discrete, enumerated, random_cpd, with_gaps


def mixed():
    rng = np.random.default_rng(0)
    a, x, y = discrete("a", 3), Variable("x"), Variable("y")
    numbers = random_cpd("gaussian", x, [a], rng), random_cpd("gaussian", y, [x, a], rng)
    return Network.of([table(a, (), [0.5, 0.3, 0.2]), *numbers])


def weighted(network, row, targets, soft=None, samples=2000, seed=0):
    method = Method("likelihood_weighting", samples, seed)
    return infer(*planned(network), row, targets, soft, method)


def test_drawn_rows_follow_the_joint_distribution():
    network, rows = diamond(), 50_000
    counts = counts_of(sample(network, rows, np.random.default_rng(0)), "abcde")
    assert chisquare(counts.ravel(), rows * joint(network, "abcde").ravel()).pvalue > 0.001


def test_drawn_numbers_have_the_moments_of_their_component():
    network = mixed()
    batch = sample(network, 50_000, np.random.default_rng(0))
    for states, _, mean, covariance in enumerated(network, row_of(network), 0)[1]:
        values = batch.values[:, batch.column("a") == states["a"]]
        assert values.mean(1) == approx(mean, abs=0.06)
        assert np.cov(values) == approx(covariance, rel=0.05, abs=0.05)


def test_a_completion_keeps_the_evidence_and_is_weighted_by_its_chance():
    network, rng, draws = diamond(), np.random.default_rng(0), 3
    batch = with_gaps(sample(network, 8, rng), 0.5, rng)
    filled, logs = weighted_completions(network, batch, draws, rng, network.nodes.keys())
    for at in range(filled.rows):
        shown, whole = cells_of(batch, at // draws), cells_of(filled, at)
        assert len(whole) == 5 and shown.items() <= whole.items()
        chances = (
            posterior(network, name, {parent: whole[parent] for parent in network.parents[name]})
            for name in shown
        )
        expected = math.prod(p[code] for p, code in zip(chances, shown.values(), strict=True))
        assert math.exp(logs.flat[at]) == approx(expected)


def assert_calibrated(estimates, errors, right):
    """Over many seeds the estimates centre on the truth, and spread as their errors claim."""
    spread = np.std(estimates, 0)
    assert (abs(np.mean(estimates, 0) - right) < 4 * spread / math.sqrt(len(estimates))).all()
    assert np.mean(errors, 0) == approx(spread, rel=0.25)


@pytest.mark.parametrize(
    ("target", "evidence", "soft"),
    [
        ("b", {"e": 1}, {}),
        ("e", {"c": 1}, {}),
        ("d", {"b": 0}, {"d": np.array([0.2, 1.0, 0.5])}),
    ],
)
def test_sampled_probabilities_are_as_precise_as_they_claim(target, evidence, soft):
    network = diamond()
    row = row_of(network, **evidence)
    runs = [weighted(network, row, [target], soft, seed=seed) for seed in range(80)]
    assert_calibrated(
        [run.posteriors[target][:, 0] for run in runs],
        [run.sampled[0].posteriors[target] for run in runs],
        posterior(network, target, evidence, soft),
    )
    assert_calibrated(
        [run.log_evidence[0] for run in runs],
        [run.sampled[0].log_evidence for run in runs],
        math.log(joint(network, "", evidence, soft)),
    )


def test_a_sampled_number_has_the_mean_and_spread_of_its_mixture():
    network = mixed()
    row = row_of(network, y=1.0)
    worlds = enumerated(network, row, 0)[1]
    mean = sum(p * m[0] for _, p, m, _ in worlds)
    variance = sum(p * (c[0, 0] + (m[0] - mean) ** 2) for _, p, m, c in worlds)
    found = weighted(network, row, ["x"], samples=50_000).posteriors["x"][:, 0]
    assert found == approx([mean, math.sqrt(variance)], abs=0.03)


def test_a_state_too_rare_to_be_drawn_still_gets_its_probability():
    a, b = discrete("a"), discrete("b")
    rows = [1 - 1e-9, 1e-9], [1 - 3e-9, 3e-9]
    network = Network.of([table(a, (), [0.5, 0.5]), table(b, [a], *rows)])
    found = weighted(network, row_of(network), ["b"]).posteriors["b"]
    assert found[1, 0] * 1e9 == approx(2, rel=0.05)


def test_the_same_seed_gives_the_same_sampled_answer():
    network = diamond()
    first, again, other = (
        weighted(network, row_of(network, e=0), ["b"], seed=seed).posteriors["b"].tolist()
        for seed in (1, 1, 2)
    )
    assert first == again != other
