"""The test of two samples, against closed forms and against chance."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from engine.drift.counts import Counts, persistence
from engine.drift.homogeneity import _statistic_and_cumulants, homogeneity_test
from engine.kernels.drift import bin_numbers


def g_squared(old, new):
    table = np.array([old, new])
    return stats.chi2_contingency(table[:, table.any(0)], False, 0).statistic


def test_a_full_table_gets_the_likelihood_ratio_test():
    old, new = np.array([[5000.0, 3000, 2000]]), np.array([[2400.0, 1500, 1100]])
    expected = stats.chi2.sf(g_squared(old[0], new[0]), 2)
    assert homogeneity_test(old, new).p_value == approx(expected, rel=0.01)


def test_the_cumulants_of_a_sparse_table_are_those_of_every_split():
    totals, news = np.array([3, 9]), 4
    splits = [np.array([k, news - k]) for k in range(4)]
    values = np.array([g_squared(totals - own, own) for own in splits])
    chances = stats.hypergeom.pmf(range(4), 12, 3, news)
    mean = chances @ values
    expected = values[1], mean, chances @ (values - mean) ** 2, chances @ (values - mean) ** 3
    found = _statistic_and_cumulants((totals - splits[1])[None] * 1.0, splits[1][None] * 1.0)
    assert found[:, 0] == approx(expected)


@pytest.mark.parametrize(("old", "new"), [(60, 60), (5000, 20), (100, 20_000)])
def test_sparse_tables_reject_no_more_than_they_say(old, new):
    rng = np.random.default_rng(0)
    shares, found = rng.dirichlet(np.full(120, 0.3)), []
    for _ in range(400):
        sides = (rng.multinomial(n, shares).reshape(20, 6) * 1.0 for n in (old, new))
        found.append(homogeneity_test(*sides, ordered=True).p_value)
    assert np.mean(np.less(found, 0.05)) <= 0.06
    assert np.mean(np.less(found, 0.5)) > 0.08
    assert min(found) > 1e-4


def test_the_size_is_le_cam_s_distance_whatever_the_numbers_of_rows():
    p, q = np.array([[0.5, 0.5, 0]]), np.array([[0.2, 0.5, 0.3]])
    expected = np.sqrt((0.3**2 / 0.7 + 0.3) / 2)
    for old, new in (1e4, 1e4), (1e4, 1e7), (1e30, 1e4):
        assert homogeneity_test(old * p, new * q).size == approx(expected, abs=0.001)


def test_higher_is_the_share_of_pairs_in_that_order():
    old, new = np.array([30, 20, 10]), np.array([5, 10, 25])
    cells = [np.repeat(range(3), own) for own in (new, old)]
    expected = stats.mannwhitneyu(*cells).statistic / 60 / 40
    assert homogeneity_test(old[None] * 1.0, new[None] * 1.0, ordered=True).higher == approx(
        expected
    )


def test_strata_that_only_one_side_has_say_nothing():
    old, new = np.array([[9.0, 1], [0, 0]]), np.array([[0.0, 0], [1, 9]])
    assert homogeneity_test(old, new) is None


def test_sampling_weights_are_worth_no_more_than_their_effective_size():
    weights, codes = np.array([1.0, 1, 4, 4]), np.array([[0, 1, 0, 1]], np.int16)
    counts = Counts.of(codes, np.array([[0, 1]]), 2, weights, sampling=True)
    assert counts.cases.sum() == approx(10**2 / 34)
    assert (counts * 7).cases == approx(counts.cases)


def test_persistence_is_near_one_for_independent_steps_and_grows_with_repeats():
    spans = np.random.default_rng(0).multinomial(100, [0.3, 0.3, 0.4], (200, 1)) * 1.0
    assert persistence(spans) == approx(1, abs=0.4)
    assert persistence(10 * spans) == approx(19, rel=0.25)


def test_numbers_get_the_bins_that_a_search_gives():
    values, cuts = np.random.default_rng(0).normal(size=3000).round(1), np.array([-1, 0, 0.5])
    values[::7], out = np.nan, np.empty(3000, np.int16)
    bin_numbers(values, cuts, out)
    assert (out == np.where(np.isnan(values), -1, np.searchsorted(cuts, values))).all()
