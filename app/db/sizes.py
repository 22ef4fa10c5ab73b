"""How large stored documents are, found without reading them, and what reading them costs."""

import sqlite3
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import JSON, LargeBinary, Select, Text, cast, func, inspect, literal_column
from sqlalchemy.orm import InstrumentedAttribute, Session

from engine.cost import Cost, afford

Column = InstrumentedAttribute[Any]

_TOO_LARGE = "What is stored there is too large to be read in one request."


class Size(NamedTuple):
    """The bytes of one row's documents. read: loaded with the row. deferred: loaded on demand."""

    read: int = 0
    deferred: int = 0

    @property
    def cost(self) -> Cost:
        """The cost of parsing and sending the row. SQLite also steps through deferred values."""
        return Cost(4e-8 * self.read + 5e-10 * self.deferred, 16 * self.read)


def stored_bytes(session: Session, query: Select[Any], *columns: Column) -> list[list[int]]:
    """The size of each column in each row of `query`, which is over one table."""
    if session.get_bind().dialect.name != "sqlite":
        values = (own if isinstance(own.type, LargeBinary) else cast(own, Text) for own in columns)
        sizes = (func.coalesce(func.octet_length(value), 0) for value in values)
        return [list(row) for row in session.execute(query.with_only_columns(*sizes))]
    # SQLite's `length` reads all of a text into this process, but its `typeof` does not.
    types = query.with_only_columns(literal_column("rowid"), *map(func.typeof, columns))
    connection: Any = session.connection().connection.driver_connection
    return [
        [
            0 if kind == "null" else _blob_bytes(connection, column, rowid)
            for column, kind in zip(columns, kinds, strict=True)
        ]
        for rowid, *kinds in session.execute(types).all()
    ]


def _blob_bytes(connection: sqlite3.Connection, column: Column, rowid: int) -> int:
    table = column.class_.__tablename__
    try:
        with connection.blobopen(table, column.key, rowid, readonly=True) as blob:
            return len(blob)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
            raise
        return 0  # It has just been deleted.


def row_sizes(session: Session, query: Select[Any]) -> list[Size]:
    """The size of each row of `query`, which selects whole rows of one table."""
    attributes = inspect(query.column_descriptions[0]["entity"]).column_attrs
    large = [own for own in attributes if isinstance(own.expression.type, JSON | LargeBinary)]
    if not large:
        return []
    found = []
    for sizes in stored_bytes(session, query, *(own.class_attribute for own in large)):
        deferred = sum(size for own, size in zip(large, sizes, strict=True) if own.deferred)
        found.append(Size(sum(sizes) - deferred, deferred))
    return found


def afford_sizes(sizes: Sequence[Size]) -> None:
    afford(sum((size.cost for size in sizes), Cost()), _TOO_LARGE)


def afford_rows(session: Session, query: Select[Any]) -> None:
    """Check the cost of loading the rows of `query`, before running it."""
    afford_sizes(row_sizes(session, query))


def afford_column(session: Session, query: Select[Any], column: Column) -> None:
    """Check the cost of loading a deferred column of the rows of `query`, before reading it."""
    afford_sizes([Size(size) for [size] in stored_bytes(session, query, column)])
