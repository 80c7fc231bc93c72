"""Machine instructions that numba does not offer: bit counts, vectors of eight floats, and vectors of 64 keys.

Each is a numba intrinsic that emits one or two LLVM instructions, which LLVM lowers to whatever the processor has.
Vectors of floats support ``+``, ``-`` and ``*``, and may also be *wide*. Nothing here checks bounds.
"""

import operator
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, overload, register_model

from xai_widgets.runtime.arrays import Floats

VECTOR_SIZE = 8
WIDEST_SIZE = 16
"""What arrays are padded for, whatever the processor."""
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDE_SIZE = WIDEST_SIZE if "+avx512f" in _FEATURES else VECTOR_SIZE
"""Two registers' worth spreads a loop's overhead best. With more, a kernel runs out of registers."""
WORD_BITS = 64
# numba turns a mix of signed and unsigned 64-bit integers into a float, so bit arithmetic needs typed constants.
ZERO = np.uint64(0)
ONE = np.uint64(1)
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, for hashing


def aligned_array(shape: tuple[int, ...], fill: float) -> Floats:
    """An array that starts on a vector's boundary, so that no vector in it straddles two cache lines."""
    size = prod(shape)
    padded = np.full(size + VECTOR_SIZE, fill, np.float64)
    start = (-padded.ctypes.data // padded.itemsize) % VECTOR_SIZE
    return padded[start : start + size].reshape(shape)


if TYPE_CHECKING:  # the signatures that compiled code sees

    def bit_count(word: Any) -> int:
        """The number of set bits."""

    def lowest_bit(word: Any) -> int:
        """The position of the lowest set bit. The word must not be zero."""

    def load(numbers: Any, start: int) -> Any:
        """The vector of the eight numbers from `start` on."""

    def store(numbers: Any, start: int, vector: Any) -> None:
        """Overwrites a vector's worth of numbers from `start` on."""

    def broadcast(number: float) -> Any:
        """A vector of eight copies."""

    def load_wide(numbers: Any, start: int) -> Any:
        """Like `load`, for `WIDE_SIZE` numbers. The functions that take vectors take either kind."""

    def broadcast_wide(number: float) -> Any:
        """A vector of `WIDE_SIZE` copies."""

    def multiply_add(a: Any, b: Any, c: Any) -> Any:
        """``a * b + c``, in one instruction where the processor has it."""

    def select(flags: Any, start: int, if_set: Any, if_clear: Any) -> Any:
        """Like `np.where`, for two vectors and as many bytes of `flags` from `start` on."""

    def select_by_bits(word: Any, if_set: Any, if_clear: Any) -> Any:
        """Like `select`, for the eight lowest bits of a word."""

    def pack_flags(flags: Any, start: int) -> Any:
        """A word with a bit for each of the 64 bytes of `flags` from `start` on."""

    def zero_keys() -> Any:
        """64 keys of 32 bits, all 0."""

    def add_where(keys: Any, word: Any, amount: Any) -> Any:
        """Adds an amount of 32 bits to each key whose own bit of the word is set."""

    def store_keys(numbers: Any, start: int, keys: Any) -> None:
        """Overwrites the 64 numbers from `start` on."""

else:
    _BITS = ir.VectorType(ir.IntType(1), VECTOR_SIZE)
    _WORD_OF_BYTES = ir.VectorType(ir.IntType(8), WORD_BITS)
    _WORD_OF_KEYS = ir.VectorType(ir.IntType(32), WORD_BITS)

    class _Vector(types.Type):
        def __init__(self, size, holds_keys=False):
            super().__init__(f"xai_widgets.{'keys' if holds_keys else 'floats'}{size}")
            self.size = size

    _VECTOR = _Vector(VECTOR_SIZE)
    _KEYS = _Vector(WORD_BITS, holds_keys=True)

    @register_model(_Vector)
    class _VectorModel(models.PrimitiveModel):
        def __init__(self, manager, numba_type):
            doubles = ir.VectorType(ir.DoubleType(), numba_type.size)
            super().__init__(manager, numba_type, _WORD_OF_KEYS if numba_type == _KEYS else doubles)

    def _address(context, builder, signature, args, vector_type):
        """A pointer into the array that is the first argument, at the index that is the second."""
        array = context.make_array(signature.args[0])(context, builder, args[0])
        element = builder.gep(array.data, [args[1]])
        return builder.bitcast(element, vector_type.as_pointer())

    def _repeated(builder, number, count):
        undefined = ir.VectorType(number.type, count)(ir.Undefined)
        in_first_lane = builder.insert_element(undefined, number, ir.IntType(32)(0))
        return builder.shuffle_vector(in_first_lane, undefined, ir.VectorType(ir.IntType(32), count)(None))

    @intrinsic
    def bit_count(typing_context, word):
        def emit(context, builder, signature, args):
            return builder.ctpop(args[0])

        return types.int64(types.uint64), emit

    @intrinsic
    def lowest_bit(typing_context, word):
        def emit(context, builder, signature, args):
            zero_is_undefined = ir.Constant(ir.IntType(1), 1)
            return builder.cttz(args[0], zero_is_undefined)

        return types.int64(types.uint64), emit

    def _define_makers(vector):
        @intrinsic
        def load(typing_context, numbers, start):
            def emit(context, builder, signature, args):
                doubles = context.get_value_type(vector)
                return builder.load(
                    _address(context, builder, signature, args, doubles), align=8, typ=doubles
                )

            return vector(numbers, types.int64), emit

        @intrinsic
        def broadcast(typing_context, number):
            def emit(context, builder, signature, args):
                return _repeated(builder, args[0], vector.size)

            return vector(types.float64), emit

        return load, broadcast

    load, broadcast = _define_makers(_VECTOR)
    load_wide, broadcast_wide = _define_makers(_Vector(WIDE_SIZE))

    @intrinsic
    def store(typing_context, numbers, start, vector):
        def emit(context, builder, signature, args):
            address = _address(context, builder, signature, args, args[2].type)
            builder.store(args[2], address, align=8)

        return types.void(numbers, types.int64, vector), emit

    @intrinsic
    def multiply_add(typing_context, a, b, c):
        def emit(context, builder, signature, args):
            function_type = ir.FunctionType(args[0].type, [args[0].type] * 3)
            name = f"llvm.fmuladd.v{a.size}f64"
            return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)

        return a(a, a, a), emit

    @intrinsic
    def select(typing_context, flags, start, if_set, if_clear):
        def emit(context, builder, signature, args):
            as_bytes = ir.VectorType(ir.IntType(8), if_set.size)
            loaded = builder.load(
                _address(context, builder, signature, args, as_bytes), align=1, typ=as_bytes
            )
            is_set = builder.icmp_unsigned("!=", loaded, as_bytes(None))
            return builder.select(is_set, args[2], args[3])

        return if_set(flags, types.int64, if_set, if_set), emit

    @intrinsic
    def select_by_bits(typing_context, word, if_set, if_clear):
        def emit(context, builder, signature, args):
            # The first lane is the lowest bit on little-endian processors, which are all that numba supports.
            is_set = builder.bitcast(builder.trunc(args[0], ir.IntType(VECTOR_SIZE)), _BITS)
            return builder.select(is_set, args[1], args[2])

        return _VECTOR(types.uint64, _VECTOR, _VECTOR), emit

    @intrinsic
    def pack_flags(typing_context, flags, start):
        def emit(context, builder, signature, args):
            address = _address(context, builder, signature, args, _WORD_OF_BYTES)
            loaded = builder.load(address, align=1, typ=_WORD_OF_BYTES)
            is_set = builder.icmp_unsigned("!=", loaded, _WORD_OF_BYTES(None))
            return builder.bitcast(is_set, ir.IntType(WORD_BITS))

        return types.uint64(flags, types.int64), emit

    @intrinsic
    def zero_keys(typing_context):
        return _KEYS(), lambda context, builder, signature, args: _WORD_OF_KEYS(None)

    @intrinsic
    def add_where(typing_context, keys, word, amount):
        def emit(context, builder, signature, args):
            bits = builder.bitcast(args[1], ir.VectorType(ir.IntType(1), WORD_BITS))
            return builder.select(bits, builder.add(args[0], _repeated(builder, args[2], WORD_BITS)), args[0])

        return _KEYS(_KEYS, types.uint64, types.uint32), emit

    @intrinsic
    def store_keys(typing_context, numbers, start, keys):
        def emit(context, builder, signature, args):
            builder.store(args[2], _address(context, builder, signature, args, _WORD_OF_KEYS), align=4)

        return types.void(numbers, types.int64, _KEYS), emit

    def _define_operator(python_operator, instruction):
        @intrinsic
        def apply(typing_context, a, b):
            def emit(context, builder, signature, args):
                return getattr(builder, instruction)(*args)

            return a(a, a), emit

        @overload(python_operator)
        def for_vectors(a, b):
            if isinstance(a, _Vector) and a == b:
                return lambda a, b: apply(a, b)
            return None

    _define_operator(operator.add, "fadd")
    _define_operator(operator.sub, "fsub")
    _define_operator(operator.mul, "fmul")
