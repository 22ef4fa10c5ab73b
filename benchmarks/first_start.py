"""A first start, with no kernel compiled: the time until each thing that a newcomer wants."""

import shutil
import tempfile
import time
from pathlib import Path

import httpx

from benchmarks import harness
from tests.app.service import Service, until
from tests.public_data import ROOT

_PACKAGES = "app", "dagfit", "engine", "migrations"
_DEMO = "/api/v1/models/student/versions/latest"


def run() -> None:
    """On a copy of the source without its caches, as a clone is."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for package in _PACKAGES:
            without = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / package, folder / "source" / package, ignore=without)
        env = {"PYTHONPATH": str(folder / "source"), "PYTHONDONTWRITEBYTECODE": ""}
        env |= {"XDG_CACHE_HOME": str(folder / "cache"), "NUMBA_CACHE_DIR": ""}
        service = Service(folder, None, "--demo", env=env)
        began = time.perf_counter()
        service.launch()
        try:
            with httpx.Client(base_url=service.url, timeout=600, trust_env=False) as http:
                rows = [
                    (stage, f"{_when(http, *request) - began:.1f} s")
                    for stage, request in {
                        "The dashboard": ("GET", "/"),
                        "The demo model": ("GET", _DEMO),
                        "Its first query": ("POST", f"{_DEMO}/query"),
                        "Every kernel, and `/readyz`": ("GET", "/readyz"),
                    }.items()
                ]
        finally:
            service.wait_until_ready().stop()
    harness.print_table(["a first start", "answers after"], rows)


def _when(http: httpx.Client, method: str, path: str) -> float:
    def answers() -> bool:
        try:
            return http.request(method, path, json={} if method == "POST" else None).is_success
        except httpx.ConnectError:
            return False

    until(answers, 900, pause=0.1)
    return time.perf_counter()
