"""The columns that a model has no node for, which `impute` gives back with each row.

Records may each have keys of their own. Giving every row all of them, as nulls, would make an
answer grow with the square of its request.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from engine.datasets.records import Records
from engine.errors import InvalidInput
from engine.json_text import Json
from engine.questions.rows.coded_rows import Rows
from engine.questions.widths import Form, Width, as_keys, spans

_MOST_BYTES_OF_NULLS = 2000
_CELLS_OF_ANY_SPARSITY = 1_000_000
_MOST_CELLS_PER_VALUE = 100
_ROWS_AT_ONCE = 4096
_NULL = Width(1, 0, 5, 5)


class OtherColumns:
    """common: those of `names` that every row gets in JSON. Others go to the rows that had them."""

    def __init__(self, rows: Rows, names: Sequence[str]) -> None:
        self.names = self.common = names
        self._records = rows if isinstance(rows, Records) else None
        self._rare: set[str] = set()
        self._of_all = self._of_common = as_keys(names) + _NULL * len(names)
        if (records := self._records) and self._of_all.keys > _MOST_BYTES_OF_NULLS:
            uses: Counter[str] = Counter()
            for own in spans(records.count, 1, _ROWS_AT_ONCE):
                uses.update(chain.from_iterable(records.window(own.start, own.stop).objects()))
            self._rare = {n for n in names if uses[n] * _MOST_CELLS_PER_VALUE < records.count}
            self.common = [name for name in names if name not in self._rare]
            self._of_common = as_keys(self.common) + _NULL * len(self.common)

    def width(self, form: Form) -> Width:
        return self._of_common if form.repeats_keys else self._of_all

    def add_rare(self, rows: list[Json], first_row: int) -> None:
        """rows: as they are answered. first_row: the number of the first of them."""
        if not (self._records and self._rare):
            return
        start = first_row - self._records.first_row
        sent = self._records.window(start, start + len(rows)).objects()
        for number, (row, own) in enumerate(zip(rows, sent, strict=True), first_row):
            if keys := [key for key in own if key in self._rare]:
                alone = Records([own], number)
                row |= {key: alone.cells(key)[0] for key in keys}

    def require_table(self) -> None:
        """A table has a cell for every row in every column."""
        if not (records := self._records):
            return
        cells, most = records.count * len(self.names), _MOST_CELLS_PER_VALUE
        if cells > _CELLS_OF_ANY_SPARSITY and cells > most * records.cell_count:
            raise InvalidInput(
                "too_sparse",
                f"The rows have {len(self.names):,} keys that the model has no node for, and give "
                f"under 1 in {most:,} of their {cells:,} cells. Leave out the keys that few rows "
                "have, or ask for JSON.",
                option="rows",
            )
