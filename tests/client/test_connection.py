"""Lost answers, busy services and keys."""

import time

import httpx
import pytest
from starlette.testclient import TestClient

from app.access import keys
from app.access.scopes import Scope
from app.main import create_app
from app.settings import Settings
from dagfit_client import ApiError, Client, ConnectionFailed, DagfitWarning
from tests.app.examples import A_TO_B, AB, STUDENT
from tests.app.service import new_name


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(time, "sleep", taken.append)
    return taken


class LosingEveryOtherAnswer(httpx.HTTPTransport):
    """The service has done its work each time, but the client cannot know."""

    sent = 0

    def handle_request(self, request):
        response = super().handle_request(request)
        self.sent += 1
        if self.sent % 2:
            response.read()
            raise httpx.ReadError("lost")
        return response


def answering(*answers):
    left = list(answers)
    http = httpx.Client(transport=httpx.MockTransport(lambda _: left.pop(0)))
    return Client(http=http, retries=2), left


def problem(status, **headers):
    return httpx.Response(status, headers=headers, json={"detail": "Its words.", "code": "why"})


def test_a_lost_answer_makes_nothing_twice(service, client, pauses, tmp_path):
    before, name = len(list(client.datasets())), new_name()
    with httpx.Client(transport=LosingEveryOtherAnswer(), timeout=60) as http:
        unlucky = Client(service.url, http=http)
        dataset = unlucky.upload(AB.encode())
        model = unlucky.fit(name, dataset, "mle", graph=A_TO_B)
        assert len(list(client.datasets())) == before + 1
        model.save_csv("likelihood", dataset, path := tmp_path / "logs.csv")
        unlucky.import_network(name, STUDENT)
        dataset.delete()
    assert len(pauses) >= 6 and len(path.read_text().splitlines()) == 6
    assert len(list(client.jobs(name))) == 1 and len(list(client.versions(name))) == 2
    assert len(list(client.datasets())) == before


def test_the_callers_own_key_outlasts_the_client(client):
    name = new_name()
    fits = [client.fit(name, AB.encode(), "mle", graph=A_TO_B, idempotency_key=name) for _ in "12"]
    assert [fit.version for fit in fits] == [1, 1]


def test_a_busy_service_is_given_the_time_it_asks_for(pauses):
    done = httpx.Response(200, json={"fine": True})
    client, _ = answering(problem(429, **{"Retry-After": "7"}), problem(503), done)
    assert client.request("GET", "/models") == {"fine": True}
    assert pauses[0] == 7 and 0 < pauses[1] < 2


@pytest.mark.parametrize("status, attempts", [(503, 3), (500, 1), (409, 1), (507, 1)])
def test_what_does_not_pass_raises_the_services_words(pauses, status, attempts):
    client, left = answering(*[problem(status)] * 3)
    with pytest.raises(ApiError, match=r"^Its words\.$") as caught:
        client.request("GET", "/models")
    assert (caught.value.status, caught.value.code, 3 - len(left)) == (status, "why", attempts)


@pytest.mark.parametrize("status", [200, 302, 404])
def test_another_programs_answer(status):
    client, _ = answering(httpx.Response(status, text="<h1>Sign in</h1>"))
    with pytest.raises(ApiError, match=f"answered {status}: <h1>Sign in"):
        client.request("GET", "/models")


def test_no_service(pauses):
    def refuse(_):
        raise httpx.ConnectError("refused")

    client = Client(
        "http://127.0.0.1:8000", http=httpx.Client(transport=httpx.MockTransport(refuse))
    )
    with pytest.raises(ConnectionFailed, match=r"No answer from http://127\.0\.0\.1:8000: refused"):
        client.version("any")
    assert len(pauses) == 6


def test_each_scope_can_do_its_part(tmp_path, monkeypatch):
    app = create_app(Settings(data_dir=tmp_path))
    read, write = (keys.create(app.state.store.database, s) for s in (Scope.READ, Scope.WRITE))
    http = TestClient(app)
    with pytest.raises(ApiError, match="needs a key"):
        Client(http=http).version("m")
    model = Client(api_key=write, http=http).import_network("m", STUDENT)
    with pytest.warns(DagfitWarning, match="upload stays.*`admin`"):
        assert model.predict(b"G,D,S,L\nA,,,\n", target="I").tolist() == ["high"]
    monkeypatch.setenv("DAGFIT_API_KEY", read)
    assert Client(http=http).version("m").predict({"G": "A"}, target="I").tolist() == ["high"]
