"""Connections and transactions, alike on SQLite and Postgres."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session

import migrations
from app.errors import CannotStart
from app.settings import Settings

_MIGRATION_LOCK = 0x646167666974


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


class Database:
    def __init__(self, url: URL) -> None:
        self.sqlite = url.get_backend_name() == "sqlite"
        self.engine = create_engine(
            url,
            pool_size=10,
            # The queue takes a second connection inside a transaction; a bound would deadlock.
            max_overflow=-1,
            pool_pre_ping=not self.sqlite,
            connect_args={"timeout": 60} if self.sqlite else {"connect_timeout": 10},
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        if self.sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)

    def reading(self) -> Session:
        return Session(self.engine, expire_on_commit=False)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction. SQLite has no row locks, so there it holds the write lock throughout."""
        with self.reading() as session, session.begin():
            if self.sqlite:
                session.execute(text("BEGIN IMMEDIATE"))
            yield session

    def migrate(self) -> None:
        """All or nothing, and once, however many processes start together."""
        with self.writing() as session:
            if not self.sqlite:
                session.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
            config = Config(attributes={"connection": session.connection()})
            folder = str(Path(migrations.__file__).parent)
            config.set_main_option("script_location", folder.replace("%", "%%"))
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise CannotStart(
                    f"The database was written by a later release of dagfit ({error})."
                ) from None

    def ping(self) -> None:
        with self.reading() as session:
            session.execute(text("SELECT 1"))


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = "IMMEDIATE"
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA foreign_keys=ON")
