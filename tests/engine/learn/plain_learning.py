"""Tables of rows to learn from, and what plain counting makes of them."""

from contextlib import contextmanager

import numpy as np
import pytest

from engine.errors import InvalidInput
from engine.inference.sampling import sample
from engine.learn.task import Task
from tests.engine.inference.plain_inference import cells_of, counts_of, diamond, joint
from tests.engine.networks import unfitted, with_gaps


def diamond_rows(rows, gaps=0.0, seed=0):
    """Weighted, and some of the weights are zero."""
    rng = np.random.default_rng(seed)
    batch = with_gaps(sample(diamond(), rows, rng), gaps, rng)
    return batch.weighted(rng.choice([0.0, 0.5, 1.0, 2.5], rows, p=[0.1, 0.3, 0.3, 0.3]))


def diamond_task(prior=None, **more):
    return Task(unfitted(diamond()), prior, **more)


def in_parts(batch, parts=3):
    return list(batch.chunks(-(-batch.rows // parts)))


def family_counts(batch, node):
    return counts_of(batch, node.member_names).reshape(-1, node.variable.size)


def proportions(counts):
    """Uniform where nothing was counted."""
    counts = np.where(counts.any(-1, keepdims=True), counts, 1)
    return counts / counts.sum(-1, keepdims=True)


def plain_log_likelihood(network, batch):
    rows = np.flatnonzero(batch.row_weights)
    chances = [joint(network, "", cells_of(batch, row)) for row in rows]
    return float(batch.row_weights[rows] @ np.log(chances))


def expected_counts(network, batch):
    """By node: each row's weight, shared among its completions by their posterior."""
    found = {name: np.zeros(cpd.p.shape) for name, cpd in network.cpds.items()}
    for row, weight in enumerate(batch.row_weights):
        for name, cpd in network.cpds.items():
            p = joint(network, cpd.member_names, cells_of(batch, row))
            found[name] += weight * p.reshape(cpd.p.shape) / p.sum()
    return found


def codes(notices):
    return {notice.code for notice in notices}


@contextmanager
def refused(code):
    with pytest.raises(InvalidInput) as refusal:
        yield
    assert refusal.value.code == code
