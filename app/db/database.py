"""Connections and transactions, alike on SQLite and Postgres."""

import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import URL, create_engine, event, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session

import migrations
from app.errors import CannotStart
from app.settings import Settings

_LOCKS = 0x64616766
"""The first half of each advisory lock's key."""
_POSTGRES = {
    "application_name": "dagfit",
    "connect_timeout": 5,
    # A server that has vanished is noticed in seconds, and not in TCP's own hours.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_LEAST_IDLE_SECONDS = 10
_MIGRATIONS = str(Path(migrations.__file__).parent)


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.data_dir.absolute() / "dagfit.sqlite"))
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        url = URL.create("")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise CannotStart(
        "The database URL must be postgresql://user:password@host/name or sqlite:///file."
    )


def insert_for(session: Session, table: Any) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes ON CONFLICT."""
    return (sqlite if session.get_bind().dialect.name == "sqlite" else postgresql).insert(table)


class Database:
    def __init__(self, url: URL, lease_seconds: float = 60) -> None:
        self.sqlite = url.get_backend_name() == "sqlite"
        self._idle_seconds = max(lease_seconds, _LEAST_IDLE_SECONDS)
        defaults = {name: value for name, value in _POSTGRES.items() if name not in url.query}
        self.engine = create_engine(
            url,
            pool_size=10,
            # The queue takes a second connection inside a transaction; a bound would deadlock.
            max_overflow=-1,
            pool_pre_ping=not self.sqlite,
            connect_args={"timeout": 60} if self.sqlite else defaults,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        configure = _configure_sqlite if self.sqlite else self._configure_postgres
        event.listen(self.engine, "connect", configure)

    def _configure_postgres(self, connection: Any, _: object) -> None:
        """A process that freezes inside a transaction must not keep its locks."""
        connection.execute(f"SET idle_in_transaction_session_timeout = '{self._idle_seconds:.0f}s'")
        connection.commit()

    def reading(self) -> Session:
        return Session(self.engine, expire_on_commit=False)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction. SQLite has no row locks, so there it holds the write lock throughout."""
        with self.reading() as session, session.begin():
            if self.sqlite:
                session.execute(text("BEGIN IMMEDIATE"))
            yield session

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """Every read sees the moment of the first, however long it is held. Nobody waits for it."""
        with self.reading() as session:
            if self.sqlite:
                session.execute(text("BEGIN"))
            else:
                session.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"))
                session.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            yield session

    def take_turns(self, session: Session, name: str) -> None:
        """Wait for every other writing transaction that has called this with the same name."""
        if not self.sqlite:
            key = zlib.crc32(name.encode()) >> 1
            session.execute(text(f"SELECT pg_advisory_xact_lock({_LOCKS}, {key})"))

    def migrate(self) -> None:
        """All or nothing, and once, however many processes start together."""
        with self.writing() as session:
            self.take_turns(session, "migrate")
            config = Config(attributes={"connection": session.connection()})
            config.set_main_option("script_location", _MIGRATIONS.replace("%", "%%"))
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise CannotStart(
                    f"The database was written by a later release of dagfit ({error})."
                ) from None

    def check_current(self) -> None:
        """For a command that must not migrate a store under the release that is serving it."""
        with self.engine.connect() as connection:
            context = MigrationContext.configure(
                connection, opts={"version_table": "dagfit_schema"}
            )
            found = context.get_current_revision()
        if found is None:
            raise CannotStart("That database holds no store of dagfit.")
        if found != (own := ScriptDirectory(_MIGRATIONS).get_current_head()):
            raise CannotStart(
                f"The store has schema {found}, and this release {own}. Use the release that last "
                "served it."
            )

    def ping(self) -> None:
        with self.reading() as session:
            session.execute(text("SELECT 1"))


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = "IMMEDIATE"
    for _attempt in range(100):
        # Processes that open a new file together are refused this, whatever their timeout.
        with suppress(sqlite3.OperationalError):
            connection.execute("PRAGMA journal_mode=WAL")
            break
        time.sleep(0.01)
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA foreign_keys=ON")
