"""Tensors as cells, and arrays as tensors: in JSON, or in the binary extension's layout.

That layout is little-endian and row-major. A BYTES element is its length in four bytes, and then
its bytes.
"""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from app.oip.schemas import Input
from engine.errors import InvalidInput, counted, quoted

Array = npt.NDArray[Any]

_LENGTH = struct.Struct("<I")
_NUMBERS = {
    "BOOL": np.dtype("?"),
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}


def _invalid(tensor: Input, fault: str) -> InvalidInput:
    return InvalidInput(
        "invalid_tensor", f"The input {quoted(tensor.name)} {fault}.", column=tensor.name
    )


def rows_in(inputs: Sequence[Input]) -> int:
    for tensor in inputs:
        if not tensor.shape or tensor.shape[1:] not in ([], [1]):
            advice = "Send one input for each column, named after it, of shape [rows] or [rows, 1]"
            raise _invalid(tensor, f"has the shape {tensor.shape}. {advice}")
        if tensor.shape[0] != inputs[0].shape[0]:
            first = f"{quoted(inputs[0].name)} has {inputs[0].shape[0]:,}"
            raise _invalid(tensor, f"has {counted(tensor.shape[0], 'row')}, but {first}")
    return inputs[0].shape[0]


def columns_of(inputs: Sequence[Input], binary: bytes) -> dict[str, list[Any]]:
    """binary: what follows the JSON. A missing cell is None or a marker's text."""
    sizes = [tensor.parameters.binary_data_size for tensor in inputs]
    if (declared := sum(filter(None, sizes))) != len(binary):
        raise InvalidInput(
            "invalid_tensor",
            f"The inputs' `binary_data_size` add up to {declared:,}, but {len(binary):,} bytes "
            "follow the JSON, whose length is the header Inference-Header-Content-Length.",
        )
    columns, start = {}, 0
    for tensor, size in zip(inputs, sizes, strict=True):
        if tensor.name in columns:
            raise _invalid(tensor, "is given twice")
        if (size is None) == (tensor.data is None):
            raise _invalid(tensor, "needs either `data` or the parameter `binary_data_size`")
        if size is None:
            cells = _flat(tensor)
        else:
            cells = _unpacked(tensor, binary[start : (start := start + size)])
        if len(cells) != tensor.shape[0]:
            raise _invalid(tensor, f"has {counted(len(cells), 'value')} for {tensor.shape}")
        columns[tensor.name] = _as_meant(cells, tensor.datatype)
    return columns


def _flat(tensor: Input) -> list[Any]:
    assert tensor.data is not None
    if len(tensor.shape) == 1:
        return tensor.data
    return [row[0] if type(row) is list and len(row) == 1 else row for row in tensor.data]


def _unpacked(tensor: Input, content: bytes) -> list[Any]:
    if tensor.datatype == "BYTES":
        return _texts(tensor, content)
    kind = _NUMBERS[tensor.datatype]
    if len(content) != (needed := tensor.shape[0] * kind.itemsize):
        raise _invalid(tensor, f"has {len(content):,} bytes, but its shape takes {needed:,}")
    return np.frombuffer(content, kind).tolist()


def _texts(tensor: Input, content: bytes) -> list[str]:
    texts, end = [], 0
    try:
        for _ in range(tensor.shape[0]):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(content, end)[0]
            texts.append(content[start:end].decode())
    except UnicodeDecodeError:
        raise _invalid(tensor, f"has bytes that are not UTF-8 in row {len(texts) + 1:,}") from None
    except struct.error:
        end = -1
    if end != len(content):
        raise _invalid(tensor, f"does not hold {counted(tensor.shape[0], 'string')} in its bytes")
    return texts


def _as_meant(cells: list[Any], datatype: str) -> list[Any]:
    """NaN is missing. A narrow float is its shortest decimal: widened, FP32's 0.1 would lie above
    a cut at 0.1 and name no state `0.1`.
    """
    if datatype in ("FP16", "FP32"):
        narrow = _NUMBERS[datatype].type
        fractions = {x for x in cells if type(x) is float and math.isfinite(x) and x % 1}
        with np.errstate(over="ignore"):
            meant = {x: float(str(near)) for x in fractions if float(near := narrow(x)) == x}
        cells = [meant.get(cell, cell) if type(cell) is float else cell for cell in cells]
    return [cell if cell == cell else None for cell in cells]


def packed(values: Array) -> bytes:
    if values.dtype != object:
        return values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
    texts = values.ravel().tolist()
    elements = {text: _LENGTH.pack(len(own := text.encode())) + own for text in set(texts)}
    return b"".join(map(elements.__getitem__, texts))
