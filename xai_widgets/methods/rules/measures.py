"""What a condition can test besides a column, for every row of the table. Each is computed once."""

from functools import partial

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.methods.evaluation.metrics import Outcomes, outcomes
from xai_widgets.methods.rules.surrogate import surrogate_tree
from xai_widgets.methods.shap.given import GivenValues
from xai_widgets.runtime.arrays import Floats, Ints


def all_raw_scores(context: Context, output: int) -> Floats:
    predict = partial(context.model.predict, context.table.frame, "raw")
    return context.remember("raw scores of all rows", predict)[:, output]


def all_outcomes(context: Context, output: int) -> Outcomes:
    rows = np.arange(len(context.table))
    return context.remember(("outcomes of all rows", output), partial(outcomes, context, output, rows))


def all_leaves(context: Context, output: int, depth: int) -> Ints:
    """Each row's leaf of the surrogate tree."""
    return context.remember(
        ("leaves of all rows", output, depth), lambda: surrogate_tree(context, output, depth).leaves
    )


ROW_FIGURES = ("prediction", "outcome", "error")


def row_figure(context: Context, name: str) -> pd.Series:
    """One of `ROW_FIGURES` for every row, for the explainer's own output."""
    output = context.output_position()
    if name == "prediction":
        if isinstance(context, GivenValues):
            return pd.Series(context.look_up(np.arange(len(context.table)), output).predictions)
        return pd.Series(context.predictions(output))
    target = context.outcomes(f"A query that names {name}")
    if name == "error":
        return pd.Series(context.predictions(output) - all_outcomes(context, output).truth)
    column = context.outputs.target_of(output)
    return target.iloc[:, min(output if column is None else column, target.shape[1] - 1)]
