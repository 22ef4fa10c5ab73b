"""The event loop reads a small body itself, unless checking it would hold the loop up."""

import io
import json

import anyio
import pytest

from app.budgets.bodies import SMALL_BYTES
from app.budgets.quick import NotQuick, QuickAllowance
from app.http.documents import document_of
from app.settings import Settings


def read_quickly(document):
    async def read():
        with QuickAllowance().in_force():
            return document_of(io.BytesIO(content), Settings())

    content = json.dumps(document, separators=(",", ":")).encode()
    assert len(content) <= SMALL_BYTES
    return anyio.run(read)


@pytest.mark.parametrize(
    "document",
    [
        {"targets": [1] * 30_000},
        {"graph": {"nodes": [{"name": 1}] * 5000}},
        {"edges": [[1, 2]] * 10_000},
    ],
)
def test_one_with_very_many_values_to_check_goes_to_a_process(document):
    with pytest.raises(NotQuick):
        read_quickly(document)


@pytest.mark.parametrize(
    "document",
    [
        {"rows": [dict.fromkeys("ABCDEFGH", 1)] * 1200},
        {"edges": [[f"X{at}", f"X{at + 1}"] for at in range(2000)]},
        {"evidence": {f"X{at}": "present" for at in range(3000)}},
    ],
)
def test_an_ordinary_one_stays(document):
    assert read_quickly(document) == document
