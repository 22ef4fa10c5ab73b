"""A dataset whose partitions are in the store. Reading them needs no database."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa
from pydantic import Field

from app.db.blobs import Blobs
from engine.datasets.dataset import Dataset
from engine.datasets.schemas import DatasetProfile


class DatasetDocument(DatasetProfile):
    """An uploaded table. It never changes."""

    id: str
    name: str | None = Field(examples=["titanic"])
    sha256: str = Field(description="The digest of the uploaded bytes.")
    created_at: datetime


@dataclass(frozen=True)
class StoredPartitions(Sequence[pa.Buffer]):
    blobs: Blobs
    dataset: str
    partitions: int

    def __len__(self) -> int:
        return self.partitions

    def __getitem__(self, number: Any) -> Any:
        return self.blobs.read(self.dataset, range(self.partitions)[number])


@dataclass(frozen=True, eq=False)
class StoredDataset(Dataset):
    about: DatasetDocument
