"""The real service in a process of its own, and a client that checks every answer's schema."""

import os
import random
import re
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import closing, suppress
from functools import cache
from http.client import HTTPConnection
from pathlib import Path

import httpx
import psutil
from jsonschema import Draft202012Validator

AS_CSV = {"Accept": "text/csv"}

_LARGEST_CHECKED = 100_000
_PORTS = range(20_000, 32_768)
"""Below those that the system hands out by itself."""

_documents = {}
"""The OpenAPI document by command. A service takes half a second to write it."""


def free_port():
    """One that stays free while its server starts or restarts, with other tests running.

    This process holds the UDP port of the same number, which tells the others that it is taken.
    """
    for port in random.SystemRandom().sample(_PORTS, 100):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
        else:
            claim.detach()  # It stays open until the process ends.
            return port
    raise OSError("There is no free port.")


def until(condition, seconds=60, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return found


class Service:
    """`settings` are DAGFIT_* variables, in lower case and without the prefix."""

    def __init__(self, folder, database_url=None, *flags, command=None, env=None, **settings):
        self.folder, self.database_url, self.port = folder, database_url, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = command or [Path(sys.executable).with_name("dagfit")]
        self._flags = ["--port", str(self.port), "--data-dir", str(folder / "data"), *flags]
        self._flags += ["--database-url", database_url] if database_url else []
        self._env = {k: v for k, v in os.environ.items() if not k.startswith("DAGFIT_")}
        self._env |= {f"DAGFIT_{name.upper()}": str(value) for name, value in settings.items()}
        self._env |= env or {}

    verb = "serve"

    def start(self):
        return self.launch().wait_until_ready()

    def launch(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [*self._command, self.verb, *self._flags],
                cwd=self.folder,
                env=self._env,
                stdout=log,
                stderr=log,
            )
        return self

    def wait_until_ready(self):
        try:
            until(self.is_ready, 600, pause=0.1)
        except BaseException:
            self.process.kill()
            raise
        self.api = self._client()
        return self

    def _client(self):
        api = Api(self.url, _documents.get(command := tuple(self._command)))
        _documents[command] = api.openapi
        return api

    def is_ready(self):
        assert self.process.poll() is None, self.log
        try:
            with closing(HTTPConnection("127.0.0.1", self.port, timeout=5)) as connection:
                connection.request("GET", "/readyz")
                return connection.getresponse().status == 200
        except OSError:
            return False

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def workers(self):
        """The processes that fit."""
        return self.children("dagfit-fit")

    def children(self, name):
        """Only Linux shows their names. Elsewhere they are spawned, and all are given."""
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if child.name() == name or "spawn_main" in " ".join(child.cmdline()):
                    found.append(child)
        return found

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
            self.api.close()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


class Worker(Service):
    """`dagfit worker`. It shares its datasets with a `Service` of the same folder."""

    verb = "worker"

    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        self._flags[0] = "--health-port"

    def _client(self):
        return httpx.Client(base_url=self.url, trust_env=False)


def table(text):
    """`A,B a,x ?,y` as CSV: spaces separate the rows."""
    return "\n".join(text.split()) + "\n"


def new_name():
    return "m" + uuid.uuid4().hex[:12]


class Api(httpx.Client):
    """Paths are relative to /api/v1."""

    def __init__(self, url, openapi=None):
        super().__init__(base_url=f"{url}/api/v1", timeout=300, trust_env=False)
        self.root = url
        self.openapi = openapi or self.get(f"{url}/openapi.json").json()
        self._validator = cache(self._validator)
        self.event_hooks = {"response": [self._check]}

    def _check(self, response):
        kind = response.headers.get("content-type", "")
        assert response.status_code != 500, response.read()
        if response.is_error:
            own_shape = response.url.path.startswith("/v2")
            assert kind == ("application/json" if own_shape else "application/problem+json")
        if kind.endswith("json") and 0 < len(response.read()) < _LARGEST_CHECKED:
            path, method = response.url.path, response.request.method.lower()
            for route, operations in self.openapi["paths"].items():
                if method in operations and re.fullmatch(re.sub("{.*?}", "[^/]+", route), path):
                    self._validator(route, method, response.status_code, kind).validate(
                        response.json()
                    )

    def _validator(self, route, method, status, kind):
        answers = self.openapi["paths"][route][method]["responses"]
        schema = answers[f"{status // 100}XX" if status >= 400 else str(status)]["content"][kind]
        return Draft202012Validator(schema["schema"] | {"components": self.openapi["components"]})

    def upload(self, content, **options):
        """The dataset's id."""
        return ok(self.post("/datasets", content=content, params=options), 201)["id"]

    def submit(self, dataset, method, wait=None, **fields):
        body = {"model": new_name(), "dataset": dataset, "method": method, **fields}
        return self.post("/jobs", json=body, headers={"Prefer": f"wait={wait}"} if wait else {})

    def ended(self, job):
        return ok(self.get(f"/jobs/{job['id']}", headers={"Prefer": "wait=200"}))

    def fit(self, dataset, method, **fields):
        job = ok(self.submit(dataset, method, wait=200, **fields), 202)
        assert job["state"] == "succeeded", job
        return Version(
            self, ok(self.get("/models/{model}/versions/{version}".format(**job["result"])))
        )

    def imported(self, network, name=None):
        body = {"json": network} if isinstance(network, dict) else {"content": network}
        return Version(self, ok(self.post(f"/models/{name or new_name()}/versions", **body), 201))


class Version(dict):
    """A version's document, with its routes."""

    def __init__(self, api, document):
        super().__init__(document)
        self._api = api
        self.path = f"/models/{self['model']}/versions/{self['version']}"
        self.reference = {"model": self["model"], "version": self["version"]}
        self.nodes = {node["name"]: node for node in self["network"]["nodes"]}
        self.edges = {tuple(edge) for edge in self["network"]["edges"]}

    def post(self, route, **body):
        return self._api.post(f"{self.path}/{route}", json=body)

    def ask(self, route, **body):
        return ok(self.post(route, **body))

    def csv(self, route, **body):
        answer = self._api.post(f"{self.path}/{route}", json=body, headers={"Accept": "text/csv"})
        assert answer.status_code == 200, answer.text
        return answer.text

    def row(self, node, /, **given):
        [row] = [row for row in self.nodes[node]["cpd"]["rows"] if row["given"] == given]
        return row

    def p(self, node, /, **given):
        return self.row(node, **given)["p"]


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refused(response, *words, status=422):
    """The problem's code. Its detail must hold each of `words`."""
    problem = ok(response, status)
    assert [word for word in words if word not in problem["detail"]] == [], problem["detail"]
    return problem["code"]


def warnings(answer):
    """The messages by code."""
    return {warning["code"]: warning["message"] for warning in answer.get("warnings", [])}
