"""Reading a dataset's file again with other options, as a new dataset."""

import re
from typing import BinaryIO, cast

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.datasets import originals, service
from app.datasets.schemas import Reread
from app.datasets.stored import DatasetDocument
from app.db.retries import Retry
from app.db.store import Store, by_id
from app.db.tables import DatasetRow
from app.errors import Conflict
from engine.shapes import validated

_NUMBERED = re.compile(r" \(reading ([0-9]{1,9})\)$")
_LONGEST_STEM = 180


def reread(store: Store, id: str, asked: Reread, retry: Retry) -> DatasetDocument:
    changes = asked.model_dump(mode="json", exclude_unset=True)

    def make(retry: Retry) -> DatasetDocument:
        with store.database.reading() as session:
            source = by_id(session, DatasetRow, id)
            name = asked.name or _next_name(session, source)
        options = validated(Reread, (source.options or {}) | changes | {"name": name})
        with store.blobs.scratch() as scratch:
            originals.unpack(store.blobs, source, file := cast(BinaryIO, scratch))
            if originals.digest_of(file) != source.sha256:
                message = "The stored file is not the one that was uploaded. Upload it again."
                raise Conflict("original_damaged", message)
            return service.add(store, file, options, retry, source, source.sha256)

    return retry.once(
        store.database, lambda: changes, make, lambda made: service.stored(store, made).about
    )


def _next_name(session: Session, source: DatasetRow) -> str:
    """`sales.csv (reading 2)`, and so on."""
    stem = _NUMBERED.sub("", source.name or f"Dataset {source.id[:8]}")[:_LONGEST_STEM]
    alike = DatasetRow.name.startswith(f"{stem} (reading ", autoescape=True)
    names = session.scalars(select(DatasetRow.name).where(alike))
    taken = [int(found[1]) for name in names if (found := _NUMBERED.search(name or ""))]
    return f"{stem} (reading {max(taken, default=1) + 1})"
