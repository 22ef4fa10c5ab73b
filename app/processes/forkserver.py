"""Where children come from.

On Linux one template process loads the kernels, and each child is a fork of it: a killed child is
replaced in milliseconds, and all of them share that memory. Elsewhere forking is not safe.
"""

import importlib
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from multiprocessing import forkserver, resource_tracker, util
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

_FORKS = sys.platform == "linux"
_NICENESS = 5
_WARM = "app.processes.forkserver_preload"

CONTEXT: Any = multiprocessing.get_context("forkserver" if _FORKS else "spawn")


def start_template() -> None:
    """As a new interpreter, unless it runs already. Returns at once."""
    if _FORKS:
        # Or a folder called `app` in the working directory would be imported in place of ours.
        os.environ["PYTHONSAFEPATH"] = "1"
        CONTEXT.set_forkserver_preload([_WARM])
        forkserver.ensure_running()


def fork_template() -> None:
    """As a fork of this process, which must have started no thread and opened no store.

    The template then imports nothing again, and shares the modules' memory with the service.
    `multiprocessing` has no option for this, so its way to start a program is replaced once.
    """
    if not _FORKS:
        return
    resource_tracker.ensure_running()
    spawn, util.spawnv_passfds = util.spawnv_passfds, _run_in_a_fork  # type: ignore[assignment]
    try:
        start_template()
    finally:
        util.spawnv_passfds = spawn


def _run_in_a_fork(_python: bytes, arguments: Sequence[str], kept_files: Sequence[int]) -> int:
    """arguments: those of `python -c`. Returns the process's id."""
    at = arguments.index("-c")
    code, own_arguments = arguments[at + 1], arguments[at + 2 :]
    if pid := os.fork():
        return pid
    try:
        # Holding the service's end of a pipe, it would never see the service end.
        open_files = {int(path.name) for path in Path("/proc/self/fd").iterdir()}
        for file in open_files - {0, 1, 2, *kept_files}:
            with suppress(OSError):
                os.close(file)
        _name_process("dagfit-template")
        sys.argv = ["-c", *own_arguments]
        exec(code, {})
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)  # Never back into the service's code, or its handlers at exit.


def run_fit_process(pipe: Connection, compiling: Any, allowed: Any, log_format: Any) -> None:
    _become_child("dagfit-fit", compiling, log_format)
    from app.jobs.workers.fit_process_main import serve

    serve(pipe, allowed)


def run_request_process(pipe: Connection, compiling: Any, settings: Any) -> None:
    _become_child("dagfit-request", compiling, settings.log_format)
    from app.budgets.process_main import serve

    serve(pipe, settings)


def run_compiler(pipe: Connection, compiling: Any, part: Any, log_format: Any) -> None:
    """part: a function that compiles some kernels."""
    _become_child("dagfit-compile", compiling, log_format)
    pipe.send(None)
    part()
    pipe.send(True)


def _become_child(name: str, compiling: Any, log_format: Any) -> None:
    """compiling: shared memory, in which the parent sees that a kernel is being compiled."""
    importlib.import_module(_WARM)
    from app.telemetry.logs import JOURNAL
    from engine.compilation import on_compiling

    JOURNAL.start(log_format)
    on_compiling(partial(setattr, compiling, "value"))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(OSError):  # When memory runs out, Linux then kills a child and not the service.
        Path("/proc/self/oom_score_adj").write_text("1000")
    if hasattr(os, "nice"):  # Small requests then never wait for a core.
        os.nice(_NICENESS)
    _name_process(name)


def _name_process(name: str) -> None:
    """As `ps` and `top` show it."""
    with suppress(OSError):
        Path("/proc/self/comm").write_text(name)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os._exit(1)
