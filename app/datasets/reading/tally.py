"""What is remembered about a column while its partitions go by, in bounded memory."""

from collections import Counter

import numpy as np

from app.datasets.reading.cells import Cells
from engine.arrays import Flags

_EXAMPLES = 5
_SAMPLE = 30
_MOST_NUMBER_LABELS = 200
_MOST_LABEL_BYTES = 2**22


class Tally:
    def __init__(self, most_labels: int) -> None:
        self.rows = self.missing = self.numbers = self.codes = 0
        self.labels: Counter[str] | None = Counter()
        """Cells by label, without the missing ones. None once there are too many to be states."""
        self.first_values: set[float] = set()
        """Enough distinct numbers to tell a few from many."""
        self.first_words: dict[str, None] = {}
        self.word_cells: list[tuple[int, str]] = []
        """The row, from 1, and the label of the first cells that are words."""
        self.low, self.high = np.inf, -np.inf
        self.whole = True
        self.distinct = 0
        """The sum, over partitions, of their distinct labels."""
        self.thousands: tuple[str, str] | None = None
        self._most_labels = most_labels

    @property
    def present(self) -> int:
        return self.rows - self.missing

    @property
    def words(self) -> int:
        return self.present - self.numbers

    def add(self, cells: Cells) -> None:
        numeric = ~np.isnan(cells.values)
        words = ~(numeric | cells.missing)
        values = cells.values[numeric]
        if len(values):
            self.numbers += int(cells.counts[numeric].sum())
            self.codes += int(cells.counts[cells.codes & numeric].sum())
            self.low, self.high = min(self.low, values.min()), max(self.high, values.max())
            self.whole = self.whole and bool((values == np.rint(values)).all())
            if len(self.first_values) < _SAMPLE:
                self.first_values.update(values[: 4 * _SAMPLE].tolist())
        if len(self.first_words) < _SAMPLE and words.any():
            self._note_words(cells, words)
        self.missing += int(cells.counts[cells.missing].sum())
        self.rows += len(cells.column)
        self.distinct += len(cells.missing) - int(np.count_nonzero(cells.missing))
        self.thousands = self.thousands or cells.thousands
        self._count_labels(cells, len(values))

    def _note_words(self, cells: Cells, words: Flags) -> None:
        labels = cells.column.dictionary
        positions = np.flatnonzero(words)[:_SAMPLE].tolist()
        self.first_words |= {labels[at].as_py()[:100]: None for at in positions}
        if self.numbers and len(self.word_cells) < _EXAMPLES:
            indices = cells.column.indices.to_numpy()
            for row in np.flatnonzero(words[indices])[: _EXAMPLES - len(self.word_cells)].tolist():
                self.word_cells.append((self.rows + row + 1, labels[indices[row]].as_py()[:100]))

    def _count_labels(self, cells: Cells, numbers: int) -> None:
        if self.labels is None:
            return
        labels = cells.column.dictionary
        measured = numbers > _MOST_NUMBER_LABELS and not self.codes and self.numbers > self.words
        if measured or len(labels) > 2 * self._most_labels or labels.nbytes > _MOST_LABEL_BYTES:
            self.labels = None
            return
        found = zip(labels.to_pylist(), cells.counts.tolist(), cells.missing.tolist(), strict=True)
        self.labels.update({label: count for label, count, missing in found if not missing})
        if len(self.labels) > 2 * self._most_labels or (
            sum(map(len, self.labels)) > _MOST_LABEL_BYTES
        ):
            self.labels = None
