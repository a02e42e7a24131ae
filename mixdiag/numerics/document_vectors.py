"""A number type for kernels that holds eight values, and acts on all eight at once (SIMD).

A document's loops are too short for the compiler to vectorise, but the same loop can serve eight documents, or eight
starts. The type maps to LLVM's portable vectors, so each processor uses the widest registers that it has; each place in
a vector is called a lane. An array of vectors is a C-contiguous float64 or float32 array whose last axis has length
`LANES`. Indices must not be negative, and are checked only under NUMBA_BOUNDSCHECK=1.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.extending import lower_builtin, models, register_model, type_callable

from mixdiag.numerics.kernels import instruction

LANES = 8

Vector: TypeAlias = Any
"""Eight numbers inside a kernel. With NUMBA_DISABLE_JIT=1 it is an array."""

_Index: TypeAlias = int | np.integer | tuple[int | np.integer, ...]
_Compiler: TypeAlias = Any  # numba and llvmlite have no types for what they hand to an intrinsic
_Definition: TypeAlias = tuple[_Compiler, Callable[..., _Compiler]]  # a signature, and the function that emits the code

_INDEX = ir.IntType(32)
_CACHE_LINE = 64


class _VectorType(types.Type):
    def __init__(self, element: ir.Type) -> None:
        super().__init__(name=f"Vector({element})")
        self.machine_type = ir.VectorType(element, LANES)


_VECTORS = {types.float64: _VectorType(ir.DoubleType()), types.float32: _VectorType(ir.FloatType())}
_DOUBLES = _VECTORS[types.float64]
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.machine_type))


def lane_array(*shape: int, dtype: type[np.floating] = np.float64) -> np.ndarray:
    """An unfilled array of vectors that starts on a cache line."""
    size = LANES * math.prod(shape)
    memory = np.empty(size + _CACHE_LINE, dtype)
    skipped = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[skipped : skipped + size].reshape(*shape, LANES)


def _shuffled(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, picks: list[int]) -> ir.Value:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, LANES), picks))


def _vector(builder: ir.IRBuilder, value: ir.Value, kind: _VectorType = _DOUBLES) -> ir.Value:
    """`value` if it is a vector, and else that float64 in every lane."""
    if isinstance(value.type, ir.VectorType):
        return value
    if kind is not _DOUBLES:
        value = builder.fptrunc(value, kind.machine_type.element)
    first = builder.insert_element(kind.machine_type(ir.Undefined), value, _INDEX(0))
    return _shuffled(builder, first, first, [0] * LANES)


def _element(
    context: BaseContext, builder: ir.IRBuilder, kind: _Compiler, array: ir.Value, indices: list[ir.Value]
) -> ir.Value:
    """The address of one number. numba's own way emits several times the code, which takes long to compile."""
    builder.function.attributes.add("optsize")  # loops over vectors gain nothing from being unrolled
    fields = context.data_model_manager[kind]
    shape = fields.get(builder, array, "shape")
    offset = indices[0]
    for axis, index in enumerate(indices):
        size = cgutils.intp_t(LANES) if axis == kind.ndim - 1 else builder.extract_value(shape, axis)
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, index, size, axis)
        if axis:
            offset = builder.add(builder.mul(offset, size), index)
    return builder.gep(fields.get(builder, array, "data"), [offset], inbounds=True)


def _address(
    context: BaseContext, builder: ir.IRBuilder, kind: _Compiler, array: ir.Value, indices: list[ir.Value]
) -> ir.Value:
    first = _element(context, builder, kind, array, [*indices, cgutils.intp_t(0)])
    return builder.bitcast(first, _VECTORS[kind.dtype].machine_type.as_pointer())


def _indices(builder: ir.IRBuilder, index: ir.Value) -> list[ir.Value]:
    return [index] if isinstance(index.type, ir.IntType) else cgutils.unpack_tuple(builder, index)


def _define_arithmetic(function: Callable[..., object], opcode: str) -> None:
    results = {
        pair: kind
        for kind in _VECTORS.values()
        for pair in [(kind, kind), (kind, types.float64), (types.float64, kind)]
    }

    def lower(context: BaseContext, builder: ir.IRBuilder, signature: _Compiler, arguments: list[ir.Value]) -> ir.Value:
        vectors = (_vector(builder, each, signature.return_type) for each in arguments)
        return getattr(builder, opcode)(*vectors, flags=["contract"])

    type_callable(function)(lambda context: lambda left, right: results.get((left, right)))
    for pair in [(_VectorType, _VectorType), (_VectorType, types.float64), (types.float64, _VectorType)]:
        lower_builtin(function, *pair)(lower)


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _opcode)
    _define_arithmetic(getattr(operator, f"i{_name}"), _opcode)


def _everywhere(typing: types.Type, number: types.Type) -> _Definition:
    return _DOUBLES(types.float64), lambda context, builder, signature, arguments: _vector(builder, arguments[0])


@instruction(_everywhere)
def everywhere(number: float) -> Vector:
    """The same `number` in every lane."""
    return np.full(LANES, number)


def _get(typing: types.Type, array: types.Array, index: types.Type) -> _Definition:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: _Compiler, arguments: list[ir.Value]) -> ir.Value:
        return builder.load(_address(context, builder, array, arguments[0], _indices(builder, arguments[1])), align=4)

    return _VECTORS[array.dtype](array, index), lower


@instruction(_get)
def get(array: np.ndarray, index: _Index) -> Vector:
    """`array[index]`, where `index` is a number or a tuple that leaves the last axis."""
    return array[index].copy()


def _put(typing: types.Type, array: types.Array, index: types.Type, value: types.Type) -> _Definition:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: _Compiler, arguments: list[ir.Value]) -> None:
        address = _address(context, builder, array, arguments[0], _indices(builder, arguments[1]))
        builder.store(_vector(builder, arguments[2], _VECTORS[array.dtype]), address, align=4)

    return types.none(array, index, value), lower


@instruction(_put)
def put(array: np.ndarray, index: _Index, value: Vector) -> None:
    """`array[index] = value`."""
    array[index] = value


def _one(typing: types.Type, array: types.Array, index: types.Type, lane: types.Type) -> _Definition:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: _Compiler, arguments: list[ir.Value]) -> ir.Value:
        place = [*_indices(builder, arguments[1]), arguments[2]]
        return builder.load(_element(context, builder, array, arguments[0], place))

    return array.dtype(array, index, types.intp), lower


@instruction(_one)
def one(array: np.ndarray, index: _Index, lane: int) -> Vector:
    """The number `array[index][lane]`. The array may hold 64-bit integers too."""
    return array[index][lane]


def _where(typing: types.Type, test: types.Type, chosen: types.Type, otherwise: types.Type) -> _Definition:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: _Compiler, arguments: list[ir.Value]) -> ir.Value:
        above = builder.fcmp_ordered(">", arguments[0], _DOUBLES.machine_type(None))
        return builder.select(above, _vector(builder, arguments[1]), _vector(builder, arguments[2]))

    return _DOUBLES(test, chosen, otherwise), lower


@instruction(_where)
def where(test: Vector, chosen: Vector, otherwise: Vector) -> Vector:
    """In each lane, `chosen` if `test` is above 0, and else `otherwise`."""
    return np.where(test > 0, chosen, otherwise)


def _anywhere(typing: types.Type, test: types.Type) -> _Definition:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: _Compiler, arguments: list[ir.Value]) -> ir.Value:
        bits = builder.bitcast(builder.fcmp_ordered(">", arguments[0], _DOUBLES.machine_type(None)), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(test), lower


@instruction(_anywhere)
def anywhere(test: Vector) -> bool:
    """Whether `test` is above 0 in any lane."""
    return bool((test > 0).any())


def _gather(
    typing: types.Type,
    table: types.Type,
    rows: types.Type,
    entry: types.Type,
    group: types.Type,
    target: types.Type,
    place: types.Type,
) -> _Definition:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: _Compiler, arguments: list[ir.Value]) -> None:
        from_table, row_numbers, at_entry, which, to_target, to_place = arguments
        vectors = []
        for lane in range(LANES):
            row = builder.load(_element(context, builder, rows, row_numbers, [at_entry, cgutils.intp_t(lane)]))
            vectors.append(builder.load(_address(context, builder, table, from_table, [row, which]), align=8))
        half = LANES // 2
        halves = [[each + side for each in range(first, first + half) for side in (0, LANES)] for first in (0, half)]
        for _ in range(half.bit_length()):  # interleaving this often transposes
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [_shuffled(builder, *pair, picks) for pair in pairs for picks in halves]
        for offset, vector in enumerate(vectors):
            row = builder.add(builder.mul(which, which.type(LANES)), which.type(offset))
            builder.store(vector, _address(context, builder, target, to_target, [row, to_place]), align=8)

    return types.none(table, rows, types.intp, types.intp, target, types.intp), lower


@instruction(_gather)
def gather(table: np.ndarray, rows: np.ndarray, entry: int, group: int, target: np.ndarray, place: int) -> None:
    """For each i below `LANES`: `target[LANES * group + i, place, lane] = table[rows[entry, lane], group, i]`."""
    target[LANES * group : LANES * (group + 1), place] = table[rows[entry], group].T
