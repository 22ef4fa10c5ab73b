"""The service under a container's conditions."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from engine.limits import MIB
from tests.app.commands import dagfit
from tests.app.containers import limited
from tests.app.examples import CANDIES
from tests.app.service import Service, ok, table, until
from tests.app.watching import cancelled
from tests.faults.servers import lacking

PARENTS = [f"P{at}" for at in range(19)]
WIDE = table(
    " ".join(",".join(row) for row in ([*PARENTS, "Y"], "a" * 20, "b" * 20, "a" * 19 + "?"))
)
LARGE = {"graph": {"edges": [[name, "Y"] for name in PARENTS]}, "tolerance": 0}
"""Fields of an `em` job on `WIDE`, which has a table of a million cells."""


def confined(data):
    """The `dagfit` command for a user whom nobody knows, who may write to `data` alone."""
    program = shutil.which("bwrap") or lacking("bubblewrap")
    data.mkdir()
    stranger = "--unshare-user --uid 54321 --gid 54321 --unsetenv HOME --unsetenv USER"
    read_only = "--ro-bind / / --dev /dev --die-with-parent"
    command = [program, *stranger.split(), *read_only.split(), "--bind", data, data]
    if subprocess.run([*command, "true"]).returncode:
        lacking("the right to make namespaces")
    return [*command, Path(sys.executable).with_name("dagfit")]


def test_it_serves_on_a_read_only_root_as_any_user_and_compiles_nothing(tmp_path, started):
    dagfit("warm")
    compiled = tmp_path / "data" / "compiled"
    env = {"NUMBA_CACHE_DIR": str(compiled), "DAGFIT_PORT": "tcp://10.0.0.7:80"}
    command = confined(tmp_path / "data")
    service = started(Service(tmp_path, None, "--demo", command=command, env=env))
    api, student = service.api, "/models/student/versions/latest"
    rows = api.post(f"{student}/sample", json={"n": 100_000}, headers={"Accept": "text/csv"})
    assert len(rows.content) > MIB  # So it waits in a temporary file when it is sent back.
    dataset = ok(api.post("/datasets", files={"file": ("rows.csv", rows.content)}), 201)["id"]
    classifier = api.fit(dataset, "classifier", target="Letter")
    assert len(classifier.ask("classify", dataset=dataset)["results"]) == 100_000
    assert api.fit(api.upload(CANDIES), "structure").nodes
    assert list(compiled.rglob("*.nbc")) == []
    assert "Traceback" not in service.log


def test_a_temporary_folder_too_deep_for_a_socket_does_no_harm(tmp_path, started):
    (deep := tmp_path / ("deep" * 30)).mkdir()
    api = started(Service(tmp_path, None, "--demo", env={"TMPDIR": str(deep)})).api
    assert ok(api.get("/models/student/versions/latest"))["version"] == 1


def test_jobs_that_do_not_fit_together_take_turns(tmp_path, started):
    """Each takes about 100 MiB, and in a container of 1 GiB they have 256 together."""
    env = {"PYTHONPATH": limited(tmp_path, os.cpu_count(), 1024 * MIB)["PYTHONPATH"]}
    service = started(Service(tmp_path, env=env, job_slots=4, max_table_cells=2**21))
    assert "There are 1024 MiB of memory" in service.log
    api, wide = service.api, service.api.upload(WIDE)
    for _ in range(4):
        ok(api.submit(wide, "em", **LARGE, max_iterations=10**6), 202)

    def jobs(state):
        return ok(api.get("/jobs", params={"state": state}))["items"]

    until(lambda: service.log.count("waits for the memory") >= 2)
    assert cancelled(api, until(lambda: jobs("queued"))[0])["attempts"] == 0
    for _ in range(3):
        [job, *_] = until(lambda: [j for j in jobs("running") if j["progress"]["step"] > 1])
        assert job["attempts"] == 1
        cancelled(api, job)
    api.fit(api.upload(CANDIES), "structure")


def test_without_a_worker_the_demo_is_queued_once_and_the_service_is_ready(tmp_path, started):
    with Service(tmp_path, None, "--demo", "--no-worker") as first:
        [job] = ok(first.api.get("/jobs"))["items"]
        assert (job["model"], job["state"]) == ("student", "queued")
    [done] = ok(started(Service(tmp_path, None, "--demo")).api.get("/jobs"))["items"]
    assert (done["id"], done["state"]) == (job["id"], "succeeded")
