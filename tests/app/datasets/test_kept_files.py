"""A large upload is written, hashed, packed and synced on threads, and none of that may be lost."""

import errno
import hashlib
import io
import os
import tempfile
import threading
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from app.datasets import originals
from app.db.blobs import Folder
from tests.app.service import new_name, ok, refused

DIGITS = np.random.default_rng(0).integers(0, 10**9, 150_000).tolist()
LARGE = ("A,B\n" + "".join(f"{number},{number % 3}\n" for number in DIGITS)).encode()


@pytest.fixture
def blobs(tmp_path):
    (folder := Folder(tmp_path, tmp_path)).prepare()
    return folder


def test_the_digest_of_a_large_upload_is_its_files_however_it_is_sent(api):
    key = {"Idempotency-Key": new_name()}
    cuts = 0, 1, 3, 700_000, 700_005, 770_000, 1_500_000, 1_500_001, len(LARGE)
    pieces = (LARGE[start:end] for start, end in pairwise(cuts))
    raw = ok(api.post("/datasets?name=a", content=pieces, headers=key), 201)
    assert raw["sha256"] == hashlib.sha256(LARGE).hexdigest()
    form = {"file": ("a", LARGE)}
    assert ok(api.post("/datasets", files=form), 201)["sha256"] == raw["sha256"]
    assert ok(api.post("/datasets?name=a", files=form, headers=key), 201)["id"] == raw["id"]
    other = api.post("/datasets?name=a", content=LARGE + b"1,1\n", headers=key)
    assert refused(other) == "idempotency_key_reused"


@pytest.mark.parametrize("known", [True, False])
def test_parts_keep_their_order_when_the_reader_packs_some(blobs, monkeypatch, known):
    packed, reader, helped = originals._packed, threading.current_thread(), threading.Event()

    def once_the_reader_helps(content):
        if threading.current_thread() is reader:
            helped.set()
        assert helped.wait(30)
        return packed(content)

    monkeypatch.setattr(originals, "_packed", once_the_reader_helps)
    monkeypatch.setattr(originals, "PART_BYTES", 50_001)
    digest = hashlib.sha256(LARGE).hexdigest()
    with tempfile.TemporaryFile() as file, blobs.writing("id") as write:
        file.write(LARGE)
        with originals.keeping(file, blobs, digest if known else None) as keep:
            original = keep(write)
    row = SimpleNamespace(id="id", partitions=0, original_parts=original.parts)
    originals.unpack(blobs, row, unpacked := io.BytesIO())
    assert (unpacked.getvalue(), original.sha256) == (LARGE, digest)


def test_every_file_is_synced_before_its_dataset_appears(blobs, tmp_path, monkeypatch):
    early, folder = set(), tmp_path / "datasets" / "id"

    def slowly(descriptor):
        threading.Event().wait(0.01)
        if not folder.exists():
            early.add((os.fstat(descriptor).st_ino, os.fstat(descriptor).st_size))

    monkeypatch.setattr(os, "fsync", slowly)
    with blobs.writing("id") as write:
        for _ in range(20):
            write(pa.py_buffer(b"rows"))
    files = {(path.stat().st_ino, 4) for path in folder.iterdir()}
    assert len(files) == 20
    assert files <= early


@pytest.mark.parametrize("failing", [1, 20])
def test_a_sync_that_fails_stores_nothing(blobs, tmp_path, monkeypatch, failing):
    def unless_full(descriptor):
        if os.fstat(descriptor).st_size == failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    def store():
        with blobs.writing("id") as write:
            for size in range(1, 21):
                write(pa.py_buffer(bytes(size)))

    monkeypatch.setattr(os, "fsync", unless_full)
    with pytest.raises(OSError, match="No space"):
        store()
    assert [*tmp_path.glob("*/*")] == []
