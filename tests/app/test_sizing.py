"""The settings that follow from a container."""

import json
import re
import subprocess
import sys

import pytest

from app import sizing
from app.settings import Settings
from engine.limits import MIB
from tests.app.containers import limited
from tests.public_data import ROOT

REPORT = """
import json
from app import cli
cli.dagfit()
import pyarrow, scipy.linalg, threadpoolctl
from app.settings import Settings, WorkerSettings
from engine import threads

pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
api, worker = Settings(), WorkerSettings()
print(json.dumps({
    "threads": max(threads.CORES, pyarrow.cpu_count(), *pools),
    "slots": [api.job_slots, api.heavy_request_slots],
    "shares": [api.model_cache_bytes, api.request_memory_bytes, api.max_job_bytes],
    "worker": worker.max_job_bytes,
}))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize("version", [1, 2])
def test_threads_slots_and_shares_follow_the_limits(tmp_path, version):
    env = limited(tmp_path, cores=0.5, memory=2048 * MIB, version=version)
    assert json.loads(subprocess.check_output([sys.executable, "-c", REPORT], env=env)) == {
        "threads": 1,
        "slots": [1, 2],
        "shares": [176 * MIB, 616 * MIB, 616 * MIB],
        "worker": 1408 * MIB,
    }


@pytest.mark.parametrize("runs_jobs", [False, True])
def test_the_shares_never_add_up_to_more_than_there_is(runs_jobs):
    for memory in range(sizing.LEAST_MEMORY, 16_384 * MIB, 37 * MIB):
        cache = sizing.model_cache_bytes(memory)
        questions = cache + sizing.request_memory_bytes(memory, cache, runs_jobs)
        jobs = sizing.job_memory_bytes(memory, questions) if runs_jobs else 0
        assert sizing.AT_REST + questions + jobs <= memory


def test_the_manual_shows_the_shares():
    page = (ROOT / "docs" / "operations.md").read_text()
    rows = re.findall(r"^\| `(serve.*?|worker)` \|(.*)\|$", page, re.M)
    assert rows
    for command, cells in rows:
        memory, *shown = (
            int(cell.replace(",", "").strip() or 0) * MIB for cell in cells.split("|")
        )
        asks, fits = command != "worker", "--no-worker" not in command
        cache = asks * sizing.model_cache_bytes(memory)
        requests = asks * sizing.request_memory_bytes(memory, cache, fits)
        assert shown == [cache, requests, fits * sizing.job_memory_bytes(memory, cache + requests)]


def test_the_ports_that_kubernetes_sets_for_a_service_count_as_unset(monkeypatch):
    monkeypatch.setenv("DAGFIT_PORT", "tcp://10.0.0.7:80")
    monkeypatch.setenv("DAGFIT_HEALTH_PORT", "tcp://10.0.0.8:80")
    monkeypatch.setenv("DAGFIT_SERVICE_HOST", "10.0.0.7")
    assert (Settings().port, Settings().health_port) == (8000, None)
    monkeypatch.setenv("DAGFIT_PORT", "tcp")
    with pytest.raises(ValueError, match="port"):
        Settings()
