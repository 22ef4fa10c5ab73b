"""Published effects."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from tests.series.models import normal

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

CURES = {("surgery", "small"): (81, 87), ("surgery", "large"): (192, 263)}
CURES |= {("puncture", "small"): (234, 270), ("puncture", "large"): (55, 80)}
STONES = pd.DataFrame(
    [
        (*key, cure, n)
        for key, (yes, total) in CURES.items()
        for cure, n in (("yes", yes), ("no", total - yes))
    ],
    columns=["Treatment", "Size", "Cure", "n"],
)
STONES_GRAPH = [("Size", "Treatment"), ("Size", "Cure"), ("Treatment", "Cure")]
SMOKERS = pd.DataFrame(np.ndindex(2, 2, 2), columns=["Smoke", "Tar", "Cancer"]).assign(
    n=[342, 38, 19, 1, 2, 18, 57, 323]
)


def smoking(edges, states=2, **fields):
    hidden = {"name": "U", "latent": True, "states": [*map(str, range(states))]}
    graph = {"nodes": [hidden], "edges": [("U", "Smoke"), ("U", "Cancer"), *edges]}
    return dagfit.fit(SMOKERS, "em", graph=graph, weights="n", restarts=1, **fields)


def test_kidney_stones():
    """Charig and others, 1986."""
    model = dagfit.fit(STONES, "mle", graph=STONES_GRAPH, weights="n")
    found = model.effect("Treatment", "Cure", values=["puncture", "surgery"], state="yes")
    assert (found["means"], found["adjustment"]) == (
        approx([0.778875, 0.832546], abs=1e-6),
        ["Size"],
    )
    assert found["effect"] == approx(0.053671, abs=1e-6)
    assert model.effect("Treatment", "Cure", population="treated")["effect"] == approx(
        0.047964, abs=1e-6
    )
    of_rows = model.effect("Treatment", "Cure", STONES, weights="n")
    assert of_rows["effect"] == approx(0.053671, abs=0.005)
    assert of_rows["interval"] == approx(found["interval"], abs=0.012)
    small = model.effect("Treatment", "Cure", given={"Size": "small"}, draws=20)
    assert small["effect"] == approx(81 / 87 - 234 / 270)


@pytest.mark.parametrize("seed", range(4))
def test_the_front_door_for_any_seed(seed):
    model = smoking(
        [("Smoke", "Tar"), ("Tar", "Cancer")], 2 + seed % 2, seed=seed, max_iterations=3
    )
    found = model.effect("Smoke", "Cancer", draws=200)
    assert (found["rule"], found["mediators"], found["means"]) == (
        "front_door",
        ["Tar"],
        approx([0.4975, 0.4525]),
    )
    assert found["interval"][0] < -0.045 < found["interval"][1] < 0.1
    assert model.effect("Smoke", "Cancer", SMOKERS, weights="n", draws=20)["effect"] == approx(
        -0.045
    )
    assert not model.query("Cancer", do={"Smoke": 1})["warnings"]


def test_the_measured_nodes_own_network_is_saved_but_not_shown(tmp_path):
    model = smoking([("Smoke", "Tar"), ("Tar", "Cancer")], max_iterations=1)
    model.save(tmp_path / "model.json")
    found = dagfit.load(tmp_path / "model.json").effect("Smoke", "Cancer", draws=20)
    assert found["effect"] == approx(-0.045) and "observed" not in model.document


def test_without_tar_there_are_only_bounds():
    model = smoking([("Smoke", "Cancer")], max_iterations=3)
    for found in (
        model.effect("Smoke", "Cancer"),
        model.effect("Smoke", "Cancer", SMOKERS, weights="n"),
    ):
        assert (found["identified"], found["effect"], found["interval"]) == (False, None, None)
        assert found["bounds"] == approx([-0.1225, 0.8775])
    for answer in model.query("Cancer", do={"Smoke": 1}), model.ask("sample", n=1, do={"Smoke": 1}):
        assert [own["code"] for own in answer["warnings"]] == ["effect_not_identified"]


def test_a_counterfactual():
    cpds = {"X": normal(0, 1), "H": normal(0, 1, X=0.5), "Y": normal(0, 1, X=0.7, H=0.4)}
    nodes = [{"name": name, "cpd": cpd} for name, cpd in cpds.items()]
    model = dagfit.load({"nodes": nodes, "edges": [[*e] for e in ("XH", "XY", "HY")]})
    found = model.counterfactual({"X": 0.5, "H": 1, "Y": 1.5}, {"H": 2})
    assert (found["moments"], found["method"]) == ({"Y": approx({"mean": 1.9, "sd": 0})}, "exact")
    # E[H | Y] = 0.85 Y / 1.97, and the variance that is left of H is 1.25 − 0.85² / 1.97.
    partly = model.counterfactual({"Y": 1.5}, {"H": 2})
    sd = 0.4 * (1.25 - 0.85**2 / 1.97) ** 0.5
    assert partly["moments"]["Y"] == approx({"mean": 1.5 + 0.4 * (2 - 0.85 * 1.5 / 1.97), "sd": sd})
    assert model.effect("X", "Y", population="treated")["effect"] == approx(0.9)


def test_stopping_smoking():
    """Hernán and Robins have 3.44 kg, from 2.41 to 4.47.

    The rows are their extract for *Causal Inference: What If* of the NHEFS, a public survey of the
    US National Center for Health Statistics, as the R package causaldata has it, to two decimals.
    """
    held = [
        "sex",
        "race",
        "age",
        "education",
        "smokeintensity",
        "smokeyrs",
        "exercise",
        "active",
        "wt71",
    ]
    table = pd.read_csv(Path(__file__).with_name("nhefs.csv.gz"))
    edges = [
        ("qsmk", "wt82_71"),
        *((name, child) for name in held for child in ("qsmk", "wt82_71")),
    ]
    found = dagfit.fit(table, "bayesian", graph=edges).effect("qsmk", "wt82_71", table)
    assert (found["estimator"], found["adjustment"]) == ("doubly_robust", sorted(held))
    assert [found["effect"], *found["interval"]] == approx([3.44, 2.41, 4.47], abs=0.25)
    assert max(abs(own["after"]) for own in found["balance"]) < 0.15
