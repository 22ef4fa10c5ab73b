"""The schema, the stores that cannot be used, and what the two databases must do alike."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import select, text
from sqlalchemy.exc import OperationalError

from app.db import waits
from app.db.retries import Retry
from app.db.store import Store
from app.db.tables import Base, GraphRow, IdempotencyRow, new_id
from app.errors import CannotStart, Conflict
from app.jobs import service as jobs
from app.jobs.queue import Queue
from app.jobs.schemas import JOB_REQUEST
from app.settings import Settings
from engine.cost import Interrupted, within
from tests.app.examples import A_TO_B, AB
from tests.app.service import new_name, ok, refused

pytestmark = pytest.mark.storage


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(data_dir=tmp_path, database_url=database_url)


def test_the_migrations_build_exactly_the_tables(store):
    options = {"version_table": "dagfit_schema", "compare_server_default": True}
    with store.database.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, Base.metadata) == []


def test_a_store_from_a_later_release_is_refused(store):
    with store.database.writing() as session:
        session.execute(text("UPDATE dagfit_schema SET version_num = '9999'"))
    with pytest.raises(CannotStart, match="later release"):
        store.open()


def test_a_new_store_can_be_opened_from_many_sides_at_once(settings):
    stores = [Store.of(settings) for _ in range(6)]
    with ThreadPoolExecutor(len(stores)) as pool:
        list(pool.map(Store.open, stores))
    with stores[0].database.reading() as session:
        assert session.scalar(text("SELECT count(*) FROM dagfit_schema")) == 1
    for store in stores:
        store.database.engine.dispose()


@pytest.mark.parametrize(
    "url",
    [
        *("mysql://name", "sqlite://", "sqlite:///:memory:", "nonsense"),
        *("postgresql://one:x,two/name", "postgresql:///name?host=one,two&port=1,2,3"),
    ],
)
def test_other_databases_are_refused(url):
    with pytest.raises(CannotStart, match="postgresql://"):
        Store.of(Settings(database_url=url))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:p%40ss,w@one:5432,two:5433/name?sslmode=require",
        "postgres://one,[::1]:5433,three/name",
        "postgresql://me@one,two",
        "postgresql://%2Frun%2Fpostgresql/name",
        "postgresql:///name?host=one,two&port=1,2",
        "postgresql://me:p%2Fw@[::1]:5/name",
    ],
)
def test_a_url_is_read_as_libpq_reads_it(url):
    engine = Store.of(Settings(database_url=url)).database.engine
    _, found = engine.dialect.create_connect_args(engine.url)
    del found["context"]
    no_ports = {"port": ","}
    assert no_ports | {k: str(v) for k, v in found.items()} == no_ports | conninfo_to_dict(url)


def test_an_old_sqlite_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(CannotStart, match=r"SQLite 3\.34\.1.* needs 3\.35"):
        Store.of(Settings(data_dir=tmp_path)).open()
    assert list(tmp_path.iterdir()) == []


def test_a_wait_for_a_lock_ends_and_says_so_early(settings, monkeypatch):
    class Impatient:
        def afford(self, cost, advice, reusable):
            raise Interrupted

    def take_turn():
        with database.writing() as session:
            database.take_turns(session, "name")

    monkeypatch.setattr(waits, "LOCK_SECONDS", 1)
    database = Store.of(settings).database
    with database.writing() as session:
        database.take_turns(session, "name")
        with pytest.raises(Interrupted), within(Impatient()):
            take_turn()
        with pytest.raises(OperationalError, match="lock"):
            take_turn()
    take_turn()
    assert database.engine.pool.checkedout() == 0
    database.engine.dispose()


def test_partitions_are_stored_whole_or_not_at_all(tmp_path):
    blobs = Store.of(
        Settings(data_dir=tmp_path / "own", storage_url=str(tmp_path / "shared"))
    ).blobs
    blobs.prepare()
    with pytest.raises(KeyError), blobs.writing("broken") as write:
        write(pa.py_buffer(b"first"))
        raise KeyError
    with blobs.writing("whole") as write:
        write(pa.py_buffer(b"first"))
    files = [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.arrow")]
    assert files == ["shared/datasets/whole/0.arrow"]
    assert blobs.read("whole", 0).to_pybytes() == b"first"
    with pytest.raises(Conflict, match="--storage-url"):
        blobs.read("broken", 0)


def test_text_that_postgres_cannot_hold_is_no_server_error(api):
    refused(api.post("/datasets", content=AB, params={"name": "a\0b"}), "name")
    refused(api.submit("a\0b", "mle", graph="c"), "no dataset")
    refused(api.submit(api.upload(AB), "mle", graph="a\0b"), "no graph")
    for path in ("/datasets/%00", "/graphs/%00", "/models/%00", "/models/student/versions/%00"):
        assert api.get(path).status_code in (404, 422)
    graph = ok(api.post("/graphs", json={"nodes": [{"name": "é😀", "states": ["z", "a"]}]}), 201)
    assert ok(api.get(f"/graphs/{graph['id']}")) == graph


def test_interrupted_work_stores_nothing(store, tmp_path):
    def make(retry):
        with store.blobs.writing(id := new_id()) as write, store.database.writing() as session:
            write(pa.py_buffer(b"first"))
            retry.record(session, id)
            session.add(GraphRow(id=id, document={}))
            session.flush()
            raise Interrupted

    with pytest.raises(Interrupted):
        Retry("scope", "key").once(store.database, dict, make, pytest.fail)
    with store.database.writing() as session:
        assert session.scalar(select(GraphRow)) is session.scalar(select(IdempotencyRow)) is None
    assert [*tmp_path.glob("incoming/*"), *tmp_path.glob("datasets/*")] == []


def test_a_process_that_never_starts_the_queue_can_submit_a_job(service):
    url = service.database_url
    store = Store.of(Settings(data_dir=service.folder / "data", database_url=url))
    queue = Queue(store)
    fields = {"model": new_name(), "dataset": service.api.upload(AB), "graph": A_TO_B}
    job = jobs.submit(store, queue, JOB_REQUEST.validate_python({"method": "mle", **fields}))
    store.database.engine.dispose()
    assert service.api.ended({"id": job.id})["state"] == "succeeded"
