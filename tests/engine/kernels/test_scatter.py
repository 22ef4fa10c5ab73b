import numpy as np
import pytest
from pytest import approx

from engine.kernels.scoring.scatter import grouped_scatter, regress

RNG = np.random.default_rng(0)
TABLE = RNG.normal(size=(90, 6)) @ RNG.normal(size=(6, 6)) + 5
WEIGHTS = RNG.choice([0, 0.5, 1, 3], 90)
GROUPS = RNG.integers(3, size=90)


def centred(table, group):
    """The group's rows about their mean, scaled so that plain sums are weighted ones."""
    rows, weights = table[group == GROUPS], WEIGHTS[group == GROUPS]
    return (rows - np.average(rows, 0, weights)) * np.sqrt(weights)[:, None]


def residual(rows, target, sources):
    fitted = rows[:, sources] @ np.linalg.lstsq(rows[:, sources], rows[:, target], 1e-9)[0]
    return ((rows[:, target] - fitted) ** 2).sum()


def test_grouped_scatter():
    members = np.array([4, 1])
    totals, means, squares, products = grouped_scatter(TABLE, WEIGHTS, GROUPS, 4, members)
    assert totals == approx(np.bincount(GROUPS, WEIGHTS, 4))
    for group in range(3):
        rows = centred(TABLE, group)
        assert means[group] == approx(np.average(TABLE, 0, WEIGHTS * (group == GROUPS)))
        assert squares[group] == approx((rows**2).sum(0))
        assert products[group] == approx(rows[:, members].T @ rows)
    assert not products[3].any()


@pytest.mark.parametrize("members", [[2], [0, 2], [0, 3, 5, 1]])
@pytest.mark.parametrize("copied", [False, True])
def test_regress(members, copied):
    table = TABLE.copy()
    if copied:
        table[:, 3] = 2 * table[:, 0]
    *parents, child = members
    _, _, squares, products = grouped_scatter(table, WEIGHTS, GROUPS, 3, np.array(members))
    residuals, novelties, pivots = regress(products, squares, 1e-10 * squares, np.array(members))
    for group in range(3):
        rows = centred(table, group)
        toggled = [sorted((set(parents) ^ {x}) - {child}) for x in range(6)]
        assert residuals[group] == approx([residual(rows, child, its) for its in toggled])
        for x in set(range(6)) - {child}:
            others = [parent for parent in parents if parent != x]
            assert novelties[group, x] == approx(residual(rows, x, others), abs=1e-8)
        expected = [residual(rows, parent, parents[:at]) for at, parent in enumerate(parents)]
        assert pivots[group] == approx(expected, abs=1e-8)
