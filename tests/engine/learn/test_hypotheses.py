"""Russell and Norvig's bags of sweets, of which 0, 25, 50, 75 or 100% are lime."""

import numpy as np
import pytest
from pytest import approx

from engine.learn.hypotheses import Comparison
from tests.engine.learn.plain_learning import proportions, refused

PRIOR, LIME = np.array([0.1, 0.2, 0.4, 0.2, 0.1]), np.linspace(0, 1, 5)
FLAVOURS = np.column_stack([1 - LIME, LIME])


def log(p):
    with np.errstate(divide="ignore"):
        return np.log(p)


def after(sweets, prior=PRIOR):
    return Comparison(prior, log(FLAVOURS[:, sweets]))


def test_the_posterior_after_each_sweet_follows_bayes_rule():
    sweets = [1, 1, 0, 1]
    found, joint = after(sweets), PRIOR * FLAVOURS[:, sweets].T.cumprod(0)
    assert np.vstack([*found.traces([slice(0, 3), slice(3, 4)])]) == approx(proportions(joint))
    assert found.posterior == approx(proportions(joint[-1]))
    assert found.bits == approx(-log(joint[-1]) / np.log(2))


@pytest.mark.parametrize(("limes", "likeliest"), [(1, 2), (2, 3), (3, 4)])
def test_the_most_probable_bag_lags_behind_the_most_likely(limes, likeliest):
    assert (after([1] * limes).map, after([1] * limes).ml) == (likeliest, 4)


def test_a_prediction_weighs_each_bag_by_the_rows_and_by_the_evidence():
    assert after([1]).predict(np.zeros(5), FLAVOURS) == approx([0.35, 0.65])
    assert after([1]).predict(log(LIME), FLAVOURS)[1] == approx(0.2375 / 0.325)


def test_thousands_of_sweets_do_not_underflow():
    assert after([0, 1, 1, 1] * 2000).posterior == approx([0, 0, 0, 1, 0])


def test_rows_or_evidence_that_rule_out_every_bag_are_refused():
    pure = np.array([0.5, 0, 0, 0, 0.5])
    with refused("impossible_evidence"):
        after([1, 0], pure)
    with refused("impossible_evidence"):
        after([1], pure).predict(log(1 - LIME), FLAVOURS)
