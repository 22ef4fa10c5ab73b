"""Everything that service functions work on."""

from dataclasses import dataclass
from typing import Self, TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.blobs import Blobs
from app.db.database import Database, database_url
from app.db.tables import Listed
from app.errors import NotFound
from app.settings import Settings
from engine.errors import quoted

Row = TypeVar("Row", bound=Listed)


@dataclass(frozen=True)
class Store:
    settings: Settings
    database: Database
    blobs: Blobs

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings, Database(database_url(settings)), Blobs(settings.data_dir.absolute()))

    def open(self) -> None:
        self.blobs.prepare()
        self.database.migrate()


def by_id(session: Session, table: type[Row], id: str, lock: bool = False) -> Row:
    query = select(table).where(table.id == id)
    # Postgres refuses a NUL in a query, and no id holds one.
    row = None if "\0" in id else session.scalar(query.with_for_update() if lock else query)
    if row is None:
        noun = table.__tablename__.removesuffix("s")
        raise NotFound(
            f"unknown_{noun}",
            f"There is no {noun} with the id {quoted(id)}. GET /{noun}s lists them.",
        )
    return row
