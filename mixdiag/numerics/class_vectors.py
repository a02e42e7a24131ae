"""Arithmetic on eight classes at once, for compiled loops.

The compiler does not vectorise loops as short as the number of classes, so these functions name the vector
instructions themselves. LLVM lowers them to whatever the processor has. They work only inside kernels, on flat
float64 arrays, and check no bounds.
"""

from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import models, register_model

from mixdiag.numerics.kernels import instruction

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)

_Arguments = Sequence[ir.Value]
_Definition = tuple[Signature, Callable[[BaseContext, ir.IRBuilder, Signature, _Arguments], ir.Value | None]]


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="mixdiag_class_vector")


register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
_vector = _VectorType()


def _address(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: _Arguments) -> ir.Value:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


def _shuffled(builder: ir.IRBuilder, vector: ir.Value, order: list[int]) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), order))


def _load(_: object, array: types.Type, row: types.Type) -> _Definition:
    return _vector(array, types.intp), lambda c, builder, s, a: builder.load(_address(c, builder, s, a), align=8)


@instruction(_load)
def load(array: np.ndarray, row: int) -> np.ndarray:
    """One row of eight."""
    return array[WIDTH * int(row) :][:WIDTH].copy()


def _store(_: object, array: types.Type, row: types.Type, values: types.Type) -> _Definition:
    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: _Arguments) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _vector), generate


@instruction(_store)
def store(array: np.ndarray, row: int, values: np.ndarray) -> None:
    """Overwrite one row of eight."""
    array[WIDTH * int(row) :][:WIDTH] = values


def _repeat(_: object, number: types.Type) -> _Definition:
    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: _Arguments) -> ir.Value:
        first = builder.insert_element(ir.Constant(_VECTOR, None), arguments[0], ir.IntType(32)(0))
        return _shuffled(builder, first, [0] * WIDTH)

    return _vector(types.float64), generate


@instruction(_repeat)
def repeat(number: float) -> np.ndarray:
    """One number for every class."""
    return np.full(WIDTH, number)


def _add(_: object, left: types.Type, right: types.Type) -> _Definition:
    return _vector(_vector, _vector), lambda context, builder, signature, arguments: builder.fadd(*arguments)


@instruction(_add)
def add(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The sum, class by class."""
    return left + right


def _multiply(_: object, left: types.Type, right: types.Type) -> _Definition:
    return _vector(_vector, _vector), lambda context, builder, signature, arguments: builder.fmul(*arguments)


@instruction(_multiply)
def multiply(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The product, class by class."""
    return left * right


def _total(_: object, values: types.Type) -> _Definition:
    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: _Arguments) -> ir.Value:
        vector = arguments[0]
        for distance in (4, 2, 1):
            vector = builder.fadd(vector, _shuffled(builder, vector, [place ^ distance for place in range(WIDTH)]))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(_vector), generate


@instruction(_total)
def total(values: np.ndarray) -> float:
    """The sum over classes."""
    return float(values.sum())
