"""Whole posteriors of numbers, against closed forms, enumeration and numerical integration."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

from engine.cpd.gaussian import Gaussian
from engine.cpd.logistic import Logistic
from engine.cpd.table import Table
from engine.data import Batch
from engine.errors import InvalidInput
from engine.inference import gathering
from engine.inference.answers import Method, infer, infer_distributions
from engine.inference.distributions import NormalMixture, WeightedDraws
from engine.inference.exact.planning import Planner
from engine.inference.sampling import sample
from engine.network import Network
from engine.variables import Variable
from tests.engine.networks import BYTES, discrete, enumerated, random_cpd, random_network, with_gaps

A, X, Y = discrete("a"), Variable("x"), Variable("y")
LEVELS = np.array([1e-9, 0.05, 0.3, 0.5, 0.95, 1 - 1e-9])


def gaussian(variable, parents, intercept, slopes, sd):
    return Gaussian(variable, parents, *(np.array(each, float) for each in (intercept, slopes, sd)))


def two_modes(p=(0.3, 0.7)):
    """a → x → y."""
    x, y = gaussian(X, (A,), [-5, 5], [[], []], [1, 0.5]), gaussian(Y, (X,), [0], [[1]], [4])
    return Network.of([Table(A, (), np.array([p])), x, y])


def asked(network, columns, targets, **more):
    rows = Batch.of(network.layout.variables, columns)
    return infer_distributions(network, Planner(network, BYTES), rows, targets, **more)


def test_a_normal_given_its_child_is_the_closed_form():
    found = asked(two_modes(), {"a": [0, 0], "y": [3.0, -1.0]}, ["x"]).distributions["x"]
    expected = stats.norm((-5 + np.array([3, -1]) / 16) * 16 / 17, (16 / 17) ** 0.5)
    points = np.array([[-60.0], [-5], [-3]])
    assert found.log_density(points[:, 0]) == approx(expected.logpdf(points))
    assert found.cdf(points[:, 0]) == approx(expected.cdf(points))
    assert found.quantiles(LEVELS) == approx(expected.ppf(LEVELS[:, None]))


@pytest.mark.parametrize("kind", ["exact", "likelihood_weighting"])
def test_a_mixture_given_a_child_and_soft_evidence_is_its_integral(kind):
    def density(x):
        modes = 0.3 * 3 * stats.norm.pdf(x, -5, 1) + 0.7 * stats.norm.pdf(x, 5, 0.5)
        return modes * stats.norm.pdf(0.5, x, 4)

    def mass(end):
        return integrate.quad(density, -15, end, points=[p for p in (-5, 5) if p < end])[0]

    soft, method = {"a": np.array([3.0, 1.0])}, Method(kind, 50_000)
    answers = asked(two_modes(), {"y": [0.5]}, ["x", "a"], soft=soft, method=method)
    found, points, total = answers.distributions["x"], np.array([-5, -4, 0, 4.5, 5]), mass(15)
    error = 1e-9 if kind == "exact" else 0.015
    assert (list(answers.distributions), bool(answers.sampled)) == (["x"], kind != "exact")
    assert [found.mean[0], found.sd[0]] == approx(answers.posteriors["x"][:, 0])
    assert found.cdf(points)[:, 0] == approx([mass(end) / total for end in points], abs=error)
    assert found.density(points)[:, 0] == approx(density(points) / total, abs=2 * error)
    reached = [mass(end) / total for end in found.quantiles(LEVELS[1:-1])[:, 0]]
    assert reached == approx(LEVELS[1:-1], abs=error)
    draws = found.draws(5000, np.random.default_rng(0))[:, 0]
    assert (draws[:, None] <= points).mean(0) == approx(found.cdf(points)[:, 0], abs=0.025)


@pytest.mark.parametrize("seed", range(12))
def test_many_rows_of_random_networks_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 4, 4, compact=True, zeros=True)
    rows, planner = with_gaps(sample(network, 10, rng), 0.55, rng), Planner(network, BYTES)
    names = [variable.name for variable in network.layout.continuous]
    answers, plain = (f(network, planner, rows, names) for f in (infer_distributions, infer))
    assert not answers.sampled
    assert not answers.notices
    completions = [enumerated(network, rows, row)[1] for row in range(rows.rows)]
    for slot, name in enumerate(names):
        found = answers.distributions[name]
        assert np.stack([found.mean, found.sd]) == approx(plain.posteriors[name])
        points = found.quantiles(LEVELS)
        cdf, density = found.cdf(points), found.density(points)
        for row, own in enumerate(completions):
            if not rows.missing(name)[row]:
                assert (points[:, row] == rows.column(name)[row]).all()
                assert (cdf[:, row], found.sd[row]) == (approx(1), 0)
                continue
            weights, means, variances = np.transpose(
                [(p, mean[slot], covariance[slot, slot]) for _, p, mean, covariance in own]
            )
            normals = stats.norm(means, np.sqrt(variances))
            assert normals.cdf(points[:, row, None]) @ weights == approx(LEVELS)
            assert normals.sf(points[-1, row]) @ weights == approx(1e-9, rel=1e-5, abs=0)
            assert cdf[:, row] == approx(LEVELS)
            assert density[:, row] == approx(normals.pdf(points[:, row, None]) @ weights)


def test_exact_sampled_and_impossible_rows_share_a_call():
    above = Logistic(discrete("b"), (X,), (np.array([[0.0, 0.0], [0.0, 2.0]]),))
    network = Network.of([*two_modes((1.0, 0.0)).cpds.values(), above])
    answers = asked(network, {"a": [0, 0, 1, 1], "b": [-1, 1, -1, 1]}, ["x"])
    found, grid = answers.distributions["x"], np.linspace(-12, 4, 4001)
    weights = stats.norm.pdf(grid, -5) / (1 + np.exp(-2 * grid))
    median = grid[np.searchsorted(weights.cumsum(), weights.sum() / 2)]
    assert sorted(answers.sampled) == [1, 3]
    assert found.quantiles([0.5])[0, :2] == approx([-5, median], abs=0.15)
    for figures in (found.mean, found.cdf(0)[0], found.draws(1, np.random.default_rng(0))[0]):
        assert np.isnan(figures).tolist() == [False, False, True, True]


def test_past_the_limit_components_are_merged_and_it_says_so():
    rng = np.random.default_rng(0)
    parents = [discrete(f"d{at}", 4) for at in range(6)]
    roots = [random_cpd("table", parent, (), rng) for parent in parents]
    network = Network.of([*roots, random_cpd("gaussian", X, parents, rng)])
    columns = {"d0": [0, -1]}
    merged, whole = (asked(network, columns, ["x"], most_components=n) for n in (1024, 4096))
    assert [(n.code, n.node, n.row) for n in merged.notices] == [("components_merged", "x", 2)]
    assert not whole.notices
    found, exact = merged.distributions["x"], whole.distributions["x"]
    assert np.stack([found.mean, found.sd]) == approx(np.stack([exact.mean, exact.sd]), rel=1e-12)
    assert found.quantiles(LEVELS[1:-1]) == approx(exact.quantiles(LEVELS[1:-1]), abs=1e-3)


def test_too_many_numbers_are_refused(monkeypatch):
    monkeypatch.setattr(gathering, "MOST_KEPT_NUMBERS", 59)
    with pytest.raises(InvalidInput, match="fewer rows"):
        asked(two_modes(), {"y": np.zeros(10)}, ["x"])


def test_quantiles_hold_with_far_modes_a_large_origin_and_a_point_mass():
    weights = np.array([[0.25], [0.25], [0.5]])
    means, sds = np.array([[-1e6], [0], [1e9]]), np.array([[1e-3], [0], [1]])
    found = NormalMixture(weights, means, sds).quantiles([0.125, 0.3, 0.45, 0.75, 0.875])[:, 0]
    assert found == approx([-1e6, 0, 0, 1e9, 1e9 + stats.norm.ppf(0.75)], abs=1e-6, rel=0)


def test_weighted_draws_give_their_own_quantiles():
    draws = WeightedDraws.of(
        np.array([[3.0], [-9], [1], [2]]), np.array([[0.5], [0], [0.25], [0.25]])
    )
    assert draws.quantiles([1e-9, 0.25, 0.26, 0.5, 0.99])[:, 0].tolist() == [1, 1, 2, 2, 3]
    assert draws.cdf([0, 1, 2.5, 3])[:, 0].tolist() == [0, 0.25, 0.5, 1]
    with pytest.raises(InvalidInput, match="above 0 and below 1"):
        draws.quantiles([1.0])
