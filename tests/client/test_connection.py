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
from dagfit_client.jobs import Job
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


def problem(status, code="why", **headers):
    return httpx.Response(status, headers=headers, json={"detail": "Its words.", "code": code})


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


def test_a_request_that_passed_its_deadline_is_not_repeated(pauses):
    client, left = answering(problem(504), problem(504, "deadline_passed"), problem(504))
    with pytest.raises(ApiError) as caught:
        client.request("POST", "/compare", {})
    assert (caught.value.code, len(left)) == ("deadline_passed", 1)


def test_a_job_is_polled_where_too_many_wait(pauses):
    done = httpx.Response(200, json={"id": "j", "state": "succeeded"})
    client, _ = answering(*[problem(503, "busy")] * 3, done)
    job = Job(client._connection, {"id": "j", "state": "running"})
    job.refresh(wait=1)
    assert job.ended


class BreakingOff(httpx.HTTPTransport):
    """The first `times` CSV answers end after ten bytes."""

    def __init__(self, times):
        super().__init__()
        self.times = times

    def handle_request(self, request):
        response = super().handle_request(request)
        if request.headers["Accept"] != "text/csv" or not self.times:
            return response
        self.times -= 1

        def start():
            yield response.read()[:10]
            raise httpx.RemoteProtocolError("peer closed connection")

        return httpx.Response(200, headers=response.headers, content=start())


def test_an_answer_that_is_broken_off_is_never_taken_as_whole(service, client, pauses, tmp_path):
    dataset, path = client.upload(AB.encode()), tmp_path / "logs.csv"
    name = client.fit(new_name(), dataset, "mle", graph=A_TO_B).model
    with httpx.Client(transport=(transport := BreakingOff(4)), timeout=60) as http:
        model = Client(service.url, http=http).version(name)
        with pytest.raises(ConnectionFailed, match=r"broken off.*under the request \w+"):
            model.save_csv("likelihood", dataset, path)
        assert transport.times == 1 and not path.exists()
        model.save_csv("likelihood", dataset, path)
    assert len(path.read_text().splitlines()) == 6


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
