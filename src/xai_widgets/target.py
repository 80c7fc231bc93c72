"""The observed outcomes, ``y``, matched to the table's rows and the model's outputs."""

from typing import Any

import numpy as np
import pandas as pd

from .arrays import Floats
from .errors import listing
from .outputs import Outputs
from .table import Table


def read_target(y: Any, table: Table) -> pd.DataFrame:
    if not hasattr(y, "__len__") or isinstance(y, str):
        raise TypeError(f"y must hold one outcome per row of X, such as data[{y!r}].")
    if len(y) != len(table):
        raise ValueError(f"y has {len(y):,} values, but X has {len(table):,} rows. Pass one value per row.")
    return pd.DataFrame(table.aligned(y, "y")).copy()


def check_target(target: pd.DataFrame, outputs: Outputs) -> None:
    if not outputs.classes or target.shape[1] > 1:
        return
    unknown = [label for label in target.iloc[:, 0].dropna().unique() if label not in outputs.labels]
    if unknown:
        raise ValueError(
            f"y holds labels that the model does not know: {listing(unknown)}. Its classes are "
            f"{listing(outputs.labels)}. Encode y as it was encoded for training, or leave it out."
        )


def observed(target: pd.DataFrame | None, outputs: Outputs, output: int) -> Floats | None:
    """What happened, on the response scale of one output; None where y cannot tell."""
    if target is None:
        return None
    if outputs.classes and target.shape[1] == 1:
        labels = target.iloc[:, 0].astype(object)
        return np.where(labels.isna(), np.nan, labels.isin([outputs.labels[output]]))
    if target.shape[1] != len(outputs.labels):
        return None
    column = target.iloc[:, output].infer_objects()
    if not pd.api.types.is_numeric_dtype(column):
        return None
    return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))
