"""From a partition's cells as written to the labels and numbers that are stored.

The work is done on distinct labels, and on those of many columns at once: a call into Arrow
costs more than the few labels of a typical column do.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, chain, islice, pairwise, takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import CodedColumn, Flags, Floats, Ints
from engine.data.states import marked_numbers
from engine.datasets.dataset import MOST_CELLS_HASHED
from engine.datasets.reading.declarations import Declared
from engine.datasets.reading.distinct import distinct
from engine.datasets.reading.numbers.decimal_marks import DecimalMarks
from engine.datasets.reading.numbers.respelling import respelt
from engine.datasets.reading.numbers.spellings import (
    NUMBER_FORMS,
    Form,
    flags,
    forms_of,
    in_point_spelling,
    values_of,
)
from engine.datasets.reading.raw_table import ArrowRows, is_coded
from engine.datasets.schemas import Mark
from engine.threads import ordered_map

_CELLS_PER_GROUP = 2**18
_CODED_SHARE = 1 / 16
"""Of a cell's work and memory, what is left if its reader has coded it."""
_BYTES_OF_A_GROUP = 128 * _CELLS_PER_GROUP
"""At most, while it is worked on."""
_MARKS: tuple[Mark | None, ...] = (None, ".", ",")
_IS_NUMBER = np.array([np.isin(list(Form), NUMBER_FORMS[mark]) for mark in _MARKS])


class Totals(NamedTuple):
    """Of the cells of one column in one partition."""

    missing: int
    numbers: int
    codes: int
    """Numbers with a leading zero."""
    fractions: int
    low: float
    high: float


class Cells(NamedTuple):
    """One column of one partition."""

    labels: pa.StringArray
    """Distinct, in order of appearance. The next three arrays have an entry for each."""
    values: Floats
    """NaN unless the label is a number."""
    missing: Flags
    counts: Ints
    indices: CodedColumn
    """(rows,): each cell's position in `labels`."""
    totals: Totals
    thousands: tuple[str, str] | None
    """A label that lost its thousands separators, before and after."""
    unusual: tuple[str, str] | None
    """Likewise, one such as `(12.5)`."""


def interpreted(
    held: list[ArrowRows],
    markers: Sequence[str],
    marks: DecimalMarks,
    declared: Mapping[int, Declared],
    with_kernel: bool,
) -> list[Cells]:
    """Empties `held`, so that the cells as written are freed on the way.

    The labels of columns that are `declared` as text or states stay so, even if they are numbers.
    with_kernel: as for `distinct`.
    """
    group_of = partial(_ColumnGroup, markers=markers, declared=declared, with_kernel=with_kernel)
    groups = list(ordered_map(lambda run: group_of(*run), _grouped(held), _bytes_of))
    owners = [(group, at) for group in groups for at in range(len(group.indices))]

    def example(column: int, form: Form) -> str:
        group, at = owners[column]
        start = group.starts[at]
        return group.labels[start + np.argmax(group.forms[start:] == form)].as_py()

    marks.settle(np.concatenate([group.cells_by_form() for group in groups]), example)
    settled = iter(marks.by_column)
    work = [(group, list(islice(settled, len(group.indices)))) for group in groups]
    cells = ordered_map(lambda job: list(job[0].cells(job[1])), work, _bytes_of)
    return list(chain.from_iterable(cells))


def _bytes_of(group: object) -> int:
    return _BYTES_OF_A_GROUP


def _grouped(held: list[ArrowRows]) -> Iterator[tuple[list[list[pa.Array]], int]]:
    """Runs of columns, each with the position of its first. A column is a list of chunks."""
    pieces = zip(*(batch.columns for batch in held), strict=True)
    columns = [[chunk for piece in column for chunk in piece.chunks] for column in pieces]
    rows, first = sum(map(len, held)), 0
    del pieces
    held.clear()
    # Groups show in the padding of stored labels, and so in the fingerprint of a small table.
    share = _CODED_SHARE if rows * len(columns) > MOST_CELLS_HASHED else 1
    while columns:
        cells = accumulate(rows * (share if is_coded(own[0]) else 1) for own in columns)
        size = max(sum(1 for _ in takewhile(lambda total: total <= _CELLS_PER_GROUP, cells)), 1)
        run, columns[:size] = columns[:size], []
        yield run, first
        first += size


class _ColumnGroup:
    """Neighbouring columns, with their labels end to end."""

    def __init__(
        self,
        written_cells: list[list[pa.Array]],
        first: int,
        markers: Sequence[str],
        declared: Mapping[int, Declared],
        with_kernel: bool,
    ) -> None:
        found = (distinct(chunks, with_kernel) for chunks in written_cells)
        dictionaries, counts, self.indices = zip(*found, strict=True)
        written_cells.clear()
        written = pa.concat_arrays(dictionaries)
        self.labels = pc.utf8_trim_whitespace(written)
        self.starts = np.cumsum([0, *map(len, dictionaries)])
        del dictionaries
        self.forms, self._plain = forms_of(self.labels, with_kernel)
        self.forms[flags(pc.is_in(self.labels, pa.array(markers)))] = Form.MISSING
        self._markers = markers
        states = self._as_words([declared.get(first + at) for at in range(len(counts))])
        self._counts = np.concatenate(counts)
        self._trimmed = self.labels
        forms = np.where(states, Form.MISSING, self.forms)
        self.labels = respelt(self.labels, forms, self._counts, self.starts)
        self._unusual = flags(pc.not_equal(self.labels, self._trimmed))
        if self._unusual.any():
            usual = forms_of(self.labels.filter(self._unusual))
            self.forms[self._unusual], self._plain[self._unusual] = usual
        self._changed = flags(pc.not_equal(self.labels, written))

    def _as_words(self, declared: list[Declared | None]) -> Flags:
        """Which labels are of columns that hold no numbers. Each is a word, or else missing."""
        words = self._spread(np.array([bool(own and own.kind != "numbers") for own in declared]))
        if words.any():
            missing = self.forms == Form.MISSING
            if marked := marked_numbers(tuple(self._markers)):
                missing |= np.isin(values_of(self.labels, words & self._plain), list(marked))
            closed = self._spread(np.array([bool(own and own.closed) for own in declared]))
            missing &= ~closed | flags(pc.equal(self.labels, ""))
            self.forms[words] = np.where(missing[words], Form.MISSING, Form.WORD)
        return words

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
        changed = np.logical_or.reduceat(self._changed, self.starts[:-1]).tolist()
        totals = self._totals(values, missing, codes)
        for at, (start, end) in enumerate(pairwise(self.starts.tolist())):
            own, indices = labels[start:end], self.indices[at]
            kept: slice | Ints = slice(start, end)
            counts, thousands, unusual = self._counts[kept], None, None
            if changed[at]:
                thousands = self._example(grouped, labels, start, end)
                unusual = self._example(self._unusual, labels, start, end)
                merged = own.dictionary_encode()
                if len(merged.dictionary) < len(own):
                    moved = merged.indices.to_numpy()
                    own, indices = merged.dictionary, moved[indices]
                    counts = np.bincount(moved, counts).astype(np.int64)
                    kept = start + np.unique(moved, return_index=True)[1]
            by_label = values[kept], missing[kept], counts
            yield Cells(own, *by_label, indices, totals[at], thousands, unusual)

    def _example(
        self, among: Flags, labels: pa.StringArray, start: int, end: int
    ) -> tuple[str, str] | None:
        first = start + np.argmax(among[start:end])
        return (self._trimmed[first].as_py(), labels[first].as_py()) if among[first] else None

    def _totals(self, values: Floats, missing: Flags, codes: Flags) -> list[Totals]:
        starts, numeric = self.starts[:-1], ~np.isnan(values)
        kinds = missing, numeric, numeric & codes, numeric & (values != np.rint(values))
        totals = [np.add.reduceat(self._counts * kind, starts) for kind in kinds]
        totals += [np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]
        return list(map(Totals, *(total.tolist() for total in totals)))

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

    def _spread(self, by_column: CodedColumn) -> CodedColumn:
        return np.repeat(by_column, np.diff(self.starts))
