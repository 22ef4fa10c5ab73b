"""The service behind a real nginx that ends TLS, with the configuration in deploy/."""

import json
import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.app.commands import dagfit
from tests.app.examples import CANDIES, ENDLESS
from tests.app.service import Service, free_port, ok, refused, until
from tests.faults.servers import lacking
from tests.public_data import ROOT

AROUND = """
daemon off; master_process off; pid {folder}/pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    {site}
}}
"""
BROWSER = "127.0.0.2"
"""Another address than the proxy's, so that the log shows which of them was believed."""


def self_signed(folder):
    command = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -days 1"
    names = "-subj /CN=dagfit -addext subjectAltName=IP:127.0.0.1"
    program = shutil.which("openssl") or lacking("openssl")
    words = [program, *command.split(), *names.split()]
    subprocess.run(words, cwd=folder, check=True, capture_output=True)


@contextmanager
def nginx(folder, service):
    """Yields its URL. Only addresses and paths differ from the documented file."""
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx") or lacking("nginx")
    self_signed(folder)
    port, site = free_port(), (ROOT / "deploy" / "nginx.conf").read_text()
    for documented, own in {
        "127.0.0.1:8000": f"127.0.0.1:{service.port}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/dagfit": str(folder),
    }.items():
        assert documented in site
        site = site.replace(documented, own)
    (folder / "nginx.conf").write_text(AROUND.format(folder=folder, site=site))

    def listens():
        assert process.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            until(listens)
            yield f"https://127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxy")
    key = dagfit("keys", "create", "--scope", "admin", "--data-dir", folder / "data").strip()
    with Service(folder, job_slots=1) as service, nginx(folder, service) as origin:
        yield service, origin, key


@pytest.fixture
def browser(site):
    """Signed in. As an older browser, it sends no `Sec-Fetch-Site`, so `Host` must be right."""
    service, origin, key = site
    trusted = ssl.create_default_context(cafile=service.folder / "certificate.pem")
    with httpx.Client(
        base_url=f"{origin}/api/v1",
        headers={"Origin": origin, "X-Requested-With": "dagfit"},
        transport=httpx.HTTPTransport(verify=trusted, local_address=BROWSER),
        timeout=60,
    ) as client:
        assert refused(client.get("/models"), status=401) == "key_required"
        assert ok(client.post("/session", json={"key": key}))["scope"] == "admin"
        yield client


def test_a_session_is_secure_from_sign_in_to_sign_out(browser):
    [cookie] = browser.cookies.jar
    assert cookie.secure and cookie.has_nonstandard_attr("HttpOnly")
    assert cookie.get_nonstandard_attr("SameSite") == "strict"
    ok(browser.post("/datasets", content=CANDIES), 201)
    assert browser.delete("/session").status_code == 204
    kept = {"Cookie": f"{cookie.name}={cookie.value}"}
    assert refused(browser.get("/models", headers=kept), status=401) == "key_required"


@pytest.mark.parametrize("origin", ["https://elsewhere.example", "https://127.0.0.1"])
def test_another_origin_can_neither_sign_in_nor_use_the_cookie(site, browser, origin):
    browser.headers["Origin"] = origin
    assert refused(browser.post("/session", json={"key": site[2]}), status=403) == "foreign_origin"
    assert refused(browser.post("/datasets", content=CANDIES), status=403) == "forged_request"


def test_the_proxy_is_believed_about_scheme_and_address_and_the_client_is_not(site, browser):
    service, _, key = site
    del browser.headers["Origin"]
    claims = {"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Proto": "http", "X-Request-ID": "mine"}
    answer = browser.post("/session", json={"key": key}, headers=claims)
    assert "Secure" in answer.headers["Set-Cookie"]
    [line] = until(lambda: [line for line in service.log.splitlines() if '"mine"' in line])
    assert json.loads(line)["client"] == BROWSER
    direct = service.api.post("/session", json={"key": key})
    assert "Secure" not in direct.headers["Set-Cookie"]


def test_large_uploads_pass_and_events_arrive_while_their_job_runs(browser):
    assert ok(browser.post("/datasets", content="A\n" + "a\n" * 10**6), 201)["rows"] == 10**6
    dataset = ok(browser.post("/datasets", content=CANDIES), 201)["id"]
    body = {"model": "m", "dataset": dataset, "method": "em"} | ENDLESS
    job = ok(browser.post("/jobs", json=body), 202)["id"]
    with browser.stream("GET", f"/jobs/{job}/events") as events:
        first = next(line for line in events.iter_lines() if line.startswith("data:"))
    assert json.loads(first.removeprefix("data:"))["state"] in ("queued", "running")
    assert ok(browser.post(f"/jobs/{job}/cancel"))["state"] == "cancelled"
