"""Fits of a table that does not fit in their memory, alone and on a Dask cluster of two workers.

python -m benchmarks.scale [--rows 20000000]
"""

import argparse
import json
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import psutil

from benchmarks import harness
from benchmarks.harness import Bench, Timed
from engine.formats.document import network_document
from engine.network import Network
from tests.app.service import Service
from tests.faults.dask_cluster import Dask

T = TypeVar("T")

MOST_BYTES = 10**9
_ROWS_AT_ONCE = 250_000
_EM_STEPS = 3


def _csv(network: Network, rows: int, missing: float, scratch: Path) -> Iterator[bytes]:
    for start in range(0, rows, _ROWS_AT_ONCE):
        batch = harness.sampled(network, min(_ROWS_AT_ONCE, rows - start), missing, seed=start)
        content = harness.write_csv(batch, scratch).read_bytes()
        yield content.partition(b"\n")[2] if start else content


def _with_peak(pid: int, work: Callable[[], T]) -> tuple[T, int]:
    """The most that the process and its children held, with a shared page counted once (PSS)."""
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.is_set():
            peak = max(peak, harness.sample_memory(psutil.Process(pid)))

    threading.Thread(target=watch, daemon=True).start()
    try:
        return work(), peak
    finally:
        done.set()


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def _content(timed: Timed) -> object:
    return [timed.version[part] for part in ("network", "metrics", "fit")]


def _alone(folder: Path, rows: int) -> tuple[dict[str, tuple[dict[str, Any], Timed]], bool]:
    """Each fit's request and result, and whether all of them stayed within the memory."""
    alarm, table, fits = harness.network("alarm"), [], {}
    graph, peaks = network_document(alarm, cpds=False), []
    with Service(folder, max_upload_bytes=500 * rows) as service:
        bench, pid, ids = Bench(service, folder), service.process.pid, {}
        service.api.timeout = None
        for missing in 0.0, 0.2:
            began, content = time.perf_counter(), _csv(alarm, rows, missing, folder / "part.csv")
            ids[missing], peak = _with_peak(pid, lambda own=content: service.api.upload(own))
            seconds = time.perf_counter() - began
            table.append([f"Sample and upload, {missing:.0%} missing", seconds, peak])
        steps = {"max_iterations": _EM_STEPS}
        for name, missing, method, more in [
            ("MLE", 0.0, "mle", {}),
            ("Bayesian", 0.0, "bayesian", {}),
            ("MLE and five folds", 0.0, "mle", {"validate": {"folds": 5}}),
            (f"EM, 20% missing, {_EM_STEPS} steps", 0.2, "em", steps),
        ]:
            request = {"dataset": ids[missing], "method": method, "graph": graph, **more}
            timed, peak = _with_peak(pid, lambda own=request: bench.job(repeats=1, **own))
            fits[name] = request, timed
            table.append([name, timed.seconds, peak])
            peaks.append(peak)
    cells = [[name, f"{seconds:.1f} s", f"{peak / 1e6:.0f} MB"] for name, seconds, peak in table]
    harness.print_table([f"{rows:,} rows of alarm", "time", "peak memory"], cells)
    return fits, max(peaks) <= MOST_BYTES


def _spread(folder: Path, fits: dict[str, tuple[dict[str, Any], Timed]]) -> bool:
    """Whether every result is that of one machine."""
    table, same = [], True
    with Dask(folder) as dask, Service(folder, dask_scheduler=dask.address) as service:
        bench = Bench(service, folder)
        bench.job(repeats=2, **fits["MLE"][0])  # The workers load their kernels.
        groups = [
            [psutil.Process(worker.pid) for worker in dask.workers],
            [psutil.Process(dask.scheduler.pid)],
            service.workers,
        ]
        for name, (request, alone) in fits.items():
            before = list(map(_cpu_seconds, groups))
            timed = bench.job(repeats=1, **request)
            spent = [_cpu_seconds(own) - then for own, then in zip(groups, before, strict=True)]
            lines = (json.loads(line) for line in service.log.splitlines() if '"tasks"' in line)
            *_, used = lines
            same &= (equal := _content(timed) == _content(alone))
            times = [f"{seconds:.1f} s" for seconds in (timed.seconds, *spent)]
            sizes = [f"{used[way] / 1e6:.2f} MB" for way in ("bytes_sent", "bytes_received")]
            table.append([name, f"{used['tasks']:,}", *times, *sizes, "yes" if equal else "NO"])
    cpu = [f"CPU of the {who}" for who in ("workers", "scheduler", "job")]
    harness.print_table(["on Dask", "tasks", "time", *cpu, "sent", "received", "same bits"], table)
    return same


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    rows = parser.parse_args(arguments).rows
    with tempfile.TemporaryDirectory() as folder:
        fits, within = _alone(Path(folder), rows)
        print(flush=True)
        return int(not (_spread(Path(folder), fits) and within))


if __name__ == "__main__":
    print(harness.hardware(), end="\n\n")
    sys.exit(main(sys.argv[1:]))
