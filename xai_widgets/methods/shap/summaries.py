"""SHAP values in the small forms that are asked for again and again: a few rows, sizes by class, strongest pairs."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.errors import UnsupportedError
from xai_widgets.methods.shap.choice import full_budget
from xai_widgets.methods.shap.routes import enumeration_cost, least_budget
from xai_widgets.methods.shap.values import (
    ShapInteractions,
    ShapValues,
    shap_interactions,
    shap_of_each_output,
    shap_values,
)
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import spans

NO_PARTNER = -1

_BLOCK_VALUES = 2_000_000
_ENUMERATED_ROWS = 2**17


def remembered_shap(
    context: Context, rows: Ints, output: int, scale: Scale | None = None, budget: int | None = None
) -> ShapValues:
    """For a few rows. They are computed again only if the model's answers for them change."""
    compute = partial(shap_values, context, rows, output, scale=scale, budget=budget)
    return context.remember(("shap of rows", rows.tobytes(), output, scale, budget), compute, rows)


def sizes_by_class(context: Context, stage: slice, budget: int | None = None) -> Array:
    """Absolute SHAP values for that stretch of the shuffled rows, as rows × columns × classes."""
    rows = context.rows.shuffled[stage]

    def compute() -> Array:
        by_class = [result.values.abs() for result in shap_of_each_output(context, rows, budget=budget)]
        return np.stack(by_class, axis=-1).astype(np.float32)

    return context.remember(("shap sizes by class", stage.start, stage.stop, budget), compute, rows)


def calls_per_row(context: Context) -> int:
    """How many rows the model is asked about for one row's SHAP values. It is 0 if its members can be read."""
    if not context.has_model or context.structure.is_read:
        return 0
    with suppress(UnsupportedError):
        context.structure.composite()
        return 0
    return int(min(full_budget(context), enumeration_cost(context)))


def rough_budget(context: Context, share: float) -> int | None:
    """For that share of the work. None stands for all of it."""
    return None if share == 1 else max(least_budget(context), int(share * calls_per_row(context)))


def can_split_pairs(context: Context) -> bool:
    """Whether interaction values take little time: from the structure, or by enumerating few columns."""
    features = len(context.table.features)
    if not context.has_model or features < 2:
        return False
    affordable = context.affordable(min(_ENUMERATED_ROWS, context.options.budget or _ENUMERATED_ROWS))
    return context.structure.is_read or bool(2**features * len(context.reference) <= affordable)


def require_pairs(context: Context) -> None:
    if not can_split_pairs(context):
        raise ValueError(
            "Interaction values need a model that adds up, or else a quick one of about ten columns at most. "
            "PDPGrid ranks the pairs of any model."
        )


def summarised_pairs(
    context: Context,
    rows: Ints,
    output: int,
    summarise: Callable[[Floats], Floats],
    features: Ints | None = None,
) -> tuple[Floats, ShapInteractions]:
    """The summaries of the rows' interaction values, and the last block's result, which says what they are."""
    summaries = []
    size = len(context.table.features if features is None else features)
    for block in spans(len(rows), _BLOCK_VALUES // size**2):
        result = shap_interactions(context, rows[block], output, features=features)
        summaries.append(np.array(summarise(result.values)))
    return np.concatenate(summaries), result


def strongest_partners(context: Context, output: int, n_rows: int) -> list[int]:
    """For each column, the one that it interacts with most on a sample, or `NO_PARTNER`."""
    rows = context.rows.draw(n_rows)

    def find() -> list[int]:
        by_block, _ = summarised_pairs(context, rows, output, lambda values: np.abs(values).sum(axis=0)[None])
        strength = by_block.sum(axis=0)
        np.fill_diagonal(strength, 0)
        rounding = 1e-12 * strength.max()
        return [int(row.argmax()) if row.max() > rounding else NO_PARTNER for row in strength]

    return context.remember(("strongest partners", output, n_rows), find, rows)
