"""Tensors as cells, and arrays as tensors: in JSON, or in the binary extension's layout.

That layout is little-endian and row-major. A BYTES element is its length in four bytes, and then
its bytes.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from app.oip.body import Stretch
from app.oip.columns import Column, NumberColumn, PackedColumn
from app.oip.schemas import Input
from engine.arrays import Floats
from engine.cost import Cost, afford
from engine.errors import InvalidInput, counted, quoted
from engine.json_pieces import LongArray

Array = npt.NDArray[Any]

_BYTES_AT_ONCE = 2**18
_SECONDS_FOR_A_COLUMN = 5e-5
_LENGTH = struct.Struct("<I")
_NARROW = "FP16", "FP32"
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


def columns_of(inputs: Sequence[Input], binary: Stretch) -> dict[str, Column]:
    """binary: what follows the JSON. A missing cell is None or a marker's text."""
    sizes = [tensor.parameters.binary_data_size for tensor in inputs]
    if (declared := sum(filter(None, sizes))) != binary.size:
        raise InvalidInput(
            "invalid_tensor",
            f"The inputs' `binary_data_size` add up to {declared:,}, but {binary.size:,} bytes "
            "follow the JSON, whose length is the header Inference-Header-Content-Length.",
        )
    afford(_cost_of_reading(inputs), "Send the rows in several requests.")
    columns: dict[str, Column] = {}
    start = held = 0
    for tensor, size in zip(inputs, sizes, strict=True):
        if tensor.name in columns:
            raise _invalid(tensor, "is given twice")
        if (size is None) == (tensor.data is None):
            raise _invalid(tensor, "needs either `data` or the parameter `binary_data_size`")
        if size is None:
            column = _from_json(tensor, held)
        else:
            column = _from_binary(tensor, binary.part(start, size))
            start += size
        columns[tensor.name] = column
        held += column.held_bytes
    return columns


def _cost_of_reading(inputs: Sequence[Input]) -> Cost:
    """By the bytes that were sent, since a shape may claim more."""
    cost = Cost(_SECONDS_FOR_A_COLUMN * len(inputs))
    for tensor in inputs:
        data: object = tensor.data
        if isinstance(data, LongArray):
            cells = min(tensor.shape[0], data.size // 2)
            cost += Cost(2e-7 * cells + 1e-8 * data.size, 4 * cells + data.size)
        elif size := tensor.parameters.binary_data_size:
            cells = min(tensor.shape[0], size)
            texts = min(cells, size // _LENGTH.size) * (tensor.datatype == "BYTES")
            cost += Cost(2e-7 * cells + 3e-7 * texts + 1e-9 * size, size + 4 * texts)
    return cost


def _from_json(tensor: Input, held: int) -> Column:
    def meant(cells: list[Any]) -> list[Any]:
        if len(tensor.shape) > 1:
            cells = [row[0] if type(row) is list and len(row) == 1 else row for row in cells]
        return _as_meant(cells, tensor.datatype)

    data: Any = tensor.data
    column, rows = PackedColumn(), tensor.shape[0]
    for cells in data.pieces(held) if isinstance(data, LongArray) else [data]:
        if len(column) > rows:
            raise _invalid(tensor, f"has more than {counted(rows, 'value')} for {tensor.shape}")
        column.extend(meant(cells))
    if len(column) != rows:
        raise _invalid(tensor, f"has {counted(len(column), 'value')} for {tensor.shape}")
    return column


def _from_binary(tensor: Input, content: Stretch) -> Column:
    if tensor.datatype == "BYTES":
        column = PackedColumn()
        for texts in _texts(tensor, content):
            column.extend(texts)
        return column
    kind = _NUMBERS[tensor.datatype]
    if content.size != (needed := tensor.shape[0] * kind.itemsize):
        raise _invalid(tensor, f"has {content.size:,} bytes, but its shape takes {needed:,}")
    numbers = np.frombuffer(content.read(0, needed), kind)
    return NumberColumn(numbers, _numbers_as_meant)


def _texts(tensor: Input, content: Stretch) -> Iterator[list[str]]:
    """Some at a time."""
    rows, done, start, wanted = tensor.shape[0], 0, 0, _BYTES_AT_ONCE
    while done < rows and start + _LENGTH.size <= content.size:
        piece, texts, end = content.read(start, wanted), [], 0
        last_length = len(piece) - _LENGTH.size
        try:
            for _ in range(rows - done):
                if end > last_length:
                    break
                text = end + _LENGTH.size
                if (stop := text + _LENGTH.unpack_from(piece, end)[0]) > len(piece):
                    break
                texts.append(piece[text:stop].decode())
                end = stop
        except UnicodeDecodeError:
            row = done + len(texts) + 1
            raise _invalid(tensor, f"has bytes that are not UTF-8 in row {row:,}") from None
        done, start, wanted = done + len(texts), start + end, _BYTES_AT_ONCE
        if not texts:  # One string is longer than a piece.
            if start + (wanted := stop) > content.size:
                break
            afford(Cost(memory=7 * wanted), "Send shorter strings.")
        yield texts
    if done < rows or start != content.size:
        raise _invalid(tensor, f"does not hold {counted(rows, 'string')} in its bytes")


def _as_meant(cells: list[Any], datatype: str) -> list[Any]:
    """NaN is missing."""
    if datatype in _NARROW and (places := [at for at, x in enumerate(cells) if type(x) is float]):
        found = np.fromiter(cells, object, len(cells))
        found[places] = _shortest(found[places].astype(np.float64), _NUMBERS[datatype])
        cells = found.tolist()
    return [cell if cell == cell else None for cell in cells]


def _numbers_as_meant(numbers: Array) -> list[Any]:
    if numbers.dtype.kind != "f":
        return numbers.tolist()
    if numbers.itemsize < 8:
        with np.errstate(invalid="ignore"):
            numbers = _shortest(numbers.astype(np.float64), numbers.dtype)
    return np.where(np.isnan(numbers), None, numbers).tolist()  # type: ignore[call-overload]


def _shortest(numbers: Floats, kind: np.dtype[Any]) -> Floats:
    """Each fraction that the narrow kind holds, as its shortest decimal.

    Widened, FP32's 0.1 would lie above a cut at 0.1 and name no state `0.1`.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = numbers.astype(kind)
        fractions = (narrow == numbers) & (numbers != np.trunc(numbers))
    if kind.itemsize == 2:  # Arrow would write it as the wider float, but there are few.
        distinct, positions = np.unique(narrow[fractions], return_inverse=True)
        decimals = distinct.astype(str).astype(np.float64)[positions]
    else:
        decimals = pa.array(narrow[fractions]).cast(pa.string()).cast(pa.float64()).to_numpy()
    found = numbers.copy()
    found[fractions] = decimals
    return found


def packed(values: Array) -> bytes:
    if values.dtype != object:
        return values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
    texts = values.ravel().tolist()
    elements = {text: _LENGTH.pack(len(own := text.encode())) + own for text in set(texts)}
    return b"".join(map(elements.__getitem__, texts))
