"""More connections, waiters and unread answers than fit, and keys revoked while in use."""

import time
from http.client import IncompleteRead

import httpx
import pytest

from app.access import keys
from app.access.scopes import Scope
from tests.app.examples import A_TO_B, AB, CANDIES, ENDLESS, STUDENT
from tests.app.guarded import database_of, new_key, up, with_key
from tests.app.service import Service, ok, refused, until
from tests.app.sockets import SCRIPT, Wires, cuts, figure, head, until_figure
from tests.app.telemetry import lines
from tests.app.watching import cancelled

MIB = 2**20
CONNECTIONS = 32


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    """It has little room, and no clock ends a connection within a test."""
    limits = {"max_connections": CONNECTIONS, "max_unsent_bytes": 4 * MIB, "max_head_seconds": 60}
    with Service(tmp_path_factory.mktemp("narrow"), **limits) as running:
        running.api.headers["Connection"] = "close"
        yield with_key(running)
    assert "Traceback" not in running.log, running.log


@pytest.fixture
def crowd(narrow):
    with Wires(narrow) as wires:
        yield wires


@pytest.fixture(scope="module")
def endless(narrow):
    job = ok(narrow.api.submit(narrow.api.upload(CANDIES), "em", **ENDLESS), 202)
    yield job
    cancelled(narrow.api, job)


def test_a_client_that_reads_only_after_sending_gets_its_refusal(crowd):
    client = crowd(head("POST", "/api/v1/datasets", f"Content-Length: {30 * MIB}"))
    client.send(bytes(30 * MIB))
    assert client.problem(401)["code"] == "key_required"


def test_unread_answers_share_a_limit(narrow, crowd):
    for _ in range(20):
        assert crowd(head("GET", SCRIPT), small_window=True).begun().status == 200
        assert figure(narrow, "dagfit_unsent_bytes") <= 8 * MIB
    until(lambda: MIB < figure(narrow, "dagfit_unsent_bytes") <= 4 * MIB, 20)
    assert cuts(narrow, "answer_unread") >= 16
    crowd.close()
    until_figure(narrow, 0, "dagfit_unsent_bytes")


@pytest.mark.parametrize(
    "sent",
    [b"", b"GET /healthz HT", head("POST", "/api/v1/session", "Content-Length: 100") + b"{"],
    ids=["silent", "half a head", "half a body"],
)
def test_a_crowd_keeps_out_neither_a_client_nor_an_upload_under_way(narrow, crowd, sent):
    upload = crowd(head("POST", "/api/v1/datasets", narrow.bearer, f"Content-Length: {len(AB)}"))
    with up(narrow) as watch:
        for _ in range(5 * CONNECTIONS):
            crowd(sent)
            time.sleep(0.005)
        before = watch.answered
        until(lambda: watch.failures or watch.answered > before + 1)
        assert figure(narrow, "dagfit_connections") <= CONNECTIONS
    upload.send(AB.encode())
    assert upload.answer().status == 201


def test_past_the_limit_a_request_is_a_503_and_probes_are_answered(narrow, crowd, endless):
    path = f"/api/v1/jobs/{endless['id']}"
    for _ in range(CONNECTIONS // 2):
        assert crowd(head("GET", f"{path}/events", narrow.bearer)).begun().status == 200
    upload = head("POST", "/api/v1/datasets", narrow.bearer, f"Content-Length: {MIB}")
    uploads = [crowd(upload) for _ in range(CONNECTIONS * 3 // 8)]

    def refusal():
        for client in uploads:
            client.send(b"a" * 2000)
        answer = narrow.api.get("/models")
        return answer.status_code == 503 and answer

    answer = until(refusal, 5)
    assert refused(answer, "max_connections", status=503) == "busy"
    assert answer.headers["Retry-After"]
    assert narrow.is_ready()
    until(lambda: narrow.api.get("/models").status_code == 200, 20)  # An upload has stalled by now.


def test_those_who_wait_for_jobs_are_bounded_and_a_refusal_stores_none(narrow, crowd, endless):
    path, api = f"/jobs/{endless['id']}", narrow.api
    until_figure(narrow, 0, "dagfit_job_waiters")
    ended = api.fit(api.upload(AB), "mle", graph=A_TO_B)["lineage"]["job"]
    for _ in range(CONNECTIONS // 2):
        crowd(head("GET", f"/api/v1{path}", narrow.bearer, "Prefer: wait=600"))
    until_figure(narrow, CONNECTIONS // 2, "dagfit_job_waiters")
    for answer in (
        api.get(path, headers={"Prefer": "wait=600"}),
        api.get(f"{path}/events"),
        api.submit(endless["dataset"], "em", wait=600, model="refused", **ENDLESS),
    ):
        assert refused(answer, "max_connections", status=503) == "busy"
    assert ok(api.get("/jobs", params={"model": "refused"}))["items"] == []
    assert ok(api.get(path)) and api.ended({"id": ended})
    crowd.close()
    until_figure(narrow, 0, "dagfit_job_waiters")
    until(lambda: lines(narrow, route="/api/v1/jobs/{id}", status=499))


def test_what_a_key_has_under_way_ends_when_it_is_revoked(narrow, crowd, endless):
    key, path = new_key(narrow, Scope.WRITE), f"/api/v1/jobs/{endless['id']}"
    bearer, body = f"Authorization: Bearer {key}", b'{"n": 1000000}'
    sample = f"/api/v1{narrow.api.imported(STUDENT).path}/sample"
    csv = head("POST", sample, bearer, "Accept: text/csv", f"Content-Length: {len(body)}") + body
    rows = crowd(csv, small_window=True).begun()
    upload = crowd(head("POST", "/api/v1/datasets", bearer, f"Content-Length: {len(AB)}"))
    events = crowd(head("GET", f"{path}/events", bearer)).begun()
    others = crowd(head("GET", f"{path}/events", narrow.bearer)).begun()
    wait = crowd(head("GET", path, bearer, "Prefer: wait=600"))
    until_figure(narrow, 3, "dagfit_job_waiters")
    assert rows.status == events.status == others.status == 200

    keys.revoke(database_of(narrow), key)
    assert wait.problem(401)["code"] == "invalid_key"
    assert events.read().startswith(b"data: ")
    upload.send(AB.encode())
    assert upload.problem(401)["code"] == "invalid_key"
    with pytest.raises(IncompleteRead):
        rows.read()
    until_figure(narrow, 1, "dagfit_job_waiters")


def test_a_stream_ends_with_its_session(narrow, crowd, endless):
    own_page = {"Origin": narrow.url, "X-Requested-With": "dagfit"}
    with httpx.Client(base_url=f"{narrow.url}/api/v1", headers=own_page, trust_env=False) as page:
        ok(page.post("/session", json={"key": narrow.key}))
        cookies = "Cookie: a=b", f"Cookie: dagfit_session={page.cookies['dagfit_session']}"
        path = f"/api/v1/jobs/{endless['id']}/events"
        events = crowd(head("GET", path, *cookies, "Cookie: c=d")).begun()
        assert events.readline().startswith(b"data: ")
        assert page.delete("/session").status_code == 204
    assert b"cancelled" not in events.read()
