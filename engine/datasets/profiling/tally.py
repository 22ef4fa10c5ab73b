"""What is remembered about a column while its partitions go by, in bounded memory."""

from collections import Counter

import numpy as np

from engine.datasets.profiling.histogram import Bins
from engine.datasets.profiling.missing_codes import Extremes
from engine.datasets.reading.cells import Cells

_EXAMPLES = 20
_SAMPLE = 30
_MOST_NUMBER_LABELS = 200
_CHARACTERS_PER_LABEL = 200


class Tally:
    def __init__(self, most_labels: int) -> None:
        self.rows = self.missing = self.numbers = self.codes = 0
        self.labels: Counter[str] | None = Counter()
        """Counts, without the missing markers. None once there are too many to be states."""
        self.first_values: set[float] = set()
        """Enough distinct numbers to tell a few from many."""
        self.first_words: dict[str, None] = {}
        self.word_cells: list[tuple[int, str]] = []
        """The row, from 1, and the label of the first cells that are words."""
        self.low, self.high = np.inf, -np.inf
        self.bins, self.extremes = Bins(), Extremes()
        self.whole = True
        self.distinct = 0
        """The sum, over partitions, of their distinct labels."""
        self.thousands: tuple[str, str] | None = None
        self.unusual: tuple[str, str] | None = None
        self._most_labels = most_labels
        self.characters = 0
        """Of `labels`."""

    @property
    def present(self) -> int:
        return self.rows - self.missing

    @property
    def words(self) -> int:
        return self.present - self.numbers

    @property
    def different(self) -> int:
        """The number of labels: exact while they are known, and else an upper bound."""
        return self.distinct if self.labels is None else len(self.labels)

    def add(self, cells: Cells) -> None:
        totals, rows = cells.totals, len(cells.indices)
        if totals.numbers:
            self.numbers += totals.numbers
            self.codes += totals.codes
            self.low, self.high = min(self.low, totals.low), max(self.high, totals.high)
            self.whole = self.whole and not totals.fractions
            numeric = ~np.isnan(cells.values)
            values, counts = cells.values[numeric], cells.counts[numeric]
            self.bins.add(values, counts, self.low, self.high)
            self.extremes.add(values, counts, totals.low, totals.high)
            if len(self.first_values) < _SAMPLE:
                self.first_values.update(values[:_SAMPLE].tolist())
        if totals.missing + totals.numbers < rows and len(self.first_words) < _SAMPLE:
            self._note_words(cells)
        self.missing += totals.missing
        self.rows += rows
        self.distinct += len(cells.missing) - int(np.count_nonzero(cells.missing))
        self.thousands = self.thousands or cells.thousands
        self.unusual = self.unusual or cells.unusual
        self._count_labels(cells)

    def _note_words(self, cells: Cells) -> None:
        def label(at: int) -> str:
            return cells.labels[at].as_py()[:100]

        words = np.isnan(cells.values) & ~cells.missing
        self.first_words |= dict.fromkeys(map(label, np.flatnonzero(words)[:_SAMPLE].tolist()))
        if self.numbers and len(self.word_cells) < _EXAMPLES:
            rows = np.flatnonzero(words[cells.indices])[: _EXAMPLES - len(self.word_cells)]
            self.word_cells += [(self.rows + r + 1, label(cells.indices[r])) for r in rows.tolist()]

    def _count_labels(self, cells: Cells) -> None:
        if self.labels is None:
            return
        size = len(cells.labels)
        measured = size > _MOST_NUMBER_LABELS and not self.codes and self.numbers > self.words
        most_characters = _CHARACTERS_PER_LABEL * self._most_labels
        too_long = cells.labels.nbytes > 5 * most_characters  # In UTF-8, with their offsets.
        if measured or size > self._most_labels or too_long:
            self.forget_labels()
            return
        found = zip(cells.labels.to_pylist(), (cells.counts * ~cells.missing).tolist(), strict=True)
        counts = {label: count for label, count in found if count}
        self.characters += sum(len(label) for label in counts if label not in self.labels)
        self.labels.update(counts)
        if len(self.labels) > self._most_labels or self.characters > most_characters:
            self.forget_labels()

    def forget_labels(self) -> None:
        self.labels, self.characters = None, 0


def forget_longest(tallies: list[Tally], most_characters: int) -> None:
    """The labels of the columns with the most text, until the others' are within the limit."""
    excess = sum(tally.characters for tally in tallies) - most_characters
    for tally in sorted(tallies, key=lambda tally: -tally.characters):
        if excess <= 0:
            return
        excess -= tally.characters
        tally.forget_labels()
