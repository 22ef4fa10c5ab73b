"""An inference answer. Rows come piece by piece, but each output is written whole, so they wait."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import IO

from fastapi import Response

from app.http.answers import spooled
from app.oip import tensors
from app.oip.body import JSON_LENGTH
from app.oip.schemas import Tensor
from app.oip.tensors import Array
from engine.json_text import Json, dumps

_READ_AT_ONCE = 2**19


class Output:
    """file: where its values wait, as the items of a JSON array or in the `binary` layout."""

    def __init__(self, tensor: Tensor, binary: bool, file: IO[bytes]) -> None:
        self.tensor, self.binary, self._file = tensor, binary, file
        self._shape, self.size = [0], 0

    def add(self, values: Array) -> None:
        self._shape = [self._shape[0] + len(values), *values.shape[1:]]
        if self.binary:
            self.size += self._file.write(tensors.packed(values))
        elif values.size:
            text = dumps(values.tolist() if values.dtype == object else values.ravel())
            self.size += self._file.write(b"," * bool(self.size))
            self.size += self._file.write(memoryview(text)[1:-1])

    def around_data(self) -> tuple[bytes, bytes]:
        """Its JSON, before and after the values."""
        own = {"name": self.tensor.name, "datatype": self.tensor.datatype, "shape": self._shape}
        if self.binary:
            return dumps(own | {"parameters": {"binary_data_size": self.size}}), b""
        return dumps(own)[:-1] + b',"data":[', b"]}"

    def data(self) -> Iterator[bytes]:
        self._file.seek(0)
        yield from iter(partial(self._file.read, _READ_AT_ONCE), b"")


def answer(head: Json, outputs: Sequence[Output], headers: dict[str, str]) -> Response:
    text: list[bytes | Output] = [dumps(head)[:-1], b',"outputs":[']
    for number, output in enumerate(outputs):
        before, after = output.around_data()
        text += [b"," * bool(number), before, b"" if output.binary else output, after]
    text.append(b"]}")
    binary = [output for output in outputs if output.binary]
    parts = ([own] if isinstance(own, bytes) else own.data() for own in [*text, *binary])
    if not binary:
        return spooled(chain.from_iterable(parts), 200, headers, "application/json")
    length = sum(len(own) if isinstance(own, bytes) else own.size for own in text)
    headers = headers | {JSON_LENGTH: str(length)}
    return spooled(chain.from_iterable(parts), 200, headers, "application/octet-stream")
