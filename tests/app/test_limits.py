"""Each limit is a documented setting, and what passes one is refused by its name."""

import json
import re
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from app.main import create_app
from app.settings import Settings
from tests.app.examples import AB, ABC, STUDENT
from tests.app.service import ok, refused

MODEL = "/api/v1/models/m/versions"


@pytest.fixture
def limited(tmp_path):
    def opened(**settings):
        app = create_app(Settings(data_dir=tmp_path, **settings))
        return TestClient(app, "http://localhost", client=("127.0.0.1", 1))

    return opened


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    documented = re.findall(r"^\| `DAGFIT_(\w+)` \|[^|]+\|[^|]{10,}\|$", page, re.MULTILINE)
    assert sorted(documented) == sorted(name.upper() for name in Settings.model_fields)


@pytest.mark.parametrize(
    ("setting", "value", "route", "body", "status"),
    [
        ("max_upload_bytes", 20, "/api/v1/datasets", AB, 413),
        ("max_columns", 2, "/api/v1/datasets", ABC, 422),
        ("max_json_bytes", 20, "/api/v1/graphs", {"edges": [["A", "B"]]}, 413),
        ("max_json_bytes", 20, MODEL, STUDENT, 413),
        ("max_columns", 4, MODEL, STUDENT, 422),
        ("max_states", 2, MODEL, STUDENT, 422),
        ("max_table_cells", 11, MODEL, STUDENT, 422),
        ("max_request_rows", 2, f"{MODEL}/1/likelihood", {"rows": [{"D": "easy"}] * 3}, 413),
        ("max_inference_bytes", 8, f"{MODEL}/1/query", {"targets": ["L"], "method": "exact"}, 422),
    ],
)
def test_past_a_limit_the_answer_names_it(limited, setting, value, route, body, status):
    content = (body if isinstance(body, str) else json.dumps(body)).encode()
    ok((usual := limited()).post(MODEL, json=STUDENT), 201)
    assert usual.post(route, content=content).is_success
    client = limited(**{setting: value})
    for sent in (content, iter([content[:10], content[10:]])):  # With its length, and without.
        assert setting in ok(client.post(route, content=sent), status)["detail"].lower()


@pytest.mark.parametrize("route", ["/graphs", "/jobs", "/models/m/versions", "/compare"])
@pytest.mark.parametrize("depth", [65, 100_000])
def test_deep_json_is_refused(api, route, depth):
    answer = api.post(route, content='{"a":' * depth + "1" + "}" * depth)
    assert refused(answer, "64 levels", "max_json_depth") == "json_too_deep"


def test_the_request_rate_is_each_callers_own(limited):
    client = limited(max_requests_per_second=0.01, no_auth=True)
    ok(client.get("/api/v1/models"))
    answer = client.get("/api/v1/models")
    assert refused(answer, "max_requests_per_second", status=429) == "rate_limited"
    assert 90 < int(answer.headers["Retry-After"]) <= 100
    ok(client.get("/healthz"))
    ok(TestClient(client.app, "http://localhost", client=("192.0.2.7", 1)).get("/api/v1/models"))
