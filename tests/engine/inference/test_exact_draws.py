"""The exact posterior sampler, against enumeration."""

import numpy as np
import pytest
from pytest import approx

from engine.cpd.table import Table
from engine.data import Batch
from engine.errors import InvalidInput
from engine.inference import posterior_sampling
from engine.inference.answers import Method, infer
from engine.inference.exact.planning import Planner
from engine.inference.given_evidence import completed_draws
from engine.inference.posterior_sampling import exact_draws
from engine.inference.sampling import sample
from engine.network import Network
from tests.engine.inference.small_networks import chain
from tests.engine.networks import BYTES, discrete, enumerated, random_network, with_gaps


def drawn(network, rows, copies, stratified=False):
    rng = np.random.default_rng(0)
    return exact_draws(network, Planner(network, BYTES), rows, np.array(copies), rng, stratified)


def assert_from_posterior(network, rows, row, draws):
    observed = rows.take(np.full(draws.rows, row))
    assert not draws.incomplete
    assert ((observed.codes < 0) | (observed.codes == draws.codes)).all()
    assert (np.isnan(observed.values) | (observed.values == draws.values)).all()
    for states, p, mean, covariance in enumerated(network, rows, row)[1]:
        own = np.all([draws.column(name) == state for name, state in states.items()], 0)
        assert own.mean() == approx(p, abs=5 * (p / draws.rows) ** 0.5 + 2 * (p > 0) / draws.rows)
        missing = np.isnan(rows.values[:, row])
        if own.sum() > 300 and missing.any():
            root = np.linalg.cholesky(covariance[np.ix_(missing, missing)])
            z = np.linalg.solve(root, (draws.values[:, own] - mean[:, None])[missing])
            assert z.mean(1) == approx(0, abs=5 / own.sum() ** 0.5)
            assert z @ z.T / own.sum() == approx(np.eye(len(z)), abs=7 / own.sum() ** 0.5)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("shape", ["one row", "several rows", "each row once"])
def test_draws_follow_the_joint_posterior(seed, shape):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 4, 4, compact=True, zeros=True)
    rows = with_gaps(sample(network, 1 if shape == "one row" else 3, rng), 0.6, rng)
    origins = np.arange(rows.rows).repeat(4000)
    if shape == "each row once":
        draws = drawn(network, rows.take(origins), np.ones_like(origins))
    else:
        draws = drawn(network, rows, [4000] * rows.rows, stratified=bool(seed % 2))
    for row in range(rows.rows):
        assert_from_posterior(network, rows, row, draws.take(origins == row))


def test_pieces_of_work_keep_each_draw_in_its_place(monkeypatch):
    monkeypatch.setattr(posterior_sampling, "_FLOATS_AT_ONCE", 20_000)
    rng = np.random.default_rng(3)
    network = random_network(rng, 4, 3)
    rows, copies = with_gaps(sample(network, 5, rng), 0.5, rng), [3000, 0, 1, 2000, 7]
    draws, origins = drawn(network, rows, copies), np.arange(5).repeat(copies)
    for row in (0, 2, 3, 4):
        assert_from_posterior(network, rows, row, draws.take(origins == row))


def star(children, p):
    hub = discrete("hub")
    leaves = [Table(discrete(f"c{at}"), (hub,), np.array(p)) for at in range(children)]
    return Network.of([Table(hub, (), np.array([[0.3, 0.7]])), *leaves])


def test_stratified_copies_hold_the_posterior_shares():
    network = star(1, [[0.7, 0.3], [0.3, 0.7]])
    rows = Batch.of(network.layout.variables, {"c0": [0, 1] * 20})
    hubs = drawn(network, rows, [10] * 40, stratified=True).column("hub").reshape(40, 10)
    assert (np.abs(hubs.sum(1) - 10 * np.array([0.5, 0.49 / 0.58] * 20)) < 1).all()


def test_evidence_too_improbable_for_floating_point_is_drawn_from():
    network = star(400, [[0.999, 0.001], [0.001, 0.999]])
    row = Batch.of(network.layout.variables, {f"c{at}": [at % 2] for at in range(400)})
    assert drawn(network, row, [5000]).column("hub").mean() == approx(0.7, abs=0.03)


def test_an_impossible_row_is_refused_by_number():
    network = star(1, [[1.0, 0.0], [1.0, 0.0]])
    with pytest.raises(InvalidInput) as refusal:
        drawn(network, Batch.of(network.layout.variables, {"c0": [0, 1]}), [2, 2])
    assert (refusal.value.code, refusal.value.row) == ("impossible_evidence", 2)


def test_completed_draws_follow_the_posterior():
    network = chain(3)
    planner, row = Planner(network, BYTES), network.layout.blank(1)
    row.column("n2")[:] = 1
    drawn = completed_draws(network, planner, row, 4000, Method(), np.random.default_rng(0))
    expected = infer(network, planner, row, ["n0"]).posteriors["n0"][1, 0]
    assert drawn.column("n0").mean() == pytest.approx(expected, abs=0.03)
