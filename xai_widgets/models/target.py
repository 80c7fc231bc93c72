"""The observed outcomes, ``y``, matched to the table's rows and the model's outputs."""

from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.data.table import Table
from xai_widgets.errors import listing
from xai_widgets.models.decisions import class_positions
from xai_widgets.models.model import Model
from xai_widgets.models.outputs import Outputs
from xai_widgets.runtime.arrays import Floats, Ints

_EVIDENCE_ROWS = (2_000, 100_000)
_CLEAR_EVIDENCE = 9
"""A difference of squared z-scores, which is about twice the log of a likelihood ratio of 90 to 1."""


def read_target(y: Any, table: Table) -> pd.DataFrame:
    """y in the table's order, by index where it has one. `check_order` says whether that can be trusted."""
    if not hasattr(y, "__len__") or isinstance(y, str):
        raise TypeError(f"y must hold one outcome per row of X, such as data[{y!r}].")
    if len(y) != len(table):
        raise ValueError(
            f"y has {len(y):,} values, but X has {len(table):,} rows. Pass one value per row, such as y.loc[X.index]."
        )
    return pd.DataFrame(table.matched(y, "y")).copy()


def check_order(y: Any, table: Table, model: Model) -> None:
    """Where y's labels and positions disagree, goes on only if the predictions clearly bear out the labels."""
    disputed = np.random.default_rng(0).permutation(table.disputed_rows(y))
    if len(disputed) == 0:
        return
    by_label = read_target(y, table)
    by_position = pd.DataFrame(y)
    for count in _EVIDENCE_ROWS:
        rows = disputed[:count]
        responses = model.predict(table.take(rows), "response")
        for_labels = _agreement(responses, by_label.iloc[rows], model.outputs)
        for_positions = _agreement(responses, by_position.iloc[rows], model.outputs)
        lead = for_labels**2 - for_positions**2
        if lead > _CLEAR_EVIDENCE:
            return
        if lead < -_CLEAR_EVIDENCE or len(disputed) <= count:
            break
    verdict = "fit y far better row by row" if lead < -_CLEAR_EVIDENCE else "do not show which order is meant"
    raise ValueError(
        f"y's index is in another order than X's, as after reset_index on one of them, and the model's predictions "
        f"{verdict}. Pass y.to_numpy() to match by position, or y.loc[X.index] to match by index."
    )


def _agreement(responses: Floats, target: pd.DataFrame, outputs: Outputs) -> float:
    """The z-score of the rank correlation between predictions and outcomes, or 0 if it is negative."""
    scores = []
    for output in range(len(outputs.labels)):
        pairs = pd.DataFrame({"predicted": responses[:, output], "actual": observed(target, outputs, output)})
        pairs = pairs.dropna()
        if (pairs.nunique() > 1).all():
            scores.append(pairs.corr("spearman").iloc[0, 1] * np.sqrt(len(pairs) - 1))
    return max(float(np.mean(scores)), 0.0) if scores else 0.0


def check_target(target: pd.DataFrame, outputs: Outputs) -> None:
    if not outputs.predicts_y or target.shape[1] != len(outputs.targets):
        return
    for (_, labels), classified in zip(target.items(), outputs.targets, strict=True):
        unknown = [label for label in labels.dropna().unique() if label not in classified.classes]
        if unknown and outputs.task == "outlier detection":
            raise ValueError(
                f"y holds {listing(unknown)}, but an outlier detector's classes are -1 for an outlier and 1 for an "
                "inlier. Pass y as np.where(is_outlier, -1, 1), or leave it out."
            )
        if unknown:
            raise ValueError(
                f"y holds labels that the model does not know: {listing(unknown)}. Its classes are "
                f"{listing(classified.classes)}. Encode y as it was encoded for training, or leave it out."
            )


def actual_classes(target: pd.DataFrame, outputs: Outputs) -> Ints | None:
    """Rows × targets: the position of each row's class, or -1 where it is missing. None where y cannot tell."""
    if target.shape[1] == len(outputs.targets) and outputs.predicts_y:
        pairs = zip(outputs.targets, target.items(), strict=True)
        return np.column_stack([class_positions(classified, labels) for classified, (_, labels) in pairs])
    if not outputs.classes or target.shape[1] != len(outputs.labels):
        return None
    is_set = target.eq(1).fillna(False).to_numpy(bool)  # one-hot
    return np.where(is_set.sum(axis=1) == 1, is_set.argmax(axis=1), -1)[:, None]


def observed(target: pd.DataFrame | None, outputs: Outputs, output: int) -> Floats | None:
    """What happened, on the response scale of one output; None where y cannot tell."""
    if target is None:
        return None
    column = outputs.target_of(output)
    if column is not None:
        actual = actual_classes(target, outputs)
        if actual is None:
            return None
        is_positive = actual[:, column] == outputs.targets[column].class_of(output)
        return np.where(actual[:, column] < 0, np.nan, is_positive)
    if target.shape[1] != len(outputs.labels):
        return None
    amounts = target.iloc[:, output].infer_objects()
    if not pd.api.types.is_numeric_dtype(amounts):
        return None
    return np.asarray(amounts.to_numpy(dtype=float, na_value=np.nan))
