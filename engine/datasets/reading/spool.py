"""Arrow tables that are set aside on disk until the reader can go on with them."""

import io
from typing import IO, NamedTuple

import pyarrow as pa

from engine.datasets.reading.input_file import InputFile


class Spooled(NamedTuple):
    file: IO[bytes]
    start: int
    size: int

    def table(self) -> pa.Table:
        self.file.seek(self.start)
        return pa.ipc.open_stream(self.file.read(self.size)).read_all()


def spooled(table: pa.Table, source: InputFile) -> Spooled:
    """Behind whatever the scratch file holds already."""
    start = (scratch := source.scratch).seek(0, io.SEEK_END)
    source.effort.spend(table.num_columns * 1e-5 + table.get_total_buffer_size() * 4e-9)
    with pa.ipc.new_stream(scratch, table.schema) as writer:
        writer.write_table(table)
    return Spooled(scratch, start, scratch.tell() - start)
