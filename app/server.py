"""Runs the service, or a worker alone, under uvicorn."""

import asyncio
import logging
import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any, cast

import uvicorn
from fastapi import FastAPI
from sqlalchemy.exc import DBAPIError

from app.access.setup import check_exposure
from app.connections.connection import Connection
from app.connections.open_files import BACKLOG, within_open_files
from app.connections.pool import Pool
from app.errors import CannotStart
from app.lifecycle import Lifecycle
from app.main import create_app, create_worker
from app.settings import Settings
from app.telemetry.logs import JOURNAL

_SECONDS_TO_FINISH_REQUESTS = 10
_SECONDS_TO_EXIT = 2
_TICKS_BETWEEN_LOOKS = 3
_UNSENT_IN_KERNEL = 2**18
"""It would take megabytes a socket, and hide for as long whether a slow client still reads."""
_SAID_BY_REQUEST_LOG = (
    "Invalid HTTP request received.",
    "ASGI callable returned without completing response.",
)

log = logging.getLogger("dagfit")


def serve(settings: Settings) -> None:
    # Bound first, so that a second start by mistake touches neither the store nor its jobs.
    listener = _listen(settings.host, settings.port)
    app = _opened(create_app, settings)
    check_exposure(app.state.store, listener.getsockname()[0])
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    log.info("Serving on http://%s:%d, with its API at /docs", host, listener.getsockname()[1])
    _run(app, [listener])


def work(settings: Settings) -> None:
    port = settings.health_port
    listeners = [] if port is None else [_listen(settings.host, port)]
    app = _opened(create_worker, settings)
    log.info("Worker %s runs up to %d jobs", app.state.queue.name, settings.job_slots)
    _run(app, listeners)


def _opened(create: Callable[[Settings], FastAPI], settings: Settings) -> FastAPI:
    JOURNAL.start(settings.log_format)
    try:
        return create(within_open_files(settings))
    except DBAPIError as error:
        raise CannotStart(f"The database cannot be opened: {error.orig}") from None
    except OSError as error:
        raise CannotStart(f"The data folder cannot be used: {error}") from None


def _run(app: FastAPI, listeners: list[socket.socket]) -> None:
    lifecycle: Lifecycle = app.state.lifecycle
    pool = app.state.connections = Pool(app.state.store.settings, app.state.request_log)

    class Server(uvicorn.Server):
        """It answers until its jobs have drained, so that their clients get the results."""

        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            # A second signal can interrupt this handler, so it must hold no lock.
            asyncio.get_running_loop().call_soon_threadsafe(lifecycle.stop)

        async def on_tick(self, counter: int) -> bool:
            if counter % _TICKS_BETWEEN_LOOKS == 0:
                pool.tick()
            return await super().on_tick(counter) or lifecycle.drained.is_set()

    logging.getLogger("uvicorn.error").addFilter(lambda said: said.msg not in _SAID_BY_REQUEST_LOG)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        ws="none",
        http=cast(Any, partial(Connection, pool)),
        backlog=BACKLOG,
        reset_contextvars=True,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH_REQUESTS,
    )
    (server := Server(config)).run(listeners)
    JOURNAL.flush()
    # Python would wait for a thread that is still trying to reach the database.
    overdue = threading.Timer(_SECONDS_TO_EXIT, os._exit, [0 if server.started else 1])
    overdue.daemon = True
    overdue.start()
    if not server.started:
        raise CannotStart("The service could not start; the lines above have the cause.")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise CannotStart(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    with suppress(AttributeError, OSError):  # Not every system has it. Connections inherit it.
        # Pythons built on old headers, such as conda's, lack Linux's name for the option.
        option = 25 if sys.platform == "linux" else socket.TCP_NOTSENT_LOWAT
        listener.setsockopt(socket.IPPROTO_TCP, option, _UNSENT_IN_KERNEL)
    return listener
