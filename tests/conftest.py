import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.public_data import DATA

pytest_plugins = ["tests.app.fixtures", "tests.parallel"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Or each process that a test starts would compile the project's source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_addoption(parser):
    parser.addoption(
        "--skipped-to",
        type=Path,
        metavar="FILE",
        help="List the skipped tests there, but for those that lack the public data.",
    )


def pytest_make_parametrize_id(val, argname):
    """Bytes may hold the time, as gzip's and zip's do, and the workers must agree on each name."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_finish():
    gc.freeze()  # The modules stay, so no collection of garbage need look at them again.


def pytest_runtest_setup(item):
    if item.get_closest_marker("public_data") and not DATA.is_dir():
        reason = f"{DATA} is absent; DAGFIT_TEST_DATA names the folder of public data"
        if os.environ.get("DAGFIT_TEST_REQUIRE_DATA"):
            pytest.fail(reason)
        pytest.skip(reason)


def pytest_terminal_summary(terminalreporter, config):
    if (file := config.option.skipped_to) and not hasattr(config, "workerinput"):
        skipped = {
            report.nodeid
            for report in terminalreporter.stats.get("skipped", [])
            if DATA.is_dir() or "public_data" not in report.keywords
        }
        file.write_text("".join(f"{name}\n" for name in sorted(skipped)))
