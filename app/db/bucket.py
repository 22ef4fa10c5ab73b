"""Partitions in an object store, through fsspec, with copies on the local disk.

Partitions never change, so a copy is never stale. It lets a fit map the file, and spares EM a
download at every step.
"""

import logging
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
from fsspec.core import url_to_fs

from app.db.blobs import ABANDONED_SECONDS, Blobs, Write, mapped, write_durably
from app.errors import CannotStart, Unavailable

log = logging.getLogger("dagfit")


@dataclass(frozen=True)
class Bucket(Blobs):
    """The client finds its endpoint and credentials in the environment, so none is sent around."""

    url: str = field(repr=False)
    most_cached_bytes: int

    @contextmanager
    def _remote(self) -> Iterator[tuple[Any, str]]:
        """Each kind of store has its own errors. All but a missing file mean the same here."""
        try:
            files, root = url_to_fs(self.url, use_listings_cache=False)
            yield files, root.rstrip("/")
        except FileNotFoundError:
            raise
        except Exception as error:
            log.warning("The datasets' store failed: %s", error)
            detail = "The datasets' store cannot be used just now. Try again shortly."
            raise Unavailable("storage_unavailable", detail) from error

    def prepare(self) -> None:
        super().prepare()
        try:
            self._mark(probe := uuid.uuid4().hex)
            self._unmark(probe)
        except (Unavailable, FileNotFoundError) as error:
            cause = error.__cause__ or error
            hint = " Install dagfit[s3]." * isinstance(cause, ImportError)
            raise CannotStart(f"The storage URL cannot be used ({cause}).{hint}") from None

    def _mark(self, dataset: str) -> None:
        with self._remote() as (files, root):
            files.pipe_file(f"{root}/incoming/{dataset}", b"%d" % time.time())

    def _unmark(self, dataset: str) -> None:
        with self._remote() as (files, root):
            files.rm_file(f"{root}/incoming/{dataset}")

    @contextmanager
    def writing(self, dataset: str) -> Iterator[Write]:
        numbers = count()

        def write(content: pa.Buffer) -> None:
            self._mark(dataset)
            with self._remote() as (files, root):
                path = f"{root}/datasets/{dataset}/{next(numbers)}.arrow"
                files.pipe_file(path, content.to_pybytes())

        try:
            yield write
            self._unmark(dataset)
        except Unavailable:
            raise  # A later sweep finds the mark.
        except BaseException:
            self.delete(dataset)
            raise

    def partitions_of(self, dataset: str) -> int:
        with self._remote() as (files, root):
            marked = files.exists(f"{root}/incoming/{dataset}")
            return 0 if marked else len(files.find(f"{root}/datasets/{dataset}"))

    def delete(self, dataset: str) -> None:
        for copy in self._cache.glob(f"{dataset}-*"):
            copy.unlink(missing_ok=True)
        with suppress(Unavailable):
            self._mark(dataset)
            with self._remote() as (files, root), suppress(FileNotFoundError):
                files.rm(f"{root}/datasets/{dataset}", recursive=True)
            self._unmark(dataset)

    def sweep(self) -> None:
        with self._remote() as (files, root):
            marks = {}
            for path in files.find(f"{root}/incoming"):
                with suppress(FileNotFoundError):
                    marks[path.rpartition("/")[2]] = int(files.cat_file(path))
        for dataset, written in marks.items():
            if time.time() - written > ABANDONED_SECONDS:
                self.delete(dataset)

    @property
    def _cache(self) -> Path:
        return self.local / "cache"

    def _read(self, dataset: str, partition: int) -> pa.Buffer:
        copy = self._cache / f"{dataset}-{partition}.arrow"
        with suppress(FileNotFoundError):
            os.utime(copy)
            return mapped(copy)
        with self._remote() as (files, root):
            content = files.cat_file(f"{root}/datasets/{dataset}/{partition}.arrow")
        partial = copy.with_suffix(f".{uuid.uuid4().hex}")
        try:
            self._make_room(len(content))
            write_durably(partial, content)
            return mapped(partial.replace(copy))
        except OSError:  # The copy is only a saving: a full or read-only disk does without.
            with suppress(OSError):
                partial.unlink()
            return pa.py_buffer(content)

    def _make_room(self, needed: int) -> None:
        """The copies that were used longest ago go first."""
        self._cache.mkdir(parents=True, exist_ok=True)
        copies = []
        for path in self._cache.iterdir():
            with suppress(FileNotFoundError):
                copies.append(((about := path.stat()).st_mtime, about.st_size, path))
        excess = sum(size for _, size, _ in copies) + needed - self.most_cached_bytes
        for _, size, path in sorted(copies):
            if excess <= 0:
                return
            path.unlink(missing_ok=True)
            excess -= size
