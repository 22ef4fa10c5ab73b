"""Every parameter of a version as one flat table, for dashboards and data frames."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import orjson
import pyarrow as pa
from pydantic import Field

from app.db.tables import Json
from app.models.loaded import Loaded
from app.models.schemas import Served

_ROWS_AT_ONCE = 10_000


class Parameter(Served):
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
    low: float | None = Field(description="Of a Bayesian fit's 95% credible interval.")
    high: float | None
    count: float | None = Field(description="The rows seen: in a table's cell, or under `given`.")


_TYPES = {"version": pa.int64()} | dict.fromkeys(("value", "low", "high", "count"), pa.float64())
_SCHEMA = pa.schema((name, _TYPES.get(name, pa.string())) for name in Parameter.model_fields)


def _line(parameter: str, value: float, given: Any = None, ends: Any = None, **more: Any) -> Json:
    low, high = ends or (None, None)
    own = {"parameter": parameter, "value": value, "low": low, "high": high}
    return {"given": orjson.dumps(given or {}).decode(), **own, **more}


def _table(cpd: Json) -> Iterator[Json]:
    for row in cpd["rows"]:
        ends, counts = row.get("interval", {}), row.get("counts", {})
        for state, p in row["p"].items():
            yield _line("p", p, row["given"], ends.get(state), state=state, count=counts.get(state))


def _gaussian(cpd: Json) -> Iterator[Json]:
    for row in cpd["rows"]:
        given, ends, count = row["given"], row.get("interval", {}), row.get("count")
        yield _line("intercept", row["intercept"], given, ends.get("intercept"), count=count)
        for parent, slope in row["coefficients"].items():
            its_ends = ends.get("coefficients", {}).get(parent)
            yield _line("coefficient", slope, given, its_ends, parent=parent, count=count)
        yield _line("sd", row["sd"], given, ends.get("sd"), count=count)


def _unit(unit: Json, prefix: str = "", state: str | None = None) -> Iterator[Json]:
    yield _line(f"{prefix}intercept", unit["intercept"], state=state)
    for number, weight in enumerate(unit.get("weights", ()), 1):
        yield _line(f"{prefix}weight{number}", weight, state=state)
    for parent, slopes in unit.get("coefficients", {}).items():
        for of, slope in slopes.items() if isinstance(slopes, dict) else [(None, slopes)]:
            given = None if of is None else {parent: of}
            yield _line(f"{prefix}coefficient", slope, given, state=state, parent=parent)


def _softmax(cpd: Json) -> Iterator[Json]:
    for depth, layer in enumerate([cpd.get("first_layer", []), *cpd.get("more_layers", [])], 1):
        for number, unit in enumerate(layer, 1):
            yield from _unit(unit, f"layer{depth}.unit{number}.")
    for state, unit in cpd["scores"].items():
        yield from _unit(unit, state=state)


def _noisy_or(cpd: Json) -> Iterator[Json]:
    yield _line("leak", cpd["leak"])
    for parent, causes in cpd["causes"].items():
        for of, p in causes.items():
            yield _line("cause", p, {parent: of}, parent=parent)


LINES: dict[str, Callable[[Json], Iterator[Json]]] = {
    "table": _table,
    "gaussian": _gaussian,
    "logistic": _softmax,
    "noisy_or": _noisy_or,
    "neural": _softmax,
}


def _parts(version: Loaded) -> Iterator[list[Json]]:
    blank = dict.fromkeys(Parameter.model_fields) | version.served
    lines = (
        blank | {"node": name, "family": cpd.family} | line
        for name, cpd in version.network.cpds.items()
        for line in LINES[cpd.family](cpd.document())
    )
    while part := list(islice(lines, _ROWS_AT_ONCE)):
        yield part


def as_tables(version: Loaded) -> Iterator[pa.RecordBatch]:
    return (pa.RecordBatch.from_pylist(part, _SCHEMA) for part in _parts(version))


def as_json(version: Loaded) -> Iterator[bytes]:
    """One array, in pieces."""
    for number, part in enumerate(_parts(version)):
        yield (b"," if number else b"[") + orjson.dumps(part)[1:-1]
    yield b"]"
