"""Textbook series, whose figures were checked with hmmlearn and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from tests.series.models import SEEN, UMBRELLAS, local_level

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

# The Nile's yearly flow at Aswan from 1871 (Cobb, 1978; Durbin and Koopman).
NILE = """
1120 1160 963 1210 1160 1160 813 1230 1370 1140 995 935 1110 994 1020 960 1180 799 958 1140 1100
1210 1150 1250 1260 1220 1030 1100 774 840 874 694 940 833 701 916 692 1020 1050 969 831 726 456
824 702 1120 1100 832 764 821 768 845 864 862 698 845 744 796 1040 759 781 865 845 944 984 897
822 1010 771 676 649 846 812 742 801 1040 860 874 848 890 744 749 838 1050 918 986 797 923 975
815 1020 906 901 1170 912 746 919 718 714 740
"""
# Minutes between eruptions of Old Faithful (Azzalini and Bowman, 1990).
WAITS = """
80 71 57 80 75 77 60 86 77 56 81 50 89 54 90 73 60 83 65 82 84 54 85 58 79 57 88 68 76 78 74 85
75 65 76 58 91 50 87 48 93 54 86 53 78 52 83 60 87 49 80 60 92 43 89 60 84 69 74 71 108 50 77 57
80 61 82 48 81 73 62 79 54 80 73 81 62 81 71 79 81 74 59 81 66 87 53 80 50 87 51 82 58 81 49 92
50 88 62 93 56 89 51 79 58 82 52 88 52 78 69 75 77 53 80 55 87 53 85 61 93 54 76 80 81 59 86 78
71 77 76 94 75 50 83 82 72 77 75 65 79 72 78 77 79 75 78 64 80 49 88 54 85 51 96 50 80 78 81 72
75 78 87 69 55 83 49 82 57 84 57 84 73 78 57 79 57 90 62 87 78 52 98 48 78 79 65 84 50 83 60 80
50 88 50 84 74 76 65 89 49 88 51 78 85 65 75 77 69 92 68 87 61 81 55 93 53 84 70 73 93 50 87 77
74 72 82 74 80 49 91 53 86 49 79 89 87 76 59 80 89 45 93 72 71 54 79 74 65 78 57 87 72 84 47 84
57 87 68 86 75 73 53 82 93 77 54 96 48 89 63 84 76 62 83 50 85 78 78 81 78 76 74 81 66 84 48 93
47 87 51 78 54 87 52 85 58 88 79
"""


def test_umbrellas():
    """Russell and Norvig."""
    model = dagfit.load(UMBRELLAS)

    def rain(answer):
        return [own["marginals"]["Rain"]["yes"] for own in answer["results"]]

    filtered, smoothed = model.filter(SEEN), model.smooth(SEEN)
    assert rain(filtered) == approx([0.818182, 0.883357, 0.190668, 0.730794, 0.867339], abs=1e-6)
    assert rain(smoothed) == approx([0.867339, 0.820419, 0.307484, 0.820419, 0.867339], abs=1e-6)
    assert filtered["log_likelihood"] == approx(-3.372502, abs=1e-6)
    path = [own["assignment"]["Rain"] for own in model.decode(SEEN)["results"]]
    assert path == ["yes", "yes", "no", "yes", "yes"]
    for ahead in (model.forecast(SEEN, 2), model.forecast(steps=2, state=filtered["state"])):
        assert rain(ahead) == approx([0.646936, 0.558774], abs=1e-6)


def test_the_nile():
    model = dagfit.load(local_level(1469.1**0.5, 15099**0.5))
    table = pd.DataFrame({"year": range(1871, 1971), "flow": np.array(NILE.split(), float)})
    found = model.smooth(table, time="year")
    assert found.attrs["log_likelihood"] == approx(-641.585578, abs=1e-6)
    assert [*found["mean(level)"][[0, 27, 99]]] == approx([1111.220, 999.585, 798.370], abs=1e-3)
    assert [*found["sd(level)"][[0, 27, 99]]] == approx([63.486, 48.236, 63.499], abs=1e-3)
    ahead = model.forecast(table, time="year").iloc[0]
    assert [*ahead[["time", "mean(flow)", "sd(flow)"]]] == approx(
        [1971, 798.370, 143.528], abs=1e-3
    )

    skipping = table.drop(range(20, 40))
    assert model.likelihood(skipping, time="year").sum() == approx(-511.940931, abs=1e-6)
    table.loc[20:39, "flow"] = np.nan
    found = model.smooth(table)
    assert found.attrs["log_likelihood"] == approx(-511.940931, abs=1e-6)
    assert [*found.loc[29, ["mean(level)", "sd(level)"]]] == approx([903.437, 98.565], abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_old_faithful(seed):
    graph = {
        "nodes": [{"name": "state", "latent": True, "states": ["a", "b"]}],
        "edges": [["state", "waiting"]],
        "lagged_edges": [["state", "state", 1]],
    }
    table = pd.DataFrame({"waiting": np.array(WAITS.split(), int)})
    model = dagfit.fit(table, "em", graph=graph, time=True, seed=seed)
    assert model.metrics["log_likelihood"] == approx(-1092.399, abs=1e-3)
    assert model.likelihood(table).sum() == approx(model.metrics["log_likelihood"])
    short, long = sorted(model.cpd("waiting")["rows"], key=lambda row: row["intercept"])
    figures = [row[name] for name in ("intercept", "sd") for row in (short, long)]
    assert figures == approx([59.149, 82.476, 9.181, 6.214], abs=1e-3)
    moves = {row["given"]["state[t-1]"]: row["p"] for row in model.cpd("state")["rows"]}
    assert moves[short["given"]["state"]][long["given"]["state"]] == approx(1, abs=1e-6)
