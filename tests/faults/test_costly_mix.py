"""A minute of the costliest requests that each route allows, from clients that often give up."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import numpy as np

from tests.app.pressure import sent, staying_up, until_idle
from tests.app.service import Service
from tests.faults.costly_requests import recipes

SECONDS, CLIENTS, MOST_PATIENCE = 60, 8, 8
GAVE_UP = "gave up"


def outcome(service, recipe, size, patience):
    """A status or `GAVE_UP`, and the start of the answer."""
    request, start = recipe.make(size), b""
    path = f"{recipe.route.format(**request.names)}?{request.query}"
    try:
        with closing(sent(service, path, request.body, recipe.method, request.headers)) as link:
            link.sock.settimeout(patience)
            deadline, answer = time.monotonic() + patience, link.getresponse()
            while piece := answer.read1(2**20):
                start = start or piece[:500]
                if time.monotonic() > deadline:
                    raise TimeoutError
            return answer.status, start
    except TimeoutError:
        return GAVE_UP, start


def test_the_service_stays_small_and_answers(tmp_path, started):
    service, generator = started(Service(tmp_path)), np.random.default_rng(0)
    deck = recipes(service.api, generator)
    deck = [deck[at] for at in generator.permutation(len(deck))]
    sizes, turns, seen = [recipe.largest for recipe in deck], count(), Counter()

    def client(end):
        while (turn := next(turns)) < len(deck) or time.monotonic() < end:
            recipe, at = deck[turn % len(deck)], turn % len(deck)
            patience = np.random.default_rng(turn).uniform(1, MOST_PATIENCE)
            while True:  # Halved until the service takes it on.
                status, start = outcome(service, recipe, size := sizes[at], patience)
                seen[status] += 1
                about = recipe.method, recipe.route, size, start
                assert status == GAVE_UP or status < 500 or status == 503, about
                if status not in (400, 413, 422):
                    break
                assert size > 1, about
                sizes[at] = size // 2

    with staying_up(service) as watch, ThreadPoolExecutor(CLIENTS) as pool:
        end = time.monotonic() + SECONDS
        for running in [pool.submit(client, end) for _ in range(CLIENTS)]:
            running.result()
    print(watch, dict(seen))
    assert min(seen[200], seen[413], seen[GAVE_UP]) > 5
    for state in ("queued", "running"):
        for job in service.api.get("/jobs", params={"state": state}).json()["items"]:
            service.api.post(f"/jobs/{job['id']}/cancel")
    until_idle(service)
    assert "Traceback" not in service.log, service.log
