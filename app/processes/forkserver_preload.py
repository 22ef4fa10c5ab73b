"""Importing this module makes a process warm. Only children and their template do so."""

import gc
import importlib
import os
import signal
import threading


def _end_with(parent: int, warm: threading.Event) -> None:
    """If no kernel can be saved, all are compiled here, which should not outlast the service."""
    while not warm.wait(0.2):
        if os.getppid() != parent:
            os._exit(1)


def _load() -> None:
    import pyarrow

    from engine import warmup
    from engine.kernels import cache

    importlib.import_module("app.jobs.workers.fit_process_main")
    importlib.import_module("app.budgets.process_main")
    pyarrow.array([0]).to_numpy()  # Arrow then imports pandas, if that is installed.
    # On a first start nothing waits for the kernels: `compilers` makes them meanwhile.
    warmup.warm_worker(lazily=cache.can_be_completed())


def _warm() -> None:
    # Ctrl-C and systemd signal the whole group; the parent decides what ends, and when.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    warm = threading.Event()
    watch = threading.Thread(target=_end_with, args=(os.getppid(), warm))
    watch.start()
    usual = gc.get_threshold()
    gc.set_threshold(100_000)  # Loading makes many objects, and little garbage.
    try:
        _load()
    finally:
        warm.set()
        watch.join()
    # A collection would touch, and so copy, every page that the children share.
    gc.freeze()
    gc.set_threshold(*usual)


_warm()
