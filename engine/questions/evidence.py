"""One set of evidence, as a batch of one row."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from engine.data import Batch
from engine.data.encoder import RawCell, cells_of, code_of, exact_state
from engine.data.misfits import IGNORE_ADVICE, Place, out_of_range, refusal, replaced
from engine.datasets.records import Records
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.model import Model
from engine.questions.rows.coded_records import CodedRecords, MatchedKeys
from engine.variables import Variable


def evidence_row(
    model: Model, evidence: Mapping[str, Any], ignore: bool, option: str = "evidence"
) -> tuple[Batch, list[Notice]]:
    """Unlike a row, evidence may name only nodes, and says nothing by leaving one out."""
    if (row := _row_of_exact_labels(model, evidence)) is not None:
        return row, []
    named = {model.variable(name, option).name for name in evidence}
    encoder = model.encoder if ignore or option != "evidence" else model.approximating_encoder()
    keys = MatchedKeys(model, evidence, encoder.indicators.keys() - named)
    coded = CodedRecords(encoder, Records([evidence]), keys)
    place = Place.of_option(option)
    if repeated := coded.passed_over:
        message = f"{place.text} repeats {listing(repeated)}."
        raise InvalidInput("duplicate_column", message, node=repeated[0], option=option)
    if not ignore and (unusable := coded.first_unusable()):
        raise refusal(place, unusable, IGNORE_ADVICE * (option == "evidence"))
    warnings = [replaced(place, cell, encoder) for cell in cells_of(coded.misfits)]
    for cell in cells_of(coded.outliers):
        warnings.append(out_of_range(place, cell, encoder.ranges[cell.variable.name]))
    return coded.batch, warnings


def _row_of_exact_labels(model: Model, evidence: Mapping[str, Any]) -> Batch | None:
    """Most evidence spells nodes and states as the model does, and leaves nothing to judge."""
    layout, encoder = model.network.layout, model.encoder
    if encoder.indicators or not encoder.ranges.keys().isdisjoint(evidence):
        return None
    row = layout.blank(1)
    variables, slots, codes = layout.by_name, layout.slots, row.codes[:, 0]
    for name, label in evidence.items():
        if name not in variables or (code := exact_state(variables[name], label)) is None:
            return None
        codes[slots[name]] = code
    # Every plan starts from this, which the row would otherwise work out from its cells.
    vars(row)["absent"] = model.network.names.difference(evidence)
    return row


def with_settings(row: Batch, settings: Batch) -> Batch:
    require_seen_or_set(settings, row.layout.by_name.keys() - row.absent)
    both, settings = row.take(slice(None)), settings.with_companions()
    for name in settings.layout.by_name.keys() - settings.absent:
        both.column(name)[:] = settings.column(name)
    return both


def require_seen_or_set(settings: Batch, seen: Iterable[str]) -> None:
    for name in sorted(set(seen) - settings.absent):
        message = f"`evidence` and `do` both name {quoted(name)}. It is either seen or set."
        raise InvalidInput("invalid_request", message, node=name, option="do")


def impossible(names: Collection[str], sampled: bool = False) -> InvalidInput:
    message = (
        f"The evidence on {listing(names)} is impossible: the model gives it probability zero."
    )
    if sampled:
        message = f"No sample fitted the evidence on {listing(names)}: it is impossible, or too "
        message += "rare for so few `samples`."
    return InvalidInput("impossible_evidence", message, option="evidence")


def state_of(variable: Variable, label: str, option: str) -> int:
    if (code := code_of(variable, label, ())) < 0:
        raise refusal(Place.of_option(option), RawCell(0, variable, label))
    return code
