"""Both doors give the same bits for the same data, request and seed."""

import gzip
import inspect
import json

import pandas as pd
import pyarrow as pa
import pytest

import dagfit
import dagfit_client
from engine.questions.registry import QUESTIONS
from engine.specs.registry import SPECS
from tests.app.examples import STUDENT
from tests.app.service import ok
from tests.public_data import DATA
from tests.python.tables import EDGES, patients
from tests.question_kinds import ABOUT_SERIES

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

FRAME = patients(missing=0.1)
GRAPH = {"edges": EDGES}
FITS = {
    "mle": {"graph": GRAPH, "validate": {"folds": 3, "target": "stage"}},
    "bayesian": {"graph": GRAPH, "prior": {"kind": "bdeu", "ess": "auto"}},
    "em": {"graph": GRAPH, "discretize": {"bins": 3}},
    "sgd": {"graph": GRAPH, "epochs": 2, "batch_size": 100},
    "structure": {"max_parents": 2},
    "classifier": {"target": "cough", "algorithm": "tan"},
    "regressor": {"target": "pulse", "validate": {"holdout": 0.3}},
    "joint": {},
}
ROWS = [{"smokes": True, "pulse": 70.5}, {"ward": "west", "stage": None, "volume": 40}]
ASKED = {
    "query": {"evidence": {"smokes": True, "pulse": 66}, "intervals": {"draws": 20}},
    "mpe": {"evidence": {"cough": "bad"}},
    "information": {"target": "stage"},
    "sensitivity": {"target": "stage", "state": 3, "evidence": {"cough": "bad"}},
    "d-separation": {"x": ["smokes"], "y": ["pulse"], "given": ["volume"]},
    "identify": {"treatment": "smokes", "outcome": "pulse"},
    "effect": {"treatment": "smokes", "outcome": "pulse", "draws": 20},
    "counterfactual": {"evidence": {"smokes": True, "pulse": 66}, "do": {"smokes": False}},
    "check-graph": {"rows": ROWS},
    "sample": {"n": 5, "seed": 3, "evidence": {"volume": 3}},
    "likelihood": {"rows": ROWS},
    "classify": {"rows": ROWS, "target": "stage", "explain": True},
    "predict": {"rows": ROWS, "target": "pulse", "quantiles": [0.1]},
    "fidelity": {"rows": ROWS, "n": 100},
    "drift": {"rows": ROWS},
    "impute": {"rows": ROWS, "draws": 2},
    "anomalies": {"rows": ROWS},
    "evaluate": {"rows": ROWS, "target": "smokes"},
}


def unserved(answer):
    return {key: own for key, own in answer.items() if key not in ("model", "version")}


def assert_same(model, version):
    assert model.network == version["network"]
    for part in ("metrics", "fit", "warnings"):
        assert model.document[part] == version[part]


def as_csv(frame):
    return '#states={"cough": ["none", "mild", "bad"]}\n' + frame.to_csv(index=False)


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(as_csv(FRAME))


@pytest.fixture(scope="module")
def pair(api, dataset):
    return dagfit.fit(FRAME, "bayesian", graph=GRAPH), api.fit(dataset, "bayesian", graph=GRAPH)


def test_every_method_and_question_is_behind_both_doors(api):
    schemas = api.openapi["components"]["schemas"]
    jobs = {
        own["properties"]["method"].get("const") for n, own in schemas.items() if n.endswith("Job")
    }
    assert jobs - {None} == SPECS.keys() == {*FITS, "update"}
    routes = {
        path.rpartition("/")[2]
        for path, operations in api.openapi["paths"].items()
        if "/versions/{ref}/" in path and "post" in operations and path.startswith("/api")
    }
    assert routes - {"refit", "edit"} == QUESTIONS.keys() == {*ASKED, *ABOUT_SERIES}


def test_a_model_has_the_verbs_of_the_clients_version(pair):
    of_a_service = {"fetch", "reference", "set_alias", "describe", "delete"}
    verbs = {name for name, _ in inspect.getmembers(dagfit_client.Version) if name[0] != "_"}
    verbs |= {"document", "target", "metrics", "warnings", "edges"}
    assert [verb for verb in verbs - of_a_service if not hasattr(pair[0], verb)] == []


@pytest.mark.parametrize("method", FITS)
def test_a_fit(api, dataset, method):
    fields = FITS[method] | {"seed": 7}
    assert_same(dagfit.fit(FRAME, method, **fields), api.fit(dataset, method, **fields))


def test_an_update(api, dataset):
    more = patients(50, seed=1).assign(ward="north")
    base = api.fit(dataset, "bayesian", graph=GRAPH)
    served = api.fit(api.upload(more.to_csv(index=False)), "update", model=base["model"], decay=0.5)
    assert_same(dagfit.fit(FRAME, "bayesian", graph=GRAPH).update(more, decay=0.5), served)


def test_a_refit(api, pair):
    more = patients(50, seed=1)
    body = {"dataset": api.upload(as_csv(more)), "seed": 3}
    result = api.ended(ok(api.post(f"{pair[1].path}/refit", json=body), 202))["result"]
    served = ok(api.get("/models/{model}/versions/{version}".format(**result)))
    assert result["model"] == pair[1]["model"] and served["lineage"]["request"]["seed"] == 3
    assert_same(pair[0].refit(more, seed=3), served)


@pytest.mark.parametrize("route", ASKED)
def test_a_question(pair, route):
    model, version = pair
    assert model.ask(route, **ASKED[route]) == unserved(version.ask(route, **ASKED[route]))


def test_what_a_version_describes(api, pair):
    model, version = pair
    assert model.cpd("pulse") == unserved(ok(api.get(f"{version.path}/cpds/pulse")))
    blanket = ok(api.get(f"{version.path}/markov-blanket/volume"))
    assert model.markov_blanket("volume") == unserved(blanket)
    table = pa.Table.from_pandas(model.parameters()).to_pylist()
    assert table == list(map(unserved, ok(api.get(f"{version.path}/cpds"))))
    edges = ok(api.get(f"{version.path}/edges"))["edges"]
    assert model.influences().to_numpy().tolist() == [[*e["edge"], e["influence"]] for e in edges]


def test_a_comparison(api, dataset, pair):
    others = dagfit.fit(FRAME, "mle", graph=GRAPH), api.fit(dataset, "mle", graph=GRAPH)
    hypotheses = [pair[1].reference | {"prior": 0.2}, others[1].reference | {"prior": 0.8}]
    served = ok(api.post("/compare", json={"hypotheses": hypotheses, "dataset": dataset}))
    served["hypotheses"] = list(map(unserved, served["hypotheses"]))
    assert dagfit.compare([pair[0], others[0]], FRAME, priors=[0.2, 0.8]) == served


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.to_parquet(),
        lambda frame: gzip.compress(as_csv(frame).encode()),
    ],
    ids=["pandas", "arrow", "arrow dtypes", "parquet", "a file"],
)
def test_every_form_of_a_table_gives_the_same_model_and_answers(dataset, pair, form):
    model = dagfit.fit(form(FRAME), "bayesian", graph=GRAPH)
    assert model.network == pair[1]["network"]
    served = pair[1].ask("classify", dataset=dataset, target="cough")["results"]
    found = model.predict_proba(form(FRAME), target="cough")
    assert found.to_dict("records") == [result["probabilities"] for result in served]


def test_rows_give_the_model_of_a_frame_without_categories():
    frame = FRAME.astype({"pulse": str}).astype(object)
    of_rows = dagfit.fit(frame.to_dict("records"), "bayesian", graph=GRAPH)
    as_text = dagfit.fit(FRAME.to_csv(index=False).encode(), "bayesian", graph=GRAPH)
    assert of_rows.network == as_text.network
    found = of_rows.predict_proba(frame.to_dict("records"), target="cough")
    assert (
        found.to_numpy().tolist()
        == as_text.predict_proba(FRAME, target="cough").to_numpy().tolist()
    )


def test_csv_is_the_routes(pair, dataset, tmp_path):
    pair[0].save_csv("anomalies", FRAME, tmp_path / "scores.csv", escape_formulas=True)
    assert (tmp_path / "scores.csv").read_text() == pair[1].csv("anomalies", dataset=dataset)


def test_a_saved_model_is_posted_as_it_is_and_updates_alike(api, dataset, pair, tmp_path):
    pair[0].save(path := tmp_path / "model.json")
    version = api.imported(path.read_bytes())
    assert version["network"] == pair[0].network
    assert api.fit(dataset, "update", model=version["model"])["network"] == (
        dagfit.load(path).update(FRAME).network
    )
    assert api.fit(dataset, "mle", graph=json.loads(path.read_text())).edges == {*pair[0].edges}


def test_refusals_name_the_same_things(api):
    rows = [{"G": "A"}, {"G": "F"}]
    problem = ok(api.imported(STUDENT).post("likelihood", rows=rows), 422)
    assert (problem["node"], problem["column"], problem["row"]) == ("G", "G", 2)
    for form in (rows, pd.DataFrame(rows)):
        with pytest.raises(dagfit.InvalidInput) as caught:
            dagfit.load(STUDENT).likelihood(form)
        own = {"code": caught.value.code, "detail": str(caught.value), **caught.value.subject}
        assert own.items() <= problem.items()


@pytest.mark.public_data
def test_alarm_from_a_file_to_a_classification(api):
    file = DATA / "tables" / "bnlearn-alarm.csv.gz"
    version = api.fit(dataset := api.upload(file.read_bytes()), "structure", max_parents=3)
    assert_same(model := dagfit.fit(file, "structure", max_parents=3), version)
    served = version.ask("classify", dataset=dataset, target="LVF")["results"]
    found = model.predict_proba(pd.read_csv(file), target="LVF")
    assert found.to_numpy().tolist() == [[*result["probabilities"].values()] for result in served]
