"""A version's parameter table, streamed as JSON or as Arrow batches."""

from collections.abc import Iterator

import pyarrow as pa

from app.db.tables import Json
from app.models.loaded import Loaded
from engine.lazy_json import LazyArray, pieces
from engine.questions.parameter_table import SCHEMA, ParameterRow, parameter_chunks
from engine.reports.report import Served


class Parameter(ParameterRow, Served):
    pass


_SCHEMA = pa.schema([("model", pa.string()), ("version", pa.int64()), *SCHEMA])


def _chunks(version: Loaded) -> Iterator[list[Json]]:
    served = version.served
    return ([served | row for row in chunk] for chunk in parameter_chunks(version.network))


def as_tables(version: Loaded) -> Iterator[pa.RecordBatch]:
    return (pa.RecordBatch.from_pylist(chunk, _SCHEMA) for chunk in _chunks(version))


def as_json(version: Loaded) -> Iterator[bytes]:
    """One array, in pieces."""
    return pieces(LazyArray(_chunks(version)))
