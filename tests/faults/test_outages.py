"""A database that goes away, a disk that fills, and uploads that break off."""

import gzip
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.app.examples import A_TO_B, AB, CANDIES, ENDLESS, STUDENT
from tests.app.service import Service, Worker, ok, refused, until
from tests.app.watching import cancelled, computing, numbers, running
from tests.faults.servers import fill, small_disk

LARGE = "A,B\n" + "a,x\nb,y\n" * 400_000


def stored(service):
    """The datasets that have files, whole or not."""
    data = service.folder / "data"
    return sorted(
        path.name for name in ("datasets", "incoming") for path in (data / name).iterdir()
    )


def listed(api):
    return sorted(item["id"] for item in ok(api.get("/datasets"))["items"])


@pytest.mark.parametrize("how", ["fast", "immediate"])
def test_a_restart_of_postgres_loses_nothing(tmp_path, postgres, started, how):
    service = started(Service(tmp_path, postgres.url, job_slots=1, lease_seconds=2))
    started(Worker(tmp_path, postgres.url, job_slots=1, lease_seconds=2))
    api = service.api
    candies, pairs = api.upload(CANDIES), api.upload(AB)
    short, long = (
        running(api, ok(api.submit(candies, "em", time_limit=limit, **ENDLESS), 202))
        for limit in (3, 600)
    )
    waiting = ok(api.submit(pairs, "mle", graph=A_TO_B), 202)
    with ThreadPoolExecutor(1) as pool:
        waiter = pool.submit(api.ended, short)
        time.sleep(0.5)
        postgres.stop(how)
        for answer in (
            api.get(f"{service.url}/readyz"),
            api.get("/jobs"),
            api.post("/datasets", content=AB),
            api.submit(pairs, "mle", graph=A_TO_B),
        ):
            assert refused(answer, status=503) == "database_unavailable"
            assert answer.headers["Retry-After"]
        assert api.get(f"{service.url}/healthz").status_code == 200
        time.sleep(5)  # Over two leases, and past the short job's end.
        postgres.start()
        assert waiter.result()["state"] == "succeeded"
    assert api.ended(waiting)["state"] == "succeeded"
    time.sleep(3)
    assert (api.ended(short)["attempts"], running(api, long)["attempts"]) == (1, 1)
    cancelled(api, long)
    assert numbers(api, short["model"]) == [1]
    assert stored(service) == listed(api) == sorted([candies, pairs])
    assert len(ok(api.get("/jobs"))["items"]) == 3
    assert api.get(f"{service.url}/readyz").status_code == 200


def test_the_service_stops_while_postgres_is_down(tmp_path, postgres, started):
    service = started(Service(tmp_path, postgres.url, drain_seconds=1))
    api = service.api
    job = running(api, ok(api.submit(api.upload(CANDIES), "em", time_limit=4, **ENDLESS), 202))
    postgres.stop()
    service.stop()
    assert service.process.returncode == 0
    assert service.launch().process.wait(120) == 1
    assert "The database cannot be opened" in service.log
    postgres.start()
    assert service.start().api.ended(job)["result"]["version"] == 1


def test_a_full_data_disk_is_a_507_and_heals(tmp_path, database_url, started):
    disk = started(small_disk(tmp_path / "data"))
    service = started(Service(tmp_path, database_url))
    api = service.api
    candies = api.upload(CANDIES)
    before = api.fit(pairs := api.upload(AB), "mle", graph=A_TO_B)
    job = running(api, ok(api.submit(candies, "em", time_limit=2, **ENDLESS), 202))
    ballast = fill(disk)
    uploads = [{"content": AB}, {"content": LARGE}, {"files": {"file": LARGE}}]
    for upload in uploads:
        assert refused(api.post("/datasets", **upload), "full", status=507) == "disk_full"
    if database_url is None:
        refused(api.submit(pairs, "mle", graph=A_TO_B), "full", status=507)
        refused(api.post("/models/m/versions", json=STUDENT), "full", status=507)
    until(lambda: not computing(service.workers))
    assert before.ask("query", targets=["A"])["marginals"]["A"]["a"] == pytest.approx(0.6)
    assert stored(service) == listed(api) == sorted([candies, pairs])

    ballast.unlink()
    job = api.ended(job)
    assert (job["attempts"], numbers(api, job["model"])) == (1, [1])
    assert api.fit(api.upload(LARGE), "mle", graph=A_TO_B)["metrics"]["rows"] == 800_000
    assert len(ok(api.get("/jobs"))["items"]) == 3


def test_an_upload_whose_row_finds_no_room_leaves_no_files(tmp_path, started):
    disk = started(small_disk(tmp_path / "database"))
    service = started(Service(tmp_path, f"sqlite:///{disk}/dagfit.sqlite"))
    ballast = fill(disk)
    refused(service.api.post("/datasets", content=AB), "full", status=507)
    assert stored(service) == []
    ballast.unlink()
    assert [service.api.upload(AB)] == stored(service)


def test_a_full_disk_under_postgres_is_a_507_and_heals(tmp_path, started, postgres):
    disk = started(small_disk(postgres.folder / "small", megabytes=32, owner=postgres.folder))
    with psycopg.connect(postgres.url, autocommit=True) as server:
        server.execute(f"CREATE TABLESPACE small LOCATION '{disk}'")
        server.execute("CREATE DATABASE cramped TABLESPACE small")
    with Service(tmp_path, postgres.url.removesuffix("postgres") + "cramped") as service:
        ballast = fill(disk)
        refused(service.api.post("/datasets", content=AB), "database", "full", status=507)
        assert stored(service) == listed(service.api) == []
        ballast.unlink()
        service.api.fit(service.api.upload(AB), "mle", graph=A_TO_B)
    postgres.stop()


def test_a_broken_upload_stores_nothing(tmp_path, database_url, started):
    service = started(Service(tmp_path, database_url))
    api, part = service.api, LARGE[:2_000_000].encode()
    form = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="t"\r\n\r\n' + part
    multipart = "Content-Type: multipart/form-data; boundary=edge"

    def send(headers, body):
        connection = socket.create_connection(("127.0.0.1", service.port), 60)
        head = f"POST /api/v1/datasets HTTP/1.1\r\nHost: 127.0.0.1\r\n{headers}\r\n\r\n"
        connection.sendall(head.encode() + body)
        return connection

    chunk = b"%x\r\n%b\r\n" % (len(part), part)
    send(f"Content-Length: {len(LARGE)}", part).close()
    send(f"Content-Length: {len(LARGE)}\r\n{multipart}", form).close()
    send("Transfer-Encoding: chunked", chunk).close()
    with send("Transfer-Encoding: chunked", chunk + b"no length\r\n") as connection:
        assert connection.recv(12) == b"HTTP/1.1 400"
    unfinished = api.post("/datasets", content=form, headers=dict([multipart.split(": ")]))
    assert unfinished.status_code in (400, 422)
    assert api.post("/datasets", content=gzip.compress(part)[:-20]).status_code in (400, 422)
    time.sleep(1)
    assert stored(service) == listed(api) == []
    assert "Traceback" not in service.log, service.log


def test_a_kill_during_an_upload_leaves_no_dataset(tmp_path, database_url, started):
    service = started(Service(tmp_path, database_url))
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(service.api.upload, "A,B\n" + "a,x\nb,y\n" * 20_000_000)
        until(lambda: any((tmp_path / "data" / "incoming").glob("*/1.arrow")))
        service.stop(signal.SIGKILL)
    assert upload.exception() is not None
    assert listed(service.start().api) == []
    assert not any((tmp_path / "data" / "datasets").iterdir())
