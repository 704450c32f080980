"""Sixteen float32 values that a kernel handles as one, in the processor's vector registers.

Numba vectorises simple loops by itself, but cannot keep a block of sums in registers, which dense
products and small factorisations need. `Lanes` values take ``+ - * /`` with each other and with
scalars. Each lane is computed alone, so a result never depends on its lane. LLVM maps them to
whatever the processor has.
"""

import math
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
            builder.load(_address(context, builder, array, values[0], values[1], ir.FloatType())),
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


def empty(*shape: int) -> np.ndarray:
    """Return an aligned float32 array to hand to a kernel, with room for a vector to overrun its end."""
    room = np.empty(math.prod(shape) + 2 * WIDTH, np.float32)
    return np.ndarray(shape, np.float32, room, -room.ctypes.data % (4 * WIDTH))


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


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(order))


@intrinsic
def load_bytes(_: Any, array: Any, index: Any) -> Any:
    """Read `WIDTH` values from a contiguous uint8 array, from a flat index on. Bounds are not checked."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], ir.VectorType(ir.IntType(8), WIDTH))
        return builder.uitofp(builder.load(address, align=1), _VECTOR)

    return (_LANES(array, types.intp), generate) if array.dtype == types.uint8 else None


@intrinsic
def store_whole(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write `WIDTH` values, without their fractions, to a contiguous array of integers that they fit."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        item = ir.VectorType(ir.IntType(array.dtype.bitwidth), WIDTH)
        whole = builder.trunc(builder.fptosi(values[2], ir.VectorType(ir.IntType(32), WIDTH)), item)
        builder.store(whole, _address(context, builder, array, values[0], values[1], item), align=1)

    return types.void(array, types.intp, _LANES), generate


@intrinsic
def floor(_: Any, value: Any) -> Any:
    """Round each lane down."""
    return _lanewise(_llvm("floor"), value)


@intrinsic
def if_greater(_: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where ``first > second``, and `otherwise` in the rest."""

    def emit(builder: Any, a: Any, b: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), *choices)

    return _lanewise(emit, first, second, then, otherwise)


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    """Return the smaller value in each lane."""
    return _lanewise(
        lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b), first, second
    )


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Add the lanes up, in a fixed order."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        summed, count = values[0], WIDTH
        while count := count // 2:
            halves = (list(range(start, start + count)) for start in (0, count))
            summed = builder.fadd(*(_shuffle(builder, summed, summed, half) for half in halves))
        return builder.extract_element(summed, ir.IntType(32)(0))

    return types.float32(_LANES), generate


@intrinsic
def transpose(_: Any, source: Any, first: Any, pitch: Any, out: Any, start: Any) -> Any:
    """Transpose `WIDTH` vectors, `pitch` apart from ``source[first]`` on, into ``out[start:]``."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        def places(kind: Any, array: Any, index: Any, step: Any) -> list[Any]:
            indices = (builder.add(index, builder.mul(step, index.type(row))) for row in range(WIDTH))
            return [_address(context, builder, kind, array, each) for each in indices]

        rows = [builder.load(place, align=4) for place in places(source, *values[:3])]
        for bit in (1, 2, 4, 8):  # trade one bit of the row's number for the same bit of the lane's
            low = [lane - bit + WIDTH if lane & bit else lane for lane in range(WIDTH)]
            high = [index + bit for index in low]
            rows = [
                _shuffle(builder, rows[row & ~bit], rows[row | bit], high if row & bit else low)
                for row in range(WIDTH)
            ]
        for row, place in zip(rows, places(out, values[3], values[4], values[4].type(WIDTH)), strict=True):
            builder.store(row, place, align=4)

    return types.void(source, types.intp, types.intp, out, types.intp), generate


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
