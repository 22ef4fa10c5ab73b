"""What the benchmarks share: a running service, sampled tables, capped peers and a report."""

import gzip
import os
import platform
import re
import resource
import shutil
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
from pyarrow import csv

from engine.data import Batch
from engine.formats import registry
from engine.inference.sampling import sample
from engine.machine import CORES
from engine.network import Network
from tests.app.service import Service, Version, ok
from tests.public_data import DATA

PEERS = Path(__file__).with_name("peers")
PEER_BYTES = 12 * 2**30
PEER_SECONDS = 900


def network(name: str) -> Network:
    """One of the Bayesian Network Repository's, from `benchmark/` in the public data folder."""
    text = gzip.decompress((DATA / "benchmark" / f"{name}.bif.gz").read_bytes()).decode()
    return registry.read(text).network


def sampled(source: Network, rows: int, missing: float = 0.0, seed: int = 0) -> Batch:
    rng = np.random.default_rng(seed)
    batch = sample(source, rows, rng)
    if missing:
        batch.codes[rng.random(batch.codes.shape) < missing] = -1
        batch.values[rng.random(batch.values.shape) < missing] = np.nan
    return batch


def write_csv(batch: Batch, path: Path, shuffle: int | None = None) -> Path:
    """A missing cell is `?`. `shuffle` seeds a random order of the columns."""
    columns = {}
    for variable in batch.variables:
        cells = batch.column(variable.name)
        labels = pa.array([*variable.states, "?"])
        columns[variable.name] = labels.take(cells % len(labels)) if variable.discrete else cells
    names = list(columns)
    if shuffle is not None:
        np.random.default_rng(shuffle).shuffle(names)
    options = csv.WriteOptions(quoting_style="none", quoting_header="none")
    csv.write_csv(pa.table(columns).select(names), path, options)
    return path


@dataclass(frozen=True)
class Timed:
    """Medians. seconds: the job's own. wall: as the client saw it, from request to answer."""

    seconds: float
    wall: float
    version: Version


def family_bytes(process: psutil.Process) -> int:
    """The proportional set size (PSS) with its children: a shared page counts once in all."""
    total = 0
    with suppress(psutil.Error):
        for member in process, *process.children(recursive=True):
            with suppress(psutil.Error):
                total += member.memory_full_info().pss
    return total


def memory_samples(process: psutil.Process) -> Iterator[int]:
    """`family_bytes`, with pauses that keep the looking to a thirtieth of a core."""
    while True:
        began = time.thread_time()
        yield family_bytes(process)
        time.sleep(max(0.05, 30 * (time.thread_time() - began)))


class Bench:
    """folder: for scratch files. peak_bytes: the PSS of the service with its children."""

    def __init__(self, service: Service, folder: Path) -> None:
        self.service, self.api, self.folder, self.peak_bytes = service, service.api, folder, 0
        self._process = psutil.Process(service.process.pid)

    def watch_memory(self, stop: threading.Event) -> None:
        for found in memory_samples(self._process):
            if stop.is_set():
                return
            self.peak_bytes = max(found, self.peak_bytes)

    def upload(self, path: Path, **options: Any) -> str:
        """As dagfit's client sends it: with its length, in pieces of a mebibyte."""
        headers = {"Content-Length": str(path.stat().st_size)}
        with path.open("rb") as file:
            pieces = iter(partial(file.read, 2**20), b"")
            answer = self.api.post("/datasets", content=pieces, params=options, headers=headers)
        return ok(answer, 201)["id"]

    def job(self, dataset: str, method: str, repeats: int = 5, **fields: Any) -> Timed:
        own, wall = [], []
        for _ in range(repeats):
            began = time.perf_counter()
            job = ok(self.api.submit(dataset, method, wait=290, **fields), 202)
            while job["state"] in ("queued", "running"):
                job = self.api.ended(job)
            wall.append(time.perf_counter() - began)
            assert job["state"] == "succeeded", job
            own.append(job["seconds"])
            # A short job may fall between two samples.
            self.peak_bytes = max(family_bytes(self._process), self.peak_bytes)
        document = ok(self.api.get("/models/{model}/versions/{version}".format(**job["result"])))
        return Timed(statistics.median(own), statistics.median(wall), Version(self.api, document))


@contextmanager
def running(command: list[str] | None = None) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), command=command) as service:
        bench, stop = Bench(service, Path(folder)), threading.Event()
        threading.Thread(target=bench.watch_memory, args=(stop,), daemon=True).start()
        time.sleep(5)  # The other children are still loading their kernels.
        try:
            yield bench
        finally:
            stop.set()


class Capped(RuntimeError):
    """A peer ran out of its time or its memory."""


def run_capped(command: Sequence[object], seconds: float) -> tuple[str, int]:
    """What a peer prints, in a process of its own, and the peak memory of that process's family."""

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES))

    words, peak, deadline = list(map(str, command)), 0, time.monotonic() + seconds
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen(words, stdout=out, stderr=errors, preexec_fn=cap, process_group=0)
        try:
            samples = memory_samples(process)
            while process.poll() is None:
                peak = max(peak, next(samples))
                if time.monotonic() > deadline:
                    raise Capped(f"no result in {seconds:g} s and {peak / 1e9:.2f} GB")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        out.seek(0), errors.seek(0)
        if process.returncode == 0:
            return out.read(), peak
        if re.search("bad_alloc|MemoryError|cannot allocate", complaint := errors.read()):
            raise Capped(f"no result in {PEER_BYTES / 2**30:g} GiB")
        raise RuntimeError(f"{' '.join(words)} failed:\n{complaint}")


def peer(command: Sequence[object], seconds: float = PEER_SECONDS) -> str:
    return run_capped(command, seconds)[0]


def rscript() -> str:
    """`RSCRIPT` names an Rscript that has bnlearn, if it is not on the PATH."""
    found = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if found is None:
        raise SystemExit("R with bnlearn is needed: put Rscript on the PATH, or set RSCRIPT.")
    return found


def r(script: Path, *arguments: object) -> str:
    return peer([rscript(), script, *arguments])


def python(script: Path, *arguments: object) -> str:
    return peer([sys.executable, script, *arguments])


def isolated(script: Path, *arguments: object) -> str:
    """In an environment with the packages that the script itself names."""
    return peer(["uv", "run", "--quiet", "--no-project", "--script", script, *arguments], 3600)


def median_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def hardware() -> str:
    described = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    names = [line.partition(": ")[2] for line in described.splitlines() if "model name" in line]
    return f"{CORES} cores of {names[0] if names else platform.machine()}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
