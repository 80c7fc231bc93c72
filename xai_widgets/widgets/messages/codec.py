"""Arrays and texts as they cross to the browser. js/src/core/codec.ts reads them."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats

DType = Literal["int8", "uint8", "uint16", "int32", "float32", "float64"]

_LONGEST_TEXT = 300
_COARSE_STEPS = 65_535
_SMALL_DTYPES: tuple[DType, ...] = ("uint8", "int32", "float32")


@dataclass(frozen=True)
class Packed:
    """An array."""

    dtype: DType
    shape: list[int]
    buffer: bytes


@dataclass(frozen=True)
class Coarse(Packed):
    """An array in which each entry stands for `low + step * entry`."""

    low: float
    step: float


def pack(values: Any, dtype: DType = "float64") -> Packed:
    array = np.asarray(values, dtype=dtype)
    return Packed(dtype, list(array.shape), array.tobytes())


def unpack(packed: Packed) -> Array:
    entries = np.frombuffer(packed.buffer, packed.dtype).reshape(packed.shape)
    if isinstance(packed, Coarse):
        return np.asarray(packed.low + packed.step * entries)
    return entries


def pack_exactly(values: Floats) -> Packed:
    """In the smallest dtype that changes no value."""
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in _SMALL_DTYPES:
            if np.array_equal(values.astype(dtype), values, equal_nan=True):
                return pack(values, dtype)
    return pack(values)


def pack_coarsely(values: Floats) -> Coarse:
    """In 65,536 steps from the least to the greatest, which is finer than any screen."""
    low = float(values.min())
    step = (float(values.max()) - low) / _COARSE_STEPS or 1.0
    entries = pack(np.rint((values - low) / step), "uint16")
    return Coarse(entries.dtype, entries.shape, entries.buffer, low=low, step=step)


def clean(words: str) -> str:
    """Replaces lone surrogates, which would break the message."""
    return words.encode(errors="replace").decode()


def text(value: Any) -> str:
    """One of the user's names or values, as a label of bounded length."""
    words = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    words = clean(words)
    return words if len(words) <= _LONGEST_TEXT else words[: _LONGEST_TEXT - 1] + "…"
