"""From a partition's cells as written to the labels and numbers that are stored.

The work is done on distinct labels, and on those of many columns at once: a call into Arrow
costs more than the few labels of a typical column do.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.reading.marks import Marks
from app.datasets.reading.numbers import (
    NUMBER_FORMS,
    Form,
    flags,
    forms_of,
    in_point_spelling,
    values_of,
)
from app.datasets.schemas import Mark
from app.datasets.states import marked_numbers
from engine.arrays import Column, Flags, Floats, Ints

_LABELS_PER_GROUP = 2**17
_MARKS: tuple[Mark | None, ...] = (None, ".", ",")
_IS_NUMBER = np.array([np.isin(list(Form), NUMBER_FORMS[mark]) for mark in _MARKS])


class Cells(NamedTuple):
    """One column of one partition. The arrays have an entry for each distinct label."""

    column: pa.DictionaryArray
    counts: Ints
    values: Floats
    """NaN unless the label is a number."""
    missing: Flags
    codes: Flags
    """Digits with a leading zero."""
    thousands: tuple[str, str] | None
    """A label that lost its thousands separators, before and after."""


def tidied(columns: list[pa.DictionaryArray], markers: Sequence[str], marks: Marks) -> list[Cells]:
    """Empties `columns`, so that their memory is freed on the way."""
    groups = [_Group(group, markers) for group in _grouped(columns)]
    owners = [(group, at) for group in groups for at in range(len(group.indices))]

    def example(column: int, form: Form) -> str:
        group, at = owners[column]
        start = group.starts[at]
        return group.labels[start + np.argmax(group.forms[start:] == form)].as_py()

    marks.settle(np.concatenate([group.cells_by_form() for group in groups]), example)
    cells: list[Cells] = []
    for group in groups:
        cells += group.cells(marks.by_column[len(cells) : len(cells) + len(group.indices)])
    return cells


def _grouped(columns: list[pa.DictionaryArray]) -> Iterator[list[pa.DictionaryArray]]:
    columns.reverse()
    while columns:
        group, size = [], 0
        while columns and size < _LABELS_PER_GROUP:
            group.append(columns.pop())
            size += len(group[-1].dictionary)
        yield group


class _Group:
    """Neighbouring columns, with their labels end to end."""

    def __init__(self, columns: list[pa.DictionaryArray], markers: Sequence[str]) -> None:
        dictionaries = [column.dictionary for column in columns]
        written = pa.concat_arrays(dictionaries)
        self.indices = [column.indices for column in columns]
        self.labels = pc.utf8_trim_whitespace(written)
        self.starts = np.cumsum([0, *map(len, dictionaries)])
        self.forms, self._plain = forms_of(self.labels)
        self.forms[flags(pc.is_in(self.labels, pa.array(markers)))] = Form.MISSING
        self._markers = markers
        self._changed = flags(pc.not_equal(self.labels, written))
        self._counts = np.concatenate([_counts(indices) for indices in self.indices])

    def cells_by_form(self) -> Floats:
        slots = self._spread(np.arange(len(self.indices))) * len(Form) + self.forms
        cells = np.bincount(slots, self._counts, len(self.indices) * len(Form))
        return cells.astype(np.float64).reshape(-1, len(Form))

    def cells(self, marks: list[Mark | None]) -> Iterator[Cells]:
        mark = self._spread(np.array([_MARKS.index(mark) for mark in marks], np.int8))
        numeric = _IS_NUMBER[mark, self.forms]
        labels, grouped = self._respelt(numeric, comma=mark == _MARKS.index(","))
        values = values_of(labels, numeric)
        codes = self.forms == Form.CODE
        missing = self.forms == Form.MISSING
        missing |= np.isin(values, list(marked_numbers(tuple(self._markers)))) & ~codes
        values[missing] = np.nan
        changed = np.logical_or.reduceat(self._changed, self.starts[:-1])
        for at, indices in enumerate(self.indices):
            start, end = self.starts[at : at + 2].tolist()
            own, counts = labels[start:end], self._counts[start:end]
            kept: slice | Ints = slice(start, end)
            thousands = None
            if changed[at]:
                if grouped[kept].any():
                    first = start + np.argmax(grouped[kept])
                    thousands = self.labels[first].as_py(), labels[first].as_py()
                merged = own.dictionary_encode()
                if len(merged.dictionary) < len(own):
                    own, indices = merged.dictionary, merged.indices.take(indices)
                    counts = _counts(indices)
                    kept = start + np.unique(merged.indices.to_numpy(), return_index=True)[1]
            column = pa.DictionaryArray.from_arrays(indices, own, safe=False)
            yield Cells(column, counts, values[kept], missing[kept], codes[kept], thousands)

    def _respelt(self, numeric: Flags, comma: Flags) -> tuple[pa.StringArray, Flags]:
        """The labels with every number in its plain spelling, and which lost separators."""
        labels, grouped = self.labels, np.zeros(len(self.labels), bool)
        unusual = numeric & (~self._plain | (comma & (self.forms != Form.WHOLE)))
        unusual &= self.forms != Form.CODE
        choices: dict[Mark, Flags] = {".": unusual & ~comma, ",": unusual & comma}
        for mark, chosen in choices.items():
            if chosen.any():
                before = self.labels.filter(chosen)
                after = in_point_spelling(before, mark)
                grouped[chosen] = flags(pc.less(pc.utf8_length(after), pc.utf8_length(before)))
                labels = pc.replace_with_mask(labels, pa.array(chosen), after)
        self._changed = self._changed | unusual
        return labels, grouped

    def _spread(self, by_column: Column) -> Column:
        return np.repeat(by_column, np.diff(self.starts))


def _counts(indices: pa.Int32Array) -> Ints:
    return np.bincount(indices.to_numpy())
