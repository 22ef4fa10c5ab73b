"""A stored dataset's cells, for whoever knows its description. No database is needed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from app.db.blobs import Blobs
from engine.datasets.partitions import Partition
from engine.datasets.schemas import ColumnProfile, Dataset
from engine.errors import InvalidInput, quoted, suggestion
from engine.labels import Matcher


@dataclass(frozen=True, eq=False)
class StoredDataset:
    about: Dataset
    partitions: int
    blobs: Blobs

    def __reduce__(self) -> tuple[type["StoredDataset"], tuple[Dataset, int, Blobs]]:
        """Another process opens the partitions itself."""
        return StoredDataset, (self.about, self.partitions, self.blobs)

    def partition(self, number: int) -> Partition:
        return Partition(self.blobs.read(self.about.id, number))

    def __iter__(self) -> Iterator[Partition]:
        return map(self.partition, range(self.partitions))

    @property
    def columns(self) -> list[ColumnProfile]:
        return self.about.columns

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.names)

    def position(self, name: str, who: str) -> int:
        """`who` is the subject of the refusal, such as "The graph"."""
        found = self.matcher.find(name)
        if found is None:
            raise InvalidInput(
                "unknown_column",
                f"{who} names {quoted(name)}, which is not a column of the dataset. "
                + suggestion(name, self.names),
            )
        return found

    def labels(self, column: int, most: int) -> set[str]:
        """The column's distinct labels, or more than `most` of them."""
        found: set[str] = set()
        for partition in self._held:
            found.update(partition.labels(column)[: most + 1].to_pylist())
            if len(found) > most:
                break
        return found

    @cached_property
    def _held(self) -> list[Partition]:
        """Opened once for all the columns. Only their dictionaries are paged in."""
        return list(self)
