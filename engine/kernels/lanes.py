"""A value of `LANES` floats that stays in registers, for use within kernels.

numba vectorises loops, but it checks for overlap at the start of each one and keeps no sum in
registers across two. These are LLVM's own vectors, which it lowers to what any processor has.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16

_FLOAT = ir.DoubleType()
_VECTOR = ir.VectorType(_FLOAT, LANES)
_ANY_ADDRESS = 8


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
_operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    start = builder.mul(arguments[1], arguments[1].type(LANES))
    return builder.bitcast(builder.gep(array.data, [start]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, arguments: Any, *flags: str) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, arguments, fastmath=flags)


@_operation
def read(_: Any, array: Any, cell: Any) -> Any:
    """The lanes of one cell of a flat (cells, LANES) array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=_ANY_ADDRESS)

    return _lanes(array, types.uint64), build


@_operation
def write(_: Any, array: Any, cell: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], address, align=_ANY_ADDRESS)

    return types.void(array, types.uint64, _lanes), build


@_operation
def spread(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float64), build


@_operation
def plus_product(_: Any, total: Any, x: Any, y: Any) -> Any:
    """total + x · y."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", _VECTOR, [*arguments[1:], arguments[0]])

    return _lanes(_lanes, _lanes, _lanes), build


@_operation
def dot(_: Any, x: Any, y: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = [_FLOAT(-0.0), builder.fmul(*arguments)]
        return _call(builder, "vector.reduce.fadd", _FLOAT, terms, "reassoc")

    return types.float64(_lanes, _lanes), build
