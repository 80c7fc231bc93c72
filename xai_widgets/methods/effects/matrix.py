"""Partial dependence for a matrix of columns and pairs. Each cell is remembered, so a new column costs only its own."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.grid import Grid, Spacing
from xai_widgets.methods.effects.dependence import PartialDependence, pdp
from xai_widgets.methods.effects.interactions import MODEL_ROWS, interactions
from xai_widgets.models.outputs import Scale

Cell = tuple[int, ...]
"""A place in the matrix: one column, or a pair."""

_POINTS = 12
_QUICK_EFFORT = 0.1
_FIRST_CALLS = 1_000
_FIRST_COLUMNS = 6


def matrix_grid(context: Context, column: int, spacing: Spacing) -> Grid:
    return context.grid(column, _POINTS, spacing, _POINTS)


def dependence_by_cell(
    context: Context, cells: Iterable[Cell], stage: slice, output: int, *, scale: Scale, spacing: Spacing
) -> dict[Cell, PartialDependence]:
    """Averaged over that stretch of the shuffled rows."""
    rows = context.rows.shuffled[stage]
    # The model's answers for these rows are checked once. The token stands for them in each cell's key.
    checked = context.remember(("matrix rows", stage.start, stage.stop), object, rows)
    results = {}
    for cell in cells:
        grids = [matrix_grid(context, column, spacing) for column in cell]
        compute = partial(pdp, context, grids, rows, output, scale, shares_rows=True)
        results[cell] = context.remember(("matrix cell", checked, cell, output, scale, spacing), compute)
    return results


def quick_interactions(context: Context, output: int, rows_averaged: int = 0) -> pd.DataFrame:
    """The ranking of `interactions`, on a smaller sample. For a slow model that grows with the matrix's own."""
    effort = _QUICK_EFFORT
    if context.is_slow and not context.structure.reads_trees:
        effort = min(effort, _FIRST_CALLS * 4 ** int(np.log2(max(rows_averaged, 1)) // 2) / MODEL_ROWS)
    columns = _FIRST_COLUMNS if effort < _QUICK_EFFORT / 10 else None
    compute = partial(interactions, context, output, None, columns, effort)
    return context.remember(("quick interactions", output, effort), compute)
