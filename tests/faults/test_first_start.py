"""A service with no kernel compiled yet."""

from contextlib import suppress

import httpx

from tests.app.examples import CANDIES
from tests.app.service import Api, Service, ok, until
from tests.app.watching import gone

DEMO = "/models/student/versions/latest"


def test_it_serves_the_demo_and_jobs_before_every_kernel_is_compiled(tmp_path):
    # Nothing has been compiled for this processor's name.
    env = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    service = Service(tmp_path, None, "--demo", env=env).launch()

    def connected():
        with suppress(httpx.ConnectError):
            return Api(service.url)

    try:
        api = service.api = until(connected, 300, pause=0.2)
        until(lambda: api.get(DEMO).is_success, 300, pause=0.2)
        assert "Grade" in ok(api.post(f"{DEMO}/query", json={}))["marginals"]
        assert not service.is_ready()

        job, phases = ok(api.submit(api.upload(CANDIES), "structure", time_limit=3), 202), set()

        def ended():
            job.update(ok(api.get(f"/jobs/{job['id']}")))
            phases.add(job["progress"]["phase"])
            return job["state"] not in ("queued", "running")

        until(ended, 600, pause=0.2)
        assert job["state"] == "succeeded" and "compiling kernels" in phases
        # Compiling took longer than the limit, and did not count against it.
        assert ok(api.get(f"/models/{job['model']}/versions/1"))["fit"]["stopped"] != "time_limit"
        compilers = service.children("dagfit-compile")
    finally:
        service.stop()
    until(lambda: all(map(gone, compilers)))
    assert "Traceback" not in service.log, service.log
