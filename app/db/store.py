"""A store: the settings, database and dataset files that the service's functions work on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.blobs import Blobs, Folder
from app.db.database import Database, database_url
from app.db.sizes import afford_rows
from app.db.sqlite_connections import require_recent_library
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
        database = Database(database_url(settings), settings.lease_seconds)
        return cls(settings, database, _blobs(settings))

    def open(self) -> None:
        if self.database.sqlite:
            require_recent_library()
        self.blobs.prepare()
        self.database.migrate()


def _blobs(settings: Settings) -> Blobs:
    local = settings.data_dir.absolute()
    place = (settings.storage_url or str(local)).removeprefix("file://")
    if "://" not in place:
        return Folder(local, Path(place).absolute())
    from app.db.bucket import Bucket

    return Bucket(local, place, settings.storage_cache_bytes)


def by_id(session: Session, table: type[Row], id: str, lock: bool = False) -> Row:
    query = select(table).where(table.id == id)
    row = None
    if "\0" not in id:  # Postgres refuses a NUL in a query, and no id holds one.
        afford_rows(session, query)
        row = session.scalar(query.with_for_update() if lock else query)
    if row is None:
        noun = table.__tablename__.removesuffix("s")
        raise NotFound(
            f"unknown_{noun}",
            f"There is no {noun} with the id {quoted(id)}. GET /{noun}s lists them.",
        )
    return row
