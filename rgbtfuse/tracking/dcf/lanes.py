"""Short float32 vectors for kernels.

Numba vectorises only long inner loops, and feature maps want a few channels held in registers. Inside a
kernel, `load` gives a value that adds, subtracts and multiplies lane by lane, with another or with a number.
LLVM maps it to whatever vector registers the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16


class _Vector(types.Type):
    def __init__(self, count: int) -> None:
        super().__init__(f"float32x{count}")
        self.count = count


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.count))


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: _Vector) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    item = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(item, context.get_value_type(vector).as_pointer())


def _shuffle(builder: Any, value: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: _Vector) -> Any:
    if kind == vector:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(context.get_value_type(vector)(None), number, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * vector.count)


def _loader(vector: _Vector) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, index: Any) -> Any:
        """Read consecutive float32 values, from ``array[index]`` on. Bounds are not checked."""

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, signature, values, vector), align=4)

        return (vector(array, index), generate) if array.dtype == types.float32 else None

    return load


load = _loader(_Vector(LANES))
load_four = _loader(_Vector(4))


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector, from ``array[index]`` on. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=4)

    return (types.void(array, index, vector), generate) if array.dtype == types.float32 else None


@intrinsic
def zeros(typing: Any) -> Any:
    """Return `LANES` zeros."""
    vector = _Vector(LANES)
    return vector(), lambda context, *_: context.get_value_type(vector)(None)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """Add the lanes up, in a fixed order."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, count = values[0], vector.count
        while count := count // 2:
            halves = (_shuffle(builder, value, list(range(start, start + count))) for start in (0, count))
            value = builder.fadd(*halves)
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float32(vector), generate


def _lane_by_lane(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, _Vector) else right

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = zip(values, signature.args, strict=True)
            return instruction(builder, *(_broadcast(context, builder, *each, vector) for each in operands))

        return vector(left, right), generate

    return apply


minimum = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _define(operators: tuple[Any, ...], instruction: str) -> None:
    apply = _lane_by_lane(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba wants the lambda's very signature
        if isinstance(left, _Vector) or isinstance(right, _Vector):
            return lambda left, right: apply(left, right)
        return None

    for each in operators:
        overload(each)(choose)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub,), "fsub")
_define((operator.mul,), "fmul")
