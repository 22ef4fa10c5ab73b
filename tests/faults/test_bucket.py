"""Datasets in a real S3 server, with machines that share no folder."""

import http.client
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.app.commands import dagfit
from tests.app.examples import A_TO_B, AB
from tests.app.pressure import sent
from tests.app.service import Service, Worker, new_name, ok, refused, until
from tests.app.stores import contents

LARGE = "A,B\n" + "a,x\nb,y\na,y\n" * 100_000


@pytest.fixture
def prefix():
    return f"dagfit/{new_name()}"


@pytest.fixture
def machine(tmp_path, s3, prefix, started):
    def start(kind, url, *flags, **settings):
        (folder := tmp_path / new_name()).mkdir()
        return started(
            kind(folder, url, *flags, env=s3.env, storage_url=f"s3://{prefix}", **settings)
        )

    return start


def stored(s3, prefix):
    """The server may list an emptied folder as an object of its own."""
    paths = s3.files.find(prefix)
    return sorted(path.removeprefix(prefix + "/") for path in paths if path != prefix)


def test_a_worker_fits_what_another_machine_took(postgres, s3, prefix, machine):
    front = machine(Service, postgres.url, "--no-worker")
    worker = machine(Worker, postgres.url, storage_cache_bytes=1)
    dataset = (api := front.api).upload(LARGE)
    assert stored(s3, prefix) == [f"datasets/{dataset}/{n}.arrow" for n in range(3 + 1)]
    assert api.fit(dataset, "mle", graph=A_TO_B).p("B", A="a") == {"x": 0.5, "y": 0.5}
    assert len(list(worker.folder.glob("data/cache/*"))) == 1
    assert not list(front.folder.glob("data/datasets/*"))
    [last] = ok(api.get(f"/datasets/{dataset}/rows", params={"cursor": 299_999}))["items"]
    assert last == {"A": "a", "B": "y"}

    refused(api.post("/datasets", content=LARGE * 4 + "a,x,too many\n" + LARGE))
    assert api.delete(f"/datasets/{dataset}").status_code == 204
    assert stored(s3, prefix) == []


def test_an_outage_of_the_bucket_is_a_503_and_heals(s3, prefix, machine):
    api = machine(Service, None).api
    before = api.upload(AB)
    s3.stop()
    try:
        assert refused(api.post("/datasets", content=AB), status=503) == "storage_unavailable"
        refused(api.get(f"/datasets/{before}/rows"), status=503)
    finally:
        s3.start()
    assert [item["id"] for item in ok(api.get("/datasets"))["items"]] == [before]
    for dataset in (before, api.upload(AB)):
        assert api.fit(dataset, "mle", graph=A_TO_B)["metrics"]["rows"] == 5


def test_only_an_upload_that_was_abandoned_is_swept_away(s3, prefix, machine):
    old, new, now = "a" * 32, "b" * 32, int(time.time())
    kept = {
        f"incoming/{new}": now - 10,
        f"datasets/{new}/0.arrow": "part",
        f"datasets/{old}/notes.txt": "a user's",
        "incoming/census": now - 4000,
        f"incoming/2019/{new}": now - 4000,
        f"incoming/{'0' * 32}": "named by its checksum",
        "datasets/census/0.arrow": "a user's",
    }
    swept = {f"incoming/{old}": now - 4000, f"datasets/{old}/0.arrow": "part"}
    for path, content in (kept | swept).items():
        s3.files.pipe_file(f"{prefix}/{path}", str(content).encode())
    service = machine(Service, None, "--no-worker")
    until(lambda: f"incoming/{old}" not in stored(s3, prefix))
    assert stored(s3, prefix) == sorted(kept)
    assert "could not be cleared" not in service.log


@contextmanager
def failing_to_delete(s3):
    """A proxy. Until its event is set, a deletion gets a 200 that reports a key's failure."""
    mended = threading.Event()

    class Proxy(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path.endswith("?delete") and not mended.is_set():
                failure = b"<Error><Key>0.arrow</Key><Code>InternalError</Code></Error>"
                content = b"<DeleteResult>%b</DeleteResult>" % failure
                status, headers = 200, {"Content-Length": str(len(content))}
            else:
                real = s3.env["AWS_ENDPOINT_URL"].removeprefix("http://")
                with closing(http.client.HTTPConnection(real)) as connection:
                    connection.request(self.command, self.path, body, dict(self.headers))
                    answer = connection.getresponse()
                    status, headers, content = answer.status, answer.headers, answer.read()
            self.send_response_only(status)
            for name, value in headers.items():
                if name != "Transfer-Encoding":
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", mended
        finally:
            server.shutdown()


def test_a_failure_inside_a_200_is_tried_again(tmp_path, s3, prefix, started):
    endpoint, mended = started(failing_to_delete(s3))
    env = s3.env | {"AWS_ENDPOINT_URL": endpoint}
    service = started(Service(tmp_path, None, "--no-worker", env=env, storage_url=f"s3://{prefix}"))
    dataset = service.api.upload(AB)
    assert service.api.delete(f"/datasets/{dataset}").status_code == 204
    kept = [f"datasets/{dataset}/{part}.arrow" for part in range(2)]  # Its rows, and its file.
    assert stored(s3, prefix) == [*kept, f"incoming/{dataset}"]
    mended.set()
    service.stop()
    service.start()  # It sweeps at its start, and every ten minutes.
    until(lambda: stored(s3, prefix) == [], 10)


def test_an_upload_whose_client_leaves_is_cleared_at_once(s3, prefix, machine):
    service = machine(Service, None, "--no-worker")
    with closing(sent(service, "/api/v1/datasets", b"A,B\n" + b"a,x\nb,y\n" * 10_000_000)):
        until(lambda: any(path.endswith("/1.arrow") for path in stored(s3, prefix)))
    until(lambda: not any(path.endswith("/0.arrow") for path in stored(s3, prefix)), 10)
    assert ok(service.api.get("/datasets"))["items"] == []


def test_a_backup_carries_datasets_into_a_bucket_and_out(tmp_path, postgres, s3, prefix, machine):
    with Service(tmp_path) as service:
        service.api.upload(LARGE)
        service.api.fit(service.api.upload(AB), "mle", graph=A_TO_B)
        expected = contents(service.api)
    remote = "--database-url", postgres.url, "--storage-url", f"s3://{prefix}"
    remote += "--data-dir", tmp_path / "scratch"
    dagfit("backup", tmp_path / "1.zip", "--data-dir", tmp_path / "data")
    dagfit("restore", tmp_path / "1.zip", *remote, env=s3.env)
    assert contents(machine(Service, postgres.url, "--no-worker").api) == expected
    dagfit("backup", tmp_path / "2.zip", *remote, env=s3.env)
    dagfit("restore", tmp_path / "2.zip", "--data-dir", tmp_path / "again" / "data")
    with Service(tmp_path / "again", None, "--no-worker") as service:
        assert contents(service.api) == expected


def test_a_wrong_secret_stops_the_start(tmp_path, s3, prefix):
    flags = "--port", 0, "--no-worker", "--data-dir", tmp_path, "--storage-url", f"s3://{prefix}"
    said = dagfit("serve", *flags, env=s3.env | {"AWS_SECRET_ACCESS_KEY": "wrong"}, fails=True)
    assert "The storage URL cannot be used" in said
