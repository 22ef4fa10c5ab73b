"""Compile the kernels that read tables, so that no large upload waits for them."""

import io

import pyarrow as pa

from engine.datasets.reading.distinct import KERNEL_ROWS, distinct
from engine.datasets.reading.numbers.spellings import are_plain
from engine.datasets.reading.text.block_parsers import parsed_by_kernel
from engine.datasets.reading.text_block import TextBlock


def warm() -> None:
    text = b"".join(b"a,%d\n" % row for row in range(KERNEL_ROWS))
    block = TextBlock.if_ascii(io.BytesIO(text), len(text), 1, with_kernel=True)
    assert block is not None
    table = parsed_by_kernel(block, ",", 2)
    assert table is not None
    for column in table.columns:
        distinct(column.chunks, with_kernel=True)
    are_plain(pa.array(["1"]), with_kernel=True)
