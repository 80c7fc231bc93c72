"""What a condition can test besides a column, for every row of the table. Each is computed once."""

from functools import partial

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.methods.evaluation.metrics import Outcomes, outcomes
from xai_widgets.methods.rules.surrogate import surrogate_tree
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
