"""The service around the engine: small requests under load, and the time to start."""

import asyncio
import json
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import harness
from benchmarks.comparison import Comparison, duration
from benchmarks.harness import Bench
from engine.formats.document import network_document
from tests.app.service import Service, free_port, until

CLIENTS = 32
SECONDS = 4
DEPENDENCIES = "alembic.command dbos fastapi fsspec lark numba numpy pyarrow.compute pyarrow.csv "
DEPENDENCIES += "pydantic_settings scipy.special sqlalchemy.orm typer uvicorn"


async def _rate(port: int, path: str, body: bytes) -> float:
    """Requests a second. Bare sockets leave the cores to the server."""
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
    deadline = time.monotonic() + SECONDS

    async def client() -> int:
        (reader, writer), done = await asyncio.open_connection("127.0.0.1", port), 0
        while time.monotonic() < deadline:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            done += 1
        writer.close()
        return done

    return sum(await asyncio.gather(*(client() for _ in range(CLIENTS)))) / SECONDS


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def one_row(bench: Bench) -> Iterator[Comparison]:
    version = bench.api.imported(network_document(harness.network("alarm")))
    [row] = version.ask("sample", n=1)["rows"]
    row = {name: state for at, (name, state) in enumerate(row.items()) if at % 5}
    body, port = json.dumps({"target": "LVFAILURE", "rows": [row]}).encode(), free_port()
    routes = (bench.service.port, f"/api/v1{version.path}/classify"), (port, "/echo")
    with subprocess.Popen([sys.executable, harness.PEERS / "echo.py", str(port)]) as echo:
        try:
            until(lambda: _listening(port))
            rates = [[asyncio.run(_rate(*route, body)) for route in routes] for _ in range(3)]
        finally:
            echo.terminate()
    ours, bare = map(statistics.median, zip(*rates, strict=True))
    work = f"One-row classify on alarm, 32 clients ({ours:,.0f} a second)"
    note = f"a bare FastAPI echo {duration(1 / bare)} ({bare:,.0f} a second)"
    yield Comparison(work, 1 / ours, 0.5, 0, {"FastAPI": 1 / bare}, [note])


def start(_: Bench) -> Iterator[Comparison]:
    times = []
    for _repeat in range(3):
        with tempfile.TemporaryDirectory() as folder:
            began, service = time.perf_counter(), Service(Path(folder))
            until(service.launch().is_ready)
            times.append(time.perf_counter() - began)
            service.wait_until_ready().stop()
    imports = [sys.executable, "-c", f"import {', '.join(DEPENDENCIES.split())}"]
    seconds = harness.median_seconds(lambda: subprocess.run(imports, check=True))
    work = "Start to ready, beside three imports of the dependencies"
    note = f"one import {duration(seconds)}"
    yield Comparison(work, statistics.median(times), 1, 0, {"imports": 3 * seconds}, [note])
