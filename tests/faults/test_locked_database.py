"""Requests that wait for a locked database leave the API's threads to the others."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from tests.app.examples import A_TO_B, STUDENT
from tests.app.service import Service, ok, until

WRITERS = 60
"""More than the API has threads."""


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_questions_are_answered_while_writers_wait(tmp_path, started, request, kind):
    url = request.getfixturevalue("postgres").url if kind == "postgres" else None
    api = (service := started(Service(tmp_path, url, "--no-worker"))).api
    student = api.imported(STUDENT)
    if url:
        (holder := psycopg.connect(url)).execute("LOCK graphs IN EXCLUSIVE MODE")
    else:
        (holder := sqlite3.connect(tmp_path / "data/dagfit.sqlite")).execute("BEGIN IMMEDIATE")
    with ThreadPoolExecutor(WRITERS) as pool, closing(holder):
        writers = [pool.submit(api.post, "/graphs", json=A_TO_B) for _ in range(WRITERS)]
        until(lambda: in_progress(service) > WRITERS)
        assert student.ask("query", targets=["G"])["marginals"]
        assert ok(api.get("/graphs"))["items"] == []
        assert not any(writer.done() for writer in writers)
    assert [writer.result().status_code for writer in writers] == [201] * WRITERS
    assert len(ok(api.get("/graphs"))["items"]) == WRITERS
    assert "Traceback" not in service.log, service.log


def in_progress(service):
    metrics = service.api.get(f"{service.url}/metrics").text
    return float(re.search("^dagfit_http_requests_in_progress (.*)", metrics, re.MULTILINE)[1])
