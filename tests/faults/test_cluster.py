"""Fits on a Dask cluster give what one machine gives, to the bit, whatever befalls the workers."""

import io
import json

import numpy as np
import pytest
from pyarrow import csv

from app.demo import student
from engine.data.decoding import decoded_table
from engine.datasets.ingest import PARTITION_ROWS
from engine.inference.sampling import sample
from tests.app.examples import A_TO_B, AB, CANDIES, mixture
from tests.app.service import Service, Version, ok, until
from tests.faults.dask_cluster import Dask

EDGES = [[parent, child] for child, own in student().parents.items() for parent in own]
GRAPH = {"edges": [*EDGES, ["Grade", "Hours"]]}
BAGS = mixture(["Flavor", "Wrapper", "Hole"])
SLOW = {"graph": mixture(["SAT", "Grade", "Letter", "Hours"], 4), "restarts": 30}


def pupils(rows):
    """With gaps, a number and weights, so that the order of every sum shows in its last bits."""
    rng = np.random.default_rng(0)
    batch = sample(student(), rows, rng)
    hours = (batch.column("Grade") + rng.normal(size=rows)).round(3)
    batch.codes[rng.random(batch.codes.shape) < 0.1] = -1
    table = decoded_table(batch).append_column("Hours", hours)
    csv.write_csv(table.append_column("W", rng.random(rows).round(3)), file := io.BytesIO())
    return file.getvalue()


class Site:
    """A service with the tables uploaded."""

    def __init__(self, service, tables):
        self.service, self.api = service, service.api
        self.ids = {name: self.api.upload(content) for name, content in tables.items()}

    def submit(self, table, method, **fields):
        return ok(self.api.submit(self.ids[table], method, **fields), 202)

    def outcome(self, job):
        job = self.api.ended(job)
        assert job["state"] == "succeeded", job
        path = "/models/{model}/versions/{version}".format(**job["result"])
        version = Version(self.api, ok(self.api.get(path)))
        return {part: version[part] for part in ("network", "metrics", "fit", "warnings")}

    def tasks_of(self, job):
        lines = (json.loads(line) for line in self.service.log.splitlines() if job["id"] in line)
        return sum(line.get("tasks", 0) for line in lines)


@pytest.fixture(scope="module")
def tables():
    return {"large": pupils(4 * PARTITION_ROWS + 1000), "small": pupils(2000), "candies": CANDIES}


@pytest.fixture(scope="module")
def alone(tables, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("alone"), job_slots=1) as service:
        yield Site(service, tables)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask"), tls=True) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def spread(dask, tables, tmp_path_factory):
    settings = {"env": dask.env, "job_slots": 1, "dask_wait_seconds": 30}
    folder = tmp_path_factory.mktemp("spread")
    with Service(folder, None, "--dask-scheduler", dask.address, **settings) as service:
        yield Site(service, tables)
    assert "Traceback" not in service.log, service.log


WEIGHTED = {"graph": GRAPH, "weights": "W"}
AUTO = {"kind": "bdeu", "ess": "auto"}
LOGISTIC = GRAPH | {"nodes": [{"name": "Letter", "family": "logistic"}]}
FITS = {
    "mle": (10, "large", "mle", WEIGHTED),
    "bayesian, in bins": (
        15,
        "large",
        "bayesian",
        {"graph": {"edges": [["Hours", "Grade"]]}, "discretize": {}},
    ),
    "em": (20, "large", "em", WEIGHTED | {"max_iterations": 3}),
    "folds of many parts": (
        30,
        "large",
        "mle",
        WEIGHTED | {"validate": {"folds": 2, "target": "SAT"}},
    ),
    "whole folds": (25, "large", "mle", WEIGHTED | {"validate": {"folds": 5, "target": "SAT"}}),
    "folds of em": (3, "small", "em", {"graph": LOGISTIC, "validate": {"folds": 3}}),
    "a prior's strength": (5, "small", "bayesian", WEIGHTED | {"prior": AUTO}),
    "restarts": (40, "candies", "em", {"graph": BAGS, "restarts": 40, "seed": 3}),
    "bootstrap": (6, "small", "structure", {"bootstrap": 6, "weights": "W"}),
    "classifier": (
        3,
        "small",
        "classifier",
        {"target": "SAT", "algorithm": "tan", "validate": {"folds": 3}},
    ),
}


@pytest.mark.parametrize("fit", FITS)
def test_the_same_result_as_one_machine(alone, spread, fit):
    least_tasks, table, method, fields = FITS[fit]
    here, there = (site.submit(table, method, **fields) for site in (alone, spread))
    assert spread.outcome(there) == alone.outcome(here)
    assert spread.tasks_of(there) >= least_tasks and not alone.tasks_of(here)


@pytest.mark.parametrize(
    "table, fields",
    [
        ("large", WEIGHTED | {"max_iterations": 25, "tolerance": 0}),
        ("small", SLOW),
    ],
)
def test_a_worker_is_killed_in_the_middle(alone, spread, dask, table, fields):
    expected = alone.outcome(alone.submit(table, "em", **fields))
    job = spread.submit(table, "em", **fields)
    until(lambda: dask.busy() == 2)
    dask.workers.pop(0).kill()
    assert ok(spread.api.get(f"/jobs/{job['id']}"))["state"] == "running"
    assert spread.outcome(job) == expected
    assert spread.api.ended(job)["attempts"] == 1
    dask.add_worker()
    until(lambda: len(dask.client.nthreads()) == 2)


def test_a_cancel_frees_the_workers(spread, dask):
    """Each of these runs would take minutes."""
    graph = mixture(["SAT", "Grade", "Letter", "Hours"], 30)
    job = spread.submit("large", "em", graph=graph, restarts=5)
    until(lambda: "run 1" in (ok(spread.api.get(f"/jobs/{job['id']}"))["progress"]["phase"] or ""))
    until(lambda: dask.busy() == 2)
    ok(spread.api.post(f"/jobs/{job['id']}/cancel"))
    until(lambda: not dask.busy(), 30)


def test_a_time_limit_gives_the_best_so_far(spread, dask):
    found = spread.outcome(spread.submit("small", "em", **SLOW, tolerance=0, time_limit=0.001))
    assert found["fit"]["stopped"] == "time_limit" and len(found["fit"]["trace"]) > 1
    found = spread.outcome(spread.submit("small", "structure", bootstrap=10_000, time_limit=3))
    assert "bootstrap_incomplete" in [warning["code"] for warning in found["warnings"]]
    until(lambda: not dask.busy(), 30)


def test_a_refusal_on_a_worker_keeps_its_words(alone, spread):
    lone_whole_row = "A,B\na,x\n" + "a,\nb,\n,y\n" * 2
    fields = {"graph": A_TO_B, "missing": "drop", "validate": {"folds": 3}}
    here, there = (
        site.api.ended(ok(site.api.submit(site.api.upload(lone_whole_row), "mle", **fields), 202))
        for site in (alone, spread)
    )
    assert there["error"] == here["error"] and here["error"]["code"] == "no_usable_rows"


def test_a_cluster_that_is_gone_fails_the_job_with_that_cause(tmp_path, started):
    cluster = started(Dask(tmp_path, workers=0))
    service = started(Service(tmp_path, dask_scheduler=cluster.address, dask_wait_seconds=3))
    site = Site(service, {"small": pupils(2000), "candies": CANDIES, "ab": AB})

    def cause(job):
        error = site.api.ended(job)["error"]
        assert error["code"] == "cluster_unavailable", error
        return error["detail"]

    assert "had no worker for 3 s" in cause(site.submit("candies", "em", graph=BAGS))
    cluster.add_worker()
    until(cluster.client.nthreads)
    job = site.submit("small", "em", **SLOW, tolerance=0)
    until(cluster.busy)
    cluster.client.close()
    cluster.scheduler.kill()
    assert "cannot be reached" in cause(job)
    assert "cannot be reached" in cause(site.submit("candies", "em", graph=BAGS))
    assert site.outcome(site.submit("ab", "mle", graph=A_TO_B))["metrics"]["rows"] == 5
