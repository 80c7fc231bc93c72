"""SHAP interaction values for views: in blocks, each of which is reduced to a summary."""

from collections.abc import Callable

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.errors import UnsupportedError
from xai_widgets.methods.shap.values import ShapInteractions, shap_interactions
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import spans

_BLOCK_VALUES = 2_000_000
_ENUMERATED_ROWS = 2**17


def can_split_pairs(context: Context) -> bool:
    """Whether interaction values are within a view's reach: from trees or weights, or by enumerating few columns."""
    if not context.has_model or len(context.table.features) < 2:
        return False
    try:
        if context.is_trees or context.is_linear:
            return bool(context.trees() if context.is_trees else context.linear())
    except UnsupportedError:
        pass
    return bool(2 ** len(context.table.features) * len(context.reference) <= _ENUMERATED_ROWS)


def require_pairs(context: Context) -> None:
    if not can_split_pairs(context):
        raise ValueError(
            "Interaction values need a tree or linear model, or else a model of about ten columns at most. "
            "PDPGrid ranks the pairs of any model."
        )


def summarised_pairs(
    context: Context, rows: Ints, output: int, summarise: Callable[[Floats], Floats]
) -> tuple[Floats, ShapInteractions]:
    """The summaries of the rows' interaction values, and the last block's result, which says what they are."""
    summaries = []
    for block in spans(len(rows), _BLOCK_VALUES // len(context.table.features) ** 2):
        result = shap_interactions(context, rows[block], output)
        summaries.append(np.array(summarise(result.values)))
    return np.concatenate(summaries), result
