"""Bodies that would multiply as they are read, and large honest ones, against a real service."""

import gzip
import io
import json
import re
import struct
from contextlib import closing, suppress

import numpy as np
import pyarrow.csv
import pytest

from app.access import keys
from app.access.scopes import Scope
from app.db.store import Store
from app.settings import Settings
from tests.app.examples import STUDENT
from tests.app.pressure import sent, staying_up
from tests.app.service import Service, until

pytestmark = pytest.mark.faults

EMPTY_OBJECTS = 83_000_000
"""They take 250 MB as text, and 6 GB as Python's values."""


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A service that needs a key, which its client has."""
    folder = tmp_path_factory.mktemp("bodies")
    with Service(folder, None, request_memory_bytes=768 * 2**20) as service:
        database = Store.of(Settings(data_dir=folder / "data")).database
        service.key = {"Authorization": f"Bearer {keys.create(database, Scope.ADMIN)}"}
        service.api.headers.update(service.key)
        until(lambda: answer(service, "/api/v1/models", method="GET", key=False)[0] == 401)
        yield service
    assert "Traceback" not in service.log, service.log


@pytest.fixture(scope="module")
def student(guarded):
    return guarded.api.imported(STUDENT)


def answer(service, path, body=b"", method="POST", key=True, headers=()):
    """The status and the content. A refusal may come before all of the body has been sent."""
    headers = dict(headers) | (service.key if key else {}) | {"Content-Length": str(len(body))}
    with closing(sent(service, path, b"", method, headers)) as connection:
        with suppress(ConnectionError):
            connection.send(body)
        response = connection.getresponse()
        return response.status, response.read()


def refusal(*request, **more):
    status, content = answer(*request, **more)
    problem = json.loads(content)
    return status, problem["code"], problem.get("detail") or problem["error"]


def array_of(item, times):
    return b"".join([b"[", (item + b",") * (times - 1), item, b"]"])


def test_a_sign_in_without_a_key_takes_no_large_body(guarded):
    with staying_up(guarded, guarded.key):
        body = array_of(b"{}", EMPTY_OBJECTS)
        status, code, detail = refusal(guarded, "/api/v1/session", body, key=False)
    assert (status, code) == (413, "body_too_large")
    assert "max_fields_bytes" in detail


def json_routes(service, version):
    for route, operations in service.api.openapi["paths"].items():
        for method, about in operations.items():
            takes = about.get("requestBody", {}).get("content", {})
            # A dataset is a file, whatever it is written in.
            if "application/json" in takes and not route.endswith("/datasets"):
                path = route.replace("{name}", version["model"]).replace("{ref}", "1")
                yield method.upper(), re.sub("{.*?}", "some", path)


def test_no_route_parses_what_would_not_fit(guarded, student):
    routes = list(json_routes(guarded, student))
    assert len(routes) >= 19
    # A tenth is still too much for one request, and keeps the test short.
    body = array_of(b"{}", EMPTY_OBJECTS // 10)
    with staying_up(guarded, guarded.key):
        for method, path in routes:
            assert refusal(guarded, path, body, method, key=False)[0] in (401, 413), path
            status, _, detail = refusal(guarded, path, body, method)
            assert status == 413, (path, detail)
            assert re.search("request_memory_bytes|max_fields_bytes", detail), (path, detail)


@pytest.mark.parametrize(
    ("around", "setting"),
    [
        (b"%b", "request_memory_bytes"),
        (b'{"rows": %b}', "max_request_rows"),
        (b'{"rows": [{"D": %b}]}', "request_memory_bytes"),
        (b'{"rows": [], "costs": %b}', "request_memory_bytes"),
    ],
)
def test_a_full_body_of_empty_objects_is_refused_wherever_they_are(
    guarded, student, around, setting
):
    body = around % array_of(b"{}", EMPTY_OBJECTS)
    with staying_up(guarded, guarded.key):
        status, _, detail = refusal(guarded, f"/api/v1{student.path}/classify", body)
    assert status == 413
    assert setting in detail


@pytest.mark.parametrize(
    ("around", "status", "words"),
    [
        (b"%b", 413, "request_memory_bytes"),
        (b'{"inputs": [{"name": "D", "datatype": "BYTES", "shape": [9], "data": %b}]}', 400, "9 v"),
    ],
)
def test_a_compressed_body_is_held_to_the_same_bounds(guarded, student, around, status, words):
    body = gzip.compress(around % array_of(b"{}", EMPTY_OBJECTS), 4)
    assert len(body) < 300_000
    path, zipped = f"/v2/models/{student['model']}/infer?target=I", {"Content-Encoding": "gzip"}
    with staying_up(guarded, guarded.key):
        found, _, detail = refusal(guarded, path, body, headers=zipped)
    assert found == status
    assert words in detail


def test_a_million_bad_items_get_a_short_refusal(guarded, student):
    unknown = json.dumps({f"f{number}": 0 for number in range(1_000_000)}).encode()
    bodies = {
        f"{student.path}/query": b'{"targets": %b}' % array_of(b"null", 1_000_000),
        f"{student.path}/mpe": unknown,
        "/graphs": b'{"edges": %b}' % array_of(b"[]", 1_000_000),
    }
    with staying_up(guarded, guarded.key):
        for path, body in bodies.items():
            status, code, detail = refusal(guarded, f"/api/v1{path}", body)
            assert (status, code) == (422, "invalid_request")
            assert len(detail) < 1000


FEATURES = [f"feature{number:02}" for number in range(14)]


@pytest.fixture(scope="module")
def naive(guarded):
    """Each feature doubles the odds of Y if it is true, and halves them if it is false."""
    rows = {"yes": [2 / 3, 1 / 3], "no": [1 / 3, 2 / 3]}
    lines = ["network n {} variable Y { type discrete [2] { yes, no }; }"]
    lines.append("probability (Y) { table 0.5, 0.5; }")
    for name in FEATURES:
        lines.append(f"variable {name} {{ type discrete [2] {{ true, false }}; }}")
        table = " ".join(f"({state}) {p[0]}, {p[1]};" for state, p in rows.items())
        lines.append(f"probability ({name} | Y) {{ {table} }}")
    return guarded.api.imported("\n".join(lines))


def cells_and_chances(rows):
    cells = np.random.default_rng(0).random((rows, len(FEATURES))) < 0.5
    odds = 2.0 ** (2 * cells.sum(1) - len(FEATURES))
    return cells, odds / (1 + odds)


def test_the_most_rows_in_the_largest_body_are_classified(guarded, naive):
    cells, chances = cells_and_chances(1000)
    rows = [dict(zip(FEATURES, row, strict=True)) for row in cells.tolist()]
    some = json.dumps(rows, separators=(",", ":")).encode()[1:-1]
    body = b'{"target": "Y", "rows": %b}' % array_of(some, 1000)
    assert 240e6 < len(body) < 256 * 2**20
    with staying_up(guarded, guarded.key):
        path = f"/api/v1{naive.path}/classify"
        status, content = answer(guarded, path, body, headers={"Accept": "text/csv"})
    assert status == 200, content
    found = pyarrow.csv.read_csv(io.BytesIO(content))["p(yes)"].to_numpy()
    np.testing.assert_allclose(found, np.tile(chances, 1000), rtol=1e-6)


def test_the_most_rows_as_tensors_are_classified(guarded, naive):
    cells, chances = cells_and_chances(rows := 1_000_000)
    texts = [struct.pack("<I", len(text)) + text for text in (b"false", b"true")]
    inputs, binary = [], []
    for at, (name, column) in enumerate(zip(FEATURES, cells.T, strict=True)):
        inputs.append({"name": name, "shape": [rows], "datatype": "BOOL" if at % 3 else "BYTES"})
        if at % 3 == 1:
            inputs[-1]["data"] = column.tolist()
        else:
            strings = map(texts.__getitem__, column.tolist())
            binary.append(column.tobytes() if at % 3 else b"".join(strings))
            inputs[-1]["parameters"] = {"binary_data_size": len(binary[-1])}
    outputs = [{"name": "probabilities", "parameters": {"binary_data": True}}]
    head = json.dumps({"inputs": inputs, "outputs": outputs}).encode()
    with staying_up(guarded, guarded.key):
        status, content = answer(
            guarded,
            f"/v2/models/{naive['model']}/infer?target=Y",
            b"".join([head, *binary]),
            headers={"Inference-Header-Content-Length": str(len(head))},
        )
    assert status == 200, content
    np.testing.assert_allclose(np.frombuffer(content[-16 * rows :])[::2], chances, rtol=1e-6)
