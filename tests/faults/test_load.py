"""Many clients at once, and heavy work beside small requests."""

import http.client
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from tests.app.examples import CANDIES, ENDLESS, STUDENT
from tests.app.pressure import memory
from tests.app.service import Service, ok
from tests.app.watching import cancelled, running

SECONDS, CLIENTS, MIB = 60, 32, 2**20


def test_a_minute_of_32_clients_beside_fits_has_no_errors_and_flat_memory(
    tmp_path, database_url, started
):
    service, done = started(Service(tmp_path, database_url, job_slots=1)), threading.Event()
    api = service.api
    student, candies = api.imported(STUDENT), api.upload(CANDIES)
    ok(api.put(f"/models/{student['model']}/aliases/live", json={"version": 1}))
    route = f"/api/v1/models/{student['model']}/versions/live/classify"

    def classify(number):
        score, expected = [("high", 0.24 / 0.275), ("low", 0.06 / 0.725)][number % 2]
        body, answered = json.dumps({"target": "I", "rows": [{"S": score}]}).encode(), 0
        with closing(http.client.HTTPConnection("127.0.0.1", service.port, 30)) as connection:
            while not done.is_set():
                connection.request("POST", route, body)
                content = (answer := connection.getresponse()).read()
                assert answer.status == 200, content
                [result] = json.loads(content)["results"]
                assert abs(result["probabilities"]["high"] - expected) < 1e-12
                answered += 1
        return answered

    def fit():
        fits = 0
        while not done.is_set():
            job = ok(api.submit(candies, "em", wait=60, time_limit=0.5, **ENDLESS), 202)
            assert job["state"] == "succeeded"
            fits += 1
        return fits

    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        clients = [pool.submit(classify, number) for number in range(CLIENTS)]
        fitter, used = pool.submit(fit), []
        try:
            for _ in range(SECONDS):
                time.sleep(1)
                used.append(memory(service))
        finally:
            done.set()
    answered = [client.result() for client in clients]
    early, late = np.median(used[10:20]) / MIB, np.median(used[-10:]) / MIB
    print(f"{sum(answered)} answers, {fitter.result()} fits, {early:.0f} MiB then {late:.0f} MiB")
    assert min(answered) > 0 and fitter.result() > 1
    assert late - early < 16
    assert "Traceback" not in service.log


@pytest.mark.parametrize("heavy", [2, 48])
def test_small_requests_overtake_heavy_queries_and_fits(tmp_path, started, heavy):
    """By order, and not by the clock: many small ones are answered before most heavy ones."""
    service = started(Service(tmp_path, job_slots=1))
    api, student = service.api, service.api.imported(STUDENT)
    dataset = api.upload("D,S,L\n" + "easy,high,weak\nhard,?,strong\n" * (10_000_000 // heavy))
    job = running(api, ok(api.submit(api.upload(CANDIES), "em", **ENDLESS), 202))
    with ThreadPoolExecutor(heavy) as pool:
        asked = [
            pool.submit(student.ask, "evaluate", dataset=dataset, target="I") for _ in range(heavy)
        ]
        time.sleep(0.5)
        for _ in range(5):
            ok(api.get(f"{service.url}/healthz")), ok(api.get(f"{service.url}/readyz"))
            assert api.get(f"{service.url}/metrics").status_code == 200
            student.ask("classify", target="I", rows=[{"S": "high"}])
            student.ask("query", targets=["I"])
        assert sum(question.done() for question in asked) < heavy / 2
    assert [question.exception() for question in asked] == [None] * heavy
    cancelled(api, job)
