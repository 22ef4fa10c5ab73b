"""A question's rows in the form that suits them: `rows`, `columns`, or an Arrow stream."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sized
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from dagfit_client import cells
from dagfit_client.errors import InvalidRequest
from dagfit_client.shapes import Json, Row

if TYPE_CHECKING:
    import pandas as pd

Rows: TypeAlias = "pd.DataFrame | Row | Iterable[Row]"
"""A mapping of lists is columns. An Arrow table will do as well."""
Ask: TypeAlias = Callable[..., Json]
"""It takes a request's fields, or `arrow`: a body."""


class RowSource(ABC):
    """count: None if it is not known. width: the cells of a row."""

    count: int | None
    width: int

    @abstractmethod
    def ask_about(self, ask: Ask, start: int, most: int) -> Json:
        """start: the rows before it have been answered, and none after."""

    @abstractmethod
    def rows_from(self, start: int, most: int) -> int:
        """How many `ask_about` would send."""


def source_of(rows: Rows) -> RowSource:
    if cells.is_frame(rows):
        frame, names = rows, cells.names_of(rows) if len(rows) else []
        return _Columns(names, len(frame), lambda some: cells.columns_of(frame.iloc[some]))
    if cells.is_arrow(rows):
        return _Arrow(rows)
    if cells.is_columns(rows):
        lists = cells.lists_of(rows)
        count = len(next(iter(lists.values())))
        return _Columns([*lists], count, lambda some: [own[some] for own in lists.values()])
    return _Records(_as_several(rows))


def all_records(rows: Rows) -> list[Json]:
    if cells.is_frame(rows):
        return cells.records_of(rows) if len(rows) else []
    return list(cells.records_in(_as_several(rows)))


def _as_several(rows: Rows) -> Iterable[Row]:
    is_mapping = isinstance(rows, Mapping) and not cells.is_columns(rows)
    is_one = is_mapping or type(rows).__name__ == "Series"
    return cast(Iterable[Row], [rows] if is_one else rows)


class _Records(RowSource):
    """They are read only as they are sent."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self.count = len(rows) if isinstance(rows, Sized) else None
        self._unread, self._start = map(cells.record, rows), 0
        self._pending = list(islice(self._unread, 1))
        self.width = len(self._pending[0]) if self._pending else 0

    def rows_from(self, start: int, most: int) -> int:
        del self._pending[: start - self._start]
        self._start = start
        self._pending += islice(self._unread, max(most - len(self._pending), 0))
        return min(len(self._pending), most)

    def ask_about(self, ask: Ask, start: int, most: int) -> Json:
        count = self.rows_from(start, most)
        return ask(rows=self._pending[:count])


class _Table(RowSource):
    count: int

    def rows_from(self, start: int, most: int) -> int:
        return min(self.count - start, most)


class _Columns(_Table):
    def __init__(
        self, names: list[str], count: int, read: Callable[[slice], list[list[Any]]]
    ) -> None:
        self._names, self._read, self.count, self.width = names, read, count, len(names)
        self._as_rows = not count

    def ask_about(self, ask: Ask, start: int, most: int) -> Json:
        lists = self._read(slice(start, start + self.rows_from(start, most)))
        if not self._as_rows:
            try:
                return ask(columns=dict(zip(self._names, lists, strict=True)))
            except InvalidRequest as error:
                if error.option != "columns":
                    raise
                self._as_rows = True  # An older service has no such field.
        rows = zip(*lists, strict=True)
        return ask(rows=[dict(zip(self._names, row, strict=True)) for row in rows])


class _Arrow(_Table):
    def __init__(self, table: Any) -> None:
        self._table, self.count, self.width = table, table.num_rows, table.num_columns

    def ask_about(self, ask: Ask, start: int, most: int) -> Json:
        arrow = sys.modules["pyarrow"]
        with arrow.ipc.new_stream(sink := arrow.BufferOutputStream(), self._table.schema) as writer:
            writer.write(self._table.slice(start, self.rows_from(start, most)))
        return ask(arrow=sink.getvalue().to_pybytes())
