"""Where the queue's tables are on Postgres. Each store has its own, or it would take others' jobs.

They get a schema to themselves, since names such as `notifications` are often taken. A role that
may not create one has them beside the store's tables.
"""

import hashlib
from typing import Any

from dbos._migration import get_dbos_migrations
from sqlalchemy import Result, text
from sqlalchemy.orm import Session

from app.db.database import Database

_PREFIX = "dagfit_queue_"
_LONGEST_NAME = 63
_ONLY_FOR_OLD_TABLES = 10
"""The step that adds a key, which the first step has already made."""

_HAS_QUEUE = text(
    "SELECT count(*) FROM pg_tables WHERE schemaname = :schema AND tablename = 'dbos_migrations'"
)
_EXISTS = text("SELECT count(*) FROM pg_namespace WHERE nspname = :schema")
_MAY_CREATE = text("SELECT has_database_privilege(current_database(), 'CREATE')")


def find(database: Database, session: Session) -> str | None:
    """None on SQLite."""
    if database.sqlite:
        return None
    own = database.schema(session)
    if session.scalar(_HAS_QUEUE, {"schema": (apart := _name_apart(own))}):
        return apart
    return own


def prepare(database: Database) -> str | None:
    """Make the tables, or bring them up to date."""
    if database.sqlite:
        return None
    with database.changing_schema() as session:
        own = database.schema(session)
        schema = _name_apart(own)
        if not session.scalar(_EXISTS, {"schema": schema}):
            if session.scalar(_MAY_CREATE) and not session.scalar(_HAS_QUEUE, {"schema": own}):
                _run(session, f"CREATE SCHEMA {_quoted(schema)}")
            else:
                schema = own
        _migrate(session, schema)
    return schema


def _name_apart(own: str) -> str:
    if len((name := _PREFIX + own).encode()) <= _LONGEST_NAME:
        return name
    return _PREFIX + hashlib.sha256(own.encode()).hexdigest()[:32]


def _migrate(session: Session, schema: str) -> None:
    """DBOS's steps, in one transaction.

    Its own way takes a session's lock, which a pooler would never release, and drops every invalid
    index of the schema, whoever made it.
    """
    versions = f"{_quoted(schema)}.dbos_migrations"
    if not session.scalar(_HAS_QUEUE, {"schema": schema}):
        _run(session, f"CREATE TABLE {versions} (version BIGINT NOT NULL PRIMARY KEY)")
        _run(session, f"INSERT INTO {versions} VALUES (0)")
    done = _run(session, f"SELECT version FROM {versions}").scalar_one()
    for number, step in enumerate(get_dbos_migrations(schema, use_listen_notify=False), 1):
        if number > done:
            if step.strip() and number != _ONLY_FOR_OLD_TABLES:
                _run(session, step.replace(" INDEX CONCURRENTLY ", " INDEX "))
            _run(session, f"UPDATE {versions} SET version = {number}")


def _run(session: Session, statement: str) -> Result[Any]:
    return session.connection().exec_driver_sql(
        statement, execution_options={"no_parameters": True}
    )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
