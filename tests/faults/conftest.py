"""Scenarios that are long, or need other servers. `pytest -m faults` runs them."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.faults.servers import S3, Postgres


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.faults)


@pytest.fixture
def started():
    """Enters a context, such as a service, until the test's end."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def postgres():
    """A server that is the test's own to stop."""
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server
