"""Datasets' partitions on disk: `datasets/<id>/<n>.arrow`, whole or not there at all."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO

import pyarrow as pa

from app.errors import Conflict

_ABANDONED_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Blobs:
    root: Path

    @property
    def _incoming(self) -> Path:
        return self.root / "incoming"

    def _folder(self, dataset: str) -> Path:
        return self.root / "datasets" / dataset

    def prepare(self) -> None:
        """Make the folders, and clear away uploads that a crash cut short."""
        for folder in (self._incoming, self.root / "datasets"):
            folder.mkdir(parents=True, exist_ok=True)
        for left in self._incoming.iterdir():
            if time.time() - left.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(left, ignore_errors=True)

    def scratch(self) -> IO[bytes]:
        """On the data's disk, since a container's /tmp is often small."""
        return tempfile.SpooledTemporaryFile(2**20, dir=str(self._incoming))

    @contextmanager
    def writing(self, dataset: str) -> Iterator[Callable[[pa.Buffer], None]]:
        """Yields a function that adds the next partition."""
        staged, numbers = self._incoming / dataset, count()

        def write(content: pa.Buffer) -> None:
            with (staged / f"{next(numbers)}.arrow").open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())

        staged.mkdir()
        try:
            yield write
            _sync(staged)
            _sync(staged.rename(self._folder(dataset)).parent)
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    def read(self, dataset: str, partition: int) -> pa.Buffer:
        """Mapped, so that only the columns in use are ever read."""
        try:
            with pa.memory_map(str(self._folder(dataset) / f"{partition}.arrow")) as file:
                return file.read_buffer()
        except FileNotFoundError:
            raise Conflict(
                "dataset_files_missing",
                f"The rows of dataset {dataset} are not in the data folder. It was just deleted, "
                "or the service was started with another `--data-dir`.",
            ) from None

    def delete(self, dataset: str) -> None:
        shutil.rmtree(self._folder(dataset), ignore_errors=True)


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
