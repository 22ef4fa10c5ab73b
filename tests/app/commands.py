"""The `dagfit` command, as an operator runs it."""

import os
import subprocess
import sys
from pathlib import Path


def dagfit(*words, fails=False, env=None):
    """Its standard output; or its standard error, if it is meant to fail."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("DAGFIT_")}
    command = [Path(sys.executable).with_name("dagfit"), *map(str, words)]
    done = subprocess.run(
        command, env=clean | (env or {}), capture_output=True, text=True, timeout=120
    )
    assert (done.returncode != 0) == fails, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr if fails else done.stdout
