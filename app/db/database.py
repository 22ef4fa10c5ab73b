"""Connections and transactions, alike on SQLite and Postgres."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import URL, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, ProgrammingError
from sqlalchemy.orm import Session

import migrations
from app.db import sqlite_connections
from app.db.urls import bad_url, parse_url
from app.errors import CannotStart
from app.settings import Settings

_LOCKS = 0x64616766
"""The first half of each advisory lock's key."""
_LEAST_IDLE_SECONDS = 10
_MIGRATIONS = str(Path(migrations.__file__).parent)
_OWN_TABLE = text(
    "SELECT c.oid, n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "
    "WHERE c.oid = CAST('dagfit_schema' AS regclass)"
)
_ADVICE_BY_SQLSTATE = {
    "42P07": "That is not dagfit's, so give dagfit a database or a schema of its own.",
    "42501": "The role needs the right to create tables in the first schema of its search_path.",
    "3F000": "The role's search_path must name a schema that exists, and that it may use.",
}
"""For a duplicate table, a missing privilege, and a missing schema."""


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.data_dir.absolute() / "dagfit.sqlite"))
    return parse_url(settings.database_url)


def insert_for(session: Session, table: Any) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes ON CONFLICT."""
    return (sqlite if session.get_bind().dialect.name == "sqlite" else postgresql).insert(table)


class Database:
    def __init__(self, url: URL, lease_seconds: float = 60) -> None:
        self.sqlite = url.get_backend_name() == "sqlite"
        options: dict[str, Any] = {
            "pool_size": 10,  # Each is opened only when it is needed.
            # The queue takes a second connection inside a transaction; a bound would deadlock.
            "max_overflow": -1,
            "json_serializer": lambda value: orjson.dumps(value).decode(),
            "json_deserializer": orjson.loads,
        }
        try:
            if self.sqlite:
                self.engine = sqlite_connections.engine_for(url, **options)
            else:
                from app.db import postgres_connections

                idle_seconds = max(lease_seconds, _LEAST_IDLE_SECONDS)
                self.engine = postgres_connections.engine_for(url, idle_seconds, **options)
        except ArgumentError as error:
            raise bad_url(error) from None

    @cached_property
    def identity(self) -> str:
        """Distinguishes this database from another that uses the same data folder."""
        if self.sqlite:
            return str(Path(self.engine.url.database or "").resolve())
        with self.reading() as session:
            database = session.scalar(text("SELECT current_database()"))
            return f"{database} {session.execute(_OWN_TABLE).one().oid}"

    def schema(self, session: Session) -> str:
        """The Postgres schema that holds the store's tables."""
        return session.execute(_OWN_TABLE).one().nspname

    def reading(self) -> Session:
        return Session(self.engine, expire_on_commit=False)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction. SQLite has no row locks, so there it holds the write lock throughout."""
        with self.reading() as session, session.begin():
            if self.sqlite:
                sqlite_connections.take_write_lock(session)
            yield session

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """A read-only transaction that sees one consistent state, and blocks no writer."""
        with self.reading() as session:
            if self.sqlite:
                session.execute(text("BEGIN"))
            else:
                session.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"))
                session.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            yield session

    def take_turns(self, session: Session, name: str) -> None:
        """Take an advisory lock on `name` until the transaction ends. SQLite needs none."""
        if not self.sqlite:
            key = zlib.crc32(name.encode()) >> 1
            session.execute(text(f"SELECT pg_advisory_xact_lock({_LOCKS}, {key})"))

    @contextmanager
    def changing_schema(self) -> Iterator[Session]:
        """A transaction for a migration, serialised among processes that start together."""
        try:
            with self.writing() as session:
                if not self.sqlite:
                    from app.db.postgres_connections import wait_without_limit

                    wait_without_limit(session)
                self.take_turns(session, "migrate")
                yield session
        except ProgrammingError as error:
            if not (advice := _ADVICE_BY_SQLSTATE.get(getattr(error.orig, "sqlstate", ""))):
                raise
            cause = str(error.orig).partition("\n")[0]
            raise CannotStart(f"The database cannot be opened: {cause}. {advice}") from None

    def migrate(self) -> None:
        with self.changing_schema() as session:
            config = Config(attributes={"connection": session.connection()})
            config.set_main_option("script_location", _MIGRATIONS.replace("%", "%%"))
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise CannotStart(
                    f"The database was written by a later release of dagfit ({error})."
                ) from None

    def check_current(self) -> None:
        """Require this release's schema, for a command that must not migrate a live store."""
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
