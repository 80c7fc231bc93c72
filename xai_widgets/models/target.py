"""The observed outcomes, ``y``, matched to the table's rows and the model's outputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.data.table import Table
from xai_widgets.errors import listing
from xai_widgets.models.outputs import Outputs
from xai_widgets.runtime.arrays import Floats

_ORDER_ROWS = 2_000


def read_target(y: Any, table: Table) -> pd.DataFrame:
    if not hasattr(y, "__len__") or isinstance(y, str):
        raise TypeError(f"y must hold one outcome per row of X, such as data[{y!r}].")
    if len(y) != len(table):
        raise ValueError(
            f"y has {len(y):,} values, but X has {len(table):,} rows. Pass one value per row, such as y.loc[X.index]."
        )
    return pd.DataFrame(table.aligned(y, "y")).copy()


def check_order(y: Any, table: Table, outputs: Outputs, predict: Callable[[pd.DataFrame], Floats]) -> None:
    """Labels 0, 1, 2… on one side and the same labels shuffled on the other are also what `reset_index` leaves.

    Matching by index is then the rule, unless the model shows that the rows were meant to stay side by side.
    """
    index = table.frame.index
    own = getattr(y, "index", None)
    if not isinstance(own, pd.Index) or own.equals(index):
        return
    if not any(each.equals(pd.RangeIndex(len(index))) for each in (index, own)):
        return
    rows = np.arange(len(index))[:: 1 + len(index) // _ORDER_ROWS]
    responses = predict(table.take(rows))

    def agreement(target: pd.DataFrame) -> float:
        outcomes = (observed(target.iloc[rows], outputs, k) for k in range(len(outputs.labels)))
        pairs = [
            (pd.Series(responses[:, k]), pd.Series(each))
            for k, each in enumerate(outcomes)
            if each is not None
        ]
        return max((a.corr(b) for a, b in pairs if a.nunique() > 1 and b.nunique() > 1), default=0.0)

    if agreement(pd.DataFrame(y)) > agreement(read_target(y, table)) + min(0.6, 4 / np.sqrt(len(rows))):
        raise ValueError(
            "y's index is in another order than X's, yet the model's predictions fit y far better row by row than by "
            "index, as after reset_index on one of them. Pass y.to_numpy() to match by position, or y.loc[X.index] to "
            "match by index."
        )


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
