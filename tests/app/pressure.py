"""A real service under costly requests: its memory, its processor time, and whether it answers."""

import http.client
import json
import re
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tests.app.examples import STUDENT
from tests.app.service import until

MOST_BYTES = 1_500_000_000
_SECONDS_FOR_ONE_ROW = 10
"""Far above what it takes, and far below what a request that waited for a costly one would."""


def processes(service):
    parent = psutil.Process(service.process.pid)
    return [parent, *parent.children(recursive=True)]


def memory(service):
    """Of the service and its children, with the pages that forks share counted once.

    Mapped files count once, in full: a share of them would change as other programs come and go.
    """
    own, mapped = 0, 0
    for process in processes(service):
        with suppress(FileNotFoundError, ProcessLookupError):
            report = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
            size = {name: 1024 * int(kib) for name, kib in re.findall(r"(\w+): +(\d+) kB", report)}
            if size:
                own, mapped = own + size["Pss_Anon"], max(mapped, size["Rss"] - size["Anonymous"])
    return own + mapped


def cores_in_use(service, seconds=0.5):
    def used():
        found = {}
        for process in processes(service):
            with suppress(psutil.Error):
                found[process.pid] = sum(process.cpu_times()[:2])
        return found

    before = used()
    time.sleep(seconds)
    return sum(now - before.get(pid, 0) for pid, now in used().items()) / seconds


def until_idle(service, seconds=10):
    until(lambda: cores_in_use(service) < 0.15, seconds)


def sent(service, path, body=b"", method="POST", headers=None):
    """The open connection of a request whose answer has not been read. path: from the root."""
    connection = http.client.HTTPConnection("127.0.0.1", service.port, 600)
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    connection.request(method, path, content or None, headers or {})
    return connection


@dataclass
class Watch:
    peak_bytes: int = 0
    slowest_seconds: float = 0
    answered: int = 0
    failures: list = field(default_factory=list)


@contextmanager
def staying_up(service, headers=None):
    """Throughout the block the service must stay under 1.5 GB, be ready, and classify one row.

    headers: a key, if `service.api` has one.
    """
    watch, done = Watch(), threading.Event()
    route = f"/api/v1{service.api.imported(STUDENT).path}/classify"

    def status_of(*request, **more):
        with closing(sent(service, *request, **more)) as connection:
            return connection.getresponse().status

    def ask():
        began = time.monotonic()
        row = {"target": "I", "rows": [{"S": "high"}]}
        assert status_of(route, row, headers=headers) == 200
        watch.slowest_seconds = max(watch.slowest_seconds, time.monotonic() - began)
        assert status_of("/readyz", method="GET") == 200
        watch.answered += 1

    def measure():
        watch.peak_bytes = max(watch.peak_bytes, memory(service))
        if watch.peak_bytes > 3 * MOST_BYTES:  # Before the machine's own memory runs out.
            service.process.kill()

    def repeat(step):
        try:
            step()
            while not done.wait(0.1):
                step()
        except Exception as error:
            watch.failures.append(error)

    threads = [threading.Thread(target=repeat, args=(step,)) for step in (ask, measure)]
    for thread in threads:
        thread.start()
    try:
        yield watch
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert not watch.failures
    assert watch.peak_bytes < MOST_BYTES
    assert watch.slowest_seconds < _SECONDS_FOR_ONE_ROW
