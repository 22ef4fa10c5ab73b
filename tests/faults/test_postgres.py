"""Postgres as it is found: shared, restricted, oddly encoded, replicated, or behind a pooler."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import psycopg
import pytest
from dbos import run_dbos_database_migrations
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from app.db import waits
from app.db.store import Store
from app.db.tables import KeyRow
from app.errors import CannotStart
from app.jobs import queue_schema
from app.settings import Settings
from engine.errors import InvalidInput
from tests.app.commands import dagfit
from tests.app.examples import A_TO_B, AB, STUDENT, network, node
from tests.app.service import Service, free_port, new_name, ok, until
from tests.faults.servers import Postgres, pgbouncer


@pytest.fixture(scope="module")
def server():
    with Postgres() as server:
        yield server


def run(url, statement):
    with psycopg.connect(url, autocommit=True, client_encoding="utf8") as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def new_database(server, options=""):
    run(server.url, f"CREATE DATABASE {(name := new_name())} TEMPLATE template0 {options}")
    return server.url.removesuffix("postgres") + name


def restricted_role(url):
    """Its name, which is also that of its one schema."""
    run(url, f"CREATE ROLE {(role := new_name())} LOGIN; CREATE SCHEMA AUTHORIZATION {role}")
    return role


@contextmanager
def opened(folder, url):
    store = Store.of(Settings(data_dir=folder, database_url=url))
    try:
        store.open()
        queue_schema.prepare(store.database)
        yield store.database
    finally:
        store.database.engine.dispose()


def test_two_stores_of_one_database_keep_their_own_jobs_through_an_upgrade(
    tmp_path, server, started
):
    url = new_database(server)
    run(url, 'CREATE SCHEMA "Other%"; CREATE TABLE public.notifications AS SELECT 7')
    first = started(Service(tmp_path, url, job_slots=1))
    other_url = url + "?options=-csearch_path%3D%22Other%25%22"
    (folder := tmp_path / "other").mkdir()
    with Service(folder, other_url, "--no-worker") as other:
        dataset = other.api.upload(AB)
        jobs = [ok(other.api.submit(dataset, "mle", model="m", graph=A_TO_B), 202) for _ in "abcd"]
        first.api.fit(first.api.upload(AB), "mle", graph=A_TO_B)
        entries = 'SELECT status FROM "dagfit_queue_Other%".workflow_status'
        assert run(url, entries) == [("ENQUEUED",)] * 4

    # As earlier releases left it: in `dbos`, one job swallowed and one cut short by a kill.
    killed, swallowed = jobs[0]["id"], jobs[1]["id"]
    run(url, 'ALTER SCHEMA "dagfit_queue_Other%" RENAME TO dbos')
    run(url, f"UPDATE dbos.workflow_status SET status='SUCCESS' WHERE workflow_uuid='{swallowed}'")
    run(url, f"""UPDATE "Other%".jobs SET state = 'running', worker = 'x' WHERE id = '{killed}'""")
    other = started(Service(folder, other_url, job_slots=1))
    assert [other.api.ended(job)["result"]["version"] for job in jobs] == [1, 2, 3, 4]
    assert run(url, "SELECT * FROM public.notifications") == [(7,)]
    assert "Traceback" not in first.log + other.log


def test_a_restricted_role_on_several_hosts_with_sql_ascii(tmp_path, server, postgres, started):
    url = new_database(server, "ENCODING SQL_ASCII")
    role = restricted_role(url)
    run(postgres.url, f"CREATE ROLE {role} LOGIN")
    run(postgres.url, f"CREATE DATABASE {(name := url.rpartition('/')[2])}")
    run(postgres.url, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    down, standby, primary = (f"127.0.0.1:{p}" for p in (free_port(), postgres.port, server.port))
    hosts = f"postgresql://{role}@{down},{standby},{primary}"
    api = (service := started(Service(tmp_path, hosts, env={"PGDATABASE": name}))).api
    dataset = api.upload("A,B\nröd,青\nröd,x\n", name="✓ 😀")
    assert ok(api.get(f"/datasets/{dataset}"))["name"] == "✓ 😀"
    assert api.fit(dataset, "mle", graph=A_TO_B).p("B", A="röd") == {"青": 0.5, "x": 0.5}
    assert "Traceback" not in service.log


def test_pgbouncer_in_transaction_mode(tmp_path, server, started):
    direct = new_database(server)
    url = started(pgbouncer(server, direct.rpartition("/")[2], connections=3))
    api = (service := started(Service(tmp_path, url))).api
    dataset = api.upload(AB)
    with ThreadPoolExecutor(6) as pool:
        fits = pool.map(lambda _: api.fit(dataset, "mle", model="m", graph=A_TO_B), range(18))
        assert sorted(version["version"] for version in fits) == [*range(1, 19)]
    dagfit("backup", tmp_path, "--data-dir", tmp_path / "data", "--database-url", url)
    assert api.delete(f"/datasets/{dataset}").status_code == 204
    with opened(tmp_path / "data", url) as database, database.reading() as session:
        assert session.scalar(text("SHOW idle_in_transaction_session_timeout")) == "15s"
    for _ in range(6):  # The pooler's other clients find its connections as they were.
        assert run(url, "SHOW idle_in_transaction_session_timeout") == [("0",)]
    leaked = "SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory'"
    until(lambda: not run(direct, f"{leaked} AND state = 'idle'"), 5)
    assert "WARNING" not in service.log and "Traceback" not in service.log, service.log


def test_the_queues_tables_are_those_that_dbos_would_make(tmp_path, server):
    def definitions(url):
        schema = "'dagfit_queue_public'"
        columns = "table_name, column_name, data_type, column_default, is_nullable"
        queries = [
            f"SELECT {columns} FROM information_schema.columns WHERE table_schema = {schema}",
            f"SELECT indexdef FROM pg_indexes WHERE schemaname = {schema}",
            "SELECT pg_get_constraintdef(oid) FROM pg_constraint "
            f"WHERE connamespace = {schema}::regnamespace",
            "SELECT version FROM dagfit_queue_public.dbos_migrations",
        ]
        return [sorted(run(url, query), key=str) for query in queries]

    own, theirs = new_database(server), new_database(server)
    run_dbos_database_migrations(theirs, schema="dagfit_queue_public")
    with opened(tmp_path, own):
        assert definitions(own) == definitions(theirs)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("CREATE TABLE {}.jobs AS SELECT 7", "jobs.*of its own"),
        ("CREATE TABLE {}.notifications AS SELECT 7", "notifications.*of its own"),
        ("ALTER ROLE {} SET search_path = absent", "search_path must name"),
        ("REVOKE CREATE ON SCHEMA {0} FROM {0}", "needs the right"),
    ],
)
def test_a_schema_that_cannot_be_used_is_refused_with_the_way_out(
    tmp_path, server, statement, words
):
    role = restricted_role(url := new_database(server))
    run(url, statement.format(role))
    own = url.replace("dagfit@", f"{role}@")
    with pytest.raises(CannotStart, match=words), opened(tmp_path, own):
        pass
    assert run(url, "SELECT * FROM pg_tables WHERE tablename = 'dbos_migrations'") == []


def test_a_letter_that_the_encoding_lacks_is_named(tmp_path, server):
    with (
        opened(tmp_path, new_database(server, "ENCODING LATIN1")) as database,
        pytest.raises(InvalidInput, match="✓"),
        database.writing() as session,
    ):
        session.add(KeyRow(id="a", digest="a", scope="read", name="röd ✓"))


def test_a_frozen_server_is_given_up(tmp_path, server, monkeypatch):
    with opened(tmp_path, new_database(server)) as database:
        monkeypatch.setattr(waits, "SILENT_SECONDS", 1)
        with database.reading() as session:
            backend = psutil.Process(session.scalar(text("SELECT pg_backend_pid()")))
            backend.suspend()
            try:
                with pytest.raises(OperationalError, match="silent"):
                    session.execute(text("SELECT 1"))
            finally:
                backend.resume()
        with database.changing_schema() as session:
            session.execute(text("SELECT pg_sleep(1.3)"))


TAKING_TWO_TURNS = """
import sys
from app.db.database import Database
from app.db.urls import parse_url
database = Database(parse_url(sys.argv[1]))
with database.writing() as session:
    database.take_turns(session, "first")
    database.take_turns(session, "second")
"""


def test_a_process_that_is_killed_while_it_waits_loses_its_locks(tmp_path, server):
    with opened(tmp_path, url := new_database(server)) as database, database.writing() as session:
        session.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        database.take_turns(session, "second")
        with subprocess.Popen([sys.executable, "-c", TAKING_TWO_TURNS, url]) as waiter:
            try:
                until(lambda: run(url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
            finally:
                waiter.kill()
        advisory = "SELECT granted FROM pg_locks WHERE locktype = 'advisory'"
        until(lambda: run(url, advisory) == [(True,)], waits.LOCK_SECONDS / 3)


def test_a_number_that_a_set_back_server_gives_again_is_another_version(server, tmp_path):
    with Service(tmp_path, url := new_database(server), "--no-worker") as service:
        first = service.api.imported(STUDENT, "m")
        assert len(first.ask("query")["marginals"]) == 5
        run(url, "TRUNCATE models CASCADE")
        again = service.api.imported(network(node("T", ["t"], rows=[[1]])), "m")
        assert again["version"] == first["version"]
        assert again.ask("query")["marginals"] == {"T": {"t": 1}}
