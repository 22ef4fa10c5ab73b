"""Processes that are killed, crash, grow too large or are asked to stop."""

import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from app.jobs.workers.job_supervisor import MOST_ATTEMPTS, MOST_FAULTS
from tests.app.examples import A_TO_B, AB, CANDIES, ENDLESS
from tests.app.service import Service, new_name, ok, refused, table, until, warnings
from tests.app.watching import at_work, cancelled, computing, gone, job_of, numbers, running
from tests.faults.servers import sql


def endless(api, **fields):
    return running(api, ok(api.submit(api.upload(CANDIES), "em", **ENDLESS | fields), 202))


def test_a_hundred_jobs_through_five_kills_give_a_hundred_versions(tmp_path, database_url, started):
    service = started(Service(tmp_path, database_url, job_slots=2))
    body = {"model": "m", "dataset": service.api.upload(CANDIES), "method": "em"} | ENDLESS

    def submit(number):
        """As a careful client would: the same key until there is an answer."""
        own = body | {"seed": number, "time_limit": 0.15}
        with httpx.Client(verify=False, trust_env=False, timeout=60) as client:
            for _ in range(1200):
                try:
                    headers = {"Idempotency-Key": f"job {number}"}
                    answer = client.post(f"{service.url}/api/v1/jobs", json=own, headers=headers)
                    return ok(answer, 202)
                except httpx.TransportError:
                    time.sleep(0.2)
        raise AssertionError(f"Job {number} was never accepted.")

    def count(state):
        return len(ok(service.api.get("/jobs", params={"state": state}))["items"])

    rng, submitted = random.Random(0), []
    with ThreadPoolExecutor(4) as pool:
        for kill in range(5):
            submitted += [pool.submit(submit, 20 * kill + number) for number in range(20)]
            time.sleep(rng.uniform(0.05, 0.6))
            if kill % 2:  # On a busy machine the others may all come before a job has started.
                until(lambda: count("running"))
            assert count("succeeded") < 100
            service.stop(signal.SIGKILL)
            service.start()
    jobs = [service.api.ended(future.result()) for future in submitted]
    assert sorted(job["result"]["version"] for job in jobs) == [*range(1, 101)]
    assert numbers(service.api, "m") == [*range(1, 101)]
    assert max(job["attempts"] for job in jobs) > 1
    assert len(ok(service.api.get("/jobs", params={"limit": 1000}))["items"]) == 100
    for job in jobs:
        version = ok(service.api.get(f"/models/m/versions/{job['result']['version']}"))
        assert version["lineage"]["job"] == job["id"]


@pytest.mark.parametrize(
    ("how", "words"), [(signal.SIGSEGV, "Segmentation fault"), (signal.SIGKILL, "out of memory")]
)
def test_a_fit_that_keeps_crashing_fails_alone(tmp_path, database_url, started, how, words):
    service = started(Service(tmp_path, database_url, job_slots=2))
    neighbour = endless(api := service.api)
    [spared] = at_work(service, 1)
    job = endless(api)
    for attempt in range(1, MOST_FAULTS + 1):
        running(api, job, attempt)
        [child] = set(at_work(service, 2)) - {spared}
        child.send_signal(how)
    job = api.ended(job)
    assert (job["state"], job["attempts"], job["error"]["code"]) == ("failed", 3, "crashed")
    assert words in job["error"]["detail"]
    assert api.get(f"/models/{job['model']}").status_code == 404
    api.fit(api.upload(AB), "mle", graph=A_TO_B)
    assert (running(api, neighbour)["attempts"], at_work(service, 1)) == (1, [spared])
    cancelled(api, neighbour)


def test_idle_children_and_their_template_are_replaced(tmp_path, started):
    service = started(Service(tmp_path, job_slots=2))
    children = until(lambda: len(found := service.workers) == 2 and found)
    assert children[0].parent().name() == "dagfit-template"  # Only a fork of the service is named.
    for process in (children[0].parent(), *children):
        process.kill()
    until(lambda: all(map(gone, children)))
    job = ok(service.api.submit(service.api.upload(AB), "mle", wait=200, graph=A_TO_B), 202)
    assert (job["state"], job["attempts"]) == ("succeeded", 1)


def test_a_fit_past_the_memory_limit_fails_alone(tmp_path, database_url, started):
    limits = {"max_job_bytes": 100 * 2**20, "max_table_cells": 2**25}
    api = started(Service(tmp_path, database_url, job_slots=2, **limits)).api
    neighbour, names = endless(api), [f"P{at}" for at in range(24)]
    wide = api.upload(table(" ".join(",".join(row) for row in ([*names, "Y"], "a" * 25, "b" * 25))))
    job = ok(
        api.submit(wide, "bayesian", wait=200, graph={"edges": [[n, "Y"] for n in names]}), 202
    )
    assert (job["state"], job["error"]["code"]) == ("failed", "out_of_memory")
    assert "104,857,600 bytes (max_job_bytes)" in job["error"]["detail"]
    api.fit(api.upload(AB), "mle", graph=A_TO_B)
    assert running(api, neighbour)["attempts"] == 1
    cancelled(api, neighbour)


def test_the_limits_on_time_and_on_the_queue(tmp_path, database_url, started):
    limits = {"max_job_seconds": 2, "max_queued_jobs": 2}
    service = started(Service(tmp_path, database_url, job_slots=1, **limits))
    api = service.api
    assert (
        "max_job_seconds"
        in warnings(api.fit(api.upload(CANDIES), "em", **ENDLESS))["job_time_limit"]
    )

    pairs, stuck = api.upload(AB), endless(api)
    service.workers[0].suspend()
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: api.submit(pairs, "mle", graph=A_TO_B), range(8)))
    answers.sort(key=lambda answer: answer.status_code)
    assert [answer.status_code for answer in answers] == [202] * 2 + [429] * 6
    assert refused(answers[-1], "2 jobs", "max_queued_jobs", status=429) == "queue_full"
    assert answers[-1].headers["Retry-After"]
    error = api.ended(stuck)["error"]
    assert error["code"] == "time_limit" and "max_job_seconds" in error["detail"]
    assert [api.ended(answer.json())["state"] for answer in answers[:2]] == ["succeeded"] * 2


def test_cancel_frees_the_processor_within_a_second(tmp_path, database_url, started):
    service = started(Service(tmp_path, database_url, job_slots=1))
    rng = random.Random(0)
    rows = [[f"c{at}" for at in range(200)], *(rng.choices("ab", k=200) for _ in range(20_000))]
    dataset = service.api.upload("".join(",".join(row) + "\n" for row in rows))
    job = running(service.api, ok(service.api.submit(dataset, "structure", bootstrap=1000), 202))
    [child] = at_work(service, 1)
    cancelled(service.api, job)
    until(lambda: gone(child), 1)
    assert service.api.get(f"/models/{job['model']}").status_code == 404


def test_a_job_that_takes_its_worker_down_is_given_up(tmp_path, database_url, started):
    service = started(Service(tmp_path, database_url))
    job = endless(service.api)
    service.stop(signal.SIGKILL)
    sql(service, database_url, f"UPDATE jobs SET attempts = {MOST_ATTEMPTS}")
    assert service.start().api.ended(job)["error"]["code"] == "too_many_attempts"


def test_sigterm_lets_jobs_end_and_starts_no_more(tmp_path, database_url, started):
    service = started(Service(tmp_path, database_url, job_slots=1, drain_seconds=25))
    api, pairs = service.api, service.api.upload(AB)
    job = endless(api, time_limit=3)
    waiting = ok(api.submit(pairs, "mle", graph=A_TO_B), 202)
    family = psutil.Process(service.process.pid).children(recursive=True)
    for process in (service.process, *family):  # As systemd does.
        process.terminate()
    until(lambda: api.get(f"{service.url}/readyz").status_code == 503)
    assert api.ended(job)["state"] == "succeeded"
    assert service.process.wait(20) == 0
    until(lambda: all(map(gone, family)), 10)
    states = sql(service, database_url, "SELECT state, attempts FROM jobs ORDER BY serial")
    assert states == [("succeeded", 1), ("queued", 0)]
    assert service.start().api.ended(waiting)["state"] == "succeeded"
    assert "Traceback" not in service.log, service.log


@pytest.mark.parametrize(("seconds", "signals"), [(0.5, 1), (3600, 2)])
def test_a_job_that_outlasts_the_drain_is_kept(tmp_path, database_url, started, seconds, signals):
    service = started(Service(tmp_path, database_url, drain_seconds=seconds))
    job = endless(api := service.api, model=new_name())
    with ThreadPoolExecutor(1) as pool:
        waiter = pool.submit(api.ended, job)
        for _ in range(signals):
            time.sleep(0.5)
            service.process.send_signal(signal.SIGINT)
        assert waiter.result()["state"] == "queued"
    assert service.process.wait(20) == 0
    job = running(api := service.start().api, job)
    assert job["attempts"] == 1
    cancelled(api, job)
    until(lambda: not computing(service.workers))
    assert job_of(api, job)["result"] is None
    assert "Traceback" not in service.log, service.log


def test_signals_that_interrupt_each_other_stop_the_service(tmp_path):
    with Service(tmp_path) as service:
        for _ in range(300):
            service.process.send_signal(signal.SIGTERM)
            time.sleep(2e-5)
        assert service.process.wait(60) in (0, -signal.SIGTERM)
