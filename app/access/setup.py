"""Installs authentication and CORS on an app."""

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from app.access import keys
from app.access.guard import Guard
from app.access.keyring import Keyring
from app.access.origins import is_loopback
from app.access.policy import Policy
from app.access.routes import routes
from app.db.store import Store
from app.errors import CannotStart
from app.http.plain_requests import PlainRequests

_CORS_EXPOSED_HEADERS = (
    "Content-Disposition",
    "Dagfit-Model",
    "Dagfit-Version",
    "Dagfit-Warnings",
    "Dagfit-Warning-Details",
    "ETag",
    "Location",
    "Preference-Applied",
    "Retry-After",
    "X-Request-ID",
)


def guard(app: FastAPI, store: Store, sessions: bool = True) -> None:
    app.state.keyring, app.state.policy = Keyring(store.database), Policy(app)
    if sessions:
        app.include_router(routes)
    app.add_middleware(Guard, store.settings, app.state.keyring, app.state.policy)
    app.add_middleware(PlainRequests)
    if store.settings.cors_origins:
        # No credentials: a foreign page sends its own key, and never gets the use of the cookie.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=store.settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=_CORS_EXPOSED_HEADERS,
        )


def check_exposure(store: Store, address: str) -> None:
    """Refuse to start without keys if the bound `address` is reachable from other machines."""
    if not (is_loopback(address) or store.settings.no_auth or keys.required(store.database)):
        raise CannotStart(
            f"There is no key yet, so anyone who reaches {address} could read and delete "
            "everything. Make one with `dagfit keys create --scope admin`, or pass `--no-auth`."
        )
