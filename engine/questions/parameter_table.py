"""Every parameter of a network as one flat table, for dashboards and data frames."""

from collections.abc import Iterator

import orjson
import pyarrow as pa
from pydantic import BaseModel, Field

from engine.cost import Cost, afford, checkpoint
from engine.cpd.base import CPD
from engine.cpd.documents import Json
from engine.cpd.sizes import array_bytes, given_bytes, label_bytes
from engine.formats.lazy_document import cpd_writing_cost
from engine.network import Network
from engine.parts import PART_BYTES, in_parts

_BYTES_BESIDE_LABELS = 200


class ParameterRow(BaseModel):
    node: str = Field(description="An initial CPD's is as in `Rain[0]`.", examples=["Wrapper"])
    family: str = Field(examples=["table"])
    given: str = Field(
        description="The discrete parents' states, as the text of a JSON object.",
        examples=['{"Flavor":"cherry"}'],
    )
    parameter: str = Field(
        description="`p`, `intercept`, `coefficient`, `sd`, `leak` or `cause`. A neural node has "
        "`layer1.unit2.coefficient`, `layer2.unit1.weight3`, `weight3` and the like. An additive "
        "node has a row for each knot or state of each curve.",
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
    initials = ((f"{name}[0]", cpd) for name, cpd in network.initials.items())
    for name, cpd in (*network.cpds.items(), *initials):
        # A family without a chart works out its intervals from its counts, whatever they are.
        overstated = cpd.has_expected_counts and cpd.chart_type is None
        given, text = None, ""
        for parameter in cpd.parameter_rows():
            if parameter.given is not given:
                text = orjson.dumps(dict(given := parameter.given)).decode()
            low, high = (None if overstated else parameter.interval) or (None, None)
            yield {
                "node": name,
                "family": cpd.family,
                "given": text,
                "parameter": parameter.name,
                "state": parameter.state,
                "parent": parameter.parent,
                "value": parameter.value,
                "low": low,
                "high": high,
                "count": parameter.rows,
            }


def parameter_chunks(network: Network) -> Iterator[list[Json]]:
    """`parameter_rows`, in parts of about the same size. It states the cost of them all at once."""
    cost = Cost()
    for cpd in network.every_cpd:
        checkpoint()
        cost = cost.then(_cost(cpd))
    afford(cost, "Ask for CSV, or for the CPD of one node.")
    return in_parts(parameter_rows(network), _bytes)


def _bytes(row: Json) -> int:
    labels = len(row["node"]) + len(row["given"]) + len(row["state"] or "")
    # The fields' names count for less, since a part should hold some thousands of short rows.
    return labels + len(row["parent"] or "") + _BYTES_BESIDE_LABELS // 4


def _cost(cpd: CPD) -> Cost:
    own = cpd.variable
    labels = own.name_bytes + own.state_bytes / max(own.size, 1)
    if cpd.table:
        rows = cpd.table.p.size
        labels += given_bytes(cpd.parents) + 4 * len(cpd.parents)
    elif form := cpd.linear_gaussian:
        rows = form.parameters.size
        labels += given_bytes(cpd.discrete_parents) + 4 * len(cpd.discrete_parents)
        labels += label_bytes(cpd.continuous_parents) / form.parameters.shape[1]
    else:
        rows, inputs = array_bytes(cpd) // 8, 1 + sum(parent.size or 1 for parent in cpd.parents)
        named = sum(2 * v.name_bytes * (v.size or 1) + v.state_bytes for v in cpd.parents)
        labels += named / inputs
    answer = rows * (labels + _BYTES_BESIDE_LABELS)
    making = cpd_writing_cost(cpd)
    memory = making.memory + min(answer, PART_BYTES) * 24
    return Cost(
        making.seconds + (4e-6 if cpd.table else 1e-5) * rows + 4e-9 * answer, memory, answer
    )


def parameter_table(network: Network) -> pa.Table:
    batches = (pa.RecordBatch.from_pylist(chunk, SCHEMA) for chunk in parameter_chunks(network))
    return pa.Table.from_batches(batches, SCHEMA)
