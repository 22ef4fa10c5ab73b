"""The template is forked in place of the `python -c` that `multiprocessing` would start."""

import subprocess
import sys

import pytest

from tests.public_data import ROOT

FORK = """
import os, sys
from app.processes.forkserver import _run_in_a_fork
code = "import sys; print(sys.argv, flush=True)"
os.waitpid(_run_in_a_fork(b"python", ["python", "-P", "-c", code, *sys.argv[1:]], []), 0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize("arguments", [[], ["serve", "-c", "--demo"]])
def test_what_follows_the_code_is_its_arguments(arguments):
    """Later releases of Python 3.14 pass the command's own."""
    printed = subprocess.check_output([sys.executable, "-c", FORK, *arguments], cwd=ROOT, text=True)
    assert printed.strip() == str(["-c", *arguments])
