"""What every request is held to, whatever its route: slots, memory, a deadline and its client."""

import http.client
import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import psutil
import pytest
from fastapi import FastAPI
from pydantic import BaseModel

from app.budgets.budget import declared_by
from app.http.requests import router
from app.routes import BUDGETED_ROUTES
from app.settings import Settings
from tests.app.examples import AB, STUDENT
from tests.app.pressure import sent, until_idle
from tests.app.service import AS_CSV, Service, ok, refused, until
from tests.app.watching import gone

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Processes are found by name.")

ONE_ROW = {"target": "I", "rows": [{"S": "high"}]}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    """One long question runs at a time, and a request is stopped after 6 seconds."""
    limits = {"heavy_request_slots": 2, "max_wait_seconds": 1, "max_question_seconds": 2}
    folder = tmp_path_factory.mktemp("strict")
    with Service(folder, None, "--no-worker", max_answer_bytes=2**25, **limits) as service:
        service.student = service.api.imported(STUDENT)
        yield service
    assert "Traceback" not in service.log, service.log


def sample(service, rows, headers=None):
    return closing(
        sent(service, f"/api/v1{service.student.path}/sample", {"n": rows}, headers=headers)
    )


def endless_stream(service):
    return sample(service, 2 * 10**8, AS_CSV)


def frozen_process(service):
    """The warm process that the next costly request gets. It is stopped, as if it hung."""
    for process in service.children("dagfit-request"):
        process.kill()
        until(lambda process=process: gone(process))
    service.api.upload(AB)
    [process] = [own for own in service.children("dagfit-request") if not gone(own)]
    process.suspend()
    return process


def test_every_route_names_settings_as_its_limits():
    for route in (route for routes in BUDGETED_ROUTES for route in routes.routes):
        budget, _ = declared_by(route.endpoint)
        assert {budget.body or budget.seconds, budget.seconds} <= Settings.model_fields.keys()


def test_a_route_cannot_take_a_body_without_a_limit_for_it():
    class Note(BaseModel):
        text: str

    def add(note: Note):
        return note

    with pytest.raises(TypeError, match="budget"):
        (routes := router("notes")).post("/notes")(add)
        FastAPI().include_router(routes)


def test_an_answer_is_the_same_from_a_process_of_its_own(strict):
    route = f"{strict.student.path}/query"
    for question in ({"targets": ["I"], "evidence": {"S": "high"}}, {"targets": ["nobody"]}):
        small = json.dumps(question)
        here, there = (strict.api.post(route, content=body) for body in (small, small.ljust(10**5)))
        assert (there.status_code, there.content) == (here.status_code, here.content)
        assert there.headers.keys() == here.headers.keys()
    assert strict.children("dagfit-request")


def test_a_stream_keeps_its_slot_until_its_client_leaves(strict):
    with endless_stream(strict) as first:
        assert first.getresponse().read(1000).startswith(b'"D","I","G","S","L"')
        second = strict.api.post(f"{strict.student.path}/sample", json={"n": 10**7}, headers=AS_CSV)
        assert refused(second, "max_wait_seconds", status=503) == "busy"
        assert int(second.headers["Retry-After"]) > 0
        strict.student.ask("classify", **ONE_ROW)
        strict.api.upload(AB)
    with endless_stream(strict) as third:
        assert third.getresponse().status == 200
    until_idle(strict)


def test_what_is_too_costly_is_refused_without_waiting_for_a_slot(strict):
    with endless_stream(strict) as first:
        assert first.getresponse().status == 200
        question = json.dumps({"n": 10**6})
        for body in (question, question.ljust(10**5)):
            answer = strict.api.post(f"{strict.student.path}/sample", content=body)
            assert refused(answer, status=413) == "too_costly"
    until_idle(strict)


def test_clients_that_are_slow_to_read_whole_answers_hold_no_slot(strict):
    with ExitStack() as stack:
        answers = [stack.enter_context(sample(strict, 200_000)).getresponse() for _ in range(4)]
        assert [answer.status for answer in answers] == [200] * 4
        bodies = {answer.read() for answer in answers}
    [rows] = [json.loads(body)["rows"] for body in bodies]
    assert len(rows) == 200_000


def test_work_ends_when_its_client_leaves(strict):
    process = frozen_process(strict)
    with sample(strict, 100_000):
        strict.student.ask("classify", **ONE_ROW)
        time.sleep(1)  # For it to reach the process.
        assert not gone(process)
    until(lambda: gone(process), seconds=3)


def test_work_ends_at_its_deadline(strict):
    process = frozen_process(strict)
    answer = strict.student.post("sample", n=100_000)
    assert refused(answer, "max_question_seconds", status=504) == "deadline_passed"
    assert gone(process)
    assert len(strict.student.ask("sample", n=100_000)["rows"]) == 100_000


def test_a_stream_whose_process_dies_is_not_taken_for_whole(strict):
    with endless_stream(strict) as connection:
        answer = connection.getresponse()
        for process in strict.children("dagfit-request"):
            process.send_signal(signal.SIGKILL)
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            answer.read()
    strict.api.upload(AB)


def test_a_service_that_cannot_start_a_process_is_not_ready(strict):
    process = frozen_process(strict)
    template = psutil.Process(process.ppid())
    process.kill()
    until(lambda: gone(process))
    template.suspend()
    try:
        with sample(strict, 100_000) as waiting:
            problem = until(lambda: strict.api.get(f"{strict.url}/readyz").json().get("code"))
            assert problem == "overloaded"
            ok(strict.api.get(f"{strict.url}/healthz"))
            template.resume()
            waiting.getresponse().read()
    finally:
        template.resume()
    until(strict.is_ready)


def test_a_program_that_has_served_a_costly_request_can_end(tmp_path):
    program = f"""
from starlette.testclient import TestClient
from app.main import create_app
from app.settings import Settings
app = create_app(Settings(data_dir={str(tmp_path)!r}))
client = TestClient(app, "http://localhost", client=("127.0.0.1", 1))
print(client.post("/api/v1/datasets", content={AB!r}).status_code)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, b"201\n"), done.stderr
