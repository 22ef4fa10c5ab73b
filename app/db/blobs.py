"""Storage of datasets' partitions, as `datasets/<id>/<n>.arrow` in a folder or a bucket.

The uploaded file is stored after them, in parts that are treated as further partitions.

A dataset's database row is written last, and only then does the dataset exist. An upload in
progress has an entry under `incoming/`, so that cleanup can find what a crash leaves. Cleanup
deletes only files with the service's own naming pattern.
"""

import os
import re
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO

import pyarrow as pa

from app.db import claims
from app.errors import Conflict, Unavailable

DATASET = re.compile("[0-9a-f]{32}")
PARTITION = re.compile(r"[0-9]+\.arrow")

_MOST_SYNCING = 8

Write = Callable[[pa.Buffer], None]


@dataclass(frozen=True)
class Blobs(ABC):
    """The interface to datasets' files. local: this machine's data folder."""

    local: Path

    @property
    def incoming(self) -> Path:
        return self.local / "incoming"

    def prepare(self) -> None:
        self.incoming.mkdir(parents=True, exist_ok=True)

    def scratch(self) -> IO[bytes]:
        """A temporary file on the data folder's disk, since a container's /tmp is often small."""
        return tempfile.SpooledTemporaryFile(2**20, dir=str(self.incoming))

    def read(self, dataset: str, partition: int) -> pa.Buffer:
        """A partition, memory-mapped so that only the columns in use are read."""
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
        """The number of stored partitions, or 0 if the dataset may be incomplete."""

    @abstractmethod
    def delete(self, dataset: str) -> bool:
        """Delete a dataset's files. False if some may remain."""

    def sweep(self) -> None:
        """Delete the leftovers of dead processes. This is cheap, and never fails."""
        with suppress(OSError, Unavailable):
            for claim in claims.abandoned(self.incoming, "scratch"):
                shutil.rmtree(claim.path, ignore_errors=True)
            self._sweep_uploads()
            # Only the database can say what becomes of one that has files: `dataset_files.sweep`.
            for claim in claims.abandoned(self.incoming, "change"):
                if not self._partitions(claim.subject.partition(".")[0]):
                    claim.path.unlink(missing_ok=True)

    @abstractmethod
    def _partitions(self, dataset: str) -> Sequence[object]:
        """The stored partitions, even of an incomplete dataset."""

    @abstractmethod
    def _sweep_uploads(self) -> None: ...

    @abstractmethod
    def sweep_unclaimed(self) -> None:
        """Delete old uploads whose owning process is unknown."""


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
        staged = self.root / "incoming" / claims.name_for("upload", dataset)
        numbers = count()
        staged.mkdir()
        try:
            with _writing_durably() as write:
                yield lambda content: write(staged / f"{next(numbers)}.arrow", content)
            sync_folder(staged)
            _move(staged, self.root / "datasets" / dataset)
        except FileNotFoundError:
            if staged.exists():
                raise
            raise swept_away() from None
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    def partitions_of(self, dataset: str) -> int:
        return len(self._partitions(dataset))

    def _partitions(self, dataset: str) -> list[Path]:
        return _partitions_in(self.root / "datasets" / dataset)

    def delete(self, dataset: str) -> bool:
        try:
            _remove_partitions(self.root / "datasets" / dataset)
        except OSError:
            return False
        return True

    def _sweep_uploads(self) -> None:
        for claim in claims.abandoned(self.root / "incoming", "upload"):
            # Out of its writer's reach first: one that was only frozen must not store a part.
            own = claim.path.with_name(claims.name_for("upload", uuid.uuid4().hex))
            with suppress(OSError):
                shutil.rmtree(claim.path.rename(own), ignore_errors=True)

    def sweep_unclaimed(self) -> None:
        """Earlier releases named an upload's folder by its id alone."""
        for folder in (self.root / "incoming").iterdir():
            if DATASET.fullmatch(folder.name) and not folder.is_symlink():
                with suppress(OSError):
                    only_partitions = 0 < len(_partitions_in(folder)) == len([*folder.iterdir()])
                    if only_partitions and claims.idle_for(folder, claims.ABANDONED_SECONDS):
                        _remove_partitions(folder)


def swept_away() -> Unavailable:
    return Unavailable(
        "storage_unavailable",
        "The upload stood still for so long that it was taken for abandoned. Send it again.",
    )


def _partitions_in(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if PARTITION.fullmatch(path.name)]
    except FileNotFoundError:
        return []


def _remove_partitions(folder: Path) -> None:
    for path in _partitions_in(folder):
        path.unlink(missing_ok=True)
    with suppress(OSError):  # It stays for what somebody else has put there.
        folder.rmdir()


def _move(staged: Path, folder: Path) -> None:
    if folder.exists():  # A restore, around somebody else's files.
        for path in _partitions_in(staged):
            path.rename(folder / path.name)
        sync_folder(folder)
    else:
        sync_folder(staged.rename(folder).parent)


def mapped(path: Path) -> pa.Buffer:
    with pa.memory_map(str(path)) as file:
        return file.read_buffer()


def write_durably(path: Path, content: pa.Buffer | bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _writing_durably() -> Iterator[Callable[[Path, pa.Buffer], None]]:
    """`write_durably` for many files, but threads wait for the disk. All are on it at the exit."""
    syncing: deque[Future[None]] = deque()

    def write(path: Path, content: pa.Buffer) -> None:
        while syncing and (syncing[0].done() or len(syncing) >= _MOST_SYNCING):
            syncing.popleft().result()
        with ExitStack() as opened:
            file = opened.enter_context(path.open("wb"))
            file.write(content)
            file.flush()
            syncing.append(threads.submit(_sync_and_close, file))
            opened.pop_all()

    with ThreadPoolExecutor(_MOST_SYNCING, "sync") as threads:
        yield write
    for each in syncing:
        each.result()


def _sync_and_close(file: IO[bytes]) -> None:
    with file:
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
