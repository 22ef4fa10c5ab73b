"""A table that has been read: its profile, and its cells in partitions."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from engine.datasets.partitions import Partition
from engine.datasets.schemas import ColumnProfile, DatasetProfile
from engine.errors import InvalidInput, Notice, Refusal, field_name, quoted, suggestion
from engine.labels import Matcher

MOST_CELLS_HASHED = 1_000_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """contents: of each partition. They may be in memory, or be fetched when they are indexed."""

    about: DatasetProfile
    contents: Sequence[pa.Buffer]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the partitions itself."""
        return type(self), (self.about, self.contents)

    @property
    def partitions(self) -> int:
        return len(self.contents)

    def partition(self, number: int) -> Partition:
        return Partition(self.contents[number])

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

    def position(self, name: str, option: str) -> int:
        """Of the column that the request's field `option` names."""
        found = self.matcher.find(name)
        if found is None:
            raise InvalidInput(
                "unknown_column",
                f"{field_name(option)} names {quoted(name)}, which is not a column of the dataset. "
                + suggestion(name, self.names),
                column=name,
                option=option,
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
    def fingerprint(self) -> str:
        """Tells a table that comes again. A large one is known by the summaries of its columns."""
        digest = hashlib.sha256(self.about.model_dump_json(include={"rows", "columns"}).encode())
        if self.about.rows * len(self.columns) <= MOST_CELLS_HASHED:
            for content in self.contents:
                digest.update(content)
        return digest.hexdigest()[:32]

    @property
    def members(self) -> list["Dataset"]:
        """The datasets that it was joined from, or else itself."""
        return [self]

    @property
    def joining_notices(self) -> Sequence[Notice]:
        return ()

    def located(self, message: str, row: int | None) -> str:
        """A message about a row, which also says whose row that is if there are several members."""
        return message

    @contextmanager
    def locating_rows(self) -> Iterator[None]:
        """A refusal that is raised inside is `located`."""
        try:
            yield
        except Refusal as error:
            error.message = self.located(error.message, error.row)
            error.args = error.code, error.message
            raise

    @cached_property
    def _held(self) -> list[Partition]:
        """Opened once for all the columns. Only their dictionaries are paged in."""
        return list(self)


def weights_from_file(column: str) -> Notice:
    message = (
        f"Each row counts by the weight that its file gives it, in {quoted(column)}. Set `weights` "
        "to null to count each once."
    )
    return Notice("weights_from_file", message, column=column, option="weights")
