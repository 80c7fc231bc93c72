"""Tells cells apart as a model could, so that one call of the model may stand for another."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from xai_widgets.data.features import factorize
from xai_widgets.runtime.arrays import Ints


def identity_codes(column: pd.Series) -> Ints:
    """Equal codes only for cells that are surely the same. A list or an array is like no other cell."""
    if column.dtype != object:
        return factorize(column)[0]
    codes: dict[Hashable, int] = {}
    keys = (_key(cell, position) for position, cell in enumerate(column))
    return np.array([codes.setdefault(key, len(codes)) for key in keys], np.intp)


def _key(cell: object, position: int) -> Hashable:
    if not pd.api.types.is_hashable(cell):
        return position
    # With its type, since a model may tell None from NaN, and 1 from True.
    return type(cell), None if pd.isna(cell) is True else cell
