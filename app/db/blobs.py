"""Datasets' partitions: `datasets/<id>/<n>.arrow`, in a folder or a bucket.

A dataset exists once its row does, and that is written last. Until its last partition is stored
an upload has an entry under `incoming/`, by which what a crash leaves can be cleared away.
"""

import os
import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO

import pyarrow as pa

from app.errors import Conflict

ABANDONED_SECONDS = 3600

Write = Callable[[pa.Buffer], None]


@dataclass(frozen=True)
class Blobs(ABC):
    """local: this machine's data folder."""

    local: Path

    def prepare(self) -> None:
        (self.local / "incoming").mkdir(parents=True, exist_ok=True)

    def scratch(self) -> IO[bytes]:
        """On the data's disk, since a container's /tmp is often small."""
        return tempfile.SpooledTemporaryFile(2**20, dir=str(self.local / "incoming"))

    def read(self, dataset: str, partition: int) -> pa.Buffer:
        """Mapped, so that only the columns in use are ever read."""
        try:
            return self._read(dataset, partition)
        except FileNotFoundError:
            raise Conflict(
                "dataset_files_missing",
                f"The rows of dataset {dataset} are not in the store. It was just deleted, or "
                "this process has another `--data-dir` or `--storage-url` than the one that "
                "took the upload.",
            ) from None

    @abstractmethod
    def _read(self, dataset: str, partition: int) -> pa.Buffer: ...

    @abstractmethod
    def writing(self, dataset: str) -> AbstractContextManager[Write]:
        """Yields a function that adds the next partition. A failure leaves none."""

    @abstractmethod
    def partitions_of(self, dataset: str) -> int:
        """How many are stored, or 0 if they are not known to be all."""

    @abstractmethod
    def delete(self, dataset: str) -> None: ...

    @abstractmethod
    def sweep(self) -> None:
        """Clear away the uploads that a crash cut short."""


@dataclass(frozen=True)
class Folder(Blobs):
    root: Path

    def prepare(self) -> None:
        super().prepare()
        for name in ("incoming", "datasets"):
            (self.root / name).mkdir(parents=True, exist_ok=True)

    def _read(self, dataset: str, partition: int) -> pa.Buffer:
        return mapped(self.root / "datasets" / dataset / f"{partition}.arrow")

    @contextmanager
    def writing(self, dataset: str) -> Iterator[Write]:
        staged, numbers = self.root / "incoming" / dataset, count()

        def write(content: pa.Buffer) -> None:
            write_durably(staged / f"{next(numbers)}.arrow", content)

        staged.mkdir()
        try:
            yield write
            sync_folder(staged)
            sync_folder(staged.rename(self.root / "datasets" / dataset).parent)
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    def partitions_of(self, dataset: str) -> int:
        return len(list((self.root / "datasets" / dataset).glob("*.arrow")))

    def delete(self, dataset: str) -> None:
        shutil.rmtree(self.root / "incoming" / dataset, ignore_errors=True)
        shutil.rmtree(self.root / "datasets" / dataset, ignore_errors=True)

    def sweep(self) -> None:
        for left in (self.root / "incoming").iterdir():
            with suppress(FileNotFoundError):
                if time.time() - left.stat().st_mtime > ABANDONED_SECONDS:
                    shutil.rmtree(left, ignore_errors=True)


def mapped(path: Path) -> pa.Buffer:
    with pa.memory_map(str(path)) as file:
        return file.read_buffer()


def write_durably(path: Path, content: pa.Buffer | bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
