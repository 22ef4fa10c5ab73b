"""The Open Inference Protocol, through Triton's own client and by hand."""

import gzip
import json
import struct
from contextlib import closing

import numpy as np
import pytest
import tritonclient.http as triton
from fastapi.testclient import TestClient
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from app.access import keys
from app.access.scopes import Scope
from app.main import create_app
from app.settings import Settings
from tests.app.examples import STUDENT, network, node
from tests.app.service import ok, table

ABOUT_I = {"target": "I"}


@pytest.fixture
def client(service):
    with closing(triton.InferenceServerClient(service.url.removeprefix("http://"))) as client:
        yield client


@pytest.fixture(scope="module")
def student(api):
    return api.imported(STUDENT)


@pytest.fixture(scope="module")
def mixed(api):
    """Y, with a child of each kind: numbered states, true or false, a number, and one in bins."""
    rows = "Y,N,B,X,Z é,1,true,1.5,0.1 é,1,true,2.5,0 é,2,false,2,3 "
    rows += "o,2,false,4.5,2 o,2,true,3.5,0.1 o,1,false,5,5"
    nodes = [{"name": "X", "family": "gaussian"}, {"name": "Z", "bins": [0.1]}]
    graph = {"nodes": nodes, "edges": [["Y", child] for child in "NBXZ"]}
    return api.fit(api.upload(table(rows)), "bayesian", graph=graph)


def tensors(binary=True, **columns):
    made = []
    for name, cells in columns.items():
        array = cells if isinstance(cells, np.ndarray) else np.array(cells, object)
        made.append(triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)))
        made[-1].set_data_from_numpy(array, binary_data=binary)
    return made


def probabilities(version, rows, target):
    results = version.ask("classify", rows=rows, target=target)["results"]
    return [list(result["probabilities"].values()) for result in results]


def column(name="G", data=("A",), **more):
    return {"name": name, "shape": [1], "datatype": "BYTES", "data": data} | more


def post(api, version, **request):
    return api.post(f"{api.root}/v2/models/{version['model']}/infer?target=I", **request)


def test_health_and_metadata(client, api, student, mixed):
    assert client.is_server_live() and client.is_server_ready()
    assert ok(api.get(f"{api.root}/v2/health/ready"))["ready"] is True
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert client.is_model_ready(student["model"]) and client.is_model_ready(student["model"], "1")
    assert not client.is_model_ready("absent") and not client.is_model_ready(student["model"], "2")
    about = client.get_model_metadata(mixed["model"], query_params={"target": "Y"})
    kinds = {tensor["name"]: tensor["datatype"] for tensor in about["inputs"]}
    assert kinds == {"N": "BYTES", "B": "BYTES", "X": "FP64", "Z": "FP64"}
    assert {"name": "probabilities", "datatype": "FP64", "shape": [-1, 2]} in about["outputs"]
    assert len(client.get_model_metadata(student["model"])["inputs"]) == 5


@pytest.mark.parametrize("binary", [True, False])
def test_the_textbooks_posteriors(client, student, binary):
    inputs = tensors(binary, G=["C", "C", "", "?"], S=["", "high", "", "NA"])
    names = "label", "probabilities", "states"
    outputs = [triton.InferRequestedOutput(name, binary_data=binary) for name in names]
    answer = client.infer(student["model"], inputs, "", outputs, "r1", parameters=ABOUT_I)
    assert answer.as_numpy("probabilities")[:, 1] == pytest.approx(
        [0.079, 0.578, 0.3, 0.3], abs=1e-3
    )
    assert answer.as_numpy("label").astype(str).tolist() == ["low", "high", "low", "low"]
    assert answer.as_numpy("states").astype(str).tolist() == ["low", "high"]
    head = answer.get_response()
    assert (head["id"], head["model_version"], len(head["outputs"])) == ("r1", "1", 3)
    assert head["parameters"] == {"target": "I", "method": "exact"}


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("shape", [(3,), (3, 1)])
@pytest.mark.parametrize("whole, real", [("i1", "f2"), ("u4", "f4"), ("i8", "f8"), ("f4", "f4")])
def test_every_datatype_means_what_it_would_in_classify(client, mixed, binary, shape, whole, real):
    columns = {
        "N": np.array([1, 2, 2], whole),
        "B": np.array([True, False, True]),
        "X": np.array([2.1, np.nan, 4], real),
        "Z": np.array([0.1, 0.2, np.nan], real),
    }
    rows = [
        {"N": 1, "B": True, "X": 2.1, "Z": 0.1},
        {"N": 2, "B": False, "Z": 0.2},
        {"N": 2, "B": True, "X": 4},
    ]
    inputs = tensors(binary, **{name: cells.reshape(shape) for name, cells in columns.items()})
    answer = client.infer(mixed["model"], inputs, parameters={"target": "Y"})
    assert answer.as_numpy("probabilities").tolist() == probabilities(mixed, rows, "Y")
    assert answer.as_numpy("label")[0].decode() == "é"


def test_a_classifier_needs_no_target(client, api):
    rows = table("Y,A no,a no,a no,a yes,b yes,b")
    name = api.fit(api.upload(rows), "classifier", target="Y", algorithm="naive_bayes")["model"]
    assert [tensor["name"] for tensor in client.get_model_metadata(name)["inputs"]] == ["A"]
    answer = client.infer(name, tensors(A=["b", "a"], Y=["no", "yes"]))
    assert answer.as_numpy("label").tolist() == [b"yes", b"no"]


@pytest.mark.storage
def test_versions_and_aliases(client, api):
    def coin(heads):
        return network(node("C", ["h", "t"], rows=[(heads, 1 - heads)]))

    name = api.imported(coin(0.25))["model"]
    api.imported(coin(0.5), name)
    ok(api.put(f"/models/{name}/aliases/production", json={"version": 1}))
    assert client.get_model_metadata(name)["versions"] == ["1", "2"]
    for ref, number, heads in ("", "2", 0.5), ("1", "1", 0.25), ("production", "1", 0.25):
        answer = client.infer(name, tensors(C=[""]), ref, query_params={"target": "C"})
        assert answer.get_response()["model_version"] == number
        assert answer.as_numpy("probabilities")[0, 0] == pytest.approx(heads)


def test_explanations(client, student):
    inputs = tensors(G=["C"], S=["high"])
    answer = client.infer(student["model"], inputs, parameters=ABOUT_I | {"explain": True})
    [own] = student.ask("classify", rows=[{"G": "C", "S": "high"}], explain=True, **ABOUT_I)[
        "results"
    ]
    found = zip(answer.as_numpy("columns"), answer.as_numpy("contributions")[0], strict=True)
    assert {name.decode(): x for name, x in found if not np.isnan(x)} == own["contributions"]


def test_an_impossible_row_leaves_the_others_answered(client, api):
    same = [("a", 1, 0), ("b", 0, 1)]
    version = api.imported(
        network(node("I", ["a", "b"], rows=[(1, 0)]), node("G", ["A", "B"], ["I"], same))
    )
    answer = client.infer(version["model"], tensors(G=["B", "A"]), parameters=ABOUT_I)
    assert answer.as_numpy("impossible").tolist() == [True, False]
    assert answer.as_numpy("label").tolist() == [b"", b"a"]
    np.testing.assert_equal(answer.as_numpy("probabilities"), [[np.nan, np.nan], [1, 0]])
    as_json = ok(post(api, version, json={"inputs": [column(data=["B", "A"], shape=[2])]}))
    assert as_json["outputs"][1]["data"] == [None, None, 1, 0]


def test_what_is_passed_over_is_said(client, student):
    inputs = tensors(G=["A", "F"], Name=["x", "y"])
    with pytest.raises(InferenceServerException, match="Row 2 has 'F' in 'G'"):
        client.infer(student["model"], inputs, parameters=ABOUT_I)
    answer = client.infer(student["model"], inputs, parameters=ABOUT_I | {"on_unknown": "ignore"})
    said = answer.get_response()["parameters"]["warnings"]
    assert "'Name'" in said and "Row 2 has 'F'" in said
    assert answer.as_numpy("probabilities")[1] == pytest.approx([0.7, 0.3])


def test_sampled_answers_are_labelled(client, student):
    how = ABOUT_I | {"method": "likelihood_weighting"}
    answer = client.infer(student["model"], tensors(G=["A"]), parameters=how)
    assert answer.get_response()["parameters"]["method"] == "likelihood_weighting"


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_a_compressed_request(client, student, algorithm):
    options = {"parameters": ABOUT_I, "request_compression_algorithm": algorithm}
    answer = client.infer(student["model"], tensors(G=["C"] * 1000), **options)
    assert answer.as_numpy("label").tolist() == [b"low"] * 1000


def test_nested_data_nulls_no_rows_and_a_gateways_hints(api, student):
    nested = column(data=[["C"], [None]], shape=[2, 1], parameters={"content_type": "str"})
    body = {"inputs": [nested], "parameters": None, "model_name": "any"}
    expected = np.ravel(probabilities(student, [{"G": "C"}, {}], "I")).tolist()
    assert ok(post(api, student, json=body))["outputs"][1]["data"] == expected
    empty = ok(post(api, student, json={"inputs": [column(data=[], shape=[0])]}))
    assert empty["outputs"][1] | {"shape": [0, 2], "data": []} == empty["outputs"][1]


def in_binary(content, size=None, **more):
    parameters = {"binary_data_size": len(content) if size is None else size}
    text = json.dumps({"inputs": [column(data=None, parameters=parameters, **more)]}).encode()
    return {
        "content": text + content,
        "headers": {"Inference-Header-Content-Length": str(len(text))},
    }


def in_json(*inputs, **more):
    return {"content": json.dumps({"inputs": inputs or [column()]} | more)}


A = struct.pack("<I", 1) + b"A"
BAD = {
    "not valid JSON": {"content": "{"},
    "nests more than 64 levels": {"content": "[" * 100_000},
    "`inputs` is required": {"content": "{}"},
    "taget": in_json(parameters={"taget": "D"}),
    "'Q', which is not a node": in_json(parameters={"target": "Q"}),
    "Did you mean 'label'": in_json(outputs=[{"name": "labels"}]),
    "classification": in_json(outputs=[{"name": "label", "parameters": {"classification": 2}}]),
    "one input for each column": in_json(column("input-0", ["A", "low"], shape=[1, 2])),
    "shape []": in_json(column(shape=[])),
    "No input is named": in_json(column("input-0")),
    "given twice": in_json(column(), column()),
    "has 2 rows, but 'G' has 1": in_json(column(), column("S", ["low", "low"], shape=[2])),
    "has 2 values": in_json(column(data=["A", "B"])),
    "A cell is one value": in_json(column(data=[["A", "B"]], shape=[1, 1])),
    "needs either": in_json(column(data=None)),
    "datatype": in_json(column(datatype="STRING")),
    "'inf' in 'G'": in_json(column(data=[float("inf")], datatype="FP32")),
    "add up to 9": in_binary(A, 9),
    "1 string": in_binary(A + A),
    "2 strings": in_binary(A, shape=[2]),
    "does not hold": in_binary(struct.pack("<I", 2**31) + b"A"),
    "not UTF-8 in row 1": in_binary(A[:4] + b"\xff"),
    "takes 8": in_binary(A, datatype="FP64"),
    "'-1'": in_json() | {"headers": {"Inference-Header-Content-Length": "-1"}},
    "gzip stream": in_json() | {"headers": {"Content-Encoding": "gzip"}},
    "not 'br'": in_json() | {"headers": {"Content-Encoding": "br"}},
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_request_names_its_cause(api, student, cause):
    assert cause in ok(post(api, student, **BAD[cause]), 400)["error"]


def test_other_failures_have_the_protocols_shape(client, api, student):
    with pytest.raises(InferenceServerException, match=r"\[404\] There is no model 'absent'"):
        client.get_model_metadata("absent")
    with pytest.raises(InferenceServerException, match="needs a `target`"):
        client.infer(student["model"], tensors(G=["A"]))
    with pytest.raises(InferenceServerException, match="There is no route"):
        client.get_model_repository_index()
    huge = in_json(column(shape=[10**12]))
    assert "max_request_rows" in ok(post(api, student, **huge), 413)["error"]


def test_keys_limits_and_readiness(tmp_path):
    app = create_app(Settings(data_dir=tmp_path, max_json_bytes=6000))
    http = TestClient(app, "http://127.0.0.1", client=("127.0.0.1", 1))
    key, writer = (keys.create(app.state.store.database, s) for s in (Scope.READ, Scope.WRITE))
    signed = {"Authorization": f"Bearer {writer}"}
    ok(http.post("/api/v1/models/m/versions", json=STUDENT, headers=signed), 201)
    assert ok(http.get("/v2/health/live")) == {"live": True}
    assert ok(http.get("/v2/health/ready"), 503)["code"] == "starting"

    def infer(status, content, **headers):
        return ok(
            http.post("/v2/models/m/infer?target=I", content=content, headers=headers), status
        )

    assert "needs a key" in infer(401, **in_json())["error"]
    http.headers["Authorization"] = f"Bearer {key}"
    assert infer(200, **in_json())["outputs"][0]["data"] == ["high"]
    zipped = {"Content-Encoding": "gzip"}
    assert "max_json_bytes" in infer(413, b" " * 6001)["error"]
    assert "Decompressed" in infer(413, gzip.compress(b" " * 6001), **zipped)["error"]
    assert "is 1,000" in infer(413, **in_json(column(shape=[1001])))["error"]
