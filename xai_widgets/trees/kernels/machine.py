"""Machine instructions that numba does not offer: bit counts, and arithmetic on eight numbers at once.

LLVM lowers the vectors to whatever the processor has. Nothing here checks bounds.
"""

import operator
from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8

if TYPE_CHECKING:

    def bit_count(word: Any) -> int: ...
    def lowest_bit(word: Any) -> int: ...
    def load(numbers: Any, start: int) -> Any: ...
    def store(numbers: Any, start: int, vector: Any) -> None: ...
    def splat(number: float) -> Any: ...
    def choose(flags: Any, start: int, if_set: Any, if_clear: Any) -> Any: ...

else:
    _DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
    _BYTES = ir.VectorType(ir.IntType(8), WIDTH)

    class _Vector(types.Type):
        def __init__(self):
            super().__init__("xai_widgets.vector")

    _VECTOR = _Vector()

    @register_model(_Vector)
    class _VectorModel(models.PrimitiveModel):
        def __init__(self, manager, kind):
            super().__init__(manager, kind, _DOUBLES)

    def _address(context, builder, signature, args, kind):
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.bitcast(builder.gep(data, [args[1]]), kind.as_pointer())

    @intrinsic
    def bit_count(typing, word):
        return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])

    @intrinsic
    def lowest_bit(typing, word):
        def emit(context, builder, signature, args):
            return builder.cttz(args[0], ir.Constant(ir.IntType(1), 1))

        return types.int64(types.uint64), emit

    @intrinsic
    def load(typing, numbers, start):
        def emit(context, builder, signature, args):
            return builder.load(_address(context, builder, signature, args, _DOUBLES), align=8, typ=_DOUBLES)

        return _VECTOR(numbers, types.int64), emit

    @intrinsic
    def store(typing, numbers, start, vector):
        def emit(context, builder, signature, args):
            builder.store(args[2], _address(context, builder, signature, args, _DOUBLES), align=8)

        return types.void(numbers, types.int64, _VECTOR), emit

    @intrinsic
    def splat(typing, number):
        def emit(context, builder, signature, args):
            first = builder.insert_element(_DOUBLES(ir.Undefined), args[0], ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)([0] * WIDTH))

        return _VECTOR(types.float64), emit

    @intrinsic
    def choose(typing, flags, start, if_set, if_clear):
        def emit(context, builder, signature, args):
            loaded = builder.load(_address(context, builder, signature, args, _BYTES), align=1, typ=_BYTES)
            return builder.select(builder.icmp_unsigned("!=", loaded, _BYTES([0] * WIDTH)), args[2], args[3])

        return _VECTOR(flags, types.int64, _VECTOR, _VECTOR), emit

    def _define(symbol, instruction):
        @intrinsic
        def apply(typing, a, b):
            return _VECTOR(_VECTOR, _VECTOR), lambda _, builder, __, args: getattr(builder, instruction)(
                *args
            )

        @overload(symbol)
        def _(a, b):
            return (lambda a, b: apply(a, b)) if a == b == _VECTOR else None

    _define(operator.add, "fadd")
    _define(operator.mul, "fmul")
