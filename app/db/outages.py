"""Recognises transient database failures, which are no fault of the request."""

import sqlite3

from sqlalchemy.exc import DBAPIError, OperationalError

_POSTGRES_DISK_FULL = "53100"
_POSTGRES_READ_ONLY = "25006"


def is_outage(error: DBAPIError) -> bool:
    """Whether the database is down, full, busy, disconnected, or a standby during a failover."""
    standby = getattr(error.orig, "sqlstate", None) == _POSTGRES_READ_ONLY
    return isinstance(error, OperationalError) or error.connection_invalidated or standby


def is_full(error: DBAPIError) -> bool:
    if isinstance(error.orig, sqlite3.Error):
        return error.orig.sqlite_errorname in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")
    return getattr(error.orig, "sqlstate", None) == _POSTGRES_DISK_FULL
