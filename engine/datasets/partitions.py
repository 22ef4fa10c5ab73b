"""A dataset at rest: partitions of rows, each an uncompressed Arrow IPC file.

Format 1: column `labels/i` holds the cells of the table's column i as trimmed text, coded
against the partition's own dictionary, with no nulls (an empty cell is ""). A column that holds
numbers may add `numbers/i`, float64 with NaN where the cell is missing or not a number.

Arrow rather than Parquet because a fit maps the file and counts codes where they lie; decoding
Parquet would take longer than the fit.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from engine.arrays import CodedColumn, Floats, Ints

FORMAT = 1


def serialise(labels: Sequence[pa.DictionaryArray], numbers: Sequence[Floats | None]) -> pa.Buffer:
    """One partition. Every label in a dictionary must occur in the partition's rows."""
    columns = {f"labels/{at}": _narrowed(column) for at, column in enumerate(labels)}
    columns |= {f"numbers/{at}": pa.array(n) for at, n in enumerate(numbers) if n is not None}
    batch = pa.record_batch(columns, metadata={"dagfit_format": str(FORMAT)})
    # Measured first, because a growing buffer would need up to three times the memory.
    _write(batch, size := pa.MockOutputStream())
    content = pa.allocate_buffer(size.size())
    _write(batch, pa.FixedSizeBufferWriter(content))
    return content


def coded(indices: CodedColumn, labels: pa.StringArray) -> pa.DictionaryArray:
    """A column whose indices have the narrowest integer type."""
    narrow = indices.astype(index_type(len(labels)), copy=False)
    return pa.DictionaryArray.from_arrays(pa.array(narrow), labels, safe=False)


def index_type(labels: int) -> str:
    """The narrowest for so many labels."""
    return "int8" if labels < 2**7 else "int16" if labels < 2**15 else "int32"


def _narrowed(column: pa.DictionaryArray) -> pa.DictionaryArray:
    if column.type.bit_width == 8:
        return column
    return coded(column.indices.to_numpy(), column.dictionary)


def _write(batch: pa.RecordBatch, sink: pa.NativeFile) -> None:
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)


class Partition:
    def __init__(self, content: pa.Buffer) -> None:
        self._batch = pa.ipc.open_file(content).get_batch(0)
        self._schema = self._batch.schema
        self.rows: int = self._batch.num_rows

    def labels(self, column: int) -> pa.StringArray:
        """The distinct labels of a column in this partition."""
        return self._batch.column(column).dictionary

    def indices(self, column: int) -> CodedColumn:
        """(rows,): each cell's position in `labels`, in the narrowest integer type."""
        return self._batch.column(column).indices.to_numpy()

    def lengths(self, column: int, rows: slice) -> Ints:
        """The bytes of those cells, without reading them."""
        offsets = np.frombuffer(self.labels(column).buffers()[1], np.int32)
        indices = self.indices(column)[rows].astype(np.int64)
        return (offsets[indices + 1] - offsets[indices]).astype(np.int64)

    def numbers(self, column: int) -> Floats | None:
        at = self._schema.get_field_index(f"numbers/{column}")
        return None if at < 0 else np.asarray(self._batch.column(at).to_numpy(), np.float64)
