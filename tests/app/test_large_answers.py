"""Answers far larger than their requests, from a service that stays up meanwhile."""

import asyncio
import json
import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

import dagfit
from app.budgets.quick import NotQuick, QuickAllowance
from app.queries.routes import likelihood
from app.queries.schemas import LikelihoodQuestion
from engine.formats.document import network_document
from tests.app.examples import STUDENT, network, node
from tests.app.pressure import sent, staying_up, until_idle
from tests.app.service import AS_CSV, Service, ok, refused
from tests.engine.inference.small_networks import chain

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Memory is read from /proc.")

STATES = [f"s{at}" for at in range(5000)]
P = np.random.default_rng(0).dirichlet(np.ones(len(STATES)), 2)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("answers"), None, "--no-worker") as service:
        yield service
    assert "Traceback" not in service.log, service.log


@pytest.fixture(scope="module")
def wide(own):
    rows = [("a", *P[0].tolist()), ("b", *P[1].tolist())]
    cause = node("X", ["a", "b"], rows=[(0.5, 0.5)])
    return own.api.imported(network(cause, node("T", STATES, ["X"], rows)))


def lines_of(service, version, route, body):
    with closing(sent(service, f"/api/v1{version.path}/{route}", body, headers=AS_CSV)) as asked:
        answer = asked.getresponse()
        assert answer.status == 200, answer.read()
        yield from answer


def test_a_dataset_streams_for_a_target_of_thousands_of_states(own, wide):
    """All of it would be 14 GB, of which the client takes the first pieces."""
    body = {"dataset": own.api.upload("X\n" + "a\nb\n" * 65_536), "target": "T"}
    with staying_up(own):
        with closing(lines_of(own, wide, "classify", body)) as lines:
            assert next(lines).count(b'"p(s') == len(STATES)
            for at in range(500):
                label, first, second, _ = next(lines).split(b",", 3)
                assert label.decode() == f'"{STATES[P[at % 2].argmax()]}"'
                assert [float(first), float(second)] == approx(P[at % 2, :2])
        as_json = wide.post("classify", **body)
        assert refused(as_json, "text/csv", status=413) == "too_costly"
    until_idle(own)


def test_rows_with_keys_of_their_own_get_an_answer_in_proportion(own):
    version, rows = own.api.imported(STUDENT), [{f"k{at}": 1} for at in range(3000)]
    with staying_up(own):
        answer = version.post("impute", rows=rows)
        as_csv = own.api.post(f"{version.path}/impute", json={"rows": rows}, headers=AS_CSV)
    assert len(answer.content) < 200 * len(rows)
    for row, result in zip(rows, ok(answer)["results"], strict=True):
        assert result["row"].keys() == {*row, *version.nodes}
    assert refused(as_csv, "ask for JSON") == "too_sparse"


@pytest.mark.parametrize("binary", [False, True])
def test_the_inference_protocol_joins_the_pieces_of_each_output(own, wide, binary):
    cells = ["a", "b"] * 100 + ["z"]
    body = {
        "parameters": {"target": "T", "binary_data_output": binary, "on_unknown": "ignore"},
        "inputs": [{"name": "X", "shape": [len(cells)], "datatype": "BYTES", "data": cells}],
        "outputs": [{"name": "probabilities"}, {"name": "label"}, {"name": "impossible"}],
    }
    with staying_up(own):
        answer = own.api.post(f"{own.url}/v2/models/{wide['model']}/infer", json=body)
    assert answer.status_code == 200, answer.text
    length = int(answer.headers.get("Inference-Header-Content-Length", len(answer.content)))
    head = json.loads(answer.content[:length])
    p, labels, _ = head["outputs"]
    assert [output["shape"] for output in head["outputs"]] == [[201, 5000], [201], [201]]
    expected = np.vstack([np.tile(P, (100, 1)), P.mean(0)])
    if binary:
        sizes = [output["parameters"]["binary_data_size"] for output in head["outputs"]]
        assert length + sum(sizes) == len(answer.content)
        p["data"] = np.frombuffer(answer.content, "<f8", expected.size, length)
    else:
        assert labels["data"] == [STATES[at] for at in expected.argmax(1)]
    np.testing.assert_allclose(p["data"], expected.ravel())
    assert head["parameters"]["warnings"].startswith("Row 201 has 'z'")


def test_even_a_small_dataset_is_read_outside_the_apis_process():
    async def ask():
        with QuickAllowance().in_force():
            likelihood(
                SimpleNamespace(get=lambda *_: None),
                "m",
                "1",
                LikelihoodQuestion(dataset="d"),
                None,
            )

    with pytest.raises(NotQuick):
        asyncio.run(ask())


@pytest.fixture(scope="module")
def long_chain(own):
    """Its version, a thousand of its rows, and their answers in process."""
    model = dagfit.load(document := network_document(chain(37)))
    rows = model.ask("sample", n=1000)["rows"]
    return own.api.imported(document), rows, model.classify(rows, target="n9")["results"]


@pytest.mark.faults
def test_a_million_rows_are_classified_as_json(own, long_chain):
    version, rows, expected = long_chain
    some = [{name: row[name] for name in list(row)[:16]} for row in rows]
    text = json.dumps(some, separators=(",", ":"))[1:-1].encode()
    body = b'{"target":"n9","rows":[' + b",".join([text] * 1000) + b"]}"
    with staying_up(own), closing(sent(own, f"/api/v1{version.path}/classify", body)) as asked:
        content = asked.getresponse().read()
    assert content.count(b'"label"') == 1_000_000, content[:500]
    last = json.loads(content[content.rindex(b'{"label"') : content.rindex(b"}]") + 1])
    assert last["probabilities"] == approx(expected[-1]["probabilities"])


@pytest.mark.faults
def test_millions_of_stored_rows_are_classified_as_csv(own, long_chain):
    version, rows, expected = long_chain
    table = "".join(",".join(row.values()) + "\n" for row in rows)
    dataset = own.api.upload(",".join(rows[0]) + "\n" + table * 2000)
    with staying_up(own):
        lines = lines_of(own, version, "classify", {"dataset": dataset, "target": "n9"})
        labels = [line[: line.index(b",")] for line in lines][1:]
    assert labels == [f'"{result["label"]}"'.encode() for result in expected] * 2000
