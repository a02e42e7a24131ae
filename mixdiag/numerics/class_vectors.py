"""Arithmetic on eight classes at once, for compiled loops.

The compiler does not vectorise loops as short as the number of classes, so these functions name the vector
instructions themselves. LLVM lowers them to whatever the processor has. They work only inside kernels, on flat
float64 arrays, and check no bounds. Compiled code on disk is renewed only when `fragments.py` changes, not this file.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # its own annotation counts the typing context among the arguments

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="mixdiag_lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _Lanes()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), LANES), order))


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """`array[8 * row : 8 * row + 8]`."""
    return _lanes(array, types.intp), lambda c, builder, s, a: builder.load(_address(c, builder, s, a), align=8)


@intrinsic
def store(_: Any, array: Any, row: Any, values: Any) -> Any:
    """`array[8 * row : 8 * row + 8] = values`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _lanes), generate


@intrinsic
def repeat(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, None), arguments[0], ir.IntType(32)(0))
        return _shuffled(builder, first, [0] * LANES)

    return _lanes(types.float64), generate


@intrinsic
def add(_: Any, left: Any, right: Any) -> Any:
    """The sum, lane by lane."""
    return _lanes(_lanes, _lanes), lambda context, builder, signature, arguments: builder.fadd(*arguments)


@intrinsic
def multiply(_: Any, left: Any, right: Any) -> Any:
    """The product, lane by lane."""
    return _lanes(_lanes, _lanes), lambda context, builder, signature, arguments: builder.fmul(*arguments)


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum over lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        for distance in (4, 2, 1):
            vector = builder.fadd(vector, _shuffled(builder, vector, [lane ^ distance for lane in range(LANES)]))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(_lanes), generate
