"""Looking at jobs, and at the processes that run them."""

import time

import psutil

from tests.app.service import ok, until


def job_of(api, job):
    return ok(api.get(f"/jobs/{job['id']}"))


def running(api, job, attempt=1):
    """The job, once that attempt has made some progress."""

    def under_way():
        now = job_of(api, job)
        assert now["state"] in ("queued", "running"), now
        return now["attempts"] >= attempt and now["progress"]["step"] > 0 and now

    return until(under_way)


def cancelled(api, job):
    job = ok(api.post(f"/jobs/{job['id']}/cancel"))
    assert job["state"] == "cancelled"
    return job


def numbers(api, model):
    """Those of a model's versions."""
    page = ok(api.get(f"/models/{model}/versions", params={"limit": 1000}))
    return [item["version"] for item in page["items"]]


def computing(processes, seconds=0.3):
    """Those that use the processor just now."""
    used = [_seconds_used(p) for p in processes]
    time.sleep(seconds)
    return [
        p for p, before in zip(processes, used, strict=True) if _seconds_used(p) > before + 0.03
    ]


def at_work(service, count):
    """The service's children that are fitting, once there are that many."""
    # On a busy machine they get a few percent of a core, so each look is longer than the last.
    looks = (min(0.3 * 2**at, 3) for at in range(200))
    return until(lambda: len(found := computing(service.workers, next(looks))) == count and found)


def _seconds_used(process):
    try:
        return sum(process.cpu_times()[:2])
    except psutil.Error:
        return 0.0


def gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
