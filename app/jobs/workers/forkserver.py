"""Where children come from. It imports little, so that it can start before the service has loaded.

On Linux one template process loads the kernels, and each child is a fork of it: a killed child is
replaced in milliseconds, and all of them share that memory. Elsewhere forking is not safe.
"""

import importlib
import multiprocessing
import os
import sys
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from typing import Any

_FORKS = sys.platform == "linux"
_WARM = "app.jobs.workers.forkserver_preload"

CONTEXT: Any = multiprocessing.get_context("forkserver" if _FORKS else "spawn")


def start_template() -> None:
    """Returns at once."""
    if _FORKS:
        # Or a folder called `app` in the working directory would be imported in place of ours.
        os.environ["PYTHONSAFEPATH"] = "1"
        CONTEXT.set_forkserver_preload([_WARM])
        forkserver.ensure_running()


def run_child(pipe: Connection, allowed: Any, log_format: Any) -> None:
    importlib.import_module(_WARM)
    from app.jobs.workers.fit_process_main import serve
    from app.telemetry.logs import JOURNAL

    JOURNAL.start(log_format)
    serve(pipe, allowed)
