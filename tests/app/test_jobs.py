"""Waiting for, watching, cancelling and retrying jobs. tests/faults has crashes and outages."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.app.examples import A_TO_B, AB, CANDIES, ENDLESS
from tests.app.service import Service, new_name, ok, refused, until, warnings
from tests.app.watching import at_work, cancelled, gone, job_of, numbers, running

pytestmark = pytest.mark.storage


@pytest.fixture(scope="module")
def candies(api):
    return api.upload(CANDIES)


@pytest.fixture(scope="module")
def pairs(api):
    return api.upload(AB)


def test_prefer_wait_holds_the_answer_until_the_job_ends(api, pairs):
    answer = api.submit(pairs, "mle", wait=60, graph=A_TO_B)
    job = ok(answer, 202)
    assert answer.headers["Preference-Applied"] == "wait=60"
    assert (job["state"], job["error"], job["attempts"]) == ("succeeded", None, 1)
    assert job["result"] == {"model": job["model"], "version": 1}
    assert job["created_at"] <= job["started_at"] <= job["ended_at"]
    assert ok(api.get(api.root + answer.headers["Location"])) == job


def test_a_wait_that_runs_out_gives_the_live_job_with_its_progress(api, candies):
    began = time.monotonic()
    job = ok(api.submit(candies, "em", wait=0.3, **ENDLESS), 202)
    assert time.monotonic() - began >= 0.3
    assert job["state"] in ("queued", "running") and job["result"] is None
    first = running(api, job)["progress"]
    until(lambda: job_of(api, job)["progress"]["step"] > first["step"])
    assert -2045 < first["objective"] < -1979
    cancelled(api, job)


def test_events_follow_a_job_to_its_end(api, candies):
    job = ok(api.submit(candies, "em", time_limit=0.9, **ENDLESS), 202)
    answer = api.get(f"/jobs/{job['id']}/events")
    assert answer.headers["content-type"].startswith("text/event-stream")
    *live, last = (json.loads(e.removeprefix("data: ")) for e in answer.text.split("\n\n")[:-1])
    progress = [event["progress"] for event in live]
    steps = [own["step"] for own in progress if own.get("phase") == "run 1 of 1"]
    assert steps == sorted(steps) and steps[-1] > 0
    assert {event["state"] for event in live} <= {"queued", "running"}
    assert last == job_of(api, job) and last["state"] == "succeeded"
    assert api.get(f"/jobs/{job['id']}/events").text.count("data: ") == 1


def test_a_time_limit_gives_the_best_so_far(api, candies):
    version = api.fit(candies, "em", time_limit=0.1, **ENDLESS)
    assert version["fit"]["stopped"] == "time_limit"
    assert version["fit"]["trace"][-1] > version["fit"]["trace"][0]
    assert "time_limit" in warnings(version)
    refused(api.submit(candies, "em", time_limit=1e6, **ENDLESS), "86400", "max_job_seconds")


def test_cancel_stops_a_fit_that_hears_nothing_and_leaves_no_version(service, api, candies, pairs):
    job = running(api, ok(api.submit(candies, "em", **ENDLESS), 202))
    [child] = at_work(service, 1)
    child.send_signal(signal.SIGSTOP)  # As deaf as a compiled loop.
    cancelled(api, job)
    until(lambda: gone(child))
    assert cancelled(api, job)["result"] is None
    assert api.get(f"/models/{job['model']}").status_code == 404
    assert api.fit(pairs, "mle", graph=A_TO_B)["version"] == 1


def test_a_queued_job_that_is_cancelled_never_starts(api, candies, pairs):
    blockers = [running(api, ok(api.submit(candies, "em", **ENDLESS), 202)) for _ in range(2)]
    job = ok(api.submit(pairs, "mle", graph=A_TO_B), 202)
    assert refused(api.delete(f"/datasets/{pairs}"), job["id"], status=409) == "dataset_in_use"
    for each in (job, *blockers):
        cancelled(api, each)
    api.fit(pairs, "mle", graph=A_TO_B)
    assert (job_of(api, job)["state"], job_of(api, job)["attempts"]) == ("cancelled", 0)


def test_an_ended_or_unknown_job_cannot_be_cancelled(api, pairs):
    job = ok(api.submit(pairs, "mle", wait=60, graph=A_TO_B), 202)
    refused(api.post(f"/jobs/{job['id']}/cancel"), "succeeded", status=409)
    for path in ("/jobs/nothing/cancel", "/jobs/%00/cancel"):
        refused(api.post(path), "no job", status=404)
    refused(api.get("/jobs/nothing/events"), "no job", status=404)


def test_retries_with_one_idempotency_key_make_one_job(api, pairs):
    body = {"model": new_name(), "dataset": pairs, "method": "mle", "graph": A_TO_B}
    headers = {"Idempotency-Key": new_name(), "Prefer": "wait=60"}
    bodies = [body, dict(reversed(body.items()))] * 4
    with ThreadPoolExecutor(8) as pool:
        jobs = list(pool.map(lambda b: ok(api.post("/jobs", json=b, headers=headers), 202), bodies))
    assert len({job["id"] for job in jobs}) == 1
    assert numbers(api, body["model"]) == [1]
    other = api.post("/jobs", json=body | {"seed": 1}, headers=headers)
    assert refused(other, headers["Idempotency-Key"]) == "idempotency_key_reused"


def test_a_refused_request_does_not_use_up_its_key(api, pairs):
    body = {"model": new_name(), "dataset": "nothing", "method": "mle", "graph": A_TO_B}
    headers = {"Idempotency-Key": new_name()}
    refused(api.post("/jobs", json=body, headers=headers), "no dataset")
    ok(api.post("/jobs", json=body | {"dataset": pairs}, headers=headers), 202)


def test_twenty_jobs_at_once_get_versions_one_to_twenty(api, pairs):
    fields = {"model": new_name(), "graph": A_TO_B, "wait": 200}
    with ThreadPoolExecutor(20) as pool:
        jobs = list(pool.map(lambda _: ok(api.submit(pairs, "mle", **fields), 202), range(20)))
    assert sorted(job["result"]["version"] for job in jobs) == [*range(1, 21)]
    wanted = {"model": fields["model"], "state": "succeeded", "limit": 15}
    first = ok(api.get("/jobs", params=wanted))
    rest = ok(api.get("/jobs", params=wanted | {"cursor": first["next"]}))
    assert sorted(j["id"] for j in first["items"] + rest["items"]) == sorted(j["id"] for j in jobs)


def test_an_aliased_version_stays_and_no_number_is_given_twice(api):
    dataset, name = api.upload(AB), new_name()
    versions = [api.fit(dataset, "mle", model=name, graph=A_TO_B) for _ in range(2)]
    ok(api.put(f"/models/{name}/aliases/live", json={"version": 2}))
    refused(api.delete(versions[1].path), "'live'", status=409)
    assert api.delete(f"/models/{name}/aliases/live").status_code == 204
    assert [api.delete(version.path).status_code for version in versions] == [204, 204]
    last = api.fit(dataset, "mle", model=name, graph=A_TO_B)
    assert numbers(api, name) == [3]
    assert api.delete(f"/datasets/{dataset}").status_code == 204
    assert last.ask("query", targets=["A"])["marginals"]["A"]["a"] == pytest.approx(0.6)


def test_jobs_accepted_before_a_kill_make_one_version_each(tmp_path, database_url):
    # With so long a lease, only knowing that the old process is gone lets the jobs go on.
    with Service(tmp_path, database_url, job_slots=1, lease_seconds=3600) as service:
        api, pairs = service.api, service.api.upload(AB)
        [child] = service.workers
        family = psutil.Process(service.process.pid).children(recursive=True)
        slow = running(
            api, ok(api.submit(api.upload(CANDIES), "em", time_limit=1.5, **ENDLESS), 202)
        )
        waiting = ok(api.submit(pairs, "mle", graph=A_TO_B), 202)
        service.stop(signal.SIGKILL)
        assert child in family
        until(lambda: all(map(gone, family)), 10)

        api = service.start().api
        jobs = [api.ended(job) for job in (slow, waiting)]
        assert [(job["state"], job["attempts"]) for job in jobs] == [
            ("succeeded", 2),
            ("succeeded", 1),
        ]
        assert [numbers(api, job["model"]) for job in jobs] == [[1], [1]]
    assert service.process.returncode == 0
    assert "Traceback" not in service.log, service.log
