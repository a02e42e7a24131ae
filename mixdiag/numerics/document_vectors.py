"""A number type for kernels that holds one value for each of eight documents, and acts on all eight at once.

A document's loops are too short for the compiler to vectorise, but the same loop can serve several documents. `Lanes`
maps to LLVM's portable vectors, so each processor uses the widest registers that it has. An array of lanes is a
C-contiguous float64 array whose last axis has length `LANES`. Indices must not be negative, and are checked only under
NUMBA_BOUNDSCHECK=1.

Compiled kernels do not notice changes to this file: after one, touch the files that import it.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)

_operation: Callable[[Any], Any] = intrinsic  # callers leave out the first argument, which numba supplies


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def lane_array(*shape: int) -> np.ndarray:
    """An unfilled array of lanes, each on a cache line of its own."""
    size = LANES * int(np.multiply.reduce(shape))
    memory = np.empty(size + LANES)
    skipped = -memory.__array_interface__["data"][0] // memory.itemsize % LANES
    return memory[skipped : skipped + size].reshape(*shape, LANES)


def _shuffled(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, LANES), picks))


def _vector(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INDEX(0))
    return _shuffled(builder, first, first, [0] * LANES)


def _address(context: Any, builder: Any, kind: Any, array: Any, indices: list[Any]) -> Any:
    view = context.make_array(kind)(context, builder, array)
    place = [*indices, cgutils.intp_t(0)]
    first = cgutils.get_item_pointer(context, builder, kind, view, place, boundscheck=context.enable_boundscheck)
    return builder.bitcast(first, _VECTOR.as_pointer())


def _indices(builder: Any, index: Any) -> list[Any]:
    return [index] if isinstance(index.type, ir.IntType) else cgutils.unpack_tuple(builder, index)


def _define_arithmetic(function: Callable[..., Any], instruction: str) -> None:
    pairs = [(_lanes, _lanes), (_lanes, types.float64), (types.float64, _lanes)]

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*(_vector(builder, each) for each in arguments), flags=["contract"])

    type_callable(function)(lambda context: lambda left, right: _lanes if (left, right) in pairs else None)
    for pair in pairs:
        lower_builtin(function, *pair)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, f"i{_name}"), _instruction)


@_operation
def everywhere(typing: Any, number: Any) -> Any:
    """The same `number` in every lane."""
    return _lanes(types.float64), lambda context, builder, signature, arguments: _vector(builder, arguments[0])


@_operation
def get(typing: Any, array: Any, index: Any) -> Any:
    """`array[index]`, where `index` is a number or a tuple that leaves the last axis."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments[0], _indices(builder, arguments[1])), align=8)

    return _lanes(array, index), lower


@_operation
def put(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """`array[index] = value`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, arguments[0], _indices(builder, arguments[1]))
        builder.store(_vector(builder, arguments[2]), address, align=8)

    return types.none(array, index, value), lower


@_operation
def where(typing: Any, test: Any, chosen: Any, otherwise: Any) -> Any:
    """In each lane, `chosen` if `test` is above 0, and else `otherwise`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], _VECTOR(None))
        return builder.select(above, _vector(builder, arguments[1]), _vector(builder, arguments[2]))

    return _lanes(test, chosen, otherwise), lower


@_operation
def anywhere(typing: Any, test: Any) -> Any:
    """Whether `test` is above 0 in any lane."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", arguments[0], _VECTOR(None)), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(test), lower


@_operation
def gather(typing: Any, table: Any, rows: Any, group: Any, target: Any, place: Any) -> Any:
    """For each i below `LANES`: `target[LANES * group + i, place, lane] = table[rows[lane], group, i]`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        from_table, row_numbers, which, to_target, to_place = arguments
        numbers, vectors = context.make_array(rows)(context, builder, row_numbers).data, []
        for lane in range(LANES):
            row = builder.load(builder.gep(numbers, [_INDEX(lane)]))
            vectors.append(builder.load(_address(context, builder, table, from_table, [row, which]), align=8))
        half = LANES // 2
        halves = [[each + side for each in range(first, first + half) for side in (0, LANES)] for first in (0, half)]
        for _ in range(half.bit_length()):  # interleaving this often transposes
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [_shuffled(builder, *pair, picks) for pair in pairs for picks in halves]
        for offset, vector in enumerate(vectors):
            row = builder.add(builder.mul(which, which.type(LANES)), which.type(offset))
            builder.store(vector, _address(context, builder, target, to_target, [row, to_place]), align=8)

    return types.none(table, rows, types.intp, target, types.intp), lower
