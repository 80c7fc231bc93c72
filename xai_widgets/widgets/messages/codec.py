"""Arrays and columns as they cross to the browser. js/src/core/codec.ts reads them."""

from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.data.features import Feature
from xai_widgets.runtime.arrays import Array, Floats

Payload = dict[str, Any]

_LONGEST_TEXT = 300


def pack(values: Any, dtype: str = "float64") -> Payload:
    array = np.asarray(values, dtype=dtype)
    return {"dtype": dtype, "shape": list(array.shape), "buffer": array.tobytes()}


def unpack(packed: Payload) -> Array:
    return np.frombuffer(packed["buffer"], packed["dtype"]).reshape(packed["shape"])


def pack_exactly(values: Floats) -> Payload:
    """In the smallest dtype that changes no value."""
    with np.errstate(invalid="ignore", over="ignore"):
        fits = (
            d
            for d in ("uint8", "int32", "float32")
            if np.array_equal(values.astype(d), values, equal_nan=True)
        )
        return pack(values, next(fits, "float64"))


def pack_coarsely(values: Floats) -> Payload:
    """In 65,536 steps from the least to the greatest, which is finer than any screen."""
    low = float(values.min())
    step = (float(values.max()) - low) / 65_535 or 1.0
    return pack(np.rint((values - low) / step), "uint16") | {"low": low, "step": step}


def clean(words: str) -> str:
    """A lone surrogate would break the message."""
    return words.encode(errors="replace").decode()


def text(value: Any) -> str:
    words = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    words = clean(words)
    return words if len(words) <= _LONGEST_TEXT else words[: _LONGEST_TEXT - 1] + "…"


def pack_labels(index: pd.Index) -> Payload | list[str]:
    if (
        pd.api.types.is_integer_dtype(index)
        and not index.hasnans
        and np.abs(index.to_numpy(float)).max() < 2**53
    ):
        return pack_exactly(index.to_numpy(float))
    return [text(label) for label in (index.astype(str) if isinstance(index, pd.DatetimeIndex) else index)]


def pack_column(feature: Feature, rows: Array) -> Payload:
    values = feature.numbers(rows)
    labels = []
    if feature.kind == "category":  # only the categories of these rows travel
        present = ~np.isnan(values)
        used, values[present] = np.unique(values[present], return_inverse=True)
        labels = [text(label) for label in feature.categories[used.astype(int)]]
    return {
        "name": text(feature.name),
        "kind": feature.kind,
        "values": pack_exactly(values),
        "labels": labels,
    }
