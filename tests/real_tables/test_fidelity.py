import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import dagfit
from tests.real_tables.tables import households

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

FRAME = households(1500)
EDGES = [("area", "owns"), ("area", "income")]


@pytest.fixture(scope="module")
def model():
    return dagfit.fit(FRAME, "mle", graph={"nodes": [{"name": "age"}], "edges": EDGES})


def by_name(answer):
    return {column["name"]: column for column in answer["columns"]}


def test_a_model_s_own_rows_are_as_far_as_chance_says(model):
    found = [model.fidelity(model.sample(300, seed=at), n=500, seed=99 + at) for at in range(25)]
    for part in ("mean_column", "mean_pair"):
        distance, chance = (np.mean([own[part][key] for own in found]) for key in found[0][part])
        assert distance == approx(chance, rel=0.15)
    sampled, real = (
        np.mean([own["nearness"][key]["median"] for own in found]) for key in ("sampled", "real")
    )
    assert sampled == approx(real, rel=0.1)


def test_a_wrong_shape_and_a_lost_dependence_are_named(model):
    found = model.fidelity(FRAME, n=50_000)
    drawn, income = model.sample(50_000)["income"], by_name(found)["income"]
    assert income["distance"] == approx(stats.ks_2samp(drawn, FRAME["income"]).statistic, abs=0.01)
    assert income["outside"] == approx(
        1 - drawn.between(*FRAME["income"].agg(["min", "max"])).mean(), abs=0.005
    )
    assert len(income["edges"]) - 1 == len(income["real"]) == len(income["sampled"])
    [pair] = [own for own in found["pairs"] if set(own["columns"]) == {"age", "owns"}]
    assert pair in found["pairs"][:2] and pair["real"] > 0.5 > 0.05 > pair["sampled"]
    assert "no privacy guarantee" in found["privacy"]


def test_a_model_that_learned_its_rows_by_heart_is_shown_to_copy_them():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice([*"pqrstu"], (60, 5)), columns=[*"abcde"])
    edges = [(a, b) for a in frame for b in frame if a < b]
    near = dagfit.fit(frame, "mle", graph=edges).fidelity(frame)["nearness"]
    assert (near["copies"], near["sampled"]["median"]) == (1, 0)
    assert (
        near["chance_copies"] == frame.duplicated(keep=False).mean() and near["real"]["median"] > 0
    )


def test_a_weight_of_k_is_k_copies_and_gaps_are_passed_over(model):
    rows = households(200, seed=1, missing=0.2).assign(n=np.arange(200) % 3)
    weighted = model.fidelity(rows, weights="n")
    copied = model.fidelity(rows.loc[rows.index.repeat(rows["n"])].drop(columns="n"))
    for part in ("mean_column", "mean_pair"):
        assert weighted[part] == approx(copied[part])
    assert weighted["nearness"] == copied["nearness"]
    shares = rows.groupby("area")["n"].sum()
    assert by_name(weighted)["area"]["real"] == approx(list(shares / shares.sum()))


def test_rows_that_show_nothing_are_refused(model):
    for rows in ([], [{"age": None}], [{"other": 1}]):
        with pytest.raises(dagfit.InvalidInput, match="nothing can be compared"):
            model.fidelity(rows)
