"""Partial dependence for a matrix of columns and pairs. Each cell is remembered, so a new column costs only its own."""

from collections.abc import Iterable
from functools import partial

import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.grid import Grid, Spacing
from xai_widgets.methods.effects.dependence import PartialDependence, pdp
from xai_widgets.methods.effects.interactions import interactions
from xai_widgets.models.outputs import Scale

Cell = tuple[int, ...]
"""A place in the matrix: one column, or a pair."""

_POINTS = 12
_QUICK_EFFORT = 0.1


def matrix_grid(context: Context, column: int, spacing: Spacing) -> Grid:
    return context.grid(column, _POINTS, spacing, _POINTS)


def dependence_by_cell(
    context: Context, cells: Iterable[Cell], stage: slice, output: int, *, scale: Scale, spacing: Spacing
) -> dict[Cell, PartialDependence]:
    """Averaged over that stretch of the shuffled rows."""
    rows = context.shuffled[stage]
    # The model's answers for these rows are checked once. The token stands for them in each cell's key.
    checked = context.remember(("matrix rows", stage.start, stage.stop), object, rows)
    results = {}
    for cell in cells:
        grids = [matrix_grid(context, column, spacing) for column in cell]
        compute = partial(pdp, context, grids, rows, output, scale)
        results[cell] = context.remember(("matrix cell", checked, cell, output, scale, spacing), compute)
    return results


def quick_interactions(context: Context, output: int) -> pd.DataFrame:
    """The ranking of `interactions`, on a smaller sample."""
    compute = partial(interactions, context, output, effort=_QUICK_EFFORT)
    return context.remember(("quick interactions", output), compute)
