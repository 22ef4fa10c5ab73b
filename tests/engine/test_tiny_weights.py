"""A value counts toward its column's transform however little its rows weigh."""

import numpy as np
import pytest

from engine.transforms.fitting import Column


@pytest.mark.parametrize("weight", [1e-12, 1e-200])
def test_tiny_weights_standardise_a_column_as_equal_weights_do(weight):
    cells = np.random.default_rng(0).normal(5, 2, 50)
    column = Column.of(cells, np.full(50, weight))

    scores, _ = column.linear().continuous_score(cells)
    assert scores == pytest.approx((cells - cells.mean()) / cells.std())
    assert np.isfinite(column.log_likelihood(column.quantile()))


def test_fractions_of_a_row_add_up_to_a_whole_one():
    column = Column.of(np.repeat([0.3, 1.7, 2.2], 10), np.full(30, 0.1), "none")
    assert column.weights.tolist() == [1.0, 1.0, 1.0]
