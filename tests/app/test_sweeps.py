"""What a dead process leaves is cleared away, and nothing else is."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pyarrow as pa
import pytest
from sqlalchemy.exc import OperationalError
from typer import Typer
from typer.testing import CliRunner

from app.backup import commands
from app.db import claims, dataset_files
from app.db.tables import DatasetRow, new_id
from app.errors import Unavailable
from tests.app.fixtures import opened

PART = pa.py_buffer(b"part")

WRITER = """
import sys
import pyarrow as pa
from app.backup.archive import scratch_database
from app.db.dataset_files import NewDataset
from app.db.store import Store
from app.db.tables import DatasetRow
from app.settings import Settings

def reach(point):
    if point == sys.argv[2]:
        print(flush=True)
        sys.stdin.read()

store, id = Store.of(Settings.model_validate_json(sys.argv[3])), sys.argv[1]
with scratch_database(store.blobs.incoming), NewDataset(store, id) as new:
    with store.blobs.writing(id) as write:
        write(pa.py_buffer(b"part"))
        reach("writing")
    with new.storing() as session:
        session.add(DatasetRow(id=id, rows=1, sha256="", format=1, partitions=1, description={}))
        session.flush()
        reach("transaction")
    reach("committed")
"""


@contextmanager
def writer(store, id, point):
    """A process that has got so far with a dataset. It is killed at the end."""
    command = [sys.executable, "-c", WRITER, id, point, store.settings.model_dump_json()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


def entries(folder):
    found = (
        path for name in ("incoming", "datasets", "cache") for path in folder.glob(f"{name}/*")
    )
    return sorted(path.relative_to(folder).as_posix() for path in found)


def put(folder, *names, age=10**7):
    for name in names:
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name)
        for each in (path, path.parent):
            os.utime(each, (0, time.time() - age))


def add(store, id):
    with dataset_files.NewDataset(store, id) as new:
        with store.blobs.writing(id) as write:
            write(PART)
        with new.storing() as session:
            row = DatasetRow(id=id, rows=1, sha256="", format=1, partitions=1, description={})
            session.add(row)


def test_a_users_files_outlast_sweeps_and_deletions(tmp_path):
    with opened(tmp_path) as store:
        add(store, id := new_id())
        own = [
            "incoming/census/2019.csv",
            "incoming/shards/0.arrow",
            "incoming/table.csv",
            "incoming/dagfit-upload/0.arrow",
            f"incoming/{new_id()}",
            f"incoming/{(checksum := new_id())}/0.arrow",
            f"incoming/{checksum}/README",
            "datasets/census/0.arrow",
            f"datasets/{id}/notes.arrow",
            "linked/0.arrow",
        ]
        put(tmp_path, *own)
        (link := tmp_path / "incoming" / new_id()).symlink_to(tmp_path / "linked")
        os.utime(link, (0, 0), follow_symlinks=False)
        dataset_files.sweep(store)
        dataset_files.delete(store, id, lambda _: None)
        assert [(tmp_path / name).read_text() for name in own] == own
        assert store.blobs.partitions_of(id) == 0
        add(store, id)  # As a restore would.
        assert store.blobs.read(id, 0) == PART


def test_what_an_earlier_release_left_goes_after_an_hour(tmp_path):
    put(tmp_path, f"incoming/{new_id()}/0.arrow", age=3700)
    put(tmp_path, f"incoming/{(recent := new_id())}/0.arrow", age=3500)
    with opened(tmp_path) as store:
        dataset_files.sweep(store)
    assert entries(tmp_path) == [f"incoming/{recent}"]


def test_a_killed_upload_goes_at_once_and_a_live_one_stays(tmp_path):
    with opened(tmp_path) as store:
        with writer(store, id := new_id(), "writing"):
            before = entries(tmp_path)
            for name in before:
                os.utime(tmp_path / name, (0, time.time() - 2 * claims.ABANDONED_SECONDS))
            dataset_files.sweep(store)
            assert entries(tmp_path) == before
            assert any(tmp_path.glob(f"incoming/*{id}/0.arrow"))
        store.blobs.sweep()
    assert entries(tmp_path) == []


@pytest.mark.storage
@pytest.mark.parametrize("point", ["transaction", "committed"])
def test_a_kill_leaves_no_lock_and_no_files_without_a_row(tmp_path, store, point):
    with writer(store, id := new_id(), point):
        pass
    with opened(tmp_path, f"sqlite:///{tmp_path}/other.sqlite") as other:
        dataset_files.sweep(other)
    assert store.blobs.partitions_of(id) == 1
    dataset_files.sweep(store)
    if point == "transaction":
        assert entries(tmp_path) == []
        add(store, id)
    assert entries(tmp_path) == [f"datasets/{id}"]


def test_another_machines_upload_has_an_hour_and_then_fails_whole(tmp_path, monkeypatch):
    with opened(tmp_path) as store, monkeypatch.context() as elsewhere:
        elsewhere.setattr(claims, "_machine", lambda: "0" * 16)
        elsewhere.setattr(os, "getpid", lambda: 999_999_999)  # No process here has that id.
        with pytest.raises(Unavailable, match="abandoned"), store.blobs.writing(new_id()) as write:
            elsewhere.undo()
            write(PART)
            store.blobs.sweep()
            [staged] = (tmp_path / "incoming").iterdir()
            os.utime(staged, (0, time.time() - claims.ABANDONED_SECONDS - 1))
            store.blobs.sweep()
    assert entries(tmp_path) == []


@pytest.mark.storage
@pytest.mark.parametrize("applied", [True, False])
def test_a_commit_whose_answer_is_lost_is_settled_by_a_sweep(tmp_path, store, monkeypatch, applied):
    def commit(connection):
        connection.commit() if applied else connection.rollback()
        raise OperationalError("COMMIT", None, OSError("The connection was lost."))

    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(store.database.engine.dialect, "do_commit", commit)
        add(store, id := new_id())
    dataset_files.sweep(store)
    assert entries(tmp_path) == [f"datasets/{id}"] * applied


def test_a_buckets_cache_evicts_only_its_own_copies(tmp_path):
    with opened(tmp_path, storage_url=f"memory://{new_id()}", storage_cache_bytes=1) as store:
        ids = new_id(), new_id()
        put(tmp_path, *(own := ["cache/pip/wheel", "cache/table.arrow", f"cache/{ids[1]}-notes"]))
        for id in ids:
            add(store, id)
            assert store.blobs.read(id, 0) == PART
        assert [path.name for path in tmp_path.glob("cache/*-0.arrow")] == [f"{ids[1]}-0.arrow"]
        dataset_files.delete(store, ids[1], lambda _: None)
    assert [(tmp_path / name).read_text() for name in own] == own
    assert len(entries(tmp_path)) == len(own)


def test_an_upload_to_a_bucket_that_lost_a_partition_fails(tmp_path):
    with opened(tmp_path, storage_url=f"memory://{new_id()}") as store:
        with pytest.raises(Unavailable), store.blobs.writing(id := new_id()) as write:
            write(PART)
            store.blobs.delete(id)  # As another machine's sweep would.
            write(PART)
        assert store.blobs.partitions_of(id) == 0


def test_a_backup_replaces_no_file_that_appears_meanwhile(tmp_path, monkeypatch):
    target = tmp_path / "backups" / "monday.zip"
    target.parent.mkdir()
    with opened(tmp_path):
        monkeypatch.setattr("app.backup.saving.save", lambda *_: target.write_text("another's"))
        (cli := Typer()).command()(commands.backup)
        done = CliRunner().invoke(cli, [str(target), "--data-dir", str(tmp_path)])
    assert "exists already" in done.output
    assert [path.read_text() for path in target.parent.iterdir()] == ["another's"]
