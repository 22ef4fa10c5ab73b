"""Heads, bodies and answers that are too large or too slow, and more connections than fit."""

import json
import select
import sys
import time
from contextlib import suppress
from http.client import IncompleteRead

import httpx
import pytest

from app.access import keys
from app.access.scopes import Scope
from app.db.store import Store
from app.settings import Settings
from tests.app.examples import A_TO_B, AB, CANDIES, ENDLESS, STUDENT
from tests.app.pressure import staying_up
from tests.app.service import Service, Worker, new_name, ok, refused, until
from tests.app.sockets import Wires, figure, head, until_figure
from tests.app.telemetry import lines
from tests.app.watching import cancelled

MIB = 2**20
CONNECTIONS = 32
SCRIPT = "/swagger/swagger-ui-bundle.js"
"""Over a megabyte, which needs no key."""
SHORT_TIMES = {"max_head_seconds": 1, "max_idle_seconds": 2, "max_linger_seconds": 1}


def database_of(service):
    return Store.of(Settings(data_dir=service.folder / "data")).database


def with_key(service):
    service.key = new_key(service, Scope.ADMIN)
    service.bearer = f"Authorization: Bearer {service.key}"
    service.api.headers["Authorization"] = f"Bearer {service.key}"
    until(lambda: httpx.get(f"{service.url}/metrics", trust_env=False).status_code == 401)
    return service


def new_key(service, scope):
    return keys.create(database_of(service), scope)


def up(service):
    return staying_up(service, {"Authorization": f"Bearer {service.key}"})


@pytest.fixture(scope="module")
def hasty(tmp_path_factory):
    """It has little patience."""
    with Service(tmp_path_factory.mktemp("hasty"), max_stall_seconds=2, **SHORT_TIMES) as running:
        running.api.headers["Connection"] = "close"
        yield with_key(running)
    assert "Traceback" not in running.log, running.log


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    """It has little room, and no clock ends a connection within a test."""
    limits = {"max_connections": CONNECTIONS, "max_unsent_bytes": 4 * MIB, "max_head_seconds": 60}
    with Service(tmp_path_factory.mktemp("narrow"), **limits) as running:
        running.api.headers["Connection"] = "close"
        yield with_key(running)
    assert "Traceback" not in running.log, running.log


@pytest.fixture
def wire(hasty):
    with Wires(hasty) as wires:
        yield wires


@pytest.fixture
def crowd(narrow):
    with Wires(narrow) as wires:
        yield wires


@pytest.fixture(scope="module")
def endless(narrow):
    job = ok(narrow.api.submit(narrow.api.upload(CANDIES), "em", **ENDLESS), 202)
    yield job
    cancelled(narrow.api, job)


def cuts(service, reason):
    return figure(service, "dagfit_connections_cut_total", reason)


def test_a_header_of_60_megabytes_is_refused_long_before_its_end(hasty, wire):
    with up(hasty):
        client = wire(b"GET /healthz HTTP/1.1\r\nX-Long: " + b"a" * 100_000)
        problem = client.problem(431)
        with suppress(ConnectionError):
            client.send(b"a" * 60_000_000 + b"\r\n\r\n")
        assert client.rest() == b""
    assert (problem["code"], problem["option"]) == ("headers_too_large", "max_header_bytes")
    [line] = until(lambda: lines(hasty, request_id=problem["id"]))
    assert line["message"] == "GET /healthz 431"


def test_heads_pass_up_to_each_limit_and_no_further(wire):
    def url(size):
        return head("GET", "/healthz?".ljust(size, "a"))

    def headers(size):
        return head("GET", "/healthz", "X: ".ljust(size - len("Host: localhost\r\n\r\n"), "a"))

    def many(count):
        return head("GET", "/healthz", *["X: a"] * (count - 1))

    for request, limit, status, code in (
        (url, 65_535, 414, "url_too_long"),
        (headers, 32_768, 431, "headers_too_large"),
        (many, 100, 431, "too_many_headers"),
    ):
        assert wire(request(limit)).answer().status == 200
        assert wire(request(limit + 1)).problem(status)["code"] == code


@pytest.mark.parametrize(
    "sent",
    [
        b"\x16\x03\x01\x02\x00\x01",
        b"GET /healthz HTTP/1.1\nHost: localhost\n\n",
        b"GET /\xff\x1b HTTP/1.1\r\n\r\n",
        head("POST", "/api/v1/session", "Content-Length: 1", "Content-Length: 2"),
        head("POST", "/api/v1/session", "Transfer-Encoding: chunked") + b"zz\r\n",
    ],
)
def test_what_is_not_http_is_a_problem_too(wire, sent):
    assert wire(sent).problem(400)["code"] == "invalid_http"


def test_the_inference_protocol_keeps_its_own_shape(wire):
    answer = wire(head("GET", "/v2", "X: " + "a" * 40_000)).answer()
    assert (answer.status, set(json.loads(answer.content))) == (431, {"error", "code"})


def test_half_sent_and_idle_connections_are_closed(hasty, wire):
    with up(hasty):
        silent, half, used = wire(), wire(b"GET /healthz HT"), wire(head("GET", "/healthz"))
        dripping = wire(b"GET /healthz HTTP/1.1\r\nX: ")
        until(lambda: dripping.send(b"a") or select.select([dripping.socket], [], [], 0)[0], 20)
        assert half.problem(408)["code"] == dripping.problem(408)["code"] == "head_too_slow"
        assert used.answer().status == 200
        assert silent.rest() == half.rest() == used.rest() == b""


def test_a_body_that_stalls_or_drips_is_a_408(hasty, wire):
    upload = head("POST", "/api/v1/datasets", hasty.bearer, "Content-Length: 9000000")
    stalled, dripping = wire(upload + b"a" * 1_000_000), wire(upload)
    until(lambda: dripping.send(b"a") or select.select([dripping.socket], [], [], 0)[0], 20)
    for client in (stalled, dripping):
        problem = client.problem(408)
        assert problem["code"] == "body_too_slow"
        [line] = until(lambda problem=problem: lines(hasty, request_id=problem["id"]))
        assert (line["status"], line["route"]) == (408, "/api/v1/datasets")


def test_a_slow_upload_may_take_longer_than_every_limit(hasty, wire):
    piece, pieces = b"a,x\nb,y\n" * 100, 40
    length = f"Content-Length: {4 + len(piece) * pieces}"
    client = wire(head("POST", "/api/v1/datasets", hasty.bearer, length) + b"A,B\n")
    for _ in range(pieces):
        time.sleep(0.1)
        client.send(piece)
    assert json.loads(client.answer().content)["rows"] == 200 * pieces


def test_a_sign_in_of_250_megabytes_is_refused_unread(hasty, wire):
    def body():
        yield b"["
        yield from [b"{}," * 333_333] * 250

    with up(hasty):
        for headers in ({}, {"Content-Length": str(1 + 250 * 999_999)}):
            url = f"{hasty.url}/api/v1/session"
            answer = httpx.post(url, content=body(), headers=headers, trust_env=False, timeout=30)
            assert refused(answer, "max_fields_bytes", status=413) == "body_too_large"


def test_a_refused_body_is_not_read_for_ever_and_its_client_is_told(hasty):
    def without_end():
        while True:
            time.sleep(0.005)
            yield b"a" * 2**16

    url = f"{hasty.url}/api/v1/datasets"
    answer = httpx.post(url, content=without_end(), trust_env=False, timeout=30)
    assert refused(answer, status=401) == "key_required"
    assert answer.headers["Connection"] == "close"


def test_a_client_that_reads_only_after_sending_gets_its_refusal(crowd):
    client = crowd(head("POST", "/api/v1/datasets", f"Content-Length: {30 * MIB}"))
    client.send(bytes(30 * MIB))
    assert client.problem(401)["code"] == "key_required"


def test_a_body_is_asked_for_only_with_a_key(hasty, wire):
    expecting = "Expect: 100-continue", f"Content-Length: {len(AB)}"
    assert wire(head("POST", "/api/v1/datasets", *expecting)).rest().startswith(b"HTTP/1.1 401")
    client = wire(head("POST", "/api/v1/datasets", hasty.bearer, *expecting))
    assert client.socket.recv(100).startswith(b"HTTP/1.1 100")
    client.send(AB.encode())
    answer = client.answer()
    assert (answer.status, answer.will_close) == (201, False)


def test_a_connection_outlives_a_small_refused_body(wire):
    client = wire(head("POST", "/api/v1/graphs", "Content-Length: 2"))
    client.problem(401)
    client.send(b"{}" + head("GET", "/healthz"))
    assert client.answer().status == 200


def test_trailers_are_bounded_and_are_no_headers(hasty, wire):
    start = head("POST", "/api/v1/graphs", "Transfer-Encoding: chunked") + b"2\r\n{}\r\n0\r\n"
    assert wire(start + f"{hasty.bearer}\r\n\r\n".encode()).problem(401)
    start = start.replace(b"graphs", b"session")
    assert wire(start + b"X: " + b"a" * 2 * MIB).problem(431)


@pytest.mark.parametrize("piece", [1, 7, 10_000])
def test_requests_sent_ahead_are_answered_in_order_however_they_are_cut(hasty, wire, piece):
    graph = json.dumps(A_TO_B).encode() + b"\r\n\r\n"
    post = head("POST", "/api/v1/graphs", hasty.bearer, f"Content-Length: {len(graph)}") + graph
    sent = post + b"\r\n" + head("GET", "/api/v1/jobs") + post + head("GET", "/healthz")
    client = wire()
    for at in range(0, len(sent), piece):
        client.send(sent[at : at + piece])
    assert [client.answer().status for _ in range(4)] == [201, 401, 201, 200]


def test_too_many_requests_sent_ahead_end_the_connection(wire):
    client = wire(head("GET", "/healthz") * 20_000)
    assert 1 <= client.rest().count(b"HTTP/1.1 200") < 2000


def test_a_request_that_offers_an_upgrade_keeps_its_body(hasty, wire):
    offer = "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", f"Content-Length: {len(AB)}"
    client = wire(head("POST", "/api/v1/datasets", hasty.bearer, *offer) + AB.encode())
    assert json.loads(client.answer().content)["rows"] == 5


def test_an_answer_that_is_not_read_is_broken_off_and_frees_its_process(hasty, wire):
    path, id = f"/api/v1{hasty.api.imported(STUDENT).path}/sample", new_name()
    body = b'{"n": 1000000}'
    headers = "Accept: text/csv", f"Content-Length: {len(body)}", f"X-Request-ID: {id}"
    answer = wire(head("POST", path, hasty.bearer, *headers) + body, small_window=True).begun()
    assert answer.status == 200
    assert figure(hasty, "dagfit_costly_requests", "running") == 1
    assert figure(hasty, "dagfit_request_memory_bytes") > 0
    [line] = until(lambda: lines(hasty, request_id=id, logger="dagfit.requests"), 20)
    assert (line["status"], line["broken_off"]) == (408, True)
    assert figure(hasty, "dagfit_costly_requests", "running") == 0
    assert figure(hasty, "dagfit_request_memory_bytes") == 0
    with pytest.raises((IncompleteRead, ConnectionResetError)):
        answer.read()


def test_a_slow_reader_gets_its_whole_answer(wire):
    answer, size = wire(head("GET", SCRIPT), small_window=True).begun(), 0
    while piece := answer.read(2**15):
        size += len(piece)
        time.sleep(0.08)
    assert size == int(answer.headers["Content-Length"]) > MIB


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
    assert lines(narrow, route="/api/v1/jobs/{id}", status=499)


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


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on open files.")
def test_a_workers_port_has_the_limits_and_stays_within_its_open_files(tmp_path):
    limited = (
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (100, 320)); "
        "from app.cli import cli; cli()"
    )
    script = tmp_path / "limited.py"
    script.write_text(f"if __name__ == '__main__': {limited}")
    command = [sys.executable, script]
    with Worker(tmp_path, command=command, **SHORT_TIMES) as worker, Wires(worker) as wire:
        assert "max_connections is 32" in worker.log
        assert wire(head("GET", "/healthz", "X: " + "a" * 40_000)).problem(431)
        for _ in range(400):
            half = wire(b"GET /healthz HT")
        assert worker.is_ready()
        assert half.problem(408)
        assert cuts(worker, "no_room") > 0
