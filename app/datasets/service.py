"""Storing, finding and deleting datasets."""

import hashlib
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from app.budgets.allowance import begin_storing
from app.datasets.ingest import ingest
from app.datasets.stored import DatasetDocument, StoredDataset, StoredPartitions
from app.db.outages import is_full
from app.db.pages import Listing, Page, Paging, page_of
from app.db.retries import NO_RETRY, Retry
from app.db.store import Store, by_id
from app.db.tables import LIVE_STATES, DatasetRow, JobRow, new_id, now
from app.errors import Conflict
from engine.datasets import partitions
from engine.datasets.schemas import UploadOptions

_MOST_CELLS_IN_A_PAGE = 1_000_000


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
    id = new_id()
    with store.blobs.writing(id) as write, store.blobs.scratch() as scratch:
        found = ingest(file, options, store.settings, write, scratch)
        begin_storing()  # No sweep would find its partitions from here on.
    own: dict[str, Any] = {"id": id, "name": options.name, "rows": found.rows, "sha256": digest}
    own["created_at"] = now()
    dataset = DatasetDocument(
        **own, columns=found.columns, read=found.read, warnings=found.warnings
    )
    description = dataset.model_dump(mode="json", exclude=set(own))
    row = DatasetRow(
        **own, format=partitions.FORMAT, partitions=found.partitions, description=description
    )
    committing = False
    try:
        with store.database.writing() as session:
            retry.record(session, id)
            session.add(row)
            session.flush()
            committing = True
    except BaseException as error:
        # A commit whose answer was lost may yet have been applied.
        if not committing or (isinstance(error, DBAPIError) and is_full(error)):
            store.blobs.delete(id)
        raise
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


def rows(store: Store, id: str, paging: Paging) -> Page[dict[str, str | None]]:
    """The cells' own labels, with null for an empty one."""
    dataset, start = stored(store, id), int(paging.cursor or 0)
    end = start + min(paging.limit, max(_MOST_CELLS_IN_A_PAGE // len(dataset.names), 1))
    items = [dict(zip(dataset.names, row, strict=True)) for row in _cells(dataset, start, end)]
    return Page(items=items, next=str(end) if end < dataset.about.rows else None)


def _cells(dataset: StoredDataset, start: int, end: int) -> Iterator[tuple[str | None, ...]]:
    for partition in dataset:
        if start < partition.rows:
            columns = (
                partition.labels(at).take(partition.indices(at)[start:end]).to_pylist()
                for at in range(len(dataset.names))
            )
            yield from (tuple(c or None for c in row) for row in zip(*columns, strict=True))
        start, end = max(start - partition.rows, 0), end - partition.rows
        if end <= 0:
            return


def hold(session: Session, id: str) -> DatasetRow:
    """Keep the dataset from being deleted, or used, by another until this transaction ends."""
    return by_id(session, DatasetRow, id, lock=True)


def delete(store: Store, id: str) -> None:
    with store.database.writing() as session:
        row = hold(session, id)
        live = select(JobRow.id).where(JobRow.dataset == id, JobRow.state.in_(LIVE_STATES))
        if job := session.scalar(live.limit(1)):
            message = f"Job {job} needs this dataset. Wait for it to end, or cancel it."
            raise Conflict("dataset_in_use", message)
        session.delete(row)
    store.blobs.delete(id)
