"""A model in a notebook: progress, pickles, files, pictures and forks."""

import pickle
import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import dagfit
from tests.app.examples import STUDENT
from tests.public_data import ROOT
from tests.python.tables import EDGES, patients

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

FRAME = patients(missing=0.1)
IN_A_NEW_PROCESS = """
import multiprocessing, sys, time
import dagfit
from engine import threads

server = {"app", "fastapi", "starlette", "sqlalchemy", "dbos", "uvicorn", "alembic", "psycopg"}
assert not (loaded := (server | {"sklearn"}) & sys.modules.keys()), loaded

model = dagfit.load(sys.argv[1].encode())
rows = model.sample(100_000).drop(columns="G")
threads.set_threads(2)

def total(_):
    list(threads.ordered_map(time.sleep, [0.01] * 4))
    return model.likelihood(rows).sum()

here = total(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(total, [0]).get(120) == [here]
"""


@pytest.fixture(scope="module")
def model():
    return dagfit.fit(FRAME, "em", graph=EDGES, prior={"kind": "uniform"})


def test_a_pickle_and_a_saved_file_keep_the_whole_model(model, tmp_path):
    expected = model.impute(FRAME)
    model.save(tmp_path / "model.json")
    for again in pickle.loads(pickle.dumps(model)), dagfit.load(tmp_path / "model.json"):
        assert (again.document, again.network) == (model.document, model.network)
        assert_frame_equal(again.impute(FRAME), expected, check_exact=True)
        assert_frame_equal(again.sample(9), model.sample(9), check_exact=True)
        assert again.diff(model)["cpds"] == []


def test_a_model_saved_in_format_1_loads():
    model = dagfit.load(ROOT / "tests" / "stores" / "saved-model-1.json")
    rows = pd.DataFrame({"smokes": [True, False]})
    found = model.predict_proba(rows, target="stage")
    assert found.columns.tolist() == [1, 2, 3]
    stated = [row["p"] for row in reversed(model.cpd("stage")["rows"])]
    assert found.rename(columns=str).to_dict("records") == list(map(pytest.approx, stated))
    assert model.sample(1)["cough"].cat.categories.tolist() == ["none", "mild", "bad"]
    assert model.document["fit"]["prior"] == {"kind": "uniform", "alpha": 1}


def test_a_model_saved_in_format_2_keeps_its_posterior_and_its_way_of_reading_rows():
    model = dagfit.load(ROOT / "tests" / "stores" / "saved-model-2.json")
    interval = model.query(["smokes"], intervals=True)["intervals"]["smokes"]["True"]
    assert interval == pytest.approx([0.273873, 0.468571], abs=1e-6)
    rows = pd.DataFrame({"smokes": True, "stage": 1, "cough": "bad", "share": [0.5, 1.5, 2.0]})
    assert model.update(rows).metrics["total_weight"] == pytest.approx(41 * 4**2 / 6.5)


def test_a_model_saved_in_format_3_keeps_its_transforms_and_curves():
    model = dagfit.load(ROOT / "tests" / "stores" / "saved-model-3.json")
    row = {"area": "town", "age": 40, "savings": 0}
    [result] = model.ask("predict", rows=[row])["results"]
    assert [result["mean"], *result["interval"]] == pytest.approx(
        [40.488334, 29.052815, 51.923853], abs=1e-5
    )
    assert model.likelihood([row])["total"] == pytest.approx(-5.207398, abs=1e-5)


def test_a_model_saved_in_format_5_keeps_what_drift_needs():
    model = dagfit.load(ROOT / "tests" / "stores" / "saved-model-5.json")
    rows = patients(500, seed=1)
    assert not model.drift(rows)["drifted"]
    [first, *_] = model.drift(rows.assign(pulse=rows["pulse"] + 8))["mechanisms"]
    assert (first["name"], first["drifted"], first["given"]) == ("pulse", True, ["volume"])


def test_the_suffix_names_the_format(tmp_path):
    (student := dagfit.load(STUDENT)).save(path := tmp_path / "student.BIF")
    assert path.read_text().startswith("network")
    found = dagfit.load(path).query("I", {"G": "C"})["marginals"]["I"]["high"]
    assert found == student.query("I", {"G": "C"})["marginals"]["I"]["high"]
    assert found == pytest.approx(0.0789, abs=1e-4)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (path := tmp_path / "answers.csv").write_text("old")
    with pytest.raises(dagfit.InvalidInput):
        dagfit.load(STUDENT).save_csv(
            "impute", {}, path, fill="joint", method="likelihood_weighting"
        )
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_progress_is_a_bar_or_calls(capsys):
    steps = []
    fitted = dagfit.fit(FRAME, "em", graph=EDGES, progress=steps.append)
    assert steps and {step.objective for step in steps} <= {None, *fitted.document["fit"]["trace"]}
    assert capsys.readouterr().err == ""
    dagfit.fit(FRAME, "em", graph=EDGES, progress=True)
    assert f"em: {len(steps)} steps" in capsys.readouterr().err


def test_a_time_limit_gives_the_best_model_so_far():
    fitted = dagfit.fit(FRAME, "em", graph=EDGES, tolerance=0, time_limit=1e-9)
    assert fitted.document["fit"]["stopped"] == "time_limit"


def test_the_picture_has_parents_above_children_and_names_as_text():
    odd = "<script>&\x01"
    edges = [(odd, "b"), ("b", "c"), (odd, "c"), ("d", "c")]
    frame = pd.DataFrame(dict.fromkeys([odd, "b", "c", "d"], ("x", "y")))
    root = ElementTree.fromstring(dagfit.fit(frame, "bayesian", graph=edges)._repr_svg_())
    places = {t.text: (float(t.get("x")), float(t.get("y"))) for t in root.iterfind(".//{*}text")}
    assert places["<script>&\ufffd"][1] < places["b"][1] == places["d"][1] < places["c"][1]
    assert abs(places["b"][0] - places["d"][0]) > 27
    assert len(root.findall("{*}path[@fill='none']")) == len(edges)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_it_imports_no_server_and_works_after_a_fork():
    network = dagfit.load(STUDENT).export().decode()
    done = subprocess.run([sys.executable, "-c", IN_A_NEW_PROCESS, network], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
