"""Replicas of the API and workers that start, die and freeze apart from each other."""

import signal
import time

import pytest

from tests.app.examples import A_TO_B, AB, CANDIES, ENDLESS
from tests.app.service import Service, Worker, ok, until
from tests.app.watching import at_work, cancelled, computing, job_of, numbers, running
from tests.faults.servers import sql


@pytest.fixture
def front(tmp_path, database_url, started):
    return started(Service(tmp_path, database_url, "--no-worker"))


@pytest.fixture
def new_worker(tmp_path, database_url, started):
    def start(**settings):
        settings = {"job_slots": 1, "lease_seconds": 3, "drain_seconds": 0} | settings
        return started(Worker(tmp_path, database_url, **settings))

    return start


def endless(api, **fields):
    return ok(api.submit(api.upload(CANDIES), "em", **ENDLESS | fields), 202)


def test_replicas_that_start_together_migrate_once(tmp_path, database_url):
    replicas = [Service(tmp_path, database_url, "--no-worker").launch() for _ in range(3)]
    everyone = [*replicas, *(Worker(tmp_path, database_url).launch() for _ in range(2))]
    try:
        for each in everyone:
            each.wait_until_ready()
        pairs = replicas[0].api.upload(AB)
        jobs = [ok(r.api.submit(pairs, "mle", model="m", graph=A_TO_B), 202) for r in replicas * 7]
        assert {replicas[1].api.ended(job)["attempts"] for job in jobs} == {1}
        assert numbers(replicas[2].api, "m") == [*range(1, 22)]
    finally:
        for each in everyone:
            each.process.kill()
    assert sql(replicas[0], database_url, "SELECT count(*) FROM dagfit_schema") == [(1,)]
    assert "Traceback" not in replicas[0].log, replicas[0].log


def test_an_api_alone_only_queues_and_each_worker_fills_its_own_slots(front, new_worker):
    api = front.api
    jobs = [endless(api) for _ in range(4)]
    time.sleep(1)
    assert {job_of(api, job)["state"] for job in jobs} == {"queued"}
    assert front.workers == []

    def states():
        return [job_of(api, job)["state"] for job in jobs]

    large = new_worker(job_slots=2)
    until(lambda: states() == ["running", "running", "queued", "queued"])
    small = new_worker(job_slots=1)
    until(lambda: states() == ["running", "running", "running", "queued"])
    assert small.api.get("/api/v1/jobs").status_code == 404
    cancelled(api, jobs[0])
    assert running(api, jobs[3])["worker"] == job_of(api, jobs[1])["worker"]
    time.sleep(4)  # Over a lease: no live worker's job is taken.
    assert [job_of(api, job)["attempts"] for job in jobs] == [1] * 4
    assert (len(at_work(large, 2)), len(at_work(small, 1))) == (2, 1)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_dead_workers_job_is_taken_over(front, new_worker, how):
    api, first = front.api, new_worker()
    job = running(api, endless(api))
    second = new_worker()
    first.stop(how)
    until(lambda: job_of(api, job)["worker"] not in (job["worker"], None))
    assert running(api, job)["attempts"] == (2 if how == signal.SIGKILL else 1)
    at_work(second, 1)


@pytest.mark.parametrize("wakes", ["after the other has ended", "while the other runs"])
def test_a_frozen_worker_that_wakes_writes_no_duplicate(front, database_url, new_worker, wakes):
    api, other = front.api, new_worker()
    blocker = running(api, endless(api))
    frozen = new_worker()
    job = running(api, endless(api, time_limit=3))
    freeze(frozen, database_url)  # Its child goes on, and has a result ready when it wakes.
    try:
        cancelled(api, blocker)
        taken = running(api, job, attempt=2)
        if wakes == "after the other has ended":
            api.ended(job)
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    job = api.ended(job)
    assert (job["state"], job["attempts"], job["worker"]) == ("succeeded", 2, taken["worker"])

    other.stop()
    api.fit(api.upload(AB), "mle", graph=A_TO_B)
    assert not computing(frozen.workers)
    assert numbers(api, job["model"]) == [1]
    assert job_of(api, job) == job
    frozen.stop()
    assert frozen.process.returncode == 0


def freeze(worker, database_url):
    """Not inside a transaction on SQLite, where that would hold up every other process."""
    while True:
        worker.process.send_signal(signal.SIGSTOP)
        try:
            return sql(worker, database_url, "DELETE FROM graphs")
        except Exception:
            assert database_url is None
            worker.process.send_signal(signal.SIGCONT)
            time.sleep(0.05)
