"""ICE curves and partial dependence: predictions with one or two features set to each point of a grid.

Partial dependence is from Friedman (2001), and its curves for single rows from Goldstein et al. (2015). A model whose
trees can be read is swept along the grid in one pass and spot-checked. Any other is called for every row and point.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.context.stored import cached
from xai_widgets.data.grid import Grid, with_cells, with_points
from xai_widgets.data.weights import as_counts
from xai_widgets.errors import TooLargeError, UnsupportedError, check_choice
from xai_widgets.figures import curves as figures
from xai_widgets.figures.frame import Axes
from xai_widgets.methods.result import Choice, Result, counted, declined, described
from xai_widgets.models.model import Model
from xai_widgets.models.outputs import SCALES, Scale
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.free_memory import require_memory
from xai_widgets.runtime.work import in_threads, spans, through_joblib
from xai_widgets.trees.walks import Varied

ICE_POINTS = 50
PAIR_POINTS = 20
MAX_CELLS = 1_000_000
_BLOCK_CELLS = 1_000_000
METHODS_IN_WORDS = {
    "tree": "from the trees",
    "members": "from the model's parameters",
    "brute": "by calling the model",
}
_BLOCK_CALLS = 250_000
_BLOCK_ROWS = 8_192
_SINGLE_THREAD_ROWS = 500
_SHARED_CELLS = 169
"""Sweeps that share rows are cut into blocks as if they had this many cells, so that the blocks are the same."""
_CHECKED_CELLS = 512

Value = TypeVar("Value")
Surfaces = Iterator[tuple[Floats, slice]]
"""Per block: predictions, grid(s) × rows, and which of the rows they are."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dependence(Result):
    """What ICE curves and partial dependence share."""

    n_rows: int
    exact: bool = True

    @property
    def method_in_words(self) -> str:
        """Such as "exact, from the trees"."""
        return f"exact, {METHODS_IN_WORDS[self.method]}"

    def _details(self) -> list[str]:
        return [self.method_in_words, counted(self.n_rows, "row")]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IceCurves(Dependence):
    """Each row's prediction as one column is set to each value of a grid, as ``Explainer.ice`` returns it.

    Attributes
    ----------
    curves : pandas.DataFrame
        The predictions, with a row for each explained row and a column for each value of the grid.
    average : pandas.Series
        The mean of the curves by grid value, which is the partial dependence.
    n_rows : int
        How many rows have a curve.
    exact : bool
        Always True: every number is the model's own prediction.
    output : hashable
        The class or target that is explained.
    units : str
        What the numbers are in, such as "probability" or "log-odds".
    scale : {"response", "raw"}
        Whether the numbers are the model's response, or its raw score before the link.
    quantity : str
        The output and the units in words, such as "probability of >50K".
    method : {"tree", "members", "brute"}
        Whether the numbers were read from the model's trees or other parameters, or came from calling it.
    note : str
        Which categories the grid leaves out, and why the trees could not be read. Often empty.
    weighted : bool
        Whether the explainer's ``sample_weight`` counts in it.
    caption : str
        One line that says what the numbers are and how they were computed.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"dose": [1, 2], "weight": [60, 80]})
    >>> result = xw.explain(lambda X: X.dose * X.weight, X).ice("dose", grid=[0, 1, 2])
    >>> result.curves.to_numpy().tolist()
    [[0.0, 60.0, 120.0], [0.0, 80.0, 160.0]]
    >>> result.average.to_dict()
    {0: 0.0, 1: 70.0, 2: 140.0}
    """

    curves: pd.DataFrame
    average: pd.Series

    def _draw(self, ax: Axes, choice: Choice) -> str:
        along = self._along(self.average.index)
        drawn = self.curves.sample(min(self.n_rows, figures.MOST_CURVES), random_state=0).to_numpy()
        figures.effect(
            ax, along, {"mean": self.average}, curves=drawn, quantity=self._axis_name, units=self.units
        )
        return f"{counted(len(drawn), 'row')}, and the mean of all, as {along.name} changes"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PartialDependence(Dependence):
    """The mean prediction as one column, or a pair, is set to each value of a grid, as ``Explainer.pdp`` returns it.

    Attributes
    ----------
    values : pandas.Series or pandas.DataFrame
        The mean prediction by grid value. For a pair, the first column's values are the index and the second's are
        the columns.
    support : pandas.Series or pandas.DataFrame
        How many of the rows lie nearest to each point, in the shape of `values`. Where it is 0 the model extrapolates.
    n_rows : int
        How many rows the mean is over.
    exact : bool
        Always True: every number is a mean of the model's own predictions.
    output : hashable
        The class or target that is explained.
    units : str
        What the numbers are in, such as "probability" or "log-odds".
    scale : {"response", "raw"}
        Whether the numbers are the model's response, or its raw score before the link.
    quantity : str
        The output and the units in words, such as "probability of >50K".
    method : {"tree", "members", "brute"}
        Whether the numbers were read from the model's trees or other parameters, or came from calling it.
    note : str
        Which categories the grid leaves out, and why the trees could not be read. Often empty.
    weighted : bool
        Whether the explainer's ``sample_weight`` counts in it.
    caption : str
        One line that says what the numbers are and how they were computed.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"dose": [1, 2], "weight": [60, 80]})
    >>> result = xw.explain(lambda X: X.dose * X.weight, X).pdp("dose", grid=[0, 1, 2])
    >>> result.values.to_dict()
    {0: 0.0, 1: 70.0, 2: 140.0}
    >>> result.support.to_dict()
    {0: 0, 1: 1, 2: 1}
    """

    values: pd.Series | pd.DataFrame
    support: pd.Series | pd.DataFrame

    def _draw(self, ax: Axes, choice: Choice) -> str:
        values = self.values
        first = self._along(values.index)
        if values.ndim == 1:
            figures.effect(ax, first, {"mean": values}, quantity=self._axis_name, units=self.units)
            return f"The mean prediction as {first.name} changes"
        second = self._along(values.columns)
        figures.heat_map(ax, first, second, values.T, quantity=self._axis_name, units=self.units)
        return f"The mean prediction as {first.name} and {second.name} change"


@dataclass(frozen=True)
class _Sweep:
    """Which predictions are wanted: these rows', at every cell of the grids' product."""

    grids: Sequence[Grid]
    rows: Ints
    output: int
    scale: Scale
    shares_rows: bool = False
    """Whether other sweeps take the same rows. These are then encoded and checked once for all of them."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(grid) for grid in self.grids)

    @property
    def n_cells(self) -> int:
        return prod(self.shape)


@cached
def ice(context: Context, grid: Grid, rows: Ints, output: int, scale: Scale) -> IceCurves:
    require_memory(len(rows) * len(grid), "These curves", "Pass fewer rows with rows=, or a shorter grid=.")

    def collect(surfaces: Surfaces) -> Floats:
        curves = np.empty((len(grid), len(rows)))
        for values, block in surfaces:
            curves[:, block] = values
        return curves

    curves, fields = _run(context, _Sweep([grid], rows, output, scale), collect)
    weights = context.rows.weights_of(rows, may_be_zero=True)
    average = curves @ weights / (weights.sum() or np.nan)
    index = context.table.labels(rows)
    frame = pd.DataFrame(curves.T, index=index, columns=grid.labels, copy=False)
    return IceCurves(curves=frame, average=pd.Series(average, index=grid.labels), **fields)


@cached
def pdp(
    context: Context, grids: Sequence[Grid], rows: Ints, output: int, scale: Scale, shares_rows: bool = False
) -> PartialDependence:
    weights = context.rows.weights_of(rows)

    def average(surfaces: Surfaces) -> Floats:
        sums = (np.einsum("...i,i", values, weights[block]) for values, block in surfaces)
        return np.asarray(sum(sums) / weights.sum())

    values, fields = _run(context, _Sweep(grids, rows, output, scale, shares_rows), average)
    labelled = pd.Series if len(grids) == 1 else pd.DataFrame
    labels = [grid.labels for grid in grids]
    support = _support(grids, rows, weights)
    return PartialDependence(values=labelled(values, *labels), support=labelled(support, *labels), **fields)


def remembered_pdp(context: Context, grid: Grid, rows: Ints, output: int) -> PartialDependence:
    """On the response scale, for a view that asks again and again."""
    key = ("pdp", grid.feature.name, grid.numbers.tobytes(), rows.tobytes(), output)
    return context.remember(key, partial(pdp, context, [grid], rows, output, "response"), rows)


def _support(grids: Sequence[Grid], rows: Ints, weights: Floats) -> Any:
    """How many of the real rows lie nearest to each cell."""
    shape = [len(grid) for grid in grids]
    points = np.array([grid.nearest(rows) for grid in grids])
    is_on_grid = (points >= 0).all(axis=0)
    cells = np.ravel_multi_index(tuple(points[:, is_on_grid]), shape)
    return as_counts(np.bincount(cells, weights[is_on_grid], prod(shape)).astype(float)).reshape(shape)


def _run(
    context: Context, sweep: _Sweep, summarise: Callable[[Surfaces], Floats]
) -> tuple[Floats, dict[str, Any]]:
    """The summary of the predictions, and the result's fields that say how they were computed."""
    check_choice("scale", sweep.scale, SCALES)
    if sweep.n_cells > MAX_CELLS:
        raise TooLargeError(
            f"The grid has {sweep.n_cells:,} cells; the limit is {MAX_CELLS:,}. Pass a shorter grid=."
        )
    notes = [grid.note for grid in sweep.grids if grid.note]

    def fields(method: str) -> dict[str, Any]:
        how = {"method": method, "note": "; ".join(notes), "n_rows": len(sweep.rows)}
        return described(context, sweep.output, sweep.scale) | how

    structure = context.structure
    if not structure.is_linear and "combinations" not in structure.kinds:  # those are as quick to call
        try:
            return summarise(_from_engine(context, sweep)), fields(
                "tree" if structure.is_trees else "members"
            )
        except UnsupportedError as reason:
            notes.append(declined(reason))
    return summarise(_from_calls(context, sweep)), fields("brute")


def _from_engine(context: Context, sweep: _Sweep) -> Surfaces:
    engine = context.structure.engine()

    def shared(key: Hashable, compute: Callable[[], Value]) -> Value:
        return context.remember(key, compute) if sweep.shares_rows else compute()

    varied = [
        shared(("encoded", grid), partial(_encoded_grid, context, grid, sweep.rows[0]))
        for grid in sweep.grids
    ]
    cells_to_check = np.random.default_rng(0).permutation(sweep.n_cells)

    def check(values: Floats, frame: pd.DataFrame, block: slice) -> None:
        """Asks the model once about every row, each at another cell. The first block also covers a small grid."""
        count = 0 if sweep.shares_rows else len(frame)
        if block.start == 0:
            count = max(count, min(sweep.n_cells, _CHECKED_CELLS))
        if count == 0:
            return
        turns = np.arange(count)
        row = turns % len(frame)
        cell = cells_to_check[(block.start + turns) % sweep.n_cells]
        asked = with_points(frame.take(row), sweep.grids, np.unravel_index(cell, sweep.shape))
        predictions = context.model.predict(asked, sweep.scale)[:, sweep.output]
        engine.check(values[cell, row], predictions, sweep.output, sweep.scale)

    def encode(frame: pd.DataFrame) -> Floats:
        data = engine.encode(frame)
        if sweep.shares_rows:
            predictions = context.model.predict(frame, sweep.scale)[:, sweep.output]
            engine.check(
                engine.respond(data, sweep.output, sweep.scale)[0, 0], predictions, sweep.output, sweep.scale
            )
        return data

    def compute(block: slice) -> Floats:
        frame = context.table.take(sweep.rows[block])
        data = shared(
            ("encoded", sweep.rows[block].tobytes(), sweep.output, sweep.scale), partial(encode, frame)
        )
        values = engine.respond(data, sweep.output, sweep.scale, varied)
        check(values.reshape(sweep.n_cells, len(frame)), frame, block)
        return values.reshape(*sweep.shape, len(frame))

    blocks = _engine_blocks(context, sweep)
    return zip(in_threads(compute, blocks, context.options.threads, "Dependence"), blocks, strict=True)


def _encoded_grid(context: Context, grid: Grid, row: int) -> Varied:
    """The grid's points as the trees see them. The encoder takes whole rows, so one row carries each point."""
    table = context.table
    copies = table.take(np.full(len(grid), row))
    carriers = with_points(copies, [grid], [np.arange(len(grid))])
    return Varied(table.features.index(grid.feature), context.structure.engine().encode(carriers))


def _engine_blocks(context: Context, sweep: _Sweep) -> list[slice]:
    engine = context.structure.engine()
    cells_per_row = max(sweep.n_cells, _SHARED_CELLS) if sweep.shares_rows else sweep.n_cells
    if sweep.scale == "response" and not context.outputs.link.elementwise:
        cells_per_row *= len(context.outputs.labels)  # a softmax needs every class's score
    most_rows = min(engine.block_rows, _BLOCK_ROWS, _BLOCK_CELLS // cells_per_row)
    multiple_of = 2 if len(sweep.rows) > _SINGLE_THREAD_ROWS else 1
    return spans(len(sweep.rows), most_rows, multiple_of)


class _Calls(NamedTuple):
    """What a worker needs. A grid refers to the whole table, so only its cells are sent."""

    model: Model
    cells: list[pd.DataFrame]
    output: int
    scale: Scale


def _from_calls(context: Context, sweep: _Sweep) -> Surfaces:
    calls = _Calls(context.model, [grid.cells for grid in sweep.grids], sweep.output, sweep.scale)
    blocks = spans(len(sweep.rows), _BLOCK_CALLS // sweep.n_cells)
    frames = (context.table.take(sweep.rows[block]) for block in blocks)
    return zip(through_joblib(_call_model, calls, frames, len(blocks), "Dependence"), blocks, strict=True)


def _call_model(calls: _Calls, frame: pd.DataFrame) -> Floats:
    shape = (*map(len, calls.cells), len(frame))
    values = np.empty(prod(shape))
    for batch in spans(len(values), calls.model.batch_rows):
        *points, row = np.unravel_index(np.arange(batch.start, batch.stop), shape)
        asked = with_cells(frame.take(row), calls.cells, points)
        values[batch] = calls.model.predict(asked, calls.scale)[:, calls.output]
    return values.reshape(shape)
