"""Partitions in an object store, through fsspec, with copies on the local disk.

Partitions never change, so a copy is never stale. It lets a fit map the file, and spares EM a
download at every step.
"""

import logging
import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
from fsspec.core import url_to_fs

from app.db import claims
from app.db.blobs import DATASET, PARTITION, Blobs, Write, mapped, swept_away, write_durably
from app.errors import CannotStart, Unavailable

_COPY = re.compile(r"[0-9a-f]{32}-[0-9]+\.(arrow|[0-9a-f]{32})")
"""A whole one, or one that is being written."""
_MARK_BYTES = 10
"""A mark holds the time in seconds."""

log = logging.getLogger("dagfit")


@dataclass(frozen=True)
class Bucket(Blobs):
    """An object store. Endpoint and credentials come from each process's own environment."""

    url: str = field(repr=False)
    most_cached_bytes: int

    @contextmanager
    def _remote(self) -> Iterator[tuple[Any, str]]:
        """The file system and its root. Every error but a missing file becomes a 503."""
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
        with self._remote() as (files, root), suppress(FileNotFoundError):
            files.rm_file(f"{root}/incoming/{dataset}")

    def _marked(self, dataset: str) -> bool:
        with self._remote() as (files, root):
            return files.exists(f"{root}/incoming/{dataset}")

    def _partitions(self, dataset: str) -> list[str]:
        return [path for path, _ in self._listed(f"datasets/{dataset}", PARTITION)]

    def _listed(self, folder: str, names: re.Pattern[str]) -> list[tuple[str, int]]:
        """The path and size of each file that is directly in the folder, and has such a name."""
        with self._remote() as (files, root), suppress(FileNotFoundError):
            return [
                (entry["name"], entry["size"])
                for entry in files.ls(f"{root}/{folder}", detail=True)
                if entry["type"] == "file" and names.fullmatch(entry["name"].rpartition("/")[2])
            ]
        return []

    @contextmanager
    def writing(self, dataset: str) -> Iterator[Write]:
        """Marks the upload in the bucket for other machines, and claims it for this process."""
        claim, written = self.incoming / claims.name_for("upload", dataset), 0

        def write(content: pa.Buffer) -> None:
            nonlocal written
            with suppress(OSError):
                claim.touch()
            self._mark(dataset)
            with self._remote() as (files, root):
                files.pipe_file(f"{root}/datasets/{dataset}/{written}.arrow", content.to_pybytes())
            written += 1

        try:
            yield write
            if len(self._partitions(dataset)) < written:
                self.delete(dataset)
                raise swept_away()
            self._unmark(dataset)
        except Unavailable:
            raise  # A later sweep finds the mark.
        except BaseException:
            self.delete(dataset)
            raise
        finally:
            with suppress(OSError):
                claim.unlink()

    def partitions_of(self, dataset: str) -> int:
        return 0 if self._marked(dataset) else len(self._partitions(dataset))

    def delete(self, dataset: str) -> bool:
        for copy in self._cache.glob(f"{dataset}-*"):
            if _COPY.fullmatch(copy.name):
                with suppress(OSError):
                    copy.unlink()
        with suppress(Unavailable):
            self._mark(dataset)
            if self._remove_partitions(dataset):
                self._unmark(dataset)
                return True
        return False

    def _remove_partitions(self, dataset: str) -> bool:
        """Delete, then list again: S3 reports a key's failure inside a 200, which s3fs ignores."""
        if paths := self._partitions(dataset):
            with self._remote() as (files, _), suppress(FileNotFoundError):
                files.rm(paths)
            if left := self._partitions(dataset):
                log.warning("The datasets' store has not deleted %s", left[0])
                return False
        return True

    def _sweep_uploads(self) -> None:
        for claim in claims.abandoned(self.incoming, "upload"):
            if claim.path.is_file():
                # The mark stays for its hour: a partition that was on its way may yet arrive.
                if self._marked(claim.subject):
                    self._remove_partitions(claim.subject)
                claim.path.unlink(missing_ok=True)

    def sweep_unclaimed(self) -> None:
        for path, size in self._listed("incoming", DATASET):
            mark = b""
            with self._remote() as (files, _), suppress(FileNotFoundError):
                mark = files.cat_file(path) if size == _MARK_BYTES else b""
            if mark.isdigit() and time.time() - int(mark) > claims.ABANDONED_SECONDS:
                self.delete(path.rpartition("/")[2])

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
        """Evict the least recently used copies until `needed` bytes fit in the cache."""
        self._cache.mkdir(parents=True, exist_ok=True)
        copies = []
        for path in self._cache.iterdir():
            if _COPY.fullmatch(path.name):
                with suppress(FileNotFoundError):
                    copies.append(((about := path.stat()).st_mtime, about.st_size, path))
        excess = sum(size for _, size, _ in copies) + needed - self.most_cached_bytes
        for _, size, path in sorted(copies):
            if excess <= 0:
                return
            path.unlink(missing_ok=True)
            excess -= size
