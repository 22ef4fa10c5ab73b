"""Compile the kernels that read tables, so that no large upload waits for them."""

import pyarrow as pa

from engine.datasets.reading.distinct import KERNEL_ROWS, distinct
from engine.datasets.reading.input_file import TextBlock
from engine.datasets.reading.numbers.spellings import are_plain
from engine.datasets.reading.text.block_parsers import parsed_by_kernel


def warm() -> None:
    text = b"".join(b"a,%d\n" % row for row in range(KERNEL_ROWS))
    table = parsed_by_kernel(TextBlock(text, 1, KERNEL_ROWS), ",", 2)
    assert table is not None
    for column in table.columns:
        distinct(column.chunks, with_kernel=True)
    are_plain(pa.array(["1"]), with_kernel=True)
