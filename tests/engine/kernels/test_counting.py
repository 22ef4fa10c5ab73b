"""The counting kernels, against NumPy, on both sides of each size at which they change course."""

import numpy as np
import pytest

from engine.datasets.reading.string_buffers import read_only
from engine.kernels import counting


@pytest.mark.parametrize("labels", range(1, 7))
@pytest.mark.parametrize("width", [np.int8, np.int16, np.int32])
def test_recoding_is_a_look_up(labels, width):
    rng = np.random.default_rng(labels)
    indices = read_only(rng.integers(labels, size=333).astype(width))
    lookup, out = rng.permutation(np.arange(-1, 9, dtype=np.int16))[:labels], np.empty(333, "i2")
    counting.recode(indices, lookup, out)
    assert out.tolist() == lookup[indices].tolist()


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (32, 32), (25, 41)])
@pytest.mark.parametrize("weighted", [False, True])
def test_rows_are_counted_unless_a_code_is_missing(shape, weighted):
    rng, rows = np.random.default_rng(0), 5001
    codes = np.array([rng.integers(-1, states, rows) for states in shape], np.int16)
    weights = rng.random(rows) if weighted else np.ones(rows)
    shown, expected = (codes >= 0).all(0), np.zeros(shape)
    np.add.at(expected, tuple(codes[:, shown]), weights[shown])
    axes = np.array([[0, shape[1]], [1, 1]])
    found = counting.count(codes, axes, weights if weighted else np.zeros(0), expected.size)
    assert found.tolist() == expected.ravel().tolist()
