"""Storing, finding, correcting and deleting datasets."""

from functools import partial
from typing import Any, BinaryIO

from sqlalchemy import Text, cast, func, or_, select
from sqlalchemy.orm import Session

from app.budgets.allowance import begin_storing
from app.datasets import kinds, originals
from app.datasets.ingest import ingest
from app.datasets.schemas import DatasetChange, DatasetFilter
from app.datasets.stored import DatasetDocument, StoredDataset, StoredPartitions
from app.db import dataset_files
from app.db.pages import Page, page_of
from app.db.retries import NO_RETRY, Retry
from app.db.search import folded, mentions
from app.db.store import Store, by_id
from app.db.tables import LIVE_STATES, DatasetRow, JobRow, new_id, now
from app.errors import Conflict
from engine.datasets import partitions
from engine.datasets.schemas import UploadOptions


def create(
    store: Store,
    file: BinaryIO,
    options: UploadOptions,
    retry: Retry = NO_RETRY,
    sha256: str | None = None,
) -> DatasetDocument:
    """sha256: the file's, if it is known."""
    if retry.key is not None:
        sha256 = sha256 or originals.digest_of(file)
    return retry.once(
        store.database,
        lambda: [sha256, options.model_dump(mode="json", exclude_defaults=True)],
        partial(add, store, file, options, sha256=sha256),
        lambda id: stored(store, id).about,
    )


def add(
    store: Store,
    file: BinaryIO,
    options: UploadOptions,
    retry: Retry,
    source: DatasetRow | None = None,
    sha256: str | None = None,
) -> DatasetDocument:
    """source: the dataset whose file this is, if it is being read again."""
    blobs = store.blobs
    with dataset_files.NewDataset(store, id := new_id()) as new:
        with blobs.writing(id) as write, blobs.scratch() as scratch:
            with originals.keeping(file, blobs, sha256) as keep:
                found = ingest(file, options, store.settings, write, scratch)
                original = keep(write)
            earlier = source.kinds if source else None
            kept, lost = kinds.carried_over(earlier or {}, found.columns, store.settings.max_states)
            begin_storing()  # From here on a sweep needs the database to clear it away.
        own: dict[str, Any] = {
            "id": id,
            "name": options.name,
            "rows": found.rows,
            "sha256": original.sha256,
            "created_at": now(),
            "kinds": kept,
            "options": options.model_dump(mode="json", exclude={"name"}, exclude_defaults=True),
            "reread_from": source.id if source else None,
        }
        dataset = DatasetDocument(
            **own, columns=found.columns, read=found.read, warnings=[*found.warnings, *lost]
        )
        row = DatasetRow(
            **own,
            folded=folded(options.name),
            format=partitions.FORMAT,
            partitions=found.partitions,
            original_parts=original.parts,
            description=dataset.model_dump(mode="json", exclude=set(own)),
        )
        with new.storing() as session:
            retry.record(session, id)
            session.add(row)
    return dataset


def _described(row: DatasetRow) -> DatasetDocument:
    names = "id", "name", "rows", "sha256", "created_at", "options", "reread_from"
    own = {name: getattr(row, name) for name in names}
    return DatasetDocument(**own, kinds=row.kinds or {}, **row.description)


def stored(store: Store, id: str) -> StoredDataset:
    with store.database.reading() as session:
        row = by_id(session, DatasetRow, id)
    return StoredDataset(_described(row), StoredPartitions(store.blobs, id, row.partitions))


def page(store: Store, wanted: DatasetFilter) -> Page[DatasetDocument]:
    query = select(DatasetRow)
    if wanted.q:
        query = query.where(mentions(wanted.q, DatasetRow.folded))
    name = func.coalesce(DatasetRow.folded, "")
    with store.database.reading() as session:
        return page_of(session, query, DatasetRow.serial, wanted, _described, name)


def change(store: Store, id: str, asked: DatasetChange) -> DatasetDocument:
    """All of it or nothing. Corrections of different columns at one moment are both kept."""
    dataset, given = stored(store, id), asked.model_fields_set
    corrections = kinds.checked(dataset, asked.kinds or {}, store.settings.max_states)
    with store.database.writing() as session:
        row = hold(session, id)
        if "name" in given:
            row.name, row.folded = asked.name or None, folded(asked.name)
        if "kinds" in given:
            merged = {} if asked.kinds is None else (row.kinds or {}) | corrections
            row.kinds = {column: kind for column, kind in merged.items() if kind}
    return dataset.about.model_copy(update={"name": row.name, "kinds": row.kinds or {}})


def hold(session: Session, id: str) -> DatasetRow:
    """Keep the dataset from being deleted, or used, by another until this transaction ends."""
    return by_id(session, DatasetRow, id, lock=True)


def delete(store: Store, id: str) -> None:
    def require_unused(session: Session) -> None:
        among = cast(JobRow.datasets, Text).contains(f'"{id}"', autoescape=True)
        needs = or_(JobRow.dataset == id, among)
        live = select(JobRow.id).where(needs, JobRow.state.in_(LIVE_STATES))
        if job := session.scalar(live.limit(1)):
            message = f"Job {job} needs this dataset. Wait for it to end, or cancel it."
            raise Conflict("dataset_in_use", message)

    dataset_files.delete(store, id, require_unused)
