"""The sample tables hold what their descriptions say, and are stored like any upload."""

import hashlib
import io

import numpy as np
import pandas as pd
import pytest

from dagfit_client import Client
from engine.sample_tables import COURSE_EFFECT, SAMPLE_TABLES
from tests.app.examples import A_TO_B, AB
from tests.app.service import new_name, ok, refused


def frame(name):
    return pd.read_csv(io.BytesIO(SAMPLE_TABLES[name].csv()))


def test_each_is_listed_and_is_read_without_a_warning(api):
    with Client(api.root) as client:
        listed = client.sample_tables()
        assert [table["name"] for table in listed] == list(SAMPLE_TABLES)
        for table in listed:
            dataset = client.store_sample_table(name := table["name"])
            assert (dataset.name, dataset.rows) == (f"sample-{name}", table["rows"])
            assert dataset.warnings == []
            digest = hashlib.sha256(SAMPLE_TABLES[name].csv()).hexdigest()
            assert dataset.document["sha256"] == digest


def test_a_retry_stores_one_and_an_unknown_name_is_refused(api):
    key = {"Idempotency-Key": new_name()}
    first, second = (ok(api.post("/sample-tables/sales", headers=key), 201) for _ in range(2))
    assert first == second
    refused(api.post("/sample-tables/nothing"), "homes", status=404)


def test_the_course_s_effect_shows_only_after_adjusting():
    rows = frame("courses")
    took = rows.Course == "yes"
    design = np.column_stack([took, rows.Degree == "yes", rows.Experience, np.ones(len(rows))])
    assert np.linalg.lstsq(design, rows.Salary)[0][0] == pytest.approx(COURSE_EFFECT, abs=0.6)
    assert rows.Salary[took].mean() - rows.Salary[~took].mean() > 2 * COURSE_EFFECT


def test_only_the_fibre_plan_s_bill_drifts():
    before, after = (frame(n).groupby("Plan").Bill.mean() for n in ("customers", "customers-later"))
    assert dict(after - before) == pytest.approx({"basic": 0, "fibre": 15, "plus": 0}, abs=1.5)


def test_a_job_gives_its_request_back(api):
    sent = {"model": new_name(), "dataset": api.upload(AB), "method": "mle", "graph": A_TO_B}
    job = ok(api.post("/jobs", json=sent), 202)
    assert ok(api.get(f"/jobs/{job['id']}/request")) == sent
    refused(api.get("/jobs/nothing/request"), status=404)
