"""A backup: a zip file of a manifest, the tables as an SQLite file, and the datasets' files.

The tables keep their schema's revision, so the migrations that upgrade a store also upgrade an
old backup.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel
from sqlalchemy import URL, Table, func, select
from sqlalchemy.orm import Session

from app.db import claims
from app.db.blobs import DATASET
from app.db.database import Database
from app.db.tables import Base, DatasetRow, Json, SessionRow, WorkerRow
from app.errors import HttpError
from engine.errors import counted

FORMAT = 2
"""In 1, a dataset's files are only its partitions."""
MANIFEST, TABLES_FILE = "manifest.json", "dagfit.sqlite"

_TRANSIENT = SessionRow.__tablename__, WorkerRow.__tablename__
TABLES = [table for table in Base.metadata.sorted_tables if table.name not in _TRANSIENT]
"""Each comes after those that it refers to."""

_ROWS_AT_ONCE = 16
"""Few, since a version's row holds its whole network."""


class Manifest(BaseModel):
    """Describes a backup. rows: the row count of each table."""

    format: int
    release: str
    taken_at: str
    rows: dict[str, int]

    def __str__(self) -> str:
        nouns = {"datasets": "dataset", "graphs": "graph", "jobs": "job", "models": "model"}
        nouns |= {"versions": "version", "api_keys": "key"}
        return ", ".join(counted(self.rows[table], noun) for table, noun in nouns.items())


def member(dataset: str, partition: int) -> str:
    """The path of a dataset's file within the zip."""
    if not DATASET.fullmatch(dataset):  # It becomes the name of a folder.
        raise HttpError("bad_backup", f"{dataset!r} is not the id of a dataset.")
    return f"datasets/{dataset}/{partition}.arrow"


def datasets_in(session: Session) -> dict[str, int]:
    """Each dataset's number of files: its partitions, plus the parts of its uploaded file."""
    files = DatasetRow.partitions + func.coalesce(DatasetRow.original_parts, 0)
    return dict(session.execute(select(DatasetRow.id, files)).all())


def rows_of(session: Session, table: Table) -> Iterator[list[Json]]:
    rows = session.execute(select(table), execution_options={"yield_per": _ROWS_AT_ONCE})
    return ([dict(row) for row in some] for some in rows.mappings().partitions())


@contextmanager
def scratch_database(folder: Path) -> Iterator[tuple[Path, Database]]:
    """A temporary SQLite database in `folder`, and the path of its file, not yet created."""
    with TemporaryDirectory(prefix=claims.name_for("scratch", ""), dir=folder) as own:
        database = Database(URL.create("sqlite", database=str(file := Path(own, TABLES_FILE))))
        try:
            yield file, database
        finally:
            database.engine.dispose()
