import json

import pytest

from app.datasets import rows
from app.db.pages import Paging
from engine.datasets import ingest
from engine.datasets.dataset import Dataset
from tests.app.datasets.uploads import Upload

CELLS = [{"A": f'é"😀{at}' * (at % 7) ** 3 or None, "B": str(at)} for at in range(40)]


@pytest.mark.parametrize("page_bytes", [1, 1000, 10**6])
@pytest.mark.parametrize("limit", [1, 9, 100])
def test_pages_are_bounded_in_bytes_and_give_every_row_once(page_bytes, limit, monkeypatch):
    monkeypatch.setattr(ingest, "PARTITION_ROWS", 6)
    monkeypatch.setattr(rows, "PAGE_BYTES", page_bytes)
    monkeypatch.setattr(rows, "_DECODED_AT_ONCE", 5)
    upload = Upload(json.dumps(CELLS))
    dataset = Dataset(upload.result, upload.contents)

    def page(cursor):
        return json.loads(b"".join(rows.page_of_rows(dataset, Paging(limit=limit, cursor=cursor))))

    def size(items):
        return sum(len((key + (cell or "")).encode()) for row in items for key, cell in row.items())

    read, cursor = [], "0"
    while cursor:
        items, cursor = page(cursor).values()
        most = CELLS[len(read) : len(read) + limit]
        fitting = sum(size(most[: at + 1]) <= page_bytes for at in range(len(most)))
        assert len(items) == max(fitting, 1)
        read += items
    assert read == CELLS
    assert page("41") == {"items": [], "next": None}
