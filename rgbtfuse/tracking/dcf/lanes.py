"""The operations on `core.lanes` values that feature maps need beyond arithmetic, and aligned memory."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rgbtfuse.core.lanes import _LANES, _VECTOR, WIDTH, _address, _lanewise, _llvm


def empty(*shape: int) -> np.ndarray:
    """Return a new float32 array that starts on a cache line, with room for a vector to overrun its end."""
    room = np.empty(math.prod(shape) + 2 * WIDTH, np.float32)
    return np.ndarray(shape, np.float32, room, -room.ctypes.data % (4 * WIDTH))


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(order))


@intrinsic
def load_bytes(_: Any, array: Any, index: Any) -> Any:
    """Read `WIDTH` values from a contiguous uint8 array, from a flat index on. Bounds are not checked."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values, ir.VectorType(ir.IntType(8), WIDTH))
        return builder.uitofp(builder.load(address, align=1), _VECTOR)

    return (_LANES(array, types.intp), generate) if array.dtype == types.uint8 else None


@intrinsic
def store_whole(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write `WIDTH` values, without their fractions, to a contiguous array of integers that they fit."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        item = ir.VectorType(ir.IntType(array.dtype.bitwidth), WIDTH)
        whole = builder.trunc(builder.fptosi(values[2], ir.VectorType(ir.IntType(32), WIDTH)), item)
        builder.store(whole, _address(context, builder, array, *values[:2], item), align=1)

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
    """Write the columns of `WIDTH` vectors, `pitch` apart from ``source[first]``, in a row from ``out[start]``."""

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
        for row, place in zip(rows, places(out, *values[3:], values[4].type(WIDTH)), strict=True):
            builder.store(row, place, align=4)

    return types.void(source, types.intp, types.intp, out, types.intp), generate
