"""Sixteen float32 values that a kernel handles as one, in the processor's vector registers.

Numba vectorises simple loops by itself, but cannot keep a block of sums in registers, which dense
products and small factorisations need. `Lanes` values take ``+ - * /`` with each other and with
scalars. Each lane is computed alone, so a result never depends on its lane. LLVM maps them to
whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from rgbtfuse.core.kernels import subkernel

WIDTH = 16
Lanes = Any
intrinsic: Any = extending.intrinsic  # its own annotations count the typing context as an argument

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, item: Any = _VECTOR) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index], inbounds=True), item.as_pointer())


def _holds_lanes(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read `WIDTH` values from a contiguous float32 array, from a flat index on. Bounds are not checked."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return (_LANES(array, types.intp), generate) if _holds_lanes(array) else None


@intrinsic
def load_one(_: Any, array: Any, index: Any) -> Any:
    """Read one value, as `load` does, into every lane."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _vector(
            context,
            builder,
            builder.load(_address(context, builder, array, *values, ir.FloatType())),
            array.dtype,
        )

    return (_LANES(array, types.intp), generate) if _holds_lanes(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write `WIDTH` values where `load` would read them."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return (types.void(array, types.intp, _LANES), generate) if _holds_lanes(array) else None


@subkernel
def aligned_empty(count: int) -> np.ndarray:
    """Return float32 working space in which no `load` at a multiple of `WIDTH` straddles two cache lines."""
    spare = np.empty(count + WIDTH, np.float32)
    start = -np.intp(spare.ctypes.data) // 4 % WIDTH
    return spare[start : start + count]


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return emit(builder, *(_vector(context, builder, *pair) for pair in zip(values, kinds, strict=True)))

    return _LANES(*kinds), generate


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(values))
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32"), values
        )

    return emit


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """Return a scalar in every lane."""
    return _lanewise(lambda _, value: value, scalar)


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    """Return the square roots."""
    return _lanewise(_llvm("sqrt"), value)


@intrinsic
def copysign(_: Any, size: Any, sign: Any) -> Any:
    """Return the sizes of the first argument with the signs of the second."""
    return _lanewise(_llvm("copysign"), size, sign)


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    """Return the larger value in each lane."""
    return _lanewise(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), first, second
    )


def _define(instruction: str, *symbols: Any) -> None:
    def emit(builder: Any, first: Any, second: Any) -> Any:
        return getattr(builder, instruction)(first, second, flags=("contract",))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lanewise(emit, *signature.args)[1](context, builder, signature, values)

    for symbol in symbols:
        type_callable(symbol)(lambda _: lambda first, second: _LANES if _LANES in (first, second) else None)
        for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
            lower_builtin(symbol, *kinds)(generate)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)
