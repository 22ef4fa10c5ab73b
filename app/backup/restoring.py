"""Restoring a backup into a store that holds no data yet, though it may be serving."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
from pydantic import ValidationError
from sqlalchemy import delete, func, insert, select, text, update
from sqlalchemy.orm import Session

from app.backup import archive
from app.backup.archive import Manifest
from app.db.database import Database, insert_for
from app.db.store import Store
from app.db.tables import (
    LIVE_STATES,
    AliasChangeRow,
    DatasetRow,
    GraphRow,
    IdempotencyRow,
    JobRow,
    KeyRow,
    ModelRow,
)
from app.errors import Conflict, HttpError
from app.jobs.queue import Queue

_NUMBERED = DatasetRow, GraphRow, JobRow, ModelRow, AliasChangeRow


def restore(store: Store, file: IO[bytes]) -> Manifest:
    """Restore a backup atomically. store: its settings must have no worker, so no job runs here."""
    with _read_as_backup():
        zipped = ZipFile(file)
        manifest = Manifest.model_validate_json(zipped.read(archive.MANIFEST))
    if manifest.format > archive.FORMAT:
        message = f"The backup was made by dagfit {manifest.release}. Restore it with that release."
        raise HttpError("bad_backup", message)
    store.open()
    store.blobs.sweep()  # An earlier try may have been killed.
    with store.database.reading() as session:
        _check_empty(session)
    with archive.scratch_database(store.blobs.incoming) as (tables, saved):
        with _read_as_backup(), zipped.open(archive.TABLES_FILE) as packed, tables.open("wb") as to:
            shutil.copyfileobj(packed, to)
        saved.migrate()
        with saved.reading() as source, _queue(store) as queue:
            _restore_datasets(store, zipped, archive.datasets_in(source))
            with store.database.writing() as target:
                _restore_tables(store.database, source, target)
                _queue_again(target, queue)
    return manifest


@contextmanager
def _read_as_backup() -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error, EOFError, KeyError, ValidationError) as error:
        cause = "its manifest is not one" if isinstance(error, ValidationError) else error
        message = f"The file is not a whole backup of dagfit ({cause}). Nothing was restored."
        raise HttpError("bad_backup", message) from None


@contextmanager
def _queue(store: Store) -> Iterator[Queue]:
    (queue := Queue(store)).start(lambda id: None)
    try:
        yield queue
    finally:
        queue.stop()


def _check_empty(session: Session) -> None:
    if held := [t.__tablename__ for t in _NUMBERED if session.scalar(select(t.serial).limit(1))]:
        raise Conflict(
            "store_not_empty",
            f"The store is not empty: it has {', '.join(held)}. A restore replaces nothing, so "
            "name a new --data-dir or an empty database.",
        )


def _restore_datasets(store: Store, zipped: ZipFile, datasets: dict[str, int]) -> None:
    """Write the datasets' files. Existing ones stay, since the source store may still use them."""
    written = []
    try:
        for id, partitions in datasets.items():
            members = [archive.member(id, number) for number in range(partitions)]
            if store.blobs.partitions_of(id) == partitions:
                continue
            store.blobs.delete(id)
            with store.blobs.writing(id) as write, _read_as_backup():
                for member in members:
                    write(pa.py_buffer(zipped.read(member)))
            written.append(id)
    except BaseException:
        for id in written:
            store.blobs.delete(id)
        raise


def _restore_tables(database: Database, source: Session, target: Session) -> None:
    names = [table.__tablename__ for table in _NUMBERED]
    if not database.sqlite:
        target.execute(text(f"LOCK TABLE {', '.join(names)} IN EXCLUSIVE MODE"))
    _check_empty(target)
    target.execute(delete(IdempotencyRow))
    # A key that both have stays revoked if either has revoked it.
    keys = insert_for(target, KeyRow.__table__)
    revoked = {"revoked_at": func.coalesce(KeyRow.revoked_at, keys.excluded.revoked_at)}
    merging = keys.on_conflict_do_update(index_elements=["id"], set_=revoked)
    for table in archive.TABLES:
        for rows in archive.rows_of(source, table):
            target.execute(merging if table is KeyRow.__table__ else insert(table), rows)
    if not database.sqlite:
        for name in names:
            sequence = f"pg_get_serial_sequence('{name}', 'serial')"
            target.execute(text(f"SELECT setval({sequence}, max(serial)) FROM {name}"))


def _queue_again(session: Session, queue: Queue) -> None:
    live = JobRow.state.in_(LIVE_STATES)
    session.execute(update(JobRow).where(live).values(state="queued", worker=None, progress=None))
    for id in session.scalars(select(JobRow.id).where(live).order_by(JobRow.serial)).all():
        queue.add(session, id)
