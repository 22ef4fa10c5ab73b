"""What the JSON forms of all families share: labels, and rows keyed by label."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

from engine.errors import InvalidInput, listing, quoted, suggestion
from engine.labels import Matcher, label_of
from engine.shapes import Shape
from engine.variables import Variable, configurations

T = TypeVar("T")
Json = dict[str, Any]


def _as_label(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise ValueError("a name or a state is text, a number or a boolean")
    label = label_of(value)
    if not label or "\0" in label:
        raise ValueError("a name or a state cannot be empty or hold a NUL character")
    return label


Label = Annotated[str, BeforeValidator(_as_label, json_schema_input_type=str | float | bool)]
# Bounded so that squares and sums of parameters stay finite.
Number = Annotated[float, Field(strict=True, ge=-1e150, le=1e150)]
Amount = Annotated[float, Field(strict=True, ge=0, le=1e150)]
Positive = Annotated[float, Field(strict=True, ge=1e-150, le=1e150)]
Probability = Annotated[float, Field(strict=True, ge=0, le=1)]
Interval = tuple[float, float]

EXPECTED_COUNTS_HELP = "Its counts include what missing cells were expected to be."


class Document(Shape):
    pass


class CpdDocument(Document):
    parents: list[Label] | None = Field(None, description="Default: the node's incoming edges.")

    if TYPE_CHECKING:

        @property
        def family(self) -> str:
            """Each family's document has this field, as a `Literal`."""

    def states(self) -> list[str]:
        """The node's states as far as this document names them."""
        return []


class OpenCpdDocument(CpdDocument, extra="allow"):
    """The JSON form of a family that has no model of its own for it."""

    family: str


class KeyedRow(Document):
    given: dict[Label, Label] = Field({}, description="A state of each discrete parent.")
    count: Amount | None = Field(None, description="The weight of the rows it was fitted on.")


Row = TypeVar("Row", bound=KeyedRow)


def state_position(variable: Variable, label: str, where: str) -> int:
    position = variable.matcher.find(label)
    if position is None:
        raise InvalidInput(
            "unknown_state",
            f"{where} names {quoted(label)}, which is not a state of {quoted(variable.name)}. "
            f"Its states are {listing(variable.states)}.",
        )
    return position


def by_state(variable: Variable, values: Mapping[str, float], where: str) -> list[float]:
    """Values in the order of the states; a state that is not named gets 0."""
    found = {state_position(variable, label, where): value for label, value in values.items()}
    if len(found) < len(values):
        raise InvalidInput("duplicate_state", f"{where} names one state twice: {listing(values)}.")
    return [found.get(position, 0.0) for position in range(variable.size)]


def by_variable(variables: Sequence[Variable], values: Mapping[str, T], where: str) -> list[T]:
    """Values in the order of `variables`, each of which must be named once."""
    names = [variable.name for variable in variables]
    if values.keys() == set(names):
        return [values[name] for name in names]
    matcher = Matcher(names)
    found = {}
    for name, value in values.items():
        if (position := matcher.find(name)) is None:
            message = f"{where} cannot name {quoted(name)}. {suggestion(name, names)}"
            raise InvalidInput("unknown_parent", message)
        found[position] = value
    if len(found) != len(names) or len(values) != len(names):
        message = f"{where} must name each of {listing(names)} once, but names "
        raise InvalidInput("wrong_parents", message + f"{listing(values) or 'none'}.")
    return [found[position] for position in range(len(names))]


def givens(parents: Sequence[Variable]) -> Iterator[dict[str, str]]:
    """Every configuration in table order: the last parent changes fastest."""
    names = [parent.name for parent in parents]
    for states in itertools.product(*(parent.states for parent in parents)):
        yield dict(zip(names, states, strict=True))


def row_name(parents: Sequence[Variable], row: int) -> str:
    """`given A = 'a', B = 'x'`, for messages."""
    parts = []
    for parent in reversed(parents):
        row, state = divmod(row, parent.size)
        parts.append(f"{quoted(parent.name)[1:-1]} = {quoted(parent.states[state])}")
    return "given " + (", ".join(reversed(parts)) or "no parents")


def in_table_order(name: str, parents: Sequence[Variable], rows: Sequence[Row]) -> list[Row]:
    """The rows of a CPD by configuration. Each must be there exactly once."""
    placed: dict[int, Row] = {}
    for number, row in enumerate(rows, 1):
        where = f"Row {number} of the CPD of {quoted(name)}"
        at = 0
        for parent, label in zip(parents, by_variable(parents, row.given, where), strict=True):
            at = at * parent.size + state_position(parent, label, where)
        if placed.setdefault(at, row) is not row:
            raise InvalidInput(
                "duplicate_row", f"{where} repeats the row {row_name(parents, at)}.", node=name
            )
    needed = configurations(parents)
    if len(placed) < needed:
        lacking = next(at for at in range(needed) if at not in placed)
        raise InvalidInput(
            "missing_row",
            f"The CPD of {quoted(name)} has {len(placed):,} of its {needed:,} rows. "
            f"Add the row {row_name(parents, lacking)}.",
            node=name,
        )
    return [placed[at] for at in range(needed)]
