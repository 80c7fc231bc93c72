"""A matrix of one-way and two-way partial dependence, with pairs ranked by how much they interact."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.data.grid import Grid
from xai_widgets.figures import curves
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.methods.effects.dependence import PartialDependence
from xai_widgets.methods.effects.matrix import Cell, dependence_by_cell, matrix_grid, quick_interactions
from xai_widgets.methods.result import counted
from xai_widgets.models.outputs import Scale
from xai_widgets.models.target import observed
from xai_widgets.runtime.arrays import Floats
from xai_widgets.widgets.core.linked import (
    TableSettings,
    drawn_rows,
    leading_columns,
    offered_columns,
    rows_for_a_file,
    weighty_rows,
)
from xai_widgets.widgets.core.names import ColumnNames, column_names, column_positions
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import internal, setting
from xai_widgets.widgets.core.spec import FilePlan, ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.messages.codec import Packed, pack, unpack
from xai_widgets.widgets.messages.columns import (
    GridAxis,
    display_order,
    grid_axis,
)
from xai_widgets.widgets.messages.fields import ColumnData, Inline, RowOutcomes
from xai_widgets.widgets.messages.quantity import Quantity, quantity
from xai_widgets.widgets.output.scene import Scene

_FEW_CLASSES = 8
_FEW_COLUMNS = 300
_OPENING_COLUMNS = 4

Spacing = Literal["quantile", "even"]


class _Stage(NamedTuple):
    n_rows: int
    weight: float
    by_cell: dict[Cell, PartialDependence]


@dataclass(frozen=True, kw_only=True, eq=False)
class PdpGridSettings(TableSettings):
    features: Any = setting(None, ColumnNames(2, 8), recomputes=True, positional=True)
    pair: Any = setting(None, ColumnNames(2, 2), recomputes=True)
    kind: Literal["heatmap", "contour"] = "heatmap"
    effect: Literal["joint", "interaction"] = "joint"
    axes: Spacing = setting("quantile", recomputes=True)
    observed: bool | None = setting(None, traitlets.Bool())
    scale: Scale = setting("response", recomputes=True)
    max_rows: int = internal(10_000)
    listed_pairs: int = internal(12)
    """How many of the strongest pairs are listed even if they are not in the matrix."""


@dataclass(frozen=True, kw_only=True, eq=False)
class PdpAxis:
    """A column's grid, and the mean prediction at each of its points."""

    axis: Inline[ColumnData[GridAxis]]
    mean: Packed


@dataclass(frozen=True, kw_only=True, eq=False)
class PdpSurface:
    """The mean prediction on two columns' grids."""

    first: int
    second: int
    values: Packed


@dataclass(frozen=True, kw_only=True, eq=False)
class RankedPair:
    """How much two columns interact."""

    first: int
    second: int
    strength: float
    h2: float
    rank: int


@dataclass(frozen=True, kw_only=True, eq=False)
class PdpGridMessage:
    """Partial dependence, averaged over the first `count` drawn rows."""

    axes: list[PdpAxis]
    surfaces: list[PdpSurface]
    ranking: list[RankedPair]
    ranking_note: str
    outcomes: RowOutcomes[Packed | None]
    count: int
    spacing: Spacing
    quantity: Quantity
    method: str


def pdp_grid_stages(
    context: Context, settings: PdpGridSettings, progress: Progress
) -> Iterator[PdpGridMessage]:
    output = context.output_position(settings.output)
    matrix = column_positions(context, settings.features)
    pair = column_positions(context, settings.pair)
    columns = list(dict.fromkeys(matrix + pair))
    pairs = list(dict.fromkeys([*combinations(sorted(matrix), 2), (min(pair), max(pair))]))
    cells: list[Cell] = [*((column,) for column in columns), *pairs]
    grids = {column: matrix_grid(context, column, settings.axes) for column in columns}
    rows = drawn_rows(context)
    outcomes = observed(context.target, context.outputs, output)

    calls_per_row = sum(prod(len(grids[column]) for column in cell) for cell in cells)

    def compute(stage: slice, _earlier: list[_Stage]) -> _Stage:
        by_cell = dependence_by_cell(
            context, cells, stage, output, scale=settings.scale, spacing=settings.axes
        )
        return _Stage(stage.stop - stage.start, context.rows.weights_of(rows[stage]).sum(), by_cell)

    for stages in progress.in_stages(
        context,
        compute,
        total=len(weighty_rows(context)[: settings.max_rows]),
        first=1_000 if context.structure.reads_trees else context.affordable(100, calls_per_row),
        growth=10 if context.structure.reads_trees else 2,
    ):
        first_stage = stages[0].by_cell
        orders = {
            column: display_order(grid, first_stage[column,].values.to_numpy())
            for column, grid in grids.items()
        }
        axes = [
            PdpAxis(
                axis=grid_axis(grids[column].take(order), column, rows),
                mean=pack(_mean(stages, column)[order]),
            )
            for column, order in orders.items()
        ]
        surfaces = [
            PdpSurface(
                first=first,
                second=second,
                values=pack(_mean(stages, first, second)[np.ix_(orders[first], orders[second])]),
            )
            for first, second in pairs
        ]
        count = sum(stage.n_rows for stage in stages)
        ranking = quick_interactions(context, output, count)
        yield PdpGridMessage(
            axes=axes,
            surfaces=surfaces,
            ranking=_listed_pairs(context, ranking, grids, settings.listed_pairs),
            ranking_note=ranking.columns.name or "",
            outcomes=None if outcomes is None else pack(outcomes[rows], "float32"),
            count=count,
            spacing=settings.axes,
            quantity=quantity(context, output, settings.scale),
            method=stages[-1].by_cell[cells[-1]].method_in_words,
        )


def _mean(stages: list[_Stage], *cell: int) -> Floats:
    means = [stage.by_cell[cell].values.to_numpy() for stage in stages]
    return np.asarray(np.average(means, axis=0, weights=[stage.weight for stage in stages]))


def _ranked_pairs(context: Context, ranking: pd.DataFrame) -> list[RankedPair]:
    return [
        RankedPair(
            first=context.table.feature_position(pair.first),
            second=context.table.feature_position(pair.second),
            strength=pair.strength,
            h2=pair.h2,
            rank=rank,
        )
        for rank, pair in enumerate(ranking.itertuples(), start=1)
    ]


def _listed_pairs(
    context: Context, ranking: pd.DataFrame, grids: dict[int, Grid], strongest: int
) -> list[RankedPair]:
    return [
        pair
        for pair in _ranked_pairs(context, ranking)
        if pair.rank <= strongest or (pair.first in grids and pair.second in grids)
    ]


def _prepare(context: Context, settings: PdpGridSettings) -> PdpGridSettings:
    if len(context.table.features) < 2:
        raise ValueError("PDPGrid needs at least two columns. For one, use ICEPlot.")
    if settings.observed is not None:
        return settings
    return replace(settings, observed=context.target is not None)


def _defaults(context: Context, settings: PdpGridSettings) -> PdpGridSettings:
    if settings.features is not None and settings.pair is not None:
        return settings
    pairs = _interacting_pairs(context, context.output_position(settings.output))
    if settings.features is None:
        leading = leading_columns(context, settings, least=2)
        paired = [column for pair in pairs if set(pair) <= set(leading) for column in pair]
        enlarged = column_positions(context, settings.pair or [])
        columns = list(dict.fromkeys([*enlarged, *paired, *leading]))
        settings = replace(settings, features=column_names(context, columns[:_OPENING_COLUMNS]))
    if settings.pair is None:
        matrix = column_positions(context, settings.features)
        strongest = next((pair for pair in pairs if set(pair) <= set(matrix)), matrix[:2])
        settings = replace(settings, pair=column_names(context, strongest))
    return settings


def _interacting_pairs(context: Context, output: int) -> list[list[int]]:
    """The strongest first, without those that are known not to interact."""
    if context.structure.reads_weights:
        return []
    pairs = _ranked_pairs(context, quick_interactions(context, output))
    if context.structure.reads_trees:
        pairs = [pair for pair in pairs if pair.strength > 1e-9 * pairs[0].strength]
    return [[pair.first, pair.second] for pair in pairs]


def _has_quick_surfaces(context: Context) -> bool:
    """A softmax takes every class's trees, and each surface is checked by a call of the model on all columns."""
    outputs = context.outputs
    has_few_forests = outputs.link.elementwise or len(outputs.labels) <= _FEW_CLASSES
    return context.structure.reads_trees and has_few_forests and len(context.table.features) <= _FEW_COLUMNS


def _file_plan(context: Context, settings: PdpGridSettings) -> FilePlan[PdpGridSettings]:
    """A file holds every pair of the columns that its pickers offer, and lists no other pair."""
    shown = column_positions(context, settings.features) + column_positions(context, settings.pair)
    is_quick = _has_quick_surfaces(context)
    offered = offered_columns(context, settings, 16 if is_quick else 6, shown)
    computed = replace(
        settings,
        features=column_names(context, offered),
        max_rows=rows_for_a_file(context, 2_000 if is_quick else 500),
        listed_pairs=0,
    )
    return FilePlan(settings, computed=computed, adjustable="pair", offered=offered)


def _picture(ax: Axes, scene: Scene) -> Titles:
    message = scene.message
    pair = set(column_positions(scene.source, scene.settings.pair))
    surface = next(each for each in message.surfaces if {each.first, each.second} == pair)
    axes = {each.axis.value.column: each.axis for each in message.axes}
    across = scene.along(axes[surface.first])
    up = scene.along(axes[surface.second])
    measured = message.quantity
    curves.heat_map(ax, across, up, unpack(surface.values).T, quantity=measured.name, units=measured.units)
    caption = f"{measured.name} · {message.method} · {counted(message.count, 'row')}"
    return Titles(f"The mean prediction as {across.name} and {up.name} change", caption)


PDP_GRID = ViewSpec(
    module="pdp-grid",
    settings=PdpGridSettings,
    picture=_picture,
    message=PdpGridMessage,
    stages=pdp_grid_stages,
    prepare=_prepare,
    defaults=_defaults,
    file_plan=_file_plan,
)


class PDPGrid(TableView[PdpGridSettings], spec=PDP_GRID):
    """Which columns act together. Click a pair to enlarge it, and drag over its cells to select their rows.

    Partial dependence is averaged over up to 10,000 rows. `Explainer.pdp` takes them all.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`. All views of one explainer share its selection.
    features : list of column names, optional
        The 2 to 8 columns of the matrix. By default those of the pairs that interact most.
    pair : list of two column names, optional
        The enlarged pair, across and up. By default the strongest in the matrix.
    kind : {"heatmap", "contour"}, default="heatmap"
        How the enlarged pair is drawn.
    effect : {"joint", "interaction"}, default="joint"
        The pair's whole effect, or what the one-way effects leave over.
    axes : {"quantile", "even"}, default="quantile"
        Cells that hold like numbers of rows, or cells of like width.
    observed : bool, optional
        Show the observed outcome and the count in each cell. By default True if the explainer has y.
    scale : {"response", "raw"}, default="response"
        Probability or the target's units, or the scale on which the model adds up, such as log-odds.
    output : class label or output name, optional
        The class or output that is explained. By default the explainer's.
    title : str, optional
        A heading of your own.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": range(20, 100, 10), "dose": [1, 2, 3, 2, 1, 3, 2, 1]})
    >>> ex = xw.explain(lambda rows: rows.age * rows.dose, X)
    >>> xw.PDPGrid(ex, kind="contour").wait().pair
    ['age', 'dose']
    """

    def _open(self, names: list[Hashable]) -> None:
        if len(names) > 1:
            self.pair = names
