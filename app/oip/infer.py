"""An inference request, answered as the `classify` question."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from fastapi import Response

from app.db.store import Store
from app.db.tables import Json
from app.models.loaded import Loaded
from app.oip import signature, tensors
from app.oip.body import JSON_LENGTH, Stretch
from app.oip.schemas import InferRequest, Tensor
from app.oip.tensors import Array
from app.settings import Settings
from engine import json_text
from engine.datasets.records import Records
from engine.errors import InvalidInput, TooLarge, counted, listing, quoted, suggestion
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
    rows = [
        dict(zip(columns, row, strict=True))
        for row in zip(*(column[:] for column in columns.values()), strict=True)
    ]
    how = {name: getattr(request.parameters, name) for name in Inference.model_fields}
    question = ClassifyOptions(target=variable.name, explain=explain, **how)
    classification = Classification(version, Records(rows), question)
    [table] = classification.as_tables()

    sampled = table["effective_sample_size"].null_count < len(table)
    parameters = {"target": variable.name, "method": "likelihood_weighting" if sampled else "exact"}
    messages = [notice.message for notice in classification.warnings]
    if len(own := table["warnings"].drop_null()):
        messages.append(f"{own[0].as_py()} In all, {counted(len(own), 'row')} had a warning.")
    head = {
        "model_name": version.model,
        "model_version": str(version.version),
        **({} if request.id is None else {"id": request.id}),
        "parameters": parameters | ({"warnings": " ".join(messages)} if messages else {}),
    }
    return _answer(head, wanted, _arrays(table, version, variable, explain), version.headers)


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


def _arrays(
    table: pa.RecordBatch, version: Loaded, target: Variable, explain: bool
) -> dict[str, Array]:
    def matrix(kind: str, names: Array) -> Array:
        found = np.empty((len(table), len(names)))
        for at, name in enumerate(names):
            found[:, at] = table[f"{kind}({name})"].to_numpy(zero_copy_only=False)
        return np.where(np.isfinite(found), found, np.nan)

    states = np.array(target.states, object)
    arrays = {
        "label": np.append(states, "")[table["label"].indices.fill_null(-1).to_numpy()],
        "probabilities": matrix("p", states),
        "states": states,
        "impossible": table["impossible"].to_numpy(zero_copy_only=False),
    }
    if explain:
        others = np.array([name for name in version.network.nodes if name != target.name], object)
        arrays |= {"contributions": matrix("contribution", others), "columns": others}
    return arrays


def _answer(
    head: Json, wanted: list[tuple[Tensor, bool]], arrays: dict[str, Array], headers: dict[str, str]
) -> Response:
    outputs, pieces = [], []
    for tensor, binary in wanted:
        values = arrays[tensor.name]
        output: Json = {"name": tensor.name, "datatype": tensor.datatype, "shape": values.shape}
        if binary:
            pieces.append(tensors.packed(values))
            output["parameters"] = {"binary_data_size": len(pieces[-1])}
        else:
            output["data"] = values.tolist() if values.dtype == object else values.ravel()
        outputs.append(output)
    text = json_text.dumps(head | {"outputs": outputs})
    if not pieces:
        return Response(text, 200, headers, "application/json")
    headers = headers | {JSON_LENGTH: str(len(text))}
    return Response(b"".join([text, *pieces]), 200, headers, "application/octet-stream")
