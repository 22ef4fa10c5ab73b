"""The cache of compiled code, on a package of two tiny kernels."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import engine
from engine.machine import portable_processors

CALLER = """
from engine.kernels import kernel
from engine.kernels.callee import number

@kernel
def doubled():
    return 2 * number()
"""
CALLEE = "from engine.kernels import kernel\n@kernel\ndef number():\n    return {}\n"
RUN = """
import os, pwd

def no_entry(uid):
    raise KeyError(uid)

if "HOME" not in os.environ:
    pwd.getpwuid = no_entry
from engine.kernels.caller import doubled
print(doubled(), "loaded" if doubled.stats.cache_hits else "compiled")
"""


class Package:
    def __init__(self, root):
        self.root, self.kernels = root, root / "engine" / "kernels"
        self.kernels.mkdir(parents=True)
        needed = "__init__ compilation cost machine kernels/__init__ kernels/cache"
        for name in (f"{module}.py" for module in needed.split()):
            shutil.copy(Path(engine.__file__).parent / name, root / "engine" / name)
        (self.kernels / "caller.py").write_text(CALLER)
        self.set_number(1)

    def set_number(self, number):
        (self.kernels / "callee.py").write_text(CALLEE.format(number))

    def run(self, **environment):
        """As a user with no home, unless one is given."""
        command, environment = [sys.executable, "-B", "-c", RUN], {"PATH": os.defpath} | environment
        return subprocess.check_output(command, cwd=self.root, env=environment, text=True).strip()

    def saved(self):
        return sorted(self.root.rglob("*.nbc"))


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path)


def test_an_edit_of_an_inlined_kernel_compiles_its_caller_again(package):
    assert [package.run(), package.run()] == ["2 compiled", "2 loaded"]
    package.set_number(4)
    assert package.run() == "8 compiled"
    assert len(package.saved()) == 2


def test_an_edit_of_a_kernel_that_is_not_imported_compiles_nothing(package):
    package.run()
    (package.kernels / "other.py").write_text(CALLEE.format(3))
    assert package.run() == "2 loaded"


def test_of_processes_that_need_a_kernel_at_once_one_compiles_it(package):
    with ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(package.run) for _ in range(2)]
    assert sorted(run.result() for run in runs) == ["2 compiled", "2 loaded"]


def test_a_damaged_file_is_compiled_again(package):
    package.run()
    for path, share in zip(package.saved(), (0, 0.5), strict=True):
        os.truncate(path, int(path.stat().st_size * share))
    assert [package.run(), package.run()] == ["2 compiled", "2 loaded"]


def test_kernels_run_where_nothing_can_be_saved_and_use_a_home_if_there_is_one(package):
    (package.kernels / "__pycache__").touch()  # Not even root can make that folder now.
    assert package.run() == "2 compiled"
    assert [path.name for path in package.root.iterdir()] == ["engine"]
    home = str(package.root / "home")
    assert [package.run(HOME=home), package.run(HOME=home)] == ["2 compiled", "2 loaded"]


def test_portable_code_is_loaded_though_another_folder_is_named(package):
    portable = {"NUMBA_CPU_NAME": portable_processors()[0], "NUMBA_CPU_FEATURES": ""}
    assert package.run(**portable) == "2 compiled"
    assert package.run(NUMBA_CACHE_DIR=str(package.root / "empty")) == "2 loaded"


def test_code_for_this_processor_alone_is_not_loaded_on_another(package):
    assert [package.run(), package.run(NUMBA_CPU_NAME="generic")] == ["2 compiled"] * 2
