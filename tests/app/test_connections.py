"""Heads, bodies and answers that are too large or too slow."""

import json
import select
import sys
import time
from contextlib import suppress
from http.client import IncompleteRead

import httpx
import pytest

from tests.app.examples import A_TO_B, AB, STUDENT
from tests.app.guarded import up, with_key
from tests.app.service import Service, Worker, new_name, refused, until
from tests.app.sockets import SCRIPT, Wires, cuts, figure, head
from tests.app.telemetry import lines

MIB = 2**20
SHORT_TIMES = {"max_head_seconds": 1, "max_idle_seconds": 2, "max_linger_seconds": 1}


@pytest.fixture(scope="module")
def hasty(tmp_path_factory):
    """It has little patience."""
    with Service(tmp_path_factory.mktemp("hasty"), max_stall_seconds=2, **SHORT_TIMES) as running:
        running.api.headers["Connection"] = "close"
        yield with_key(running)
    assert "Traceback" not in running.log, running.log


@pytest.fixture
def wire(hasty):
    with Wires(hasty) as wires:
        yield wires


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
