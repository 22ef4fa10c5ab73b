"""Uploads a file and reads back what was stored."""

import io
import math

import pytest

from app.datasets.ingest import ingest
from app.settings import Settings
from engine.datasets.partitions import Partition
from engine.datasets.schemas import UploadOptions
from engine.errors import InvalidInput

SETTINGS = Settings()


class Upload:
    def __init__(self, content, settings=SETTINGS, **options):
        file = io.BytesIO(content.encode() if isinstance(content, str) else content)
        written = self.contents = []
        self.result = ingest(file, UploadOptions(**options), settings, written.append, io.BytesIO())
        self.partitions = [Partition(buffer) for buffer in written]
        self.read = self.result.read
        self.columns = {column.name: column for column in self.result.columns}
        self.warnings = {notice.code: notice.message for notice in self.result.warnings}

    @property
    def cells(self):
        return {name: self.labels(name) for name in self.columns}

    def labels(self, name):
        at = list(self.columns).index(name)
        return [
            label
            for part in self.partitions
            for label in part.labels(at).take(part.indices(at)).to_pylist()
        ]

    def numbers(self, name):
        """With None for NaN, so that lists compare equal."""
        at = list(self.columns).index(name)
        numbers = [number for part in self.partitions for number in part.numbers(at).tolist()]
        return [None if math.isnan(number) else number for number in numbers]


def refusal(content, code, **options):
    with pytest.raises(InvalidInput) as caught:
        Upload(content, **options)
    assert caught.value.code == code, caught.value.message
    return caught.value.message


def one_column(cells, name="X", **options):
    """A column beside another, so that an empty cell is not a blank line."""
    rows = "".join(f"{cell}\t{'ab'[at % 2]}\n" for at, cell in enumerate(cells))
    return Upload(f"{name}\tother\n{rows}", header=True, **options)
