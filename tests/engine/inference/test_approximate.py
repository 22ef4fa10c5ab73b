"""Quadrature and adaptive sampling on hard evidence, against integrals and closed forms."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit

from engine.cpd.neural import Neural
from engine.cpd.noisy_or import NoisyOr
from engine.inference.answers import Method, infer, infer_distributions
from engine.inference.approximate import importance
from engine.inference.approximate.conditioning import Conditioning
from engine.inference.approximate.cutset import choose_cutset
from engine.inference.approximate.precision import SumError
from engine.inference.given_evidence import PosteriorSampler
from engine.network import Network
from engine.variables import Variable
from tests.engine.inference.plain_inference import planned, row_of, table
from tests.engine.inference.small_networks import logistic, normal
from tests.engine.networks import BYTES, discrete, enumerated, random_network

X, M, C, D, T = Variable("x"), Variable("m"), discrete("c"), discrete("d"), discrete("t")
FORCED = Method("likelihood_weighting")
Z = np.linspace(-40, 40, 160_001)
MASS = stats.norm.pdf(Z) * (Z[1] - Z[0])


def measured():
    return Network.of([normal(X), normal(M, [X], [0], [0.1], [1]), logistic(C, [X], -9, 2)])


def rare_disease():
    return Network.of(
        [table(D, (), [1 - 1e-5, 1e-5]), table(T, [D], [1 - 1e-7, 1e-7], [0.01, 0.99])]
    )


def assert_within_errors(found, name, right, log_evidence):
    precision = found.sampled[0]
    errors = precision.posteriors[name]
    assert precision.effective_sample_size > 200
    assert found.posteriors[name][len(errors) - 1, 0] == approx(right, abs=4 * errors[-1])
    assert found.log_evidence[0] == approx(log_evidence, abs=4 * precision.log_evidence)


@pytest.mark.parametrize("method", [Method(), FORCED])
def test_a_precise_measurement_far_out_moves_a_logistic_child(method):
    network, mean, sd = measured(), 5 / 1.01, math.sqrt(0.01 / 1.01)
    found = infer(*planned(network), row_of(network, m=5.0), ["x", "c"], None, method)
    chance, log_evidence = (
        MASS @ expit(-9 + 2 * (mean + sd * Z)),
        stats.norm.logpdf(5, 0, 1.01**0.5),
    )
    assert (mean, chance) == approx((4.95, 0.71), abs=0.001)
    assert_within_errors(found, "x", mean, log_evidence)
    assert_within_errors(found, "c", chance, log_evidence)
    assert found.sampled[0].posteriors["c"][1] < (1e-3 if method == FORCED else 1e-6)


def test_one_missing_number_takes_a_few_dozen_points(monkeypatch):
    counts, beliefs = [], Conditioning.beliefs
    monkeypatch.setattr(
        Conditioning,
        "beliefs",
        lambda s, rows, *a: counts.append(rows.rows) or beliefs(s, rows, *a),
    )
    network = measured()
    assert infer(*planned(network), row_of(network, m=5.0), ["c"]).sampled[0].quadrature
    assert 0 < sum(counts) < 40


@pytest.mark.parametrize(("method", "most_bytes"), [(FORCED, BYTES), (Method(), 8)])
def test_a_rare_cause_of_rare_evidence_is_found(method, most_bytes):
    network, ill, well = rare_disease(), 1e-5 * 0.99, (1 - 1e-5) * 1e-7
    found = infer(*planned(network, most_bytes), row_of(network, t=1), ["d"], None, method)
    assert_within_errors(found, "d", ill / (ill + well), math.log(ill + well))
    assert 0 < found.sampled[0].posteriors["d"][1] < 0.002
    rows = PosteriorSampler(*planned(network, most_bytes), row_of(network, t=1), method).draw(5000)
    assert rows.column("d").mean() == approx(0.99, abs=0.006)


@pytest.mark.parametrize("numbers", [1, 2, 5])
@pytest.mark.parametrize(("threshold", "slope"), [(0.3, 1), (0.77, 200), (3, 4), (12, 30)])
def test_a_logistic_of_linked_numbers_is_the_integral_over_their_sum(numbers, threshold, slope):
    xs = [Variable(f"x{at}") for at in range(numbers)]
    walk = [normal(xs[0]), *(normal(b, [a], slopes=[1]) for a, b in itertools.pairwise(xs))]
    sd = math.sqrt(sum(k * k for k in range(1, numbers + 1)))
    network = Network.of([*walk, logistic(C, xs, -slope * threshold, *[slope / sd] * numbers)])
    mass = MASS * expit(slope * (Z - threshold))
    found = infer(*planned(network), row_of(network, c=1), ["x0"])
    assert_within_errors(found, "x0", mass @ Z / mass.sum() * numbers / sd, math.log(mass.sum()))
    assert_within_errors(infer(*planned(network), row_of(network), ["c"]), "c", mass.sum(), 0)


def test_a_narrow_band_of_a_neural_node_does_not_fall_between_the_points():
    first, second = np.array([[-12.0, -32.0], [80, 80]]), np.array([[0, -8.0], [0, 8], [0, -8]])
    network = Network.of([normal(X), Neural(C, (X,), (first, second))])
    chance = MASS @ expit(-8 + 8 * np.tanh(80 * Z - 12) - 8 * np.tanh(80 * Z - 32))
    assert_within_errors(infer(*planned(network), row_of(network), ["c"]), "c", chance, 0)


def test_a_rare_component_that_explains_a_logistic_child_is_found_with_its_shape():
    number = normal(X, [D], [0, 20], [1, 0.1])
    network = Network.of([table(D, (), [1 - 1e-6, 1e-6]), number, logistic(C, [X], -15, 1)])
    parts = [(1 - 1e-6) * stats.norm.pdf(Z), 1e-6 * stats.norm.pdf(Z, 20, 0.1)] * expit(Z - 15)
    found = infer_distributions(*planned(network), row_of(network, c=1), ["d", "x"])
    total, points = parts.sum(), np.array([0, 1, 3, 19.9, 20.05])
    assert_within_errors(found, "d", parts[1].sum() / total, math.log(total * (Z[1] - Z[0])))
    expected = np.interp(points, Z, parts.sum(0).cumsum() / total)
    assert found.distributions["x"].cdf(points)[:, 0] == approx(expected, abs=0.002)


def test_a_rare_parent_among_too_many_to_list_is_found():
    coins = [discrete(f"coin{at}") for at in range(26)]
    roots = [table(D, (), [1 - 1e-6, 1e-6]), *(table(coin, (), [0.5, 0.5]) for coin in coins)]
    network = Network.of([*roots, logistic(C, [D, *coins], -16, 0, 20, *[0, 0.1] * 26)])
    heads = np.arange(27)
    well, ill = (stats.binom.pmf(heads, 26, 0.5) @ expit(at + 0.1 * heads) for at in (-16, 4))
    total = well * (1 - 1e-6) + ill * 1e-6
    found = infer(*planned(network), row_of(network, c=1), ["d"], None, Method(samples=3000))
    assert_within_errors(found, "d", ill * 1e-6 / total, math.log(total))


def test_rare_causes_that_explain_each_other_away_are_all_found():
    rng, causes = np.random.default_rng(0), [discrete(f"d{at}") for at in range(16)]
    priors, strengths = 10 ** rng.uniform(-5, -3, 16), rng.uniform(0.01, 0.9, (4, 16)) ** 4
    findings = [
        NoisyOr(discrete(f"f{at}"), tuple(causes), np.r_[1e-6, np.kron(own, [0, 1])], (0,) * 17)
        for at, own in enumerate(strengths)
    ]
    roots = [table(cause, (), [1 - p, p]) for cause, p in zip(causes, priors, strict=True)]
    network, worlds = (
        Network.of([*roots, *findings]),
        np.arange(2**16)[:, None] >> np.arange(16) & 1,
    )
    p = np.where(worlds, priors, 1 - priors).prod(1)
    p *= (1 - (1 - 1e-6) * np.exp(worlds @ np.log1p(-strengths.T))).prod(1)
    row, names = row_of(network, f0=1, f1=1, f2=1, f3=1), [cause.name for cause in causes]
    found = infer(*planned(network, 8), row, names, None, Method(samples=4000))
    for name, right in zip(names, p @ worlds / p.sum(), strict=True):
        assert_within_errors(found, name, right, math.log(p.sum()))


def test_only_what_makes_a_network_wide_is_drawn():
    roots = [table(discrete(f"r{at}"), (), [0.5, 0.5]) for at in range(12)]
    pairs = [
        table(discrete(a.name + b.name), [a.variable, b.variable], *[[0.4, 0.6]] * 4)
        for a, b in itertools.combinations(roots, 2)
    ]
    network = Network.of([*roots, *pairs, *rare_disease().cpds.values()])
    absent = frozenset(["d", *(root.name for root in roots)])
    cutset = choose_cutset(Conditioning(network, absent, ["d"], {}, BYTES), False)
    assert len(cutset.whole) == 6 and "d" not in cutset.whole


def test_draws_in_many_pieces_add_up_as_one(monkeypatch):
    monkeypatch.setattr(importance, "_CELLS_AT_ONCE", 1)
    network = random_network(np.random.default_rng(2), 4, 3)
    row = row_of(network, x6=1.0)
    total, worlds = enumerated(network, row, 0)
    found = infer_distributions(*planned(network), row, ["x5"], None, Method(FORCED.kind, 3000))
    slot, whole = network.layout.slots["x5"], found.distributions["x5"]
    assert_within_errors(found, "x5", sum(p * mean[slot] for _, p, mean, _ in worlds), total)
    assert [whole.mean[0], whole.sd[0]] == approx(found.posteriors["x5"][:, 0])


def test_copies_of_a_row_err_together_and_other_rows_apart():
    network = rare_disease()
    rows = network.layout.blank(3)
    rows.column("t")[:] = [1, 1, 0]
    first, again, other = map(infer(*planned(network), rows, method=FORCED).sampled.get, range(3))
    error = SumError()
    error.add([(1, first), (2, again), (1, other)])
    assert error.total == approx(math.hypot(3 * first.log_evidence, other.log_evidence))
