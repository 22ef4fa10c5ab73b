"""Reading many bytes of text in one step, for use within kernels.

Nothing is checked, so the text must be followed by `PADDING` bytes that may be read.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

WORD_BYTES = 8
PADDING = MASK_BYTES = 64

_WORD = ir.IntType(64)
_BYTES = ir.VectorType(ir.IntType(8), MASK_BYTES)
_operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), kind.as_pointer())


@_operation
def read_word(_: Any, text: Any, start: Any) -> Any:
    """The eight bytes from `start`, the first of them lowest."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _WORD), align=1)

    return types.uint64(text, types.uint64), build


@_operation
def write_word(_: Any, text: Any, start: Any, word: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, _WORD)
        builder.store(arguments[2], address, align=1)

    return types.void(text, types.uint64, types.uint64), build


@_operation
def mask_of(_: Any, text: Any, start: Any, byte: Any) -> Any:
    """Bit i says whether text[start + i] is `byte`, for `MASK_BYTES` bytes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        found = builder.load(_address(context, builder, signature, arguments, _BYTES), align=1)
        first = builder.insert_element(_BYTES(ir.Undefined), arguments[2], ir.IntType(32)(0))
        zeros = ir.VectorType(ir.IntType(32), MASK_BYTES)(None)
        same = builder.icmp_unsigned("==", found, builder.shuffle_vector(first, first, zeros))
        return builder.bitcast(same, _WORD)

    return types.uint64(text, types.uint64, types.uint8), build


@_operation
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest bit that is set. There must be one."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.uint64(types.uint64), build
