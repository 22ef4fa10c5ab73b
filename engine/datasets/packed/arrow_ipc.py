"""A user's Arrow IPC stream or file, which is measured before any of it is decompressed.

Arrow's reader allocates whatever a buffer declares, and does not tell that beforehand. So the few
fields that hold sizes are read here, from the FlatBuffers of `Message.fbs` and `File.fbs`.
"""

import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import pyarrow as pa

from engine.cost import Cost, afford
from engine.datasets.packed.growth import FEWER_ROWS, too_many_rows
from engine.datasets.reading.arrow import DAMAGE
from engine.errors import InvalidInput, Refusal, TooLarge
from engine.limits import Limits

_FILE_START, _STREAM_START = b"ARROW1", b"\xff\xff\xff\xff"
_OLD_COMPRESSION = b"ARROW:experimental_compression"

# The fields' positions in their tables.
_FOOTER_DICTIONARIES, _FOOTER_BATCHES = 2, 3
_MESSAGE_HEADER, _DICTIONARY_DATA = 2, 1
_BATCH_NODES, _BATCH_BUFFERS, _BATCH_COMPRESSION = 1, 2, 3

_LEAST_BYTES_OF_A_JSON_CELL = 2
"""`1,`. Arrow's may take none, as in a column of nulls, yet are as much work."""
_SECONDS_FOR_A_BYTE, _SECONDS_FOR_AN_ARRAY, _BYTES_OF_AN_ARRAY = 5e-9, 2e-5, 1000
_MESSAGES_BETWEEN_CHECKS = 1000


def is_arrow(start: bytes) -> bool:
    """No JSON starts as either form does, in any encoding."""
    return start.startswith((_FILE_START, _STREAM_START))


def read_table(file: BinaryIO, size: int, limits: Limits) -> pa.Table:
    """Every offset, index and text in it is valid."""
    afford(Cost(_SECONDS_FOR_A_BYTE * size, size), FEWER_ROWS)
    content = pa.py_buffer(file.read(size))
    is_file = content[: len(_FILE_START)].to_pybytes() == _FILE_START
    try:
        _require_small(_of_file(content) if is_file else _of_stream(content), size, limits)
        reader = pa.ipc.open_file(content) if is_file else pa.ipc.open_stream(content)
        if (count := len(reader.schema.names)) > limits.max_columns:
            message = f"There are {count:,} columns; the limit here is {limits.max_columns:,} "
            raise TooLarge("too_many_columns", message + "(max_columns).", option="max_columns")
        table = reader.read_all()
        if table.num_rows > limits.max_request_rows:
            raise too_many_rows(f"{table.num_rows:,}", limits.max_request_rows)
        table.validate(full=True)
    except (MemoryError, Refusal):
        raise
    except (*DAMAGE, EOFError, struct.error) as error:
        raise _invalid(str(error).partition("\n")[0][:300].rstrip(".")) from None
    return table


def _invalid(cause: str) -> InvalidInput:
    return InvalidInput("invalid_arrow", f"The body is no valid Arrow IPC stream or file: {cause}.")


def _of_stream(content: pa.Buffer) -> Iterator[pa.Message]:
    source = pa.BufferReader(content)
    yield from pa.ipc.MessageReader.open_stream(source)
    if source.tell() < content.size:  # Arrow would pass over them, though they may be more rows.
        raise _invalid(f"{content.size - source.tell():,} bytes follow the end of the stream")


def _of_file(content: pa.Buffer) -> Iterator[pa.Message]:
    pa.ipc.open_file(content)  # It checks the footer.
    end = content.size - len(_FILE_START) - 4
    footer = _Table.root(content[end - struct.unpack_from("<i", content, end)[0] : end])
    for field in _FOOTER_DICTIONARIES, _FOOTER_BATCHES:
        for offset, _, _ in footer.structs(field, "<qi4xq"):
            yield pa.ipc.read_message(content.slice(offset))


def _require_small(messages: Iterator[pa.Message], size: int, limits: Limits) -> None:
    """What the buffers hold counts against the limit of a body, and so do the cells."""
    most, unpacked, cells, arrays = limits.max_json_bytes, 0, 0, 0

    def afford_them() -> None:
        seconds = _SECONDS_FOR_A_BYTE * unpacked + _SECONDS_FOR_AN_ARRAY * arrays
        memory = size + unpacked + 4 * cells + _BYTES_OF_AN_ARRAY * arrays
        afford(Cost(seconds, memory), FEWER_ROWS)

    for number, message in enumerate(messages, 1):
        if message.type in ("record batch", "dictionary"):
            batch = _Table.root(message.metadata).table(_MESSAGE_HEADER)
            batch = batch.table(_DICTIONARY_DATA) if message.type == "dictionary" else batch
            lengths = [abs(length) for length, _ in batch.structs(_BATCH_NODES, "<qq")]
            cells, arrays = cells + sum(lengths), arrays + len(lengths)
            unpacked += sum(_buffer_sizes(batch, message))
        arrays += 1
        if unpacked > most:
            raise too_large(f"Decompressed, the body is over {most:,} bytes")
        if cells > (most_cells := most // _LEAST_BYTES_OF_A_JSON_CELL):
            raise too_large(f"The body has over {most_cells:,} cells")
        if number % _MESSAGES_BETWEEN_CHECKS == 0:
            afford_them()
    afford_them()


def too_large(what: str) -> TooLarge:
    message = f"{what} (max_json_bytes). {FEWER_ROWS}"
    return TooLarge("body_too_large", message, option="max_json_bytes")


def _buffer_sizes(batch: "_Table", message: pa.Message) -> Iterator[int]:
    """A compressed buffer starts with its true size, or with −1 if it was left as it is."""
    compressed = batch.has(_BATCH_COMPRESSION) or _OLD_COMPRESSION in message.metadata.to_pybytes()
    body = message.body or b""
    for offset, size in batch.structs(_BATCH_BUFFERS, "<qq"):
        declared = struct.unpack_from("<q", body, offset)[0] if compressed and size else 0
        yield max(size, declared, 0)


class _Table(NamedTuple):
    """One of FlatBuffers', which starts `at` a place in the `content`."""

    content: pa.Buffer
    at: int

    @classmethod
    def root(cls, content: pa.Buffer) -> "_Table":
        return cls(content, cls(content, 0)._number("<I", 0))

    def has(self, field: int) -> bool:
        return self._offset(field) > 0

    def table(self, field: int) -> "_Table":
        if not self.has(field):
            raise _invalid("a message has no content")
        return _Table(self.content, self._target(field))

    def structs(self, field: int, layout: str) -> Iterator[tuple[int, ...]]:
        if not self.has(field):
            return iter(())
        start = self._target(field) + 4
        size = self._number("<I", start - 4) * struct.calcsize(layout)
        return struct.iter_unpack(layout, self.content.slice(start, size))

    def _offset(self, field: int) -> int:
        fields, place = self.at - self._number("<i", self.at), 4 + 2 * field
        return self._number("<H", fields + place) if place < self._number("<H", fields) else 0

    def _target(self, field: int) -> int:
        place = self.at + self._offset(field)
        return place + self._number("<I", place)

    def _number(self, layout: str, at: int) -> int:
        return int(struct.unpack_from(layout, self.content, at)[0])
