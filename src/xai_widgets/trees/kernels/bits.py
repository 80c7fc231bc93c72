"""Single machine instructions on 64-bit words, which numba does not offer."""

from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

if TYPE_CHECKING:

    def bit_count(word: Any) -> int: ...
    def lowest_bit(word: Any) -> int: ...

else:

    @intrinsic
    def bit_count(typing: Any, word: Any) -> Any:
        return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])

    @intrinsic
    def lowest_bit(typing: Any, word: Any) -> Any:
        never_zero = ir.Constant(ir.IntType(1), 1)
        return types.int64(types.uint64), lambda context, builder, signature, args: builder.cttz(
            args[0], never_zero
        )
