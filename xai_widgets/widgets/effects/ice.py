"""Individual conditional expectation: a curve per row, and their average."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.data.grid import Grid
from xai_widgets.data.weights import weighted_quantiles
from xai_widgets.methods.effects.dependence import IceCurves, ice
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.widgets.core.linked import (
    TableSettings,
    drawn_rows,
    offered_columns,
    opening_feature,
    rows_for_a_file,
)
from xai_widgets.widgets.core.names import ColumnName, ColumnNames, column_names, column_positions
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import internal, setting
from xai_widgets.widgets.core.spec import FilePlan, ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.messages.codec import Coarse, Packed, pack, pack_coarsely
from xai_widgets.widgets.messages.columns import GridAxis, display_order, grid_axis
from xai_widgets.widgets.messages.fields import ColumnData, PerRow
from xai_widgets.widgets.messages.quantity import Quantity, quantity

_POINTS = 40
_CATEGORIES = 24
_MOST_VALUES = 12_000_000
_COLUMNS_IN_FILE = 30
_VALUES_IN_FILE = 2_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class IceSettings(TableSettings):
    feature: Any = setting(None, ColumnNames(1, 12), recomputes=True, positional=True)
    color: Hashable = setting(None, ColumnName())
    centered: bool = False
    actual: bool = True
    scale: Scale = setting("response", recomputes=True)
    max_rows: int | None = internal(None)


@dataclass(frozen=True, kw_only=True, eq=False)
class CurveBand:
    """The curves' mean, their middle 80% and their extent."""

    mean: Packed
    low: Packed
    high: Packed
    extent: tuple[float, float]


@dataclass(frozen=True, kw_only=True, eq=False)
class IcePanel:
    """One column's curves, as rows × points."""

    axis: ColumnData[GridAxis]
    curves: PerRow[Coarse]
    plain: CurveBand
    centered: CurveBand


@dataclass(frozen=True, kw_only=True, eq=False)
class IceMessage:
    """The curves of a start of the drawn rows."""

    panels: list[IcePanel]
    predictions: PerRow[Packed]
    quantity: Quantity
    method: str
    note: str


class _Stage(NamedTuple):
    predictions: Floats
    by_column: list[IceCurves]


def ice_stages(context: Context, settings: IceSettings, progress: Progress) -> Iterator[IceMessage]:
    output = context.output_position(settings.output)
    columns = column_positions(context, settings.feature)
    grids = [_grid(context, column) for column in columns]
    rows = drawn_rows(context)[: settings.max_rows or _MOST_VALUES // (_POINTS * len(columns))]

    def compute(stage: slice, _earlier: list[_Stage]) -> _Stage:
        predictions = context.model.predict(context.table.take(rows[stage]), settings.scale)[:, output]
        return _Stage(
            predictions, [ice(context, grid, rows[stage], output, settings.scale) for grid in grids]
        )

    first = 1_000 if context.structure.reads_trees else context.affordable(200, sum(map(len, grids)), 0.8)
    for stages in progress.in_stages(context, compute, total=len(rows), first=first):
        latest = stages[-1].by_column[0]
        yield IceMessage(
            panels=[
                _panel(context, grids[i], column, rows, [stage.by_column[i] for stage in stages])
                for i, column in enumerate(columns)
            ],
            predictions=pack(np.concatenate([stage.predictions for stage in stages])),
            quantity=quantity(context, output, settings.scale),
            method=latest.method_in_words,
            # A grid's own note travels with its axis.
            note=latest.note.removeprefix(grids[0].note).removeprefix("; "),
        )


def _grid(context: Context, column: int) -> Grid:
    return context.grid(column, _POINTS, "blend", _CATEGORIES)


def _panel(context: Context, grid: Grid, column: int, rows: Ints, parts: list[IceCurves]) -> IcePanel:
    order = display_order(grid, parts[0].average.to_numpy())
    curves = np.concatenate([part.curves.to_numpy()[:, order] for part in parts])
    weights = context.rows.weights_of(rows[: len(curves)])
    return IcePanel(
        axis=grid_axis(grid.take(order), column, rows[: len(curves)]),
        curves=pack_coarsely(curves),
        plain=_band(curves, weights),
        centered=_band(curves - curves[:, :1], weights),
    )


def _band(curves: Floats, weights: Floats) -> CurveBand:
    low, high = weighted_quantiles(curves, weights, [0.1, 0.9])
    return CurveBand(
        mean=pack(weights @ curves / weights.sum()),
        low=pack(low),
        high=pack(high),
        extent=(float(curves.min()), float(curves.max())),
    )


def _defaults(context: Context, settings: IceSettings) -> IceSettings:
    if settings.feature is not None:
        return settings
    return replace(settings, feature=opening_feature(context, settings))


def _file_plan(context: Context, settings: IceSettings) -> FilePlan[IceSettings]:
    """A file holds a panel for each column that its picker offers."""
    shown = column_positions(context, settings.feature)
    offered = offered_columns(context, settings, _COLUMNS_IN_FILE, shown)
    points = sum(len(_grid(context, column)) for column in offered)
    computed = replace(
        settings,
        feature=column_names(context, offered),
        max_rows=rows_for_a_file(context, _VALUES_IN_FILE // points),
    )
    return FilePlan(settings, computed=computed, adjustable="feature", offered=offered)


ICE = ViewSpec(
    module="ice",
    settings=IceSettings,
    message=IceMessage,
    stages=ice_stages,
    defaults=_defaults,
    previews=True,
    file_plan=_file_plan,
)


class ICEPlot(TableView[IceSettings], spec=ICE):
    """How each row's prediction would change with one column. Drag a box over curves to select their rows.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`. All views of one explainer share its selection.
    feature : column name or list of column names, optional
        The column to vary, or up to 12 for small multiples. By default one of the most influential.
    color : column name, optional
        The column that colours the curves.
    centered : bool, default=False
        Start every curve at zero, to compare their shapes.
    actual : bool, default=True
        Mark each row's own value and prediction.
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
    >>> view = xw.ICEPlot(ex, centered=True).wait()
    >>> view.feature
    'age'
    >>> view.feature = ["age", "dose"]
    """

    def _open(self, names: list[Hashable]) -> None:
        self.feature = names[0]
        if len(names) > 1:
            self.color = names[1]
