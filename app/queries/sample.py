"""Rows drawn from a network."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from app.queries.schemas import SampleQuestion
from app.settings import Settings
from engine.errors import InvalidInput
from engine.inference.sampling import sample
from engine.network import Network

_CELLS_AT_ONCE = 2**22
MOST_JSON_CELLS = 20_000_000


def sampled_tables(network: Network, question: SampleQuestion) -> Iterator[pa.RecordBatch]:
    rng = np.random.default_rng(question.seed)
    at_once = max(_CELLS_AT_ONCE // len(network.nodes), 256)
    for start in range(0, question.n or 1, at_once):
        batch = sample(network, min(at_once, question.n - start), rng)
        columns = {}
        for variable in batch.variables:
            cells = columns[variable.name] = pa.array(batch.column(variable.name))
            if variable.discrete:
                columns[variable.name] = pa.DictionaryArray.from_arrays(
                    cells, list(variable.states)
                )
        yield pa.record_batch(columns)


def sampled_rows(
    network: Network, question: SampleQuestion, settings: Settings
) -> list[dict[str, str | float]]:
    most = min(settings.max_request_rows, MOST_JSON_CELLS // len(network.nodes))
    if question.n > most:
        raise InvalidInput(
            "too_many_rows",
            f"`n` is {question.n:,}; the limit for JSON from this model is {most:,} "
            "(max_request_rows). Ask with `Accept: text/csv`, which streams.",
        )
    rows: list[dict[str, str | float]] = []
    for table in sampled_tables(network, question):
        # Through numpy, each state is one string that all its rows share.
        columns = (column.to_numpy(zero_copy_only=False).tolist() for column in table.columns)
        rows += (dict(zip(network.nodes, row, strict=True)) for row in zip(*columns, strict=True))
    return rows
