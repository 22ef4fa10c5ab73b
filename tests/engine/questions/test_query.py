import json

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import dagfit
from engine.formats.document import network_document
from engine.limits import Limits
from engine.network_files import read_model
from engine.questions.evidence import evidence_row
from tests.engine.networks import random_network
from tests.public_data import DATA

MUNIN = DATA / "benchmark" / "munin1.bif.gz"

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")


def two_modes(sd):
    rows = [
        {"given": {"H": "low"}, "intercept": -10, "sd": sd},
        {"given": {"H": "high"}, "intercept": 10, "sd": 1},
    ]
    hidden = {"name": "H", "cpd": {"rows": [{"given": {}, "p": {"low": 0.3, "high": 0.7}}]}}
    number = {"name": "X", "cpd": {"family": "gaussian", "parents": ["H"], "rows": rows}}
    return dagfit.load({"nodes": [hidden, number], "edges": [["H", "X"]]})


@pytest.mark.parametrize("sd", [1, 0.01, 1e-6])
def test_quantiles_and_the_curve_are_those_of_the_mixture(sd):
    answer = two_modes(sd).query("X", quantiles=[0.65, 0.15])
    assert answer["quantiles"] == {"X": {"0.15": approx(-10), "0.65": approx(10)}}
    x, y = (np.array(answer["density"]["X"][axis]) for axis in "xy")
    assert y == approx(0.3 * stats.norm.pdf(x, -10, sd) + 0.7 * stats.norm.pdf(x, 10, 1))
    assert y[x < 0].max() == approx(0.3 * stats.norm.pdf(0, 0, sd), rel=0.01)
    assert np.trapezoid(y, x) == approx(1, abs=0.005)


def test_a_sampled_curve_has_both_modes():
    answer = two_modes(1).query("X", method="likelihood_weighting", samples=50_000)
    x, y = (np.array(answer["density"]["X"][axis]) for axis in "xy")
    assert y == approx(0.3 * stats.norm.pdf(x, -10) + 0.7 * stats.norm.pdf(x, 10), abs=0.015)


def test_an_observed_value_has_no_curve():
    answer = two_modes(1).query("X", {"X": 3}, quantiles=[0.5])
    assert (answer["quantiles"], answer["density"]) == ({"X": {"0.5": 3}}, {"X": None})


def test_they_are_left_out_on_request_and_for_labels():
    for answer in two_modes(1).query("X", quantiles=[], density=False), two_modes(1).query("H"):
        assert not answer.keys() & {"quantiles", "density"}


def test_a_node_that_is_set_is_not_said_to_lack_a_posterior():
    rows = b"A,B\na,x\na,y\nb,x\nb,x\n"
    model = dagfit.fit(rows, "bayesian", graph=[("A", "B")])
    assert model.query("B", do={"A": "a"}, intervals={"draws": 20})["warnings"] == []


@pytest.mark.skipif(not MUNIN.exists(), reason="needs the public networks")
def test_munin1_with_every_leaf_observed_is_exact_in_the_default_memory():
    model = dagfit.load(MUNIN)
    network = model.engine_model.network
    [row] = model.ask("sample", n=1)["rows"]
    leaves = {name: row[name] for name in row if not network.children[name]}
    answer = model.ask("query", evidence=leaves)
    assert answer["method"] == "exact" and len(answer["marginals"]) == len(row) - len(leaves)
    # With one more node observed the plan is another, and P(x, e) = P(x | e) P(e).
    name = min(answer["marginals"], key=lambda name: answer["marginals"][name][row[name]])
    both = model.ask("likelihood", rows=[leaves | {name: row[name]}], method="exact")
    expected = answer["log_evidence"] + np.log(answer["marginals"][name][row[name]])
    assert both["total"] == approx(expected)

    best = model.ask("mpe", evidence=leaves)
    found, drawn = (
        model.ask("likelihood", rows=[own])["total"] for own in (leaves | best["assignment"], row)
    )
    assert found >= drawn
    assert np.log(best["probability"]) == approx(found - answer["log_evidence"])


@pytest.mark.parametrize("seed", range(5))
def test_exact_labels_are_coded_as_other_spellings_are(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 8, gaussians=seed % 2)
    model = read_model(json.dumps(network_document(network)).encode(), Limits())[0]
    seen = {v.name: v.states[rng.integers(v.size)] for v in network.layout.discrete[:seed]}
    exact, _ = evidence_row(model, seen, False)
    loose, _ = evidence_row(model, {n.upper(): s.upper() for n, s in seen.items()}, False)
    assert exact.codes.tolist() == loose.codes.tolist()
    assert exact.absent == loose.absent == exact.take(slice(None)).absent
