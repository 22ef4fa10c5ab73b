"""Storing, finding and deleting datasets."""

import hashlib
from functools import partial
from typing import Any, BinaryIO

from sqlalchemy import Text, cast, or_, select
from sqlalchemy.orm import Session

from app.budgets.allowance import begin_storing
from app.datasets.ingest import ingest
from app.datasets.stored import DatasetDocument, StoredDataset, StoredPartitions
from app.db import dataset_files
from app.db.pages import Listing, Page, page_of
from app.db.retries import NO_RETRY, Retry
from app.db.store import Store, by_id
from app.db.tables import LIVE_STATES, DatasetRow, JobRow, new_id, now
from app.errors import Conflict
from engine.datasets import partitions
from engine.datasets.schemas import UploadOptions


def create(
    store: Store, file: BinaryIO, options: UploadOptions, retry: Retry = NO_RETRY
) -> DatasetDocument:
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(0)
    return retry.once(
        store.database,
        lambda: [digest, options.model_dump(mode="json", exclude_defaults=True)],
        partial(_create, store, file, options, digest),
        lambda id: stored(store, id).about,
    )


def _create(
    store: Store, file: BinaryIO, options: UploadOptions, digest: str, retry: Retry
) -> DatasetDocument:
    with dataset_files.NewDataset(store, id := new_id()) as new:
        with store.blobs.writing(id) as write, store.blobs.scratch() as scratch:
            found = ingest(file, options, store.settings, write, scratch)
            begin_storing()  # From here on a sweep needs the database to clear it away.
        own: dict[str, Any] = {"id": id, "name": options.name, "rows": found.rows, "sha256": digest}
        own["created_at"] = now()
        dataset = DatasetDocument(
            **own, columns=found.columns, read=found.read, warnings=found.warnings
        )
        description = dataset.model_dump(mode="json", exclude=set(own))
        row = DatasetRow(
            **own, format=partitions.FORMAT, partitions=found.partitions, description=description
        )
        with new.storing() as session:
            retry.record(session, id)
            session.add(row)
    return dataset


def _described(row: DatasetRow) -> DatasetDocument:
    own = {name: getattr(row, name) for name in ("id", "name", "rows", "sha256", "created_at")}
    return DatasetDocument(**own, **row.description)


def stored(store: Store, id: str) -> StoredDataset:
    with store.database.reading() as session:
        row = by_id(session, DatasetRow, id)
    return StoredDataset(_described(row), StoredPartitions(store.blobs, id, row.partitions))


def page(store: Store, paging: Listing) -> Page[DatasetDocument]:
    with store.database.reading() as session:
        return page_of(session, select(DatasetRow), DatasetRow.serial, paging, _described)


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
