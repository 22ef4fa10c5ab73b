"""A dataset whose partitions are in the store. Reading them needs no database."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa
from pydantic import Field

from app.db.blobs import Blobs
from engine.datasets.dataset import Dataset
from engine.datasets.schemas import DatasetProfile, Kind


class DatasetDocument(DatasetProfile):
    """An uploaded table. Only its `name` and `kinds` ever change."""

    id: str
    name: str | None = Field(examples=["titanic"])
    sha256: str = Field(description="The digest of the uploaded bytes.")
    created_at: datetime
    kinds: dict[str, Kind] = Field(
        {},
        description="Corrections of the columns' guessed `kind`, which jobs use by default.",
        examples=[{"Pclass": "continuous"}],
    )
    options: dict[str, Any] | None = Field(
        None,
        description="Those that its upload gave. Null if an earlier release stored it, which did "
        "not keep the file either, so that it cannot be read again.",
        examples=[{"delimiter": ";"}],
    )
    reread_from: str | None = Field(
        None, description="The dataset whose file was read again to make this one."
    )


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
