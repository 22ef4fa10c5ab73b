"""HEAD, `Allow`, and headers that are repeated, lists, or quoted."""

import asyncio
import json
import re
import sqlite3
from contextlib import closing

import pytest

from app.http.headers import members, preferred_wait
from app.http.plain_requests import PlainRequests
from tests.app.examples import A_TO_B, AB, CANDIES, ENDLESS, STUDENT
from tests.app.service import new_name, ok, refused, until
from tests.app.sockets import Wires, figure, head, until_figure
from tests.app.telemetry import lines
from tests.app.watching import cancelled


@pytest.fixture(scope="module")
def version(api):
    return api.imported(STUDENT)


@pytest.fixture(scope="module")
def paths(api, version):
    """The methods of every documented path, with real names in it."""
    dataset = api.upload(AB)
    ids = {
        "datasets": dataset,
        "graphs": ok(api.post("/graphs", json=A_TO_B), 201)["id"],
        "jobs": ok(api.submit(dataset, "mle", wait=60, graph=A_TO_B), 202)["id"],
    }

    def real(path):
        path = re.sub(r"(\w+)/{id}", lambda found: f"{found[1]}/{ids[found[1]]}", path)
        path = path.replace("{name}", version["model"]).replace("{node}", "G")
        return re.sub("{.*?}", "1", path)

    documented = {
        real(path): set(map(str.upper, ops)) for path, ops in api.openapi["paths"].items()
    }
    return documented | {
        path: {"GET"} for path in ("/", "/docs", "/openapi.json", "/static/icon.svg")
    }


def test_head_is_get_without_the_body(service, paths):
    with Wires(service) as wire:
        client = wire()  # One for all, so that a stray body would spoil the next answer.
        for path in (path for path, methods in paths.items() if "GET" in methods):
            client.send(head("HEAD", path) + head("GET", path))
            headed, got = client.answer("HEAD"), client.answer()
            assert headed.status == got.status != 405, path
            for name in ("Content-Type", "ETag"):
                assert headed.headers[name] == got.headers[name], path
        client.send(head("HEAD", "/openapi.json") + head("GET", "/openapi.json"))
        assert int(client.answer("HEAD").headers["Content-Length"]) == len(client.answer().content)
    assert figure(service, "dagfit_http_requests_total", "HEAD", "/api/v1/jobs", "200")


def test_head_does_not_follow_a_stream(api, service):
    job = ok(api.submit(api.upload(CANDIES), "em", **ENDLESS), 202)
    with Wires(service) as wire:
        client = wire(head("HEAD", f"/api/v1/jobs/{job['id']}/events") + head("GET", "/healthz"))
        assert client.answer("HEAD").status == client.answer().status == 200
        until_figure(service, 0, "dagfit_job_waiters")
    cancelled(api, job)


def test_allow_names_every_method_of_the_path(api, paths):
    for path, methods in paths.items():
        answer = api.request("TRACE", api.root + path)
        assert answer.status_code == 405, path
        expected = methods | {"HEAD"} if "GET" in methods else methods
        assert set(answer.headers["Allow"].split(", ")) == expected, path


@pytest.mark.parametrize(
    ("prefer", "seconds"),
    [
        ("wait=5", 5),
        ('respond-async, WAIT = "2.5"', 2.5),
        ("respond-async; wait=3", 3),
        ("wait=1, wait=9", 1),
        ('note="a, wait=9", wait=4;x=y', 4),
        (r'note="\", wait=9"', None),
        ("no-wait=9", None),
        ("wait=-1", None),
        ("wait", None),
        ("", None),
    ],
)
def test_the_forms_of_prefer(prefer, seconds):
    assert preferred_wait(prefer) == seconds


def test_a_list_keeps_what_is_quoted_whole():
    assert members('W/"a,*,b" ,, "c"') == ['W/"a,*,b"', '"c"']


def test_a_list_may_come_as_several_headers(api, version):
    body = {"model": new_name(), "dataset": api.upload(AB), "method": "mle", "graph": A_TO_B}
    prefer = [("Prefer", "respond-async"), ("Prefer", "wait=60"), ("Prefer", "return=minimal")]
    answer = api.post("/jobs", json=body, headers=prefer)
    assert ok(answer, 202)["state"] == "succeeded"
    assert answer.headers["Preference-Applied"] == "wait=60"

    accept = [("Accept", "application/json;q=0.1"), ("Accept", "text/csv")]
    table = api.get(f"{version.path}/cpds", headers=accept)
    assert table.headers["Content-Type"].startswith("text/csv")
    held = [("If-None-Match", '"other"'), ("If-None-Match", f"W/{table.headers['ETag']}")]
    assert api.get(f"{version.path}/cpds", headers=accept + held).status_code == 304
    assert api.get(version.path, headers={"If-None-Match": '"a,*,b"'}).status_code == 200


@pytest.mark.parametrize("name", ["Idempotency-Key", "Authorization", "Content-Type", "Origin"])
def test_a_header_of_one_value_may_not_come_with_two(api, name):
    answer = api.post("/graphs", json=A_TO_B, headers=[(name, api.root), (name, "other")])
    assert refused(answer, name, status=400) == "repeated_header"
    ok(api.post("/graphs", json=A_TO_B, headers=[(name, api.root)] * 2), 201)


def graph_under(api, key):
    return ok(api.post("/graphs", json=A_TO_B, headers={"Idempotency-Key": key}), 201)["id"]


def test_a_quoted_idempotency_key_is_the_same_key(api):
    key = new_name()
    assert graph_under(api, f'"{key}"') == graph_under(api, key) != graph_under(api, f'"{key}2"')
    assert graph_under(api, f'{key}"\\') == graph_under(api, f'"{key}\\"\\\\"')


def test_a_key_that_was_stored_with_its_quotes_is_still_found(api, service):
    if service.database_url:
        pytest.skip("It writes to the SQLite file.")
    first = graph_under(api, key := new_name())
    file = service.folder / "data" / "dagfit.sqlite"
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE idempotency_keys SET key = ? WHERE key = ?", (f'"{key}"', key))
    assert graph_under(api, f'"{key}"') == first


def test_a_job_too_large_for_the_apis_process_is_waited_for_all_the_same(api, service):
    body = {"model": new_name(), "dataset": api.upload(AB), "method": "mle", "graph": A_TO_B}
    headers = {"Prefer": "wait=60", "X-Request-ID": (id := new_name())}
    answer = api.post("/jobs", content=json.dumps(body) + " " * 100_000, headers=headers)
    job = ok(answer, 202)
    assert job["state"] == "succeeded"
    assert ok(api.get(api.root + answer.headers["Location"])) == job
    assert until(lambda: lines(service, request_id=id, job_id=job["id"]))
    assert until(lambda: lines(service, request_id=id, route="/api/v1/jobs", status=202))
    mistaken = json.dumps(body | {"dataset": "none"}) + " " * 100_000
    refused(api.post("/jobs", content=mistaken, headers=headers), "none")


def test_a_long_forwarded_address_or_path_makes_no_long_line(api, service):
    headers = {"X-Forwarded-For": "a" * 20_000, "X-Request-ID": (id := new_name())}
    api.get("/" + "b" * 20_000, headers=headers)
    [line] = until(lambda: lines(service, request_id=id))
    assert len(json.dumps(line)) < 1000


def test_the_document_names_the_statuses_of_the_limits(api):
    def statuses(method, path):
        answers = api.openapi["paths"][f"/api/v1{path}"][method]["responses"]
        return {int(status) for status in answers if status.isdecimal() and status >= "400"}

    assert statuses("get", "/session") == {408, 414, 431, 503}
    assert statuses("post", "/session") == {408, 413, 414, 431, 503}
    assert statuses("post", "/compare") == {408, 413, 414, 431, 503, 504}


@pytest.mark.parametrize(
    ("method", "status", "length", "sent"),
    [
        ("GET", 200, b"4", [(b"ab", True), (b"cd", False)]),
        ("GET", 200, None, [(b"ab", True), (b"cd", True), (b"", False)]),
        ("HEAD", 200, b"4", [(b"", False)]),
        ("DELETE", 204, None, [(b"", False)]),
    ],
)
def test_an_answer_ends_with_its_last_byte(method, status, length, sent):
    """Or a large request that follows at once would be dropped, as one that was pipelined."""
    messages = []

    async def app(scope, receive, send):
        headers = [(b"content-length", length)] if length else []
        await send({"type": "http.response.start", "status": status, "headers": headers})
        for body in (b"ab", b"cd", b""):
            await send({"type": "http.response.body", "body": body, "more_body": bool(body)})

    async def keep(message):
        messages.append(message)

    asyncio.run(PlainRequests(app)({"type": "http", "method": method, "headers": []}, None, keep))
    assert [(own["body"], own.get("more_body", False)) for own in messages[1:]] == sent
