"""Corrections of columns' guessed kinds: which ones a dataset can take."""

from collections.abc import Mapping, Sequence

from engine.cost import Cost, afford
from engine.datasets.dataset import Dataset
from engine.datasets.schemas import ColumnProfile, Kind
from engine.datasets.variables import variable_of
from engine.errors import InvalidInput, Notice, abridged, quoted

_SECONDS_TO_OPEN_A_COLUMN = 3e-5
_SECONDS_FOR_A_LABEL = 2e-6


def checked(
    dataset: Dataset, asked: Mapping[str, Kind | None], max_states: int
) -> dict[str, Kind | None]:
    """Under the columns' own names. Raises `InvalidInput` for a kind that no fit could use."""
    found: dict[str, Kind | None] = {}
    uncounted = []
    for name, kind in asked.items():
        column = dataset.columns[at := dataset.position(name, "kinds")]
        if found.setdefault(column.name, kind) != kind:
            message = f"`kinds` gives the column {quoted(column.name)} two kinds."
            raise InvalidInput("column_used_twice", message, column=column.name, option="kinds")
        if kind and (reason := _obstacle(column, kind, max_states)):
            message = f"The column {quoted(column.name)} cannot be {kind}: {reason}."
            raise InvalidInput("impossible_kind", message, column=column.name, option="kinds")
        if kind == "categorical" and column.states is None and column.distinct is None:
            uncounted.append(at)
    if uncounted:
        opening = dataset.partitions * len(dataset.names) * _SECONDS_TO_OPEN_A_COLUMN
        labels = len(uncounted) * min(dataset.about.rows, dataset.partitions * 4 * max_states)
        afford(Cost(opening + labels * _SECONDS_FOR_A_LABEL), "Correct fewer columns at once.")
    for at in uncounted:
        variable_of(dataset, at, dataset.names[at], True, max_states)  # It refuses too many.
    return found


def carried_over(
    kinds: Mapping[str, Kind], columns: Sequence[ColumnProfile], max_states: int
) -> tuple[dict[str, Kind], list[Notice]]:
    """The corrections that fit another reading of the file, and a warning for each other one."""
    by_name = {column.name: column for column in columns}
    kept, lost = {}, []
    for name, kind in kinds.items():
        column = by_name.get(name)
        if reason := _obstacle(column, kind, max_states) if column else "there is no such column":
            message = f"{quoted(name)} was corrected to {kind}, which is not kept: now {reason}."
            lost.append(Notice("kind_not_kept", message, column=name, option="kinds"))
        else:
            kept[name] = kind
    return kept, abridged(lost, "column")


def _obstacle(column: ColumnProfile, kind: Kind, max_states: int) -> str | None:
    if kind != "ignored" and column.holds == "nothing":
        return "it has no values"
    if kind == "continuous" and column.holds == "text":
        return "it holds text"
    if kind == "categorical" and (column.distinct or 0) > max_states:
        return f"it has more than {max_states:,} different values (max_states)"
    return None
