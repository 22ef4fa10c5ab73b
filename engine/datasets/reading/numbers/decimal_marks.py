"""Which decimal mark each column has. A column's own numbers decide, and then its neighbours'."""

from collections.abc import Callable

import numpy as np

from engine.arrays import Floats
from engine.datasets.reading.numbers.spellings import Form
from engine.datasets.reading.raw_table import RawTable
from engine.datasets.schemas import Mark
from engine.errors import InvalidInput, quoted


class DecimalMarks:
    """A column keeps the mark that it was first given, so all its partitions agree."""

    def __init__(self, table: RawTable) -> None:
        self._table = table
        self._shown: set[Mark] = set()
        self.by_column: list[Mark | None] = [None] * len(table.names)

    def settle(self, cells: Floats, example: Callable[[int, Form], str]) -> None:
        """`cells` is (columns, forms): how many cells of one partition have each form."""
        numbers = cells[:, Form.WHOLE : Form.LIST].sum(axis=1)
        numeric = (numbers > cells[:, Form.WORD]) & (cells[:, Form.LIST] <= numbers / 100)
        unsure = []
        for column in np.flatnonzero(numeric).tolist():
            if self.by_column[column]:
                continue
            counts = cells[column].tolist()
            if self._table.decimal:
                self.by_column[column] = self._table.decimal
            elif counts[Form.POINT] or counts[Form.COMMA]:
                mark: Mark = "." if counts[Form.POINT] >= counts[Form.COMMA] else ","
                self.by_column[column] = mark
                self._shown.add(mark)
            elif counts[Form.COMMA_OR_THOUSANDS]:
                unsure.append((column, Form.COMMA_OR_THOUSANDS))
            elif counts[Form.POINT_OR_THOUSANDS]:
                unsure.append((column, Form.POINT_OR_THOUSANDS))
        for column, form in unsure:
            self.by_column[column] = self._of_neighbours(form)
            if not self.by_column[column]:
                raise _ambiguous(self._table.names[column], example(column, form))

    def _of_neighbours(self, form: Form) -> Mark | None:
        if len(self._shown) == 1:
            return next(iter(self._shown))
        # Semicolons are how spreadsheets write CSV where a point separates thousands.
        european = self._shown or self._table.read.get("delimiter") == ";"
        return "." if form == Form.POINT_OR_THOUSANDS and not european else None


def _ambiguous(name: str, label: str) -> InvalidInput:
    mark, other = ("comma", "point") if "," in label else ("point", "comma")
    whole = label.replace(",", "").replace(".", "")
    return InvalidInput(
        "ambiguous_number",
        f"Column {quoted(name)} holds {quoted(label)}, and nothing in the file shows whether its "
        f"{mark} is a decimal mark or separates thousands. Give `decimal={mark}` to read "
        f"{label.replace(',', '.')}, or `decimal={other}` to read {whole}.",
        column=name,
        option="decimal",
    )
