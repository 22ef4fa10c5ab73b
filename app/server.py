"""Runs the app under uvicorn."""

import logging
import socket
from types import FrameType

import uvicorn
from sqlalchemy.exc import DBAPIError

from app.errors import CannotStart
from app.main import create_app
from app.settings import Settings

_SECONDS_TO_FINISH_REQUESTS = 10

log = logging.getLogger("dagfit")


def serve(settings: Settings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    # Bound first, so that a second start by mistake touches neither the store nor its jobs.
    listener = _listen(settings.host, settings.port)
    try:
        app = create_app(settings)
    except DBAPIError as error:
        raise CannotStart(f"The database cannot be opened: {error.orig}") from None
    except OSError as error:
        raise CannotStart(f"The data folder cannot be used: {error}") from None

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            app.state.stopping.set()  # Ends the requests that wait for a job.
            super().handle_exit(sig, frame)

    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    log.info("Serving on http://%s:%d, with its API at /docs", host, listener.getsockname()[1])
    log.info("A first start compiles the kernels, which takes about a minute")
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH_REQUESTS,
    )
    Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise CannotStart(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
