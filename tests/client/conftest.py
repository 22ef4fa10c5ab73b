import pytest

from dagfit_client import Client
from tests.app.examples import STUDENT
from tests.app.service import new_name


@pytest.fixture(scope="module")
def client(service):
    with Client(service.url) as client:
        yield client


@pytest.fixture(scope="module")
def student(client):
    return client.import_network(new_name(), STUDENT)
