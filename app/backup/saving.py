"""Writes a consistent snapshot of a store while the store is in use."""

from importlib.metadata import version
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from app.backup import archive
from app.backup.archive import Manifest
from app.db.store import Store
from app.db.tables import DatasetRow, now
from app.errors import Conflict


def save(store: Store, file: IO[bytes], scratch: Path) -> Manifest:
    """Write a backup to `file`, which need not be seekable. scratch: a folder for the tables."""
    store.database.check_current()
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as zipped:
        copied: set[str] = set()
        # Datasets' files never change, so nearly all can be copied before the moment is chosen.
        with store.database.reading() as session:
            earlier = archive.datasets_in(session)
        _copy_datasets(store, earlier, zipped, copied)
        while True:
            with store.database.snapshot() as session:
                taken_at = now()
                if _copy_datasets(store, archive.datasets_in(session), zipped, copied):
                    rows = _copy_tables(session, zipped, scratch)
                    break
        manifest = Manifest(
            format=archive.FORMAT,
            release=version("dagfit"),
            taken_at=f"{taken_at:%FT%TZ}",
            rows=rows,
        )
        zipped.writestr(archive.MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


def _copy_datasets(
    store: Store, datasets: dict[str, int], zipped: ZipFile, copied: set[str]
) -> bool:
    """Add the datasets not yet `copied` to the zip. False if one was deleted meanwhile."""
    for id in sorted(datasets.keys() - copied):
        try:
            for number in range(datasets[id]):
                zipped.writestr(
                    archive.member(id, number), memoryview(store.blobs.read(id, number))
                )
            copied.add(id)
        except Conflict:
            with store.database.reading() as session:
                if session.scalar(select(DatasetRow.id).filter_by(id=id)):
                    raise
    return datasets.keys() <= copied


def _copy_tables(source: Session, zipped: ZipFile, scratch: Path) -> dict[str, int]:
    counts = {table.name: 0 for table in archive.TABLES}
    with archive.scratch_database(scratch) as (file, database):
        database.migrate()
        with database.writing() as target:
            for table in archive.TABLES:
                for rows in archive.rows_of(source, table):
                    target.execute(insert(table), rows)
                    counts[table.name] += len(rows)
        database.engine.dispose()  # The last connection to close folds the log into the file.
        zipped.write(file, archive.TABLES_FILE)
    return counts
