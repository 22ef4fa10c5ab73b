"""From an uploaded file to stored partitions, within the service's limits."""

from collections.abc import Callable
from typing import IO, BinaryIO

import pyarrow as pa

from app.settings import Settings
from engine.datasets.ingest import PARTITION_CELLS, PARTITION_ROWS, Ingested, ingest_file
from engine.datasets.reading.input_file import InputFile
from engine.datasets.schemas import UploadOptions

__all__ = ["PARTITION_CELLS", "PARTITION_ROWS", "Ingested", "ingest"]


def ingest(
    file: BinaryIO,
    options: UploadOptions,
    settings: Settings,
    write: Callable[[pa.Buffer], None],
    scratch: IO[bytes],
) -> Ingested:
    """Calls `write` with each partition, in order. Raises `InvalidInput` or `TooLarge`."""
    return ingest_file(InputFile(file, options, settings.limits, scratch), write)
