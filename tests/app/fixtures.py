"""The service that tests in every folder share: one for each pytest process.

Tests run on SQLite, and on Postgres too if DAGFIT_TEST_POSTGRES names a server.
"""

import os
from contextlib import contextmanager

import pytest

from tests.app.service import Service, new_name

POSTGRES = os.environ.get("DAGFIT_TEST_POSTGRES")


@pytest.fixture(scope="session", params=["sqlite", "postgres"] if POSTGRES else ["sqlite"])
def database(request):
    return request.param


@contextmanager
def _empty_database(kind):
    if kind == "sqlite":
        yield None
        return
    # Here, so that a test of the engine does not wait for them.
    import psycopg
    from sqlalchemy import make_url

    with psycopg.connect(POSTGRES, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {(name := new_name())}")
        yield make_url(POSTGRES).set(database=name).render_as_string(hide_password=False)
        server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def database_url(database):
    """An empty database, for a test that starts a service of its own."""
    with _empty_database(database) as url:
        yield url


@contextmanager
def opened(folder, url=None, **settings):
    from app.db.store import Store
    from app.settings import Settings

    (store := Store.of(Settings(data_dir=folder, database_url=url, **settings))).open()
    yield store
    store.database.engine.dispose()


@pytest.fixture
def store(tmp_path, database_url):
    """An empty one, open in this process."""
    with opened(tmp_path, database_url) as store:
        yield store


@pytest.fixture(scope="session")
def service(database, tmp_path_factory):
    folder = tmp_path_factory.mktemp(database)
    with _empty_database(database) as url, Service(folder, url, "--demo", job_slots=2) as running:
        yield running
    assert "Traceback" not in running.log, running.log


@pytest.fixture(scope="session")
def api(service):
    """A `tests.app.service.Api` on the service that the tests share."""
    return service.api
