"""For every family: tail probabilities are uniform, and blame is by the row's own likelihood."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from engine.cpd.registry import FAMILIES
from engine.inference.analyses.leave_one_out import LeavingOut
from engine.inference.analyses.tails import TailProbabilities
from engine.inference.answers import Method, infer
from engine.inference.sampling import sample
from engine.network import Network
from engine.variables import Variable
from tests.engine.cpd.test_contract import CASES, A, B, X
from tests.engine.inference.plain_inference import planned
from tests.engine.networks import random_cpd, with_gaps

pytestmark = pytest.mark.parametrize("family", FAMILIES)


def around(family, rng):
    """The family's node has a child, so that it is also summed out between observed cells."""
    variable, parents, make = CASES[family]
    return Network.of(
        [
            random_cpd("table", A, (), rng),
            random_cpd("table", B, (A,), rng),
            random_cpd("gaussian", X, (B,), rng),
            make(variable, parents, rng),
            random_cpd("gaussian", Variable("z"), (variable,), rng),
        ]
    )


@pytest.mark.parametrize("missing", ["", "a", "by", "x", "abxy"])
def test_tail_probabilities_of_the_models_own_rows_are_uniform(family, missing):
    rng = np.random.default_rng(1)
    network, planner = planned(around(family, rng))
    batch = with_gaps(sample(network, 1000, rng), 0, rng, absent=missing)
    logs = infer(network, planner, batch).log_evidence
    p = np.exp(TailProbabilities(network, planner, Method()).of(batch, logs).log_probability)
    assert stats.kstest(p, "uniform").statistic < 0.065
    assert 0.025 < (p < 0.05).mean() < 0.08


def test_a_cells_surprise_is_what_the_rows_likelihood_gains_by_the_expected_value(family):
    rng = np.random.default_rng(2)
    network, planner = planned(around(family, rng))
    batch = with_gaps(sample(network, 12, rng), 0.25, rng)
    answers = infer(network, planner, batch)
    exact = ~np.isin(np.arange(batch.rows), list(answers.sampled))
    found = LeavingOut(network, planner, Method()).surprises(batch, answers.log_evidence, exact)
    for name, at in found.positions.items():
        mended = batch.take(rows := np.flatnonzero(~batch.missing(name)))
        mended.column(name)[:] = found.expected[at, rows]
        gains = infer(network, planner, mended).log_evidence - answers.log_evidence[rows]
        assert found.surprise[at, rows] == approx(gains, abs=1e-3)
        assert (gains > -0.01).all()
