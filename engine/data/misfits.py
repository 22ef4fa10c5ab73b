"""What is said of a cell that does not fit its variable: a refusal, or a warning."""

from typing import NamedTuple

from engine.data.encoder import LARGEST, Encoder, RawCell
from engine.errors import InvalidInput, Notice, Subject, listing, quoted

IGNORE_ADVICE = 'With "on_unknown": "ignore" it would count as missing.'
NEAREST_STATE = "nearest_state"


class Place(NamedTuple):
    """Where a cell was given: in a row, counted from 1, or in a request's field."""

    text: str
    row: int | None = None
    option: str | None = None

    @classmethod
    def of_row(cls, row: int, of: str = "") -> "Place":
        return cls(f"Row {row:,}{of}", row)

    @classmethod
    def of_option(cls, option: str) -> "Place":
        return cls(f"`{option}`", option=option)

    def subject(self, cell: RawCell) -> Subject:
        name = cell.variable.name
        return Subject(
            node=name, column=name if self.row else None, row=self.row, option=self.option
        )


def refusal(place: Place, cell: RawCell, advice: str = "") -> InvalidInput:
    message = f"{_fault(place, cell)} {advice}".strip()
    return InvalidInput(_code(cell), message, **place.subject(cell))


def replaced(place: Place, cell: RawCell, encoder: Encoder) -> Notice:
    """Says what the encoder put in the cell's place."""
    if (code := encoder.stand_in(cell.variable, cell.value)) < 0:
        message = f"{_fault(place, cell)} It counted as missing."
        return Notice(_code(cell), message, **place.subject(cell))
    message = (
        f"{_has(place, cell)}, which no training row had, so it counted as the nearest state, "
        f"{quoted(cell.variable.states[code])}. The column's few integers were guessed to be "
        "labels; a fit's `kinds` can make it `continuous`, or strictly `categorical`."
    )
    return Notice(NEAREST_STATE, message, **place.subject(cell))


def out_of_range(place: Place, cell: RawCell, fitted: tuple[float, float]) -> Notice:
    message = (
        f"{_has(place, cell)}, far outside the {fitted[0]:g} to {fitted[1]:g} that the model was "
        "fitted on."
    )
    return Notice("out_of_range", message, **place.subject(cell))


def _code(cell: RawCell) -> str:
    return "unknown_state" if cell.variable.discrete else "not_a_number"


def _has(place: Place, cell: RawCell) -> str:
    return f"{place.text} has {quoted(cell.value)} in {quoted(cell.variable.name)}"


def _fault(place: Place, cell: RawCell) -> str:
    has, states = _has(place, cell), listing(cell.variable.states, 30)
    if cell.variable.binned:
        return f"{has}, which is no number and none of its bins: {states}."
    if cell.variable.discrete:
        return f"{has}, which is not one of its states: {states}."
    return f"{has}, which takes numbers with a decimal point, up to {LARGEST:g} in size."
