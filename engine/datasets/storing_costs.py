"""The cost of coding, profiling and writing a table's cells, whatever its format."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from engine.datasets.profiling.tally import Tally
from engine.datasets.reading.effort import Effort
from engine.datasets.reading.input_file import BYTES_PER_STATE
from engine.datasets.reading.raw_table import ArrowRows, RawTable, bytes_as_strings
from engine.limits import MIB

_PARTITION_BYTES = 160 * MIB
_PARTITION_LONG_TEXT = 32 * MIB
_PARTITION_CHUNKS = 59_000
"""A column of a batch takes kilobytes, which in a wide table is more than its cells do."""
_SHORT_CELL = 32
_BYTES_PER_COLUMN = 8000
_BYTES_IN_FLIGHT = 100 * MIB
"""What the reader has read ahead, and what Arrow has freed and not given back."""
_SECONDS_PER_COLUMN = 2e-4


def share_of_a_partition(batch: ArrowRows) -> float:
    """By its bytes. Long text fills one sooner, because a column is copied as it is coded."""
    sizes = bytes_as_strings(batch)
    long_text = sum(max(size - _SHORT_CELL * len(batch), 0) for size in sizes)
    shares = sum(sizes) / _PARTITION_BYTES, long_text / _PARTITION_LONG_TEXT
    return max(*shares, len(sizes) / _PARTITION_CHUNKS)


class StoringCosts:
    """partition_rows: the most that one has."""

    def __init__(self, table: RawTable, partition_rows: int, effort: Effort) -> None:
        self._rows, self._width = table.expected_rows, len(table.names)
        self._partition_rows, self._effort = partition_rows, effort
        self._labels = 0
        self.bytes_read = 0.0
        """Of the cells in the partitions so far, as strings."""
        self._in_flight = self._needed = 0.0

    def charged(self, batches: Iterable[ArrowRows]) -> Iterator[ArrowRows]:
        """The first is a sample, by which the whole is afforded before anything is written."""
        self._effort.hold(self._width * _BYTES_PER_COLUMN)
        self._effort.spend_once(self._width * _SECONDS_PER_COLUMN)
        for number, batch in enumerate(batches):
            rows, size = max(len(batch), 1), sum(bytes_as_strings(batch))
            seconds = self._seconds(rows, size)
            if not number:
                self._effort.announce(seconds * self._rows / rows)
                held = min(self._rows, self._partition_rows)
                held /= max(share_of_a_partition(batch) * held / rows, 1)
                self._in_flight = min(3 * size * self._rows / rows, _BYTES_IN_FLIGHT)
                self._need(held, size * held / rows)
            self._effort.spend(seconds + self._width * 1e-5)
            yield batch

    def before_partition(self, held: list[ArrowRows]) -> None:
        size = sum(sum(bytes_as_strings(batch)) for batch in held)
        self.bytes_read += size
        self._need(sum(map(len, held)), size)

    def before_writing(self, content: pa.Buffer, tallies: list[Tally]) -> None:
        self._effort.store(content.size)
        labels = sum(len(tally.labels or ()) for tally in tallies)
        characters = sum(tally.characters for tally in tallies)
        self._effort.spend_once(max(labels - self._labels, 0) * 8e-6)
        self._labels = max(labels, self._labels)
        self._effort.need_for_storing(self._in_flight + labels * BYTES_PER_STATE + characters * 4)

    def _seconds(self, rows: int, size: float) -> float:
        """A wide table's partitions are short, and each has work for every column."""
        partitions = rows / self._partition_rows
        return size * 4e-9 + partitions * self._width * _SECONDS_PER_COLUMN

    def _need(self, rows: float, size: float) -> None:
        """With a tenth to spare, so that no later partition has to ask for more."""
        memory = 3.5 * size + 16 * rows * self._width + self._in_flight
        if memory > self._needed:
            self._needed = 1.1 * memory
            self._effort.need_for_storing(self._needed)
