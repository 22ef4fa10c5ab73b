"""Connections to SQLite."""

import sqlite3
import time
from contextlib import suppress
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, text
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from app.db import waits
from app.errors import CannotStart

_FIRST_WITH_RETURNING = 3, 35
_SECONDS_TO_OPEN_TOGETHER = 2


def engine_for(url: URL, **options: Any) -> Engine:
    engine = create_engine(url, connect_args={"timeout": waits.LOCK_SECONDS}, **options)
    event.listen(engine, "connect", _configure)
    return engine


def require_recent_library() -> None:
    if sqlite3.sqlite_version_info < _FIRST_WITH_RETURNING:
        raise CannotStart(
            f"This Python has SQLite {sqlite3.sqlite_version}, and dagfit needs 3.35 or later. Use "
            "another Python, such as one from `uv python install`, or Postgres (--database-url)."
        )


def take_write_lock(session: Session) -> None:
    connection = session.connection().connection.driver_connection
    assert connection is not None
    connection.execute(f"PRAGMA busy_timeout = {waits.BRIEF_SECONDS * 1000:.0f}")
    try:
        with suppress(OperationalError):
            session.execute(text("BEGIN IMMEDIATE"))
    finally:
        connection.execute(f"PRAGMA busy_timeout = {waits.LOCK_SECONDS * 1000:.0f}")
    if not connection.in_transaction:
        waits.leave_api_process()
        session.execute(text("BEGIN IMMEDIATE"))


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = "IMMEDIATE"
    # Processes that open a new file together are refused this, whatever their timeout.
    give_up = time.monotonic() + _SECONDS_TO_OPEN_TOGETHER
    while time.monotonic() < give_up:
        with suppress(sqlite3.OperationalError):
            connection.execute("PRAGMA journal_mode=WAL")
            break
        time.sleep(0.01)
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA foreign_keys=ON")
