import math

import numpy as np
import pytest
from pytest import approx

from engine.inference.analyses.leave_one_out import LeavingOut
from engine.inference.answers import Method, infer, without
from engine.inference.sampling import sample
from tests.engine.inference.plain_inference import cells_of, diamond, planned, posterior
from tests.engine.networks import enumerated, random_network, with_gaps


def surprises(network, batch):
    logs = infer(*planned(network), batch).log_evidence
    found = list(LeavingOut(*planned(network), Method()).surprises(batch, logs, network.order))
    assert [each.name for each in found] == list(network.order)
    for each in found:
        assert each.rows.tolist() == np.flatnonzero(~batch.missing(each.name)).tolist()
    return found


def others(batch, row, name):
    return {other: code for other, code in cells_of(batch, row).items() if other != name}


@pytest.mark.parametrize("gaps", [0.0, 0.3])
def test_a_states_surprise_is_its_odds_against_the_likeliest_given_the_other_cells(gaps):
    network, rng = diamond(), np.random.default_rng(0)
    batch = with_gaps(sample(network, 15, rng), gaps, rng)
    for found in surprises(network, batch):
        for at, row in enumerate(found.rows):
            p = posterior(network, found.name, others(batch, row, found.name))
            assert found.expected[at] == p.argmax()
            assert found.nats[at] == approx(math.log(p.max() / p[batch.column(found.name)[row]]))


@pytest.mark.parametrize("gaps", [0.0, 0.3])
def test_a_normal_numbers_surprise_is_half_its_squared_z_given_the_other_cells(gaps):
    rng = np.random.default_rng(1)
    network = random_network(rng, nodes=0, gaussians=4)
    batch = with_gaps(sample(network, 6, rng), gaps, rng)
    for found in surprises(network, batch):
        slot = network.layout.slots[found.name]
        for at, row in enumerate(found.rows):
            [(_, _, mean, covariance)] = enumerated(network, without(batch, [found.name]), row)[1]
            squared = (batch.values[slot, row] - mean[slot]) ** 2 / covariance[slot, slot]
            assert (found.expected[at], found.nats[at]) == approx((mean[slot], squared / 2))


@pytest.mark.parametrize("gaps", [0.0, 0.3])
def test_a_contribution_is_the_log_odds_that_the_label_loses_without_the_cell(gaps):
    network, rng = diamond(), np.random.default_rng(0)
    batch, labels = with_gaps(sample(network, 15, rng), gaps, rng, ["b"]), rng.integers(3, size=15)
    found = LeavingOut(*planned(network), Method()).contributions(batch, "b", labels)

    def log_odds(row, evidence):
        p = posterior(network, "b", evidence)[labels[row]]
        return math.log(p / (1 - p))

    assert set(found) == set("acde")
    for name, own in found.items():
        expected = [
            log_odds(row, cells_of(batch, row)) - log_odds(row, others(batch, row, name))
            for row in range(batch.rows)
        ]
        expected = np.where(batch.missing(name), np.nan, expected)
        assert own == approx(expected, abs=1e-9, nan_ok=True)
