"""ICE curves and partial dependence: predictions with one or two features set to each point of a grid."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context, cached
from xai_widgets.data.grid import Grid, with_cells, with_points
from xai_widgets.errors import TooLargeError, UnsupportedError, check_choice
from xai_widgets.methods.result import Result, counted, declined, described
from xai_widgets.models.model import Model
from xai_widgets.models.outputs import SCALES, Scale
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import in_threads, require_memory, spans, through_joblib
from xai_widgets.trees.walks import Varied

ICE_POINTS = 50
PAIR_POINTS = 20
MAX_CELLS = 1_000_000
_BLOCK_CELLS = 1_000_000
_BLOCK_CALLS = 250_000
_CHECKED_CELLS = 512

Summary = TypeVar("Summary")
Surfaces = Iterator[tuple[Floats, slice]]
"""Per block: predictions, grid(s) × rows, and which of the rows they are."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dependence(Result):
    n_rows: int
    exact: bool = True

    @property
    def method_in_words(self) -> str:
        return "exact, from the trees" if self.method == "tree" else "exact, by calling the model"

    def _details(self) -> list[str]:
        return [self.method_in_words, counted(self.n_rows, "row")]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IceCurves(Dependence):
    curves: pd.DataFrame
    average: pd.Series


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PartialDependence(Dependence):
    values: pd.Series | pd.DataFrame
    support: pd.Series | pd.DataFrame
    """How many of the rows lie nearest to each point."""


@cached
def ice(context: Context, grid: Grid, rows: Ints, output: int, scale: Scale) -> IceCurves:
    require_memory(len(rows) * len(grid), "These curves", "Pass fewer rows with rows=, or a shorter grid=.")

    def collect(surfaces: Surfaces) -> Floats:
        curves = np.empty((len(grid), len(rows)))
        for values, block in surfaces:
            curves[:, block] = values
        return curves

    curves, fields = _swept(context, [grid], rows, output, scale, collect)
    index = context.table.labels(rows)
    frame = pd.DataFrame(curves.T, index=index, columns=grid.labels, copy=False)
    return IceCurves(curves=frame, average=pd.Series(curves.mean(axis=1), index=grid.labels), **fields)


@cached
def pdp(context: Context, grids: Sequence[Grid], rows: Ints, output: int, scale: Scale) -> PartialDependence:
    def average(surfaces: Surfaces) -> Floats:
        return np.asarray(sum(values.sum(axis=-1) for values, _ in surfaces) / len(rows))

    values, fields = _swept(context, grids, rows, output, scale, average)
    labelled = pd.Series if len(grids) == 1 else pd.DataFrame
    labels = [grid.labels for grid in grids]
    support = cell_totals(grids, rows).astype(int)
    return PartialDependence(values=labelled(values, *labels), support=labelled(support, *labels), **fields)


def cell_totals(grids: Sequence[Grid], rows: Ints, weights: Floats | None = None) -> Floats:
    """The count, or the sum of weights, of the real rows nearest to each cell."""
    shape = [len(grid) for grid in grids]
    points = np.array([grid.nearest(rows) for grid in grids])
    inside = (points >= 0).all(axis=0)
    cells = np.ravel_multi_index(tuple(points[:, inside]), shape)
    totals = np.bincount(cells, None if weights is None else weights[inside], prod(shape))
    return totals.reshape(shape).astype(float)


def _swept(
    context: Context,
    grids: Sequence[Grid],
    rows: Ints,
    output: int,
    scale: Scale,
    summarise: Callable[[Surfaces], Summary],
) -> tuple[Summary, dict[str, Any]]:
    check_choice("scale", scale, SCALES)
    if (cells := prod(map(len, grids))) > MAX_CELLS:
        raise TooLargeError(
            f"The grid has {cells:,} cells; the limit is {MAX_CELLS:,}. Pass a shorter grid=."
        )
    notes = [grid.note for grid in grids if grid.note]
    summary = None
    method = "tree"
    if context.is_trees:
        try:
            summary = summarise(_from_trees(context, grids, rows, output, scale))
        except UnsupportedError as reason:
            notes.append(declined(reason))
    if summary is None:
        summary = summarise(_from_calls(context, grids, rows, output, scale))
        method = "brute"
    return summary, described(context, output, scale) | {
        "method": method,
        "note": "; ".join(notes),
        "n_rows": len(rows),
    }


def _from_trees(context: Context, grids: Sequence[Grid], rows: Ints, output: int, scale: Scale) -> Surfaces:
    engine = context.trees()
    table = context.table
    shape = tuple(map(len, grids))
    cells = prod(shape)
    varied = []
    for grid in grids:
        carriers = with_points(table.take(np.full(len(grid), rows[0])), [grid], [np.arange(len(grid))])
        varied.append(Varied(table.features.index(grid.feature), engine.encode(carriers)))
    to_check = np.random.default_rng(0).permutation(cells)

    def compute(block: slice) -> Floats:
        frame = table.take(rows[block])
        values = engine.respond(engine.encode(frame), output, scale, varied).reshape(cells, len(frame))
        # The model is asked once about every row, each at another cell of the grid.
        turns = np.arange(max(len(frame), min(cells, _CHECKED_CELLS) if block.start == 0 else 0))
        row = turns % len(frame)
        cell = to_check[(block.start + turns) % cells]
        asked = with_points(frame.take(row), grids, np.unravel_index(cell, shape))
        engine.check(values[cell, row], context.model.predict(asked, scale)[:, output], output, scale)
        return values.reshape(*shape, len(frame))

    joint = len(engine.forests) if scale == "response" and not context.outputs.link.elementwise else 1
    blocks = spans(
        len(rows), min(engine.block_rows, 8_192, _BLOCK_CELLS // (cells * joint)), 2 if len(rows) > 500 else 1
    )
    return zip(in_threads(compute, blocks, context.threads, "Dependence"), blocks, strict=True)


class _Calls(NamedTuple):
    model: Model
    cells: list[pd.DataFrame]
    output: int
    scale: Scale


def _from_calls(context: Context, grids: Sequence[Grid], rows: Ints, output: int, scale: Scale) -> Surfaces:
    # A grid refers to the whole table, which a cluster's workers have no need of.
    calls = _Calls(context.model, [grid.cells for grid in grids], output, scale)
    blocks = spans(len(rows), _BLOCK_CALLS // prod(map(len, grids)))
    frames = (context.table.take(rows[block]) for block in blocks)
    return zip(through_joblib(_call_model, calls, frames, len(blocks), "Dependence"), blocks, strict=True)


def _call_model(calls: _Calls, frame: pd.DataFrame) -> Floats:
    values = np.empty((*map(len, calls.cells), len(frame)))
    for batch in spans(values.size, calls.model.batch_rows):
        *points, row = np.unravel_index(np.arange(batch.start, batch.stop), values.shape)
        asked = with_cells(frame.take(row), calls.cells, points)
        values.reshape(-1)[batch] = calls.model.predict(asked, calls.scale)[:, calls.output]
    return values
