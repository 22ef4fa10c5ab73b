"""Keys, scopes, browser sessions, and what a service without keys refuses."""

import re
import sqlite3
import time
from contextlib import closing

import httpx
import pytest
from fastapi import APIRouter
from fastapi.routing import iter_route_contexts
from starlette.testclient import TestClient

from app.access import keys
from app.access.scopes import Scope
from app.main import create_app
from app.settings import Settings
from tests.app.commands import dagfit
from tests.app.service import Service, free_port, ok, refused

pytestmark = pytest.mark.storage

OWN = "http://localhost"
FROM_OWN_PAGE = {"Origin": OWN, "X-Requested-With": "dagfit"}
FOREIGN = "https://foreign.example"
GRAPH = {"edges": [["A", "B"]]}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture
def open_app(tmp_path):
    """The app in this process, with no queue: a client for it, from `address`."""

    def opened(address="127.0.0.1", url=OWN, **settings):
        app = create_app(Settings(data_dir=tmp_path, **settings))
        return TestClient(app, url, client=(address, 1), follow_redirects=False)

    return opened


def new_key(client, scope):
    return keys.create(client.app.state.store.database, Scope(scope))


PUBLIC = r"GET /(|healthz|readyz|docs|openapi\.json|favicon\.ico|(swagger|static|v2/health)/.*)"
NEEDS = {
    "POST /api/v1/datasets": "write",
    "POST /api/v1/datasets/x/reread": "write",
    "POST /api/v1/sample-tables/x": "write",
    "PATCH /api/v1/(datasets|models)/.*": "write",
    "POST /api/v1/graphs": "write",
    "POST /api/v1/jobs": "write",
    "POST /api/v1/jobs/x/cancel": "write",
    "POST /api/v1/models/x/versions": "write",
    "POST /api/v1/compare": "read",
    "POST /api/v1/models/x/versions/x/(refit|edit)": "write",
    r"POST /api/v1/models/x/versions/x/(?!refit|edit)[\w-]+": "read",
    "POST /v2/.*": "read",
    "GET .*": "read",
    "(PUT|DELETE) .*": "admin",
}


def test_every_route_has_its_guard(open_app):
    client = open_app()
    held = {scope: new_key(client, scope) for scope in ("read", "write", "admin")}
    walked = set()
    for route in iter_route_contexts(client.app.routes):
        path = re.sub("{.*?}", "x", route.path) + "/x" * (route.methods is None)
        for method in (route.methods or {"GET"}) - {"HEAD"}:
            request = f"{method} {path}"
            unsigned = client.request(method, path)
            if re.fullmatch(PUBLIC, request) or path == "/api/v1/session":
                assert unsigned.status_code not in (401, 403), request
                continue
            assert unsigned.status_code == 401, request
            assert unsigned.headers["WWW-Authenticate"] == "Bearer"
            assert client.request(method, path, headers=bearer("wrong")).status_code == 401
            [needed] = [need for form, need in NEEDS.items() if re.fullmatch(form, request)]
            for scope, key in held.items():
                status = client.request(method, path, headers=bearer(key)).status_code
                allowed = list(held).index(scope) >= list(held).index(needed)
                assert status not in (401, 403, 500) if allowed else status == 403, request
            walked.add(needed)
    assert walked == set(held)


def test_a_new_route_is_guarded_without_its_authors_help(open_app):
    client, added = open_app(), APIRouter()
    added.api_route("/new", methods=["GET", "POST", "PATCH"])(lambda: "done")
    client.app.include_router(added)
    read, write = (bearer(new_key(client, scope)) for scope in ("read", "write"))
    assert refused(client.get("/new"), "Bearer", status=401) == "key_required"
    assert ok(client.get("/new", headers=read)) == "done"
    refused(client.post("/new", headers=read), "`write`", "`read`", status=403)
    assert ok(client.post("/new", headers=write)) == "done"
    refused(client.patch("/new", headers=write), "`admin`", status=403)


def test_keys_take_effect_in_a_running_service_and_it_stays_closed(tmp_path, database_url):
    store = [
        "--data-dir",
        tmp_path / "data",
        *["--database-url", database_url] * bool(database_url),
    ]
    with Service(tmp_path, database_url, worker=False) as service:
        api = service.api
        assert ok(api.get("/session")) == {"keys_required": False, "scope": "admin"}
        printed = dagfit("keys", "create", "--scope", "write", "--name", "Night job", *store)
        assert re.fullmatch(r"dagfit_\w+\n", printed)
        key = printed.strip()
        assert refused(api.get("/models"), status=401) == "key_required"
        ok(api.post("/graphs", json=GRAPH, headers=bearer(key)), 201)
        ok(api.post("/session", json={"key": key}))
        ok(api.get("/models"))
        assert dagfit("keys", "create", "--scope", "admin", "--if-none", *store) == ""

        id = key.split("_")[1]
        assert dagfit("keys", "revoke", id, *store) == ""
        assert refused(api.get("/models", headers=bearer(key)), status=401) == "invalid_key"
        assert refused(api.get("/models"), status=401) == "key_required"
        assert re.fullmatch(
            rf"{id} +write +\S+ +revoked +Night job\n", dagfit("keys", "list", *store)
        )
        assert httpx.get(f"{service.url}/readyz", trust_env=False).status_code == 200
    assert key.split("_")[2] not in service.log


def test_key_commands_say_what_is_wrong(tmp_path):
    assert "no store" in dagfit("keys", "list", "--data-dir", tmp_path, fails=True)
    sqlite3.connect(tmp_path / "dagfit.sqlite").close()
    assert "no such key" in dagfit("keys", "revoke", "abc", "--data-dir", tmp_path, fails=True)


def test_the_database_holds_neither_key_nor_cookie(open_app, tmp_path):
    client = open_app()
    key = new_key(client, "admin")
    cookie = client.post("/api/v1/session", json={"key": key}).cookies["dagfit_session"]
    with closing(sqlite3.connect(tmp_path / "dagfit.sqlite")) as connection:
        stored = "\n".join(connection.iterdump())
    assert keys.digest_of(key) in stored
    assert key.split("_")[2] not in stored + cookie
    assert cookie not in stored
    refused(client.get("/api/v1/models", headers=bearer(cookie)), status=401)
    refused(client.get("/api/v1/models", headers=bearer(keys.digest_of(key))), status=401)


def test_a_browser_signs_in_and_out(open_app):
    client = open_app()
    key = new_key(client, "write")
    assert ok(client.get("/api/v1/session")) == {"keys_required": True, "scope": None}
    refused(client.post("/api/v1/session", json={"key": "wrong"}), "not known", status=401)
    signed = client.post("/api/v1/session", json={"key": f" {key}\n"}, headers=FROM_OWN_PAGE)
    assert ok(signed) == ok(client.get("/api/v1/session"))
    assert ok(signed) == {"keys_required": True, "scope": "write"}
    attributes = signed.headers["Set-Cookie"].lower().split("; ")
    assert {"httponly", "samesite=strict"} <= set(attributes)
    assert "secure" not in attributes
    graph = ok(client.post("/api/v1/graphs", json=GRAPH, headers=FROM_OWN_PAGE), 201)
    deleting = client.delete(f"/api/v1/graphs/{graph['id']}", headers=FROM_OWN_PAGE)
    assert refused(deleting, status=403) == "scope_too_narrow"

    copied = {"Cookie": signed.headers["Set-Cookie"].partition(";")[0]}
    assert client.delete("/api/v1/session", headers=FROM_OWN_PAGE).status_code == 204
    assert not client.cookies
    refused(client.get("/api/v1/models", headers=copied), status=401)


def test_the_cookie_is_secure_over_tls_and_runs_out(open_app):
    client = open_app(url="https://dagfit.example", session_seconds=1)
    signed = client.post("/api/v1/session", json={"key": new_key(client, "read")})
    cookie, *attributes = signed.headers["Set-Cookie"].split("; ")
    assert "Secure" in attributes
    time.sleep(1.05)
    refused(client.get("/api/v1/models", headers={"Cookie": cookie}), status=401)


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": OWN},
        {"X-Requested-With": "dagfit"},
        FROM_OWN_PAGE | {"Origin": FOREIGN},
        FROM_OWN_PAGE | {"Origin": "null"},
        FROM_OWN_PAGE | {"Origin": f"{OWN}:3000"},
        FROM_OWN_PAGE | {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_a_cookie_alone_changes_nothing(open_app, headers):
    client = open_app(cors_origins=FOREIGN)
    ok(client.post("/api/v1/session", json={"key": new_key(client, "admin")}))
    forged = client.post("/api/v1/graphs", json=GRAPH, headers=headers)
    assert refused(forged, "X-Requested-With", status=403) == "forged_request"
    refused(client.delete("/api/v1/session", headers=headers), status=403)
    assert ok(client.get("/api/v1/graphs"))["items"] == []


def test_a_foreign_page_cannot_sign_a_browser_in(open_app):
    client = open_app()
    body = {"key": new_key(client, "admin")}
    refused(client.post("/api/v1/session", json=body, headers={"Origin": FOREIGN}), status=403)


@pytest.mark.parametrize("no_auth", [False, True])
def test_a_foreign_page_cannot_drive_a_service_without_keys(open_app, no_auth):
    client = open_app(no_auth=no_auth, allowed_hosts="Dagfit.example, other.example")
    for origin in (FOREIGN, "null", f"{OWN}:3000", f"{OWN}.foreign.example"):
        answer = client.post("/api/v1/graphs", json=GRAPH, headers={"Origin": origin})
        assert refused(answer, "cors_origins", status=403) == "foreign_origin"
    for host in ("foreign.example", "localhost.foreign.example:80", "127.0.0.1.foreign.example"):
        rebound = {"Host": host, "Origin": f"http://{host}", **bearer("anything")}
        answer = client.get("/api/v1/graphs", headers=rebound)
        assert refused(answer, "allowed_hosts", status=403) == "unknown_host"
    for host in ("localhost:8000", "127.0.0.1:8000", "[::1]:8000", "DAGFIT.example:8000"):
        own = {"Host": host, "Origin": f"http://{host}"}
        assert ok(client.get("/api/v1/graphs", headers=own))["items"] == []
    container = client.get("/api/v1/graphs", headers={"Host": "api:8000"})
    assert container.status_code == (200 if no_auth else 403)


def test_other_machines_need_a_key_or_no_auth(open_app):
    elsewhere = "192.0.2.7"
    assert refused(open_app(elsewhere).get("/api/v1/models"), status=403) == "loopback_only"
    ok(open_app(elsewhere).get("/healthz"))
    ok(open_app("::ffff:127.0.0.1").get("/api/v1/models"))
    ok(open_app(elsewhere, no_auth=True).get("/api/v1/models"))
    client = open_app(elsewhere, "http://any.example", no_auth=True)
    key = new_key(client, "read")
    refused(client.get("/api/v1/models"), status=401)
    ok(client.get("/api/v1/models", headers=bearer(key)))


def test_it_will_not_start_on_another_address_without_a_key(tmp_path):
    flags = "--host", "0.0.0.0", "--port", free_port(), "--no-worker", "--data-dir", tmp_path
    said = dagfit("serve", *flags, fails=True)
    assert "dagfit keys create" in said
    assert "--no-auth" in said


def test_cors_origins_are_a_setting(open_app):
    client = open_app(cors_origins=f"{FOREIGN}/")
    ok(client.post("/api/v1/graphs", json=GRAPH, headers={"Origin": FOREIGN}), 201)
    client = open_app(cors_origins=FOREIGN)
    key = new_key(client, "read")
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    before = client.options("/api/v1/compare", headers=asking | {"Origin": FOREIGN})
    assert before.headers["Access-Control-Allow-Origin"] == FOREIGN
    assert "Access-Control-Allow-Credentials" not in before.headers
    for origin, shown in ((FOREIGN, FOREIGN), ("https://other.example", None)):
        for headers in (bearer(key), {}):
            answer = client.get("/api/v1/models", headers=headers | {"Origin": origin})
            assert answer.headers.get("Access-Control-Allow-Origin") == shown
    with pytest.raises(ValueError, match="not an origin"):
        Settings(cors_origins="*")


def test_an_idempotency_key_is_its_senders_own(open_app):
    client = open_app()
    one, other = (bearer(new_key(client, "write")) | {"Idempotency-Key": "1"} for _ in range(2))
    made = [client.post("/api/v1/graphs", json=GRAPH, headers=h) for h in (one, other, one)]
    first, second, third = (ok(answer, 201)["id"] for answer in made)
    assert first == third != second
