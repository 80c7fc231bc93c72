"""Frames with category columns, as the boosting libraries see them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.models.lineage import numeric_columns
from xai_widgets.runtime.arrays import Array, Floats, Ints


def category_positions(data: Any) -> list[int]:
    if not isinstance(data, pd.DataFrame):
        return []
    return [i for i, dtype in enumerate(data.dtypes) if isinstance(dtype, pd.CategoricalDtype)]


def coded_columns(
    data: Any, columns: Ints, dtype: Any, recode: Callable[[int, pd.Index], Array], absent: float = 0.0
) -> Floats:
    """Columns × rows. `recode` gives, for a column's categories, their codes in training, or -1."""
    is_category = np.isin(columns, category_positions(data))
    if not is_category.any():
        return numeric_columns(data, columns, dtype, absent)
    values = np.empty((len(columns), len(data)))
    values[~is_category] = numeric_columns(data, columns[~is_category], dtype)
    for i in np.flatnonzero(is_category):
        cells = data.iloc[:, columns[i]].array
        codes = np.append(recode(int(columns[i]), cells.categories), -1)
        values[i] = np.where(codes < 0, np.nan, codes)[cells.codes]
    return values
