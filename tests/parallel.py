"""Running on several cores, with each kernel compiled once.

Three processes compile a part of the kernels each, unless it is cached, and a fourth the rest.
Meanwhile pytest's workers collect, and then run the tests that need only the fits' part.
"""

import subprocess
import sys

import psutil
import pytest

from tests.app.service import until
from tests.app.watching import gone
from tests.public_data import ROOT

_WITHOUT_SEARCHES = (
    "tests/app/datasets/",
    "tests/engine/cpd/",
    "tests/engine/formats/",
    "tests/engine/inference/",
    "tests/engine/learn/",
)
"""A folder that is wrongly here or absent costs time, and nothing else."""

_PARTS = "warm_fits", "warm_searches", "warm_series", "warm_all"
_COMPILERS = pytest.StashKey[dict[str, subprocess.Popen]]()
_AWAITED = pytest.StashKey[dict[str, psutil.Process]]()


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers(config):
    """None where starting them would take longer than the tests, or would hide the output."""
    cores = yield
    folders = any((config.invocation_params.dir / word).is_dir() for word in config.args)
    return cores if folders and not config.option.keyword and config.option.capture != "no" else 0


def pytest_xdist_setupnodes(config):
    command = [sys.executable, "-c"]
    config.stash[_COMPILERS] = {
        part: subprocess.Popen([*command, f"from engine import warmup; warmup.{part}()"], cwd=ROOT)
        for part in _PARTS
    }


def pytest_configure_node(node):
    compilers = node.config.stash[_COMPILERS]
    node.workerinput["compilers"] = {part: process.pid for part, process in compilers.items()}


def pytest_configure(config):
    # Nothing waits for these children before the end, so each id stays its process's.
    compilers = getattr(config, "workerinput", {}).get("compilers", {})
    config.stash[_AWAITED] = {part: psutil.Process(pid) for part, pid in compilers.items()}


def pytest_unconfigure(config):
    for process in config.stash.get(_COMPILERS, {}).values():
        process.terminate()
        process.wait()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """The engine's short files come last, so that the workers end together."""
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: (_searches(item), item.nodeid.startswith("tests/engine/")))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    awaited = item.config.stash[_AWAITED]
    for part in _PARTS if _searches(item) else _PARTS[:1]:
        if compiler := awaited.pop(part, None):
            until(lambda compiler=compiler: gone(compiler), 1200)
    return (yield)


def _searches(item):
    return not item.nodeid.startswith(_WITHOUT_SEARCHES)
