"""The client's tests share a real service whose limits are small enough to reach."""

import pytest

from dagfit_client import Client
from tests.app.examples import STUDENT
from tests.app.service import Service, new_name


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    with Service(folder, None, "--demo", max_request_rows=1000, job_slots=1) as running:
        yield running
    assert "Traceback" not in running.log, running.log


@pytest.fixture(scope="session")
def client(service):
    with Client(service.url) as client:
        yield client


@pytest.fixture(scope="session")
def student(client):
    return client.import_network(new_name(), STUDENT)
