import os

import pytest
from hypothesis import settings

from tests.public_data import DATA

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("public_data") and not DATA.is_dir():
        reason = f"{DATA} is absent; DAGFIT_TEST_DATA names the folder of public data"
        if os.environ.get("DAGFIT_TEST_REQUIRE_DATA"):
            pytest.fail(reason)
        pytest.skip(reason)
