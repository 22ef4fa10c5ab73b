"""One set of evidence, as a batch of one row."""

from collections.abc import Collection, Mapping
from typing import Any

from app.models.loaded import Loaded
from app.queries.records import Records
from app.queries.row_warnings import ADVICE, far_cell, ignored_cell
from engine.data import Batch
from engine.data.encoder import code_of, refusal
from engine.errors import InvalidInput, Notice, listing
from engine.variables import Variable


def evidence_row(
    version: Loaded, evidence: Mapping[str, Any], ignore: bool, field: str = "evidence"
) -> tuple[Batch, list[Notice]]:
    """Unlike a row, evidence may name only nodes, and says nothing by leaving one out."""
    named = {version.variable(name, field).name for name in evidence}
    records = Records(version, [evidence], {n.name for n in version.indicators} - named, None)
    where = f"`{field}`"
    if records.unused:
        raise InvalidInput("duplicate_column", f"{where} repeats {listing(records.unused)}.")
    if records.misfits and not ignore:
        _, variable, value = records.misfits[0]
        raise refusal(where, variable, value, ADVICE * (field == "evidence"))
    warnings = [ignored_cell(where, cell) for cell in records.misfits]
    return records.batch, warnings + [far_cell(version, where, cell) for cell in records.outliers]


def impossible(names: Collection[str], sampled: bool = False) -> InvalidInput:
    message = (
        f"The evidence on {listing(names)} is impossible: the model gives it probability zero."
    )
    if sampled:
        message = f"No sample fitted the evidence on {listing(names)}: it is impossible, or too "
        message += "rare for so few `samples`."
    return InvalidInput("impossible_evidence", message)


def state_of(variable: Variable, label: str, field: str) -> int:
    if (code := code_of(variable, label, ())) < 0:
        raise refusal(f"`{field}`", variable, label, "")
    return code
