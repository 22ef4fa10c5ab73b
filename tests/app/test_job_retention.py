"""Finished jobs are cleared away, and whatever referred to them goes on working."""

import io
import threading
import zipfile
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import text, update

from app.backup.restoring import restore
from app.backup.saving import save
from app.db.retries import REMEMBERED, forget_old_keys
from app.db.store import Store
from app.db.tables import IdempotencyRow, JobRow, now
from app.jobs import queue_schema, retention
from app.jobs.queue import Queue
from app.settings import Settings
from tests.app.examples import A_TO_B, AB, CANDIES, ENDLESS
from tests.app.service import new_name, ok, refused, until
from tests.app.watching import cancelled, running

pytestmark = pytest.mark.storage

DAY = 86_400


@pytest.fixture
def store(service):
    settings = Settings(data_dir=service.folder / "data", database_url=service.database_url)
    yield (store := Store.of(settings))
    store.database.engine.dispose()


def sweep(store, seconds=None):
    settings = store.settings.model_copy(update={"job_retention_seconds": seconds})
    store = Store(settings, store.database, store.blobs)
    retention.sweep(store, Queue(store), threading.Event())


def make_old(store, jobs):
    with store.database.writing() as session:
        own = update(JobRow).where(JobRow.id.in_(job["id"] for job in jobs))
        session.execute(own.values(created_at=(long_ago := now() - timedelta(days=2))))
        session.execute(own.where(JobRow.ended_at.is_not(None)).values(ended_at=long_ago))


def fitted(api, count, model):
    dataset = api.upload(AB)
    submitted = (api.submit(dataset, "mle", 200, model=model, graph=A_TO_B) for _ in range(count))
    return [ok(answer, 202) for answer in submitted]


def listed(api, model, **paging):
    return [job["id"] for job in ok(api.get("/jobs", params={"model": model} | paging))["items"]]


def queue_rows(store, job):
    with store.database.reading() as session:
        schema = queue_schema.find(store.database, session) or "main"
        query = f"SELECT count(*) FROM {schema}.{{}} WHERE workflow_uuid = '{job['id']}'"
        tables = "workflow_status", "workflow_input", "workflow_output"
        return sum(session.scalar(text(query.format(table))) for table in tables)


def test_the_queue_keeps_rows_only_for_live_jobs(api, store):
    jobs = fitted(api, 2, model := new_name())
    live = running(api, ok(api.submit(api.upload(CANDIES), "em", **ENDLESS), 202))
    make_old(store, [*jobs, live])
    until(lambda: sweep(store) or not any(queue_rows(store, job) for job in jobs), 10)
    assert len(listed(api, model)) == 2
    fitted(api, 1, new_name())
    sweep(store, DAY)
    assert queue_rows(store, live) > 0
    assert running(api, live)["attempts"] == 1
    cancelled(api, live)
    assert listed(api, model) == []


def test_a_deleted_job_leaves_its_version_whole(api, store, monkeypatch):
    monkeypatch.setattr(retention, "_AT_ONCE", 2)
    jobs = fitted(api, 5, model := new_name())
    version = ok(api.get(f"/models/{model}/versions/1"))
    make_old(store, jobs[:3])
    sweep(store)
    assert len(listed(api, model)) == 5
    sweep(store, DAY)
    assert listed(api, model) == [job["id"] for job in jobs[3:]]
    refused(api.get(f"/jobs/{jobs[0]['id']}"), status=404)
    assert ok(api.get(f"/models/{model}/versions/1")) == version
    assert api.fit(jobs[0]["dataset"], "update", model=model, base=1)["version"] == 6


def test_a_cursor_skips_no_job_that_is_made_after_a_sweep(api, store):
    jobs = fitted(api, 3, model := new_name())
    cursor = ok(api.get("/jobs", params={"model": model, "limit": 2}))["next"]
    make_old(store, jobs)
    sweep(store, DAY)
    [later] = fitted(api, 1, model)
    sweep(store, DAY)
    assert listed(api, model, cursor=cursor) == listed(api, model) == [later["id"]]


def test_a_job_stays_as_long_as_its_idempotency_key(api, store):
    body = {"model": new_name(), "dataset": api.upload(AB), "method": "mle", "graph": A_TO_B}
    headers = {"Idempotency-Key": (key := new_name()), "Prefer": "wait=200"}
    job = ok(api.post("/jobs", json=body, headers=headers), 202)
    fitted(api, 1, new_name())
    make_old(store, [job])
    sweep(store, DAY)
    assert ok(api.post("/jobs", json=body, headers=headers), 202)["result"] == job["result"]
    with store.database.writing() as session:
        own = update(IdempotencyRow).filter_by(key=key)
        session.execute(own.values(created_at=now() - 2 * REMEMBERED))
    forget_old_keys(store.database)
    sweep(store, DAY)
    assert listed(api, body["model"]) == []


def test_a_backup_has_the_versions_of_deleted_jobs(tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "stores" / "0.1.0.zip") as zipped:
        zipped.extractall(tmp_path)
    (store := Store.of(Settings(data_dir=tmp_path / "data"))).open()
    before = save(store, io.BytesIO(), tmp_path).rows
    with store.database.writing() as session:
        ended = update(JobRow).where(JobRow.ended_at.is_not(None))
        session.execute(ended.values(ended_at=now() - timedelta(days=2)))
    sweep(store, DAY)
    save(store, backup := io.BytesIO(), tmp_path)
    restored = Store.of(Settings(data_dir=tmp_path / "restored", worker=False))
    restore(restored, backup)
    assert save(restored, io.BytesIO(), tmp_path).rows == before | {"jobs": 1}
    assert before["jobs"] > 1
    for each in (store, restored):
        each.database.engine.dispose()
