import math

import numpy as np
import pytest
from pytest import approx

from engine.learn.validation.scorecard import Scorecard

pytestmark = pytest.mark.parametrize("size", [2, 3])


def case(size, rows=90):
    """Coarse probabilities, so that many tie. They are added in two parts."""
    rng = np.random.default_rng(size)
    truth, weights = rng.integers(size, size=rows), rng.uniform(0.2, 3, rows)
    favoured = np.where(rng.random(rows) < 0.5, truth, rng.integers(size, size=rows))
    p = rng.choice([1.0, math.e, math.pi], (size, rows)) + 1.1 * np.eye(size)[:, favoured]
    p /= p.sum(0)
    card = Scorecard(tuple("xyz"[:size]))
    for part in (slice(40), slice(40, None)):
        card.add(p[:, part], truth[part], weights[part])
    return card, p, truth, weights


def test_the_figures_are_weighted_means_over_the_rows(size):
    card, p, truth, weights = case(size)
    outcomes = np.eye(size)[:, truth]
    squares = (p[1] - truth) ** 2 if size == 2 else ((p - outcomes) ** 2).sum(0)
    assert card.accuracy == approx(np.average(p.argmax(0) == truth, weights=weights))
    assert card.baseline == approx(np.average(outcomes, 1, weights).max())
    assert card.log_loss == approx(np.average(-np.log((p * outcomes).sum(0)), weights=weights))
    assert card.brier == approx(np.average(squares, weights=weights))
    confusion = {}
    for *pair, weight in zip(truth, p.argmax(0), weights, strict=True):
        confusion[*pair] = confusion.get((*pair,), 0) + weight
    assert card.confusion == approx(confusion)


def test_the_auc_is_the_share_of_pairs_in_order_and_the_area_under_the_curve(size):
    card, p, truth, weights = case(size)
    areas = []
    for state, scores in enumerate(p.round(12)):
        pairs = np.outer(weights * (truth == state), weights * (truth != state))
        areas.append(np.average((np.sign(scores[:, None] - scores) + 1) / 2, weights=pairs))
        false, true = card.roc()[card.states[state]].T
        assert np.trapezoid(true, false) == approx(areas[-1], abs=1e-3)
    assert card.auc == approx(np.mean(areas))


def test_calibration_sums_the_stated_and_the_true_in_each_tenth(size):
    card, p, truth, weights = case(size)
    stated, came_true = (p[1], truth == 1) if size == 2 else (p.max(0), p.argmax(0) == truth)
    for found, values in zip(card.calibration.T, (1, stated, came_true), strict=True):
        assert found == approx(np.histogram(stated, 10, (0, 1), weights=weights * values)[0])


def test_an_impossible_row_is_wrong_and_one_state_alone_has_no_auc(size):
    card, p = Scorecard(tuple("xyz"[:size])), np.zeros((size, 2))
    p[0, 0] = 1
    card.add(p, np.array([0, 0]), np.array([1.0, 3.0]))
    assert (card.accuracy, card.log_loss, card.auc) == (0.25, math.inf, None)
    assert card.confusion == {(0, 0): 1}
