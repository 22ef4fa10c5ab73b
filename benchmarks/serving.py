"""The time to start."""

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
from tests.app.service import Service, until

DEPENDENCIES = "alembic.command dbos fastapi fsspec lark numba numpy pyarrow.compute pyarrow.csv "
DEPENDENCIES += "pydantic_settings scipy.special sqlalchemy.orm typer uvicorn"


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
