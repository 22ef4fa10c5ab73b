"""Connections to Postgres, direct or through a pooler such as PgBouncer."""

import os
import time
from contextlib import suppress
from typing import Any, TypeVar, cast

import psycopg
from psycopg.abc import PQGen
from sqlalchemy import URL, Connection, Engine, create_engine, event, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.orm import Session

from app.db import waits
from engine.errors import InvalidInput, quoted

T = TypeVar("T")

_DEFAULTS = {
    "application_name": "dagfit",
    "connect_timeout": 5,
    # A server that has vanished is noticed in seconds, and not in TCP's own hours.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_VARIABLES = {
    "application_name": "PGAPPNAME",
    "connect_timeout": "PGCONNECT_TIMEOUT",
    "target_session_attrs": "PGTARGETSESSIONATTRS",
}


def engine_for(url: URL, idle_seconds: float, **options: Any) -> Engine:
    """A Postgres engine. idle_seconds: how long a frozen process may keep a transaction's locks."""
    engine = create_engine(url, pool_pre_ping=True, **options)

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, arguments: Any, given: Any) -> _Connection:
        connection = _Connection.connect(*arguments, **_defaults(given) | given)
        try:
            connection.configure(idle_seconds)
        except BaseException:
            connection.close()
            raise
        return connection

    event.listen(engine, "begin", _begin)
    event.listen(engine, "handle_error", _refuse_unencodable_text)
    return engine


def wait_without_limit(session: Session) -> None:
    """Disable the lock and read timeouts for the rest of this transaction."""
    session.execute(text("SET LOCAL lock_timeout = 0"))
    _own(session.connection()).waits_without_limit = True


def _defaults(given: dict[str, Any]) -> dict[str, Any]:
    defaults = dict(_DEFAULTS)
    if "," in (given.get("host") or os.environ.get("PGHOST", "")):
        defaults["target_session_attrs"] = "read-write"  # Or a standby that comes first would do.
    return {k: v for k, v in defaults.items() if not os.environ.get(_VARIABLES.get(k, ""))}


def _own(connection: Connection) -> "_Connection":
    return cast(_Connection, connection.connection.driver_connection)


def _begin(connection: Connection) -> None:
    (own := _own(connection)).waits_without_limit = False
    if own.before_each_transaction and not own.autocommit:
        connection.exec_driver_sql(own.before_each_transaction)


def _refuse_unencodable_text(context: ExceptionContext) -> None:
    if isinstance(error := context.original_exception, UnicodeEncodeError):
        letters = quoted(error.object[error.start : error.end])
        message = f"The database's encoding ({error.encoding}) cannot hold {letters}."
        raise InvalidInput("invalid_request", message)


class _Connection(psycopg.Connection[Any]):
    """A connection with a read timeout, which libpq lacks."""

    waits_without_limit = False
    before_each_transaction = ""

    def configure(self, idle_seconds: float) -> None:
        self.autocommit = True
        if self.info.parameter_status("client_encoding") == "SQL_ASCII":
            self.execute("SET client_encoding = 'UTF8'")  # Such a database keeps bytes as they are.
        [(process, lock_timeout)] = self.execute(
            "SELECT pg_backend_pid(), current_setting('lock_timeout')"
        ).fetchall()
        settings = {"idle_in_transaction_session_timeout": idle_seconds}
        if lock_timeout == "0":
            settings["lock_timeout"] = waits.LOCK_SECONDS
        # A killed process is then noticed, and loses its locks, even while it waits for another.
        with suppress(psycopg.ProgrammingError, psycopg.DataError), self.transaction():
            self.execute("SET LOCAL client_connection_check_interval = 500")  # From Postgres 14.
            settings["client_connection_check_interval"] = 0.5
        assignments = [f"{name} = {seconds * 1000:.0f}" for name, seconds in settings.items()]
        # A pooler names a process of its own invention, and may give each transaction another.
        if process != self.info.backend_pid:
            self.prepare_threshold = None
            self.before_each_transaction = "; ".join(f"SET LOCAL {each}" for each in assignments)
        else:
            self.execute("; ".join(f"SET {each}" for each in assignments))
        self.autocommit = False

    def wait(self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, operation: PQGen[T]) -> PQGen[T]:
        """psycopg resumes an operation ten times a second, with 0 if nothing has happened."""
        heard, prepared = time.monotonic(), False
        try:
            wanted = next(operation)
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif (silence := time.monotonic() - heard) > waits.BRIEF_SECONDS:
                    self._go_on_waiting(silence, prepared)
                    prepared = True
                wanted = operation.send(ready)
        except StopIteration as end:
            return cast(T, end.value)

    def _go_on_waiting(self, silence: float, prepared: bool) -> None:
        try:
            if not prepared:
                waits.leave_api_process()
            if silence > waits.SILENT_SECONDS and not self.waits_without_limit:
                raise psycopg.OperationalError(f"The server has been silent for {silence:.0f} s.")
        except BaseException:
            self.close()  # Its statement is still under way.
            raise
