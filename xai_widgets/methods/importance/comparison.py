"""Several measures of importance side by side. They answer different questions, and often disagree."""

from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.errors import UnsupportedError
from xai_widgets.methods.importance.permutation import permutation_importance
from xai_widgets.methods.result import counted
from xai_widgets.methods.shap.values import shap_values
from xai_widgets.runtime.arrays import Ints
from xai_widgets.trees.walks import saabas_values, split_totals

_MOST_ROWS = 50_000
_CALLED_ROWS = 200
_TREE_WORK = 1_000_000_000
_MOST_CELLS = 5_000_000


def compare_importance(
    context: Context, output: int, rows: Ints | None = None, scoring: Any = None
) -> pd.DataFrame:
    """`rows` are those that SHAP and Saabas are averaged over; by default a sample that takes a few seconds."""
    table = context.table
    notes = []
    try:
        engine = context.structure.trees() if context.structure.is_trees else None
    except UnsupportedError as reason:
        engine = None
        notes.append(f"no tree measures, because {reason}")
    most = min(_MOST_ROWS, _MOST_CELLS // len(table.features))
    if rows is None:
        affordable = most if context.structure.is_linear else 0
        if engine is not None:
            affordable = _TREE_WORK // len(engine.forests[output].nodes)
        rows = context.rows.sample(min(most, max(_CALLED_ROWS, affordable)))
        if len(rows) < len(table):
            notes.append(f"SHAP on a sample of {len(rows):,} of {len(table):,} rows")
    shap = shap_values(context, rows, output)
    weights = context.rows.weights_of(rows)
    columns = {"shap": np.average(shap.values.abs(), axis=0, weights=weights)}
    units = {"shap": f"mean |SHAP|, {shap.units}"}
    if context.target is None:
        notes.append("no permutation, which needs y")
    elif scoring is None and context.outputs.task == "ranking":
        notes.append("no permutation, which needs scoring= for a ranker")
    else:
        if scoring is None and context.outputs.task == "regression":
            scoring = "neg_mean_absolute_error"  # in the same units as SHAP
        shuffled = permutation_importance(context, context.rows.sample(most), scoring)
        columns["permutation"] = shuffled.values["mean"].to_numpy()
        units["permutation"] = shuffled.quantity
        if most < len(table):
            notes.append(f"permutation on a sample of {counted(most, 'row')}")
    if engine is not None and engine.knows_paths and shap.method in ("tree", "tree_path"):
        credit = saabas_values(engine.forests[output], engine.players, engine.encode(table.take(rows)))
        gains, counts = split_totals(engine.forests, engine.players)
        columns |= {
            "saabas": np.average(np.abs(credit), axis=1, weights=weights),
            "gain": gains / (gains.sum() or 1),
            "split_count": counts,
        }
        units |= {
            "saabas": f"mean |credit|, {shap.units}",
            "gain": "share of the total",
            "split_count": "splits",
        }
    comparison = pd.DataFrame(columns, index=table.names)
    comparison.columns.name = "; ".join(notes) or None  # shows wherever the frame is shown
    comparison.attrs = {"units": units, "caption": " · ".join([shap.caption, *notes])}
    return comparison
