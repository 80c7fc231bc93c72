"""Which way the model goes with each column of numbers, and whose own ICE curve goes against that."""

from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.data.grid import Grid, default_grid, grid_of_rows
from xai_widgets.errors import UnsupportedError
from xai_widgets.methods.decisions.choices import values_of
from xai_widgets.methods.decisions.landscape import landscape_of
from xai_widgets.methods.effects.dependence import ice
from xai_widgets.methods.result import counted
from xai_widgets.runtime.arrays import Ints
from xai_widgets.runtime.work import spans

_POINTS = 100
_MOST_STEPS = 1_000
_TREE_ROWS = 10_000
_CALLED_ROWS = 1_000
_BLOCK_CELLS = 4_000_000
_COLUMNS = ["direction", "share_against", "worst_row", "worst_size", "worst_from", "worst_to", "points"]


def monotonicity(context: Context, rows: Ints | None, output: int) -> pd.DataFrame:
    context = context.regrouped({})
    table = context.table
    note = ""
    if rows is None:
        most = _TREE_ROWS if context.structure.reads_trees else context.affordable(_CALLED_ROWS, _POINTS, 2)
        rows = context.rows.sample(most)
        note = f"a sample of {len(rows):,} of {len(table):,} rows" if len(rows) < len(table) else ""
    rows = rows[context.rows.weights_of(rows) > 0]
    numeric = [i for i, feature in enumerate(table.features) if feature.kind != "category"]
    lines = [_line(context, _grid(context, position), rows, output) for position in numeric]
    frame = pd.DataFrame(lines, table.names[numeric], _COLUMNS, dtype=object)
    frame = frame.astype({"share_against": float, "worst_size": float, "points": int})
    frame.columns.name = note or None  # shows wherever the frame is shown
    parts = [
        context.outputs.describe(output, "response"),
        "from each row's ICE curve",
        note or counted(len(rows), "row"),
    ]
    frame.attrs = {"caption": " · ".join(parts), "units": context.outputs.units("response")}
    return frame


def _grid(context: Context, position: int) -> Grid:
    """Without the missing value. For trees, a value from each stretch between two splits, so that no step is missed."""
    feature: Feature = context.table.features[position]
    grid = default_grid(feature, _POINTS, weights=context.rows.weights)
    try:
        values = values_of(context, context.structure.trees().features)
        steps = landscape_of(context, values, tuple(range(len(context.outputs.labels)))).cell_starts
        steps = steps[values.features[steps] == position]
        if len(steps) <= _MOST_STEPS:
            grid = grid_of_rows(feature, values.rows[steps])
    except UnsupportedError:
        pass
    return grid.take(np.flatnonzero(np.isfinite(grid.numbers)))


def _line(context: Context, grid: Grid, rows: Ints, output: int) -> list[Any]:
    flat = ["flat", 0.0, None, 0.0, None, None, len(grid)]
    if len(grid) < 2:
        return flat
    weights = context.rows.weights_of(rows)
    moves = np.empty((2, len(rows)))
    """By row: the largest fall, and the largest rise."""
    totals = np.zeros(2)
    largest = 0.0
    for block in spans(len(rows), _BLOCK_CELLS // len(grid)):
        result = ice(context, grid, rows[block], output, "response")
        curves = result.curves.to_numpy()
        moves[0, block] = (np.maximum.accumulate(curves, axis=1) - curves).max(axis=1)
        moves[1, block] = (curves - np.minimum.accumulate(curves, axis=1)).max(axis=1)
        totals += weights[block] @ moves[:, block].T
        largest = max(largest, np.abs(curves).max())
    noise = largest * (1e-6 if context.model.single_precision and result.method == "brute" else 1e-12)
    if moves.max() <= noise:
        return flat
    is_rising = totals[1] >= totals[0]
    direction = "increasing" if is_rising else "decreasing"
    against = moves[0 if is_rising else 1]
    if against.max() <= noise:
        return [direction, *flat[1:]]

    worst = rows[[against.argmax()]]
    curve = ice(context, grid, worst, output, "response").curves.to_numpy()[0] * (1 if is_rising else -1)
    end = int((np.maximum.accumulate(curve) - curve).argmax())
    start = end - int(curve[end::-1].argmax())
    share = np.average(against > noise, weights=weights)
    label = context.table.labels(worst)[0]
    return [direction, share, label, against.max(), grid.labels[start], grid.labels[end], len(grid)]
