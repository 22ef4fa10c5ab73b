"""Code that exists only for speed stays only while it gains a tenth of a real request."""

import asyncio
import json
import re
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks import harness
from benchmarks.comparison import duration
from benchmarks.harness import Bench
from engine.formats.document import network_document

CLIENTS = 32
SECONDS = 3
ROUNDS = 21
LEAST_GAIN = 0.1
WITHOUT_THE_KERNELS = Path(__file__).with_name("without_reading_kernels.py")


async def _seconds_a_request(port: int, path: str, body: bytes) -> float:
    """Bare sockets leave the cores to the server."""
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

    return SECONDS / sum(await asyncio.gather(*(client() for _ in range(CLIENTS))))


def _micro_batching(bench: Bench) -> tuple[float, float]:
    """A request that states a seed is answered alone."""
    version = bench.api.imported(network_document(harness.network("alarm")))
    [row] = version.ask("sample", n=1)["rows"]
    row = {name: state for at, (name, state) in enumerate(row.items()) if at % 5}
    body, path = {"target": "LVFAILURE", "rows": [row]}, f"/api/v1{version.path}/classify"
    bodies = [json.dumps(each).encode() for each in (body, body | {"seed": 0})]
    times = [
        [asyncio.run(_seconds_a_request(bench.service.port, path, each)) for each in bodies]
        for _ in range(3)
    ]
    batched, alone = map(statistics.median, zip(*times, strict=True))
    return batched, alone


def _reading_kernels(bench: Bench) -> tuple[float, float]:
    """A second service leaves all parsing and coding to Arrow."""
    rows = harness.sampled(harness.network("alarm"), 1_000_000)
    path = harness.write_csv(rows, bench.folder / "alarm.csv")
    with harness.running([sys.executable, str(WITHOUT_THE_KERNELS)]) as plain:
        times = [  # In turn, so that a slow moment of the machine falls on both.
            [harness.median_seconds(partial(each.upload, path), 1) for each in (bench, plain)]
            for _ in range(ROUNDS)
        ]
    with_kernel, with_arrow = map(statistics.median, zip(*times, strict=True))
    return with_kernel, with_arrow


def run(bench: Bench) -> bool:
    measured = {
        ("Micro-batching", "One-row classify on alarm, 32 clients"): _micro_batching(bench),
        ("Kernels that split and code text", "Upload 1,000,000 alarm rows"): _reading_kernels(
            bench
        ),
    }
    rows = [
        [*names, duration(ours), duration(plain), f"{1 - ours / plain:.0%}"]
        for names, (ours, plain) in measured.items()
    ]
    harness.print_table(["code", "request", "with it", "without", "gain"], rows)
    return all(1 - ours / plain >= LEAST_GAIN for ours, plain in measured.values())
