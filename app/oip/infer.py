"""An inference request, answered as the `classify` question."""

from collections.abc import Iterable
from contextlib import ExitStack

import numpy as np
import pyarrow as pa
from fastapi import Response

from app.db.store import Store
from app.db.tables import Json
from app.models.loaded import Loaded
from app.oip import signature, tensors
from app.oip.body import Stretch
from app.oip.outputs import Output, answer
from app.oip.schemas import InferRequest, Tensor
from app.oip.tensors import Array
from app.settings import Settings
from engine.datasets.records import Columns
from engine.errors import InvalidInput, Notice, TooLarge, counted, listing, quoted, suggestion
from engine.questions.options import ClassifyOptions, Inference
from engine.questions.rows.classify import Classification
from engine.variables import Variable

_LEAST_BYTES_OF_A_JSON_CELL = 6
"""`"a":1,`. A tensor's cell may be one byte, yet takes as much memory once it is read."""


def infer(
    store: Store, version: Loaded, request: InferRequest, binary: Stretch, target: str | None
) -> Response:
    """target: the URL's, over which the request's own parameter wins."""
    variable = version.target(request.parameters.target or target)
    wanted = _wanted(request, signature.outputs(version, variable))
    explain = any(tensor.name in signature.EXPLAINING for tensor, _ in wanted)
    _require_few(tensors.rows_in(request.inputs), len(request.inputs), store.settings)
    columns = tensors.columns_of(request.inputs, binary)
    _require_a_node(version, variable, columns)
    rows = Columns(columns, sum(own.held_bytes for own in columns.values())).records()
    how = {name: getattr(request.parameters, name) for name in Inference.model_fields}
    question = ClassifyOptions(target=variable.name, explain=explain, **how)
    classification = Classification(version, rows, question)
    constants = _constants(version, variable)
    with ExitStack() as until:
        outputs = [
            Output(tensor, in_binary, until.enter_context(store.blobs.scratch()))
            for tensor, in_binary in wanted
        ]
        seen = _Remarks()
        for table in classification.as_tables():
            seen.add(table)
            for output in outputs:
                if output.tensor.name not in constants:
                    output.add(_array(output.tensor.name, table, constants))
        for output in outputs:
            if output.tensor.name in constants:
                output.add(constants[output.tensor.name])
        head = {
            "model_name": version.model,
            "model_version": str(version.version),
            **({} if request.id is None else {"id": request.id}),
            "parameters": {"target": variable.name} | seen.parameters(classification.warnings),
        }
        return answer(head, outputs, version.headers)


class _Remarks:
    """What the rows of all the pieces add to the answer's `parameters`."""

    def __init__(self) -> None:
        self._sampled, self._first_warning, self._warned_rows = False, "", 0

    def add(self, table: pa.RecordBatch) -> None:
        self._sampled |= table["effective_sample_size"].null_count < len(table)
        if len(own := table["warnings"].drop_null()):
            self._first_warning = self._first_warning or own[0].as_py()
            self._warned_rows += len(own)

    def parameters(self, warnings: Iterable[Notice]) -> Json:
        messages = [notice.message for notice in warnings]
        if rows := self._warned_rows:
            messages.append(f"{self._first_warning} In all, {counted(rows, 'row')} had a warning.")
        method = "likelihood_weighting" if self._sampled else "exact"
        return {"method": method} | ({"warnings": " ".join(messages)} if messages else {})


def _wanted(request: InferRequest, offered: list[Tensor]) -> list[tuple[Tensor, bool]]:
    """Each output to give, and whether in binary."""
    binary, explain = request.parameters.binary_data_output, request.parameters.explain
    if not request.outputs:
        return [(own, binary) for own in offered if explain or own.name not in signature.EXPLAINING]
    by_name, wanted = {tensor.name: tensor for tensor in offered}, {}
    for output in request.outputs:
        if output.name not in by_name:
            message = f"There is no output {quoted(output.name)}. "
            raise InvalidInput("unknown_output", message + suggestion(output.name, by_name))
        own = output.parameters.binary_data
        wanted[output.name] = by_name[output.name], binary if own is None else own
    return list(wanted.values())


def _require_few(rows: int, columns: int, settings: Settings) -> None:
    most_cells = settings.max_json_bytes // _LEAST_BYTES_OF_A_JSON_CELL
    limits = (
        (settings.max_request_rows, "max_request_rows"),
        (most_cells // columns, "max_json_bytes"),
    )
    most, setting = min(limits)
    if rows > most:
        message = f"There are {rows:,} rows; the limit here is {most:,} ({setting})."
        raise TooLarge("too_many_rows", f"{message} Send them in several requests.", option=setting)


def _require_a_node(version: Loaded, target: Variable, names: Iterable[str]) -> None:
    """Otherwise every row would get the prior, with a warning that few clients show."""
    if not any(map(version.find, names)) and (inputs := signature.inputs(version, target)):
        raise InvalidInput(
            "unknown_column",
            f"No input is named after a node of {quoted(version.model)}: "
            f"{listing([tensor.name for tensor in inputs])}.",
        )


def _constants(version: Loaded, target: Variable) -> dict[str, Array]:
    """The outputs that name the columns of others."""
    others = [own.name for own in version.network.columns if own.name != target.name]
    return {"states": np.array(target.states, object), "columns": np.array(others, object)}


def _array(name: str, table: pa.RecordBatch, constants: dict[str, Array]) -> Array:
    """Some rows of an output."""
    if name == "label":
        return np.append(constants["states"], "")[table[name].indices.fill_null(-1).to_numpy()]
    if name == "impossible":
        return table[name].to_numpy(zero_copy_only=False)
    kind, labels = ("p", "states") if name == "probabilities" else ("contribution", "columns")
    found = np.empty((len(table), len(constants[labels])))
    for at, label in enumerate(constants[labels]):
        found[:, at] = table[f"{kind}({label})"].to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(found), found, np.nan)
