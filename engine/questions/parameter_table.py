"""Every parameter of a network as one flat table, for dashboards and data frames."""

from collections.abc import Iterator
from itertools import islice

import orjson
import pyarrow as pa
from pydantic import BaseModel, Field

from engine.cpd.documents import Json
from engine.network import Network

_ROWS_AT_ONCE = 10_000


class ParameterRow(BaseModel):
    node: str = Field(examples=["Wrapper"])
    family: str = Field(examples=["table"])
    given: str = Field(
        description="The discrete parents' states, as the text of a JSON object.",
        examples=['{"Flavor":"cherry"}'],
    )
    parameter: str = Field(
        description="`p`, `intercept`, `coefficient`, `sd`, `leak` or `cause`. A neural node has "
        "`layer1.unit2.coefficient`, `layer2.unit1.weight3`, `weight3` and the like.",
        examples=["p"],
    )
    state: str | None = Field(description="The node's own.", examples=["red"])
    parent: str | None = Field(description="Of a coefficient or a cause.", examples=[None])
    value: float = Field(examples=[0.75])
    low: float | None = Field(
        description="Of the 95% credible interval, if the fit has a posterior."
    )
    high: float | None
    count: float | None = Field(
        description="The rows in a table's cell, or under `given`. After EM they are expected."
    )


SCHEMA = pa.schema(
    (name, pa.float64() if name in ("value", "low", "high", "count") else pa.string())
    for name in ParameterRow.model_fields
)


def parameter_rows(network: Network) -> Iterator[Json]:
    """A record with the fields of `ParameterRow` for each parameter, node by node."""
    for name, cpd in network.cpds.items():
        # A family without a chart works out its intervals from its counts, whatever they are.
        overstated = cpd.has_expected_counts and cpd.chart_type is None
        for parameter in cpd.parameter_rows():
            low, high = (None if overstated else parameter.interval) or (None, None)
            yield {
                "node": name,
                "family": cpd.family,
                "given": orjson.dumps(dict(parameter.given)).decode(),
                "parameter": parameter.name,
                "state": parameter.state,
                "parent": parameter.parent,
                "value": parameter.value,
                "low": low,
                "high": high,
                "count": parameter.rows,
            }


def parameter_chunks(network: Network) -> Iterator[list[Json]]:
    """`parameter_rows`, some thousands at a time."""
    rows = parameter_rows(network)
    while chunk := list(islice(rows, _ROWS_AT_ONCE)):
        yield chunk


def parameter_table(network: Network) -> pa.Table:
    batches = (pa.RecordBatch.from_pylist(chunk, SCHEMA) for chunk in parameter_chunks(network))
    return pa.Table.from_batches(batches, SCHEMA)
