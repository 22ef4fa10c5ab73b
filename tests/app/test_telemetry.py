"""Request ids, the log and the metrics."""

import pytest
from starlette.testclient import TestClient

from app.main import create_app
from app.settings import Settings
from tests.app.examples import A_TO_B, AB
from tests.app.service import new_name, ok, refused, until
from tests.app.telemetry import lines, samples

pytestmark = pytest.mark.storage


def test_the_log_leads_from_a_request_to_its_jobs_end(api, service):
    body = {"model": new_name(), "dataset": api.upload(AB), "method": "mle", "graph": A_TO_B}
    answer = api.post("/jobs", json=body, headers={"Prefer": "wait=60"})
    request, job = answer.headers["X-Request-ID"], ok(answer, 202)["id"]
    [answered] = until(lambda: lines(service, request_id=request, status=202))
    assert (answered["route"], answered["message"]) == ("/api/v1/jobs", "POST /api/v1/jobs 202")
    assert lines(service, request_id=request, job_id=job)
    [ended] = until(lambda: lines(service, job_id=job, outcome="succeeded"))
    assert (ended["model"], ended["attempt"], ended["level"]) == (body["model"], 1, "info")


def test_a_callers_request_id_is_kept_if_it_is_plain(api, service):
    for sent, kept in ((new_name(), True), ('a "b"', False), ("x" * 200, False)):
        answer = api.get("/models/a%0Ab?secret=1", headers={"X-Request-ID": sent})
        id = answer.headers["X-Request-ID"]
        assert (id == sent) == kept
    [line] = until(lambda: lines(service, request_id=id))
    assert line["message"].startswith("GET /api/v1/models/a%0Ab 4")


def test_metrics_count_requests_and_jobs(api):
    before = samples(api, api.root)
    api.fit(api.upload(AB), "mle", graph=A_TO_B)
    runs = "dagfit_job_duration_seconds_count", "mle", "succeeded"
    after = until(
        lambda: (now := samples(api, api.root)).get(runs, 0) > before.get(runs, 0) and now
    )
    uploads = "POST", "/api/v1/datasets"
    for name in (
        ("dagfit_http_requests_total", *uploads, "201"),
        ("dagfit_http_request_duration_seconds_count", *uploads),
        ("dagfit_http_request_duration_seconds_bucket", "60.0", *uploads),
    ):
        assert after[name] == before.get(name, 0) + 1, name
    assert after["dagfit_jobs", "succeeded"] > before["dagfit_jobs", "succeeded"]
    assert after["dagfit_database_up",] == after["dagfit_workers",] == 1


def test_no_request_adds_a_label_of_its_own(api):
    def ask(word):
        for path in (f"/{word}", f"/models/{word}", f"/models/{word}/versions/{word}/cpds/{word}"):
            api.get(path)
        api.post(f"/models/{word}/versions/1/classify", json={"rows": [{}]})
        api.get(f"{api.root}/static/{word}")
        return {name for name in samples(api, api.root) if name[0].startswith("dagfit_http")}

    ask(new_name())
    assert ask(new_name()) == ask(new_name())


def test_a_failure_is_a_problem_with_an_id_and_is_counted(tmp_path, caplog):
    app = create_app(Settings(data_dir=tmp_path))
    app.get("/broken")(lambda: 1 / 0)
    client = TestClient(app, "http://localhost", client=("127.0.0.1", 1))
    answer = client.get("/broken")
    assert refused(answer, "log", status=500) == "internal_error"
    assert answer.headers["X-Request-ID"]
    assert "ZeroDivisionError" in caplog.text
    client.request("BREW", "/broken")
    counted = samples(client)
    assert counted["dagfit_http_requests_total", "GET", "/broken", "500"] == 1
    assert not [name for name in counted if "BREW" in name]
