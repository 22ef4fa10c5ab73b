"""A dataset's row and its files come and go together, though no transaction spans both.

While the files may exist without the row there is a claim under `incoming/`. If its process dies,
or cannot finish, a sweep asks the database, and deletes the files of a dataset that has no row.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from app.db import claims
from app.db.blobs import DATASET
from app.db.outages import is_full
from app.db.store import Store, by_id
from app.db.tables import DatasetRow, new_id
from app.errors import Unavailable


class NewDataset:
    """A context around the writing of a dataset's partitions and then, in `storing`, its row."""

    def __init__(self, store: Store, id: str) -> None:
        self._store, self._id = store, id

    def __enter__(self) -> Self:
        self._claim, self._settled = _claim(self._store, self._id), True
        return self

    @contextmanager
    def storing(self) -> Iterator[Session]:
        """The transaction. If it fails, the partitions are deleted."""
        committing = self._settled = False
        try:
            with self._store.database.writing() as session:
                self._store.database.take_turns(session, self._id)
                yield session
                session.flush()
                committing = True
        except BaseException as error:
            # A commit whose answer was lost may yet have been applied.
            if not committing or (isinstance(error, DBAPIError) and is_full(error)):
                self._settled = self._store.blobs.delete(self._id)
            raise
        self._settled = True

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        _release(self._claim, self._settled and not isinstance(error, Unavailable))


def delete(store: Store, id: str, check: Callable[[Session], None]) -> None:
    """check: it raises if the dataset must stay. Nobody else can use the row meanwhile."""
    claim, settled = _claim(store, id), True
    try:
        with store.database.writing() as session:
            row = by_id(session, DatasetRow, id, lock=True)
            check(session)
            store.database.take_turns(session, id)
            session.delete(row)
            settled = False
        settled = store.blobs.delete(id)
    finally:
        _release(claim, settled)


def sweep(store: Store) -> None:
    store.blobs.sweep()
    for claim in claims.abandoned(store.blobs.incoming, "change"):
        id, _, rest = claim.subject.partition(".")
        own = DATASET.fullmatch(id) and rest.startswith(claims.digest(store.database.identity))
        if own and _settle(store, id):
            claim.path.unlink(missing_ok=True)
    store.blobs.sweep_unclaimed()


def _settle(store: Store, id: str) -> bool:
    with store.database.writing() as session:
        store.database.take_turns(session, id)  # A dead process's commit may be under way.
        stored = session.scalar(select(DatasetRow.id).filter_by(id=id))
    return bool(stored) or store.blobs.delete(id)


def _claim(store: Store, id: str) -> Path:
    """It names the store, since another on the same folder would find no row for any dataset."""
    dataset = id if DATASET.fullmatch(id) else new_id()  # A request may send any text.
    subject = f"{dataset}.{claims.digest(store.database.identity)}.{new_id()[:8]}"
    path = store.blobs.incoming / claims.name_for("change", subject)
    with suppress(OSError):  # A full disk must not stop a deletion.
        path.touch()
    return path


def _release(claim: Path, settled: bool) -> None:
    if settled:
        with suppress(OSError):
            claim.unlink()
    else:
        claims.give_up(claim)
