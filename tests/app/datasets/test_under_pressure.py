"""Uploads and pages that once took gigabytes or minutes, with the service watched meanwhile."""

import gzip

import numpy as np
import pyarrow as pa
import pytest

from engine.datasets import partitions
from tests.app.datasets.packed import as_parquet, gzipped, with_a_long_cell, with_styles
from tests.app.pressure import staying_up
from tests.app.service import Service, ok


@pytest.fixture(scope="module")
def own_service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("uploads"), None, "--no-worker") as running:
        yield running


@pytest.mark.parametrize(
    ("content", "status", "code"),
    [
        (lambda: with_a_long_cell(200_000_000), 422, "row_too_long"),
        (lambda: with_styles(400_000), 201, None),
        (lambda: gzip.compress(b"," * 10_000_000 + b"\n1,2\n"), 422, "too_many_columns"),
        (lambda: b"[" + b"{}," * 3_333_333 + b"{}]", 422, "no_rows"),
        (lambda: gzipped(b"", b'{"A":1}\n', 200), 413, "unpacks_too_far"),
    ],
    ids=["long cell", "styles", "commas", "empty objects", "rows"],
)
def test_a_small_file_is_read_or_refused(own_service, content, status, code):
    with staying_up(own_service):
        answer = own_service.api.post("/datasets", content=content())
    assert (answer.status_code, answer.json().get("code")) == (status, code)


@pytest.mark.faults
def test_twenty_million_rows(own_service):
    with staying_up(own_service):
        id = own_service.api.upload(b"A,B,C\n" + b"a,x,u\nb,y,v\n" * 10_000_000)
        last = ok(own_service.api.get(f"/datasets/{id}/rows?cursor=19999999"))
    assert last == {"items": [{"A": "b", "B": "y", "C": "v"}], "next": None}


@pytest.mark.faults
def test_a_row_group_of_millions_of_labels(own_service):
    ids = pa.array(np.arange(10**17, 10**17 + 3_000_000)).cast(pa.string())
    with staying_up(own_service):
        id = own_service.api.upload(as_parquet({"id": ids}, row_group_size=len(ids)))
    assert ok(own_service.api.get(f"/datasets/{id}"))["rows"] == len(ids)


@pytest.mark.faults
def test_a_huge_cell_that_was_stored_before_the_limit_is_served(own_service):
    id, cell = own_service.api.upload("A\na\nb\n"), "x" * 200_000_000
    content = partitions.serialise([pa.array(["a", cell]).dictionary_encode()], [None])
    (own_service.folder / "data" / "datasets" / id / "0.arrow").write_bytes(content)
    with staying_up(own_service):
        first = ok(own_service.api.get(f"/datasets/{id}/rows"))
        second = own_service.api.get(f"/datasets/{id}/rows?cursor=1").json()
    assert first == {"items": [{"A": "a"}], "next": "1"}
    assert (second["items"][0]["A"].count("x"), second["next"]) == (len(cell), None)
