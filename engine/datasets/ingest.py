"""From a file or an Arrow table to partitions and a profile of its columns, in flat memory."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from engine.arrays import Floats
from engine.datasets import partitions
from engine.datasets.profiling.indexes import index_columns
from engine.datasets.profiling.kinds import profile
from engine.datasets.profiling.tally import Tally, forget_longest
from engine.datasets.reading import arrow
from engine.datasets.reading.cells import Cells, interpreted
from engine.datasets.reading.declarations import of_states_line
from engine.datasets.reading.input_file import MOST_STATE_CHARACTERS, InputFile, ReadingContext
from engine.datasets.reading.numbers.decimal_marks import DecimalMarks
from engine.datasets.reading.raw_table import ArrowRows, RawTable
from engine.datasets.reading.registry import FORMATS, format_of
from engine.datasets.schemas import DatasetProfile, Reading
from engine.datasets.storing_costs import StoringCosts, share_of_a_partition
from engine.errors import InvalidInput, Notice, abridged, listing
from engine.limits import Limits

PARTITION_ROWS = 131_072
PARTITION_CELLS = 5_000_000
_REMEMBERED_LABELS = 1_000_000
_KERNEL_BYTES = 2**25
"""Arrow codes fewer before a kernel could compile, which on a first start it must."""


Write = Callable[[pa.Buffer], None]


class Ingested(DatasetProfile):
    partitions: int


def ingest_file(source: InputFile, write: Write) -> Ingested:
    """Calls `write` with each partition, in order. Raises `InvalidInput` or `TooLarge`."""
    format = format_of(source)
    table = FORMATS[format].read(source)
    table.read |= {"format": format, "compression": source.compression}
    if source.states_line:
        table.declared |= of_states_line(source.states_line, table.names, source.limits.max_states)
    return _ingest(table, source, write)


def ingest_arrow(table: pa.Table, context: ReadingContext, write: Write) -> Ingested:
    """As `ingest_file` on the same table written as text."""
    return _ingest(arrow.raw_table(table, context), context, write)


def partition_rows(width: int) -> int:
    return max(min(PARTITION_ROWS, PARTITION_CELLS // width), 1)


def most_labels(width: int, limits: Limits) -> int:
    """Several labels may name one state, so more are remembered than may be states."""
    return max(min(2 * limits.max_states, _REMEMBERED_LABELS // width), 100)


def _ingest(table: RawTable, context: ReadingContext, write: Write) -> Ingested:
    options, limits = context.options, context.limits
    width = len(table.names)
    marks = DecimalMarks(table)
    most = most_labels(width, limits)
    states = {at: len(declared.states) for at, declared in table.declared.items()}
    tallies = [Tally(max(most, states.get(at, 0) + len(options.markers))) for at in range(width)]
    written = 0
    size = partition_rows(width)
    costs = StoringCosts(table, size, context.effort)
    for held in _cut(costs.charged(table.batches), size):
        costs.before_partition(held)
        large = costs.bytes_read >= _KERNEL_BYTES
        content = _serialised(
            interpreted(held, options.markers, marks, table.declared, large), tallies
        )
        forget_longest(tallies, MOST_STATE_CHARACTERS)
        costs.before_writing(content, tallies)
        write(content)
        written += 1
        del content
    if not written:
        raise InvalidInput(
            "no_rows",
            f"The file has a header ({listing(table.names, 5)}) and no rows. If it lost its line "
            "ends, send it with curl's --data-binary; if that line is data, give `header=false`.",
            option="header",
        )
    index = index_columns(table)
    profiles = [profile(table, at, tally, context, at in index) for at, tally in enumerate(tallies)]
    read = Reading(
        decimal=table.decimal or ("," if "," in marks.by_column else "."),
        missing=list(options.markers),
        fold_case=options.fold_case,
        **table.read,
    )
    warnings = [*context.warnings, *_guesses(table, marks, tallies)]
    warnings += [notice for _, notices in profiles for notice in notices]
    columns = [column for column, _ in profiles]
    return Ingested(
        rows=tallies[0].rows,
        columns=columns,
        read=read,
        warnings=abridged(warnings, "column"),
        partitions=written,
    )


def _cut(batches: Iterable[ArrowRows], size: int) -> Iterator[list[ArrowRows]]:
    """Partitions of `size` rows. Long cells or many columns end one sooner, to bound memory."""
    held: list[ArrowRows] = []
    rows, share = 0, 0.0
    for batch in batches:
        row_share = share_of_a_partition(batch) / max(batch.num_rows, 1)
        while batch.num_rows:
            held.append(batch.slice(0, size - rows))
            batch = batch.slice(held[-1].num_rows)
            rows += held[-1].num_rows
            share += held[-1].num_rows * row_share
            if rows == size or share > 1:
                yield held
                held, rows, share = [], 0, 0.0
    if held:
        yield held


def _serialised(columns: list[Cells], tallies: list[Tally]) -> pa.Buffer:
    labels: list[pa.DictionaryArray] = []
    numbers: list[Floats | None] = []
    for cells, tally in zip(columns, tallies, strict=True):
        tally.add(cells)
        labels.append(partitions.coded(cells.indices, cells.labels))
        text = tally.words and not tally.numbers
        numbers.append(None if text else cells.values.take(cells.indices))
    columns.clear()  # Frees the wide indices and the labels' values before the copy below.
    return partitions.serialise(labels, numbers)


def _guesses(table: RawTable, marks: DecimalMarks, tallies: list[Tally]) -> Iterator[Notice]:
    own = zip(table.names, tallies, strict=True)
    if len(tallies) > 1 and all(name in (t.labels or t.first_words) for name, t in own):
        yield Notice(
            "repeated_header",
            "Every column holds its own name as a value. If the header is repeated among the "
            "rows, as it is in files that were joined, remove the repeats.",
        )
    if table.unnamed:
        names = listing([table.names[at] for at in sorted(table.unnamed)])
        yield Notice(
            "unnamed_columns",
            f"Columns without a name were named {names}.",
            column=table.names[min(table.unnamed)],
        )
    commas = [name for name, mark in zip(table.names, marks.by_column, strict=True) if mark == ","]
    if commas and not table.decimal:
        yield Notice(
            "decimal_comma",
            f"A comma was read as the decimal mark in {listing(commas)}. If it is not, give "
            "`decimal=point`.",
            column=commas[0],
            option="decimal",
        )
