"""Individual conditional expectation: a curve per row, and their average."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.data.grid import Grid
from xai_widgets.data.weights import weighted_quantiles
from xai_widgets.figures import curves as figures
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.methods.effects.ale import ale
from xai_widgets.methods.effects.dependence import IceCurves, ice
from xai_widgets.methods.result import counted
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.widgets.core.linked import (
    TableSettings,
    drawn_rows,
    offered_columns,
    opening_feature,
    rows_for_a_file,
)
from xai_widgets.widgets.core.names import ColumnName, ColumnsOrParts, names_with_parts, positions_with_parts
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import internal, setting
from xai_widgets.widgets.core.spec import FilePlan, ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.messages.codec import Coarse, Packed, pack, pack_coarsely, unpack
from xai_widgets.widgets.messages.columns import (
    Column,
    GridAxis,
    column_values,
    display_order,
    grid_axis,
)
from xai_widgets.widgets.messages.decision import Decision, decision
from xai_widgets.widgets.messages.fields import ColumnData, PerRow
from xai_widgets.widgets.messages.quantity import Quantity, quantity
from xai_widgets.widgets.messages.twins import Twins, twins_among
from xai_widgets.widgets.output.scene import Scene

_POINTS = 40
_CATEGORIES = 24
_ALE_ROWS = 10_000
_MOST_VALUES = 12_000_000
_COLUMNS_IN_FILE = 30
_VALUES_IN_FILE = 2_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class IceSettings(TableSettings):
    feature: Any = setting(None, ColumnsOrParts(1, 12), recomputes=True, positional=True)
    color: Hashable = setting(None, ColumnName())
    centered: bool = False
    actual: bool = True
    ale: bool | None = setting(None, traitlets.Bool(None, allow_none=True), recomputes=True)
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
    part: ColumnData[Column] | None = None
    """For one of a group's columns, which the shared rows do not hold."""
    ale: Packed | None = None
    """Accumulated local effects around the mean prediction, as (value, low, high) × points."""


@dataclass(frozen=True, kw_only=True, eq=False)
class IceMessage:
    """The curves of a start of the drawn rows."""

    panels: list[IcePanel]
    predictions: PerRow[Packed]
    quantity: Quantity
    decision: Decision | None
    twins: list[Twins]
    method: str
    note: str


class _Varied(NamedTuple):
    """A column in a context where it is a feature. `shown_with` is itself, or its group, in the explainer's table."""

    context: Context
    position: int
    grid: Grid
    shown_with: int


class _Stage(NamedTuple):
    predictions: Floats
    by_column: list[IceCurves]


def ice_stages(context: Context, settings: IceSettings, progress: Progress) -> Iterator[IceMessage]:
    output = context.output_position(settings.output)
    columns = positions_with_parts(context, settings.feature)
    varied = [_varied(context, column) for column in columns]
    grids = [each.grid for each in varied]
    rows = drawn_rows(context)[: settings.max_rows or _MOST_VALUES // (_POINTS * len(columns))]

    twins = twins_among(context, settings.linked.used)
    tied = {each.column for each in twins}

    def compute(stage: slice, _earlier: list[_Stage]) -> _Stage:
        predictions = context.model.predict(context.table.take(rows[stage]), settings.scale)[:, output]
        return _Stage(
            predictions,
            [ice(each.context, each.grid, rows[stage], output, settings.scale) for each in varied],
        )

    first = 1_000 if context.structure.reads_trees else context.affordable(200, sum(map(len, grids)))
    for stages in progress.in_stages(context, compute, total=len(rows), first=first):
        latest = stages[-1].by_column[0]
        predictions = np.concatenate([stage.predictions for stage in stages])
        effects = [
            _effects(each, rows[: len(predictions)], predictions, output, settings.scale)
            if (column in tied if settings.ale is None else settings.ale)
            else None
            for each, column in zip(varied, columns, strict=True)
        ]
        yield IceMessage(
            panels=[
                _panel(varied[i], column, rows, [stage.by_column[i] for stage in stages], effects[i])
                for i, column in enumerate(columns)
            ],
            predictions=pack(predictions),
            quantity=quantity(context, output, settings.scale, with_curve=settings.scale == "raw"),
            decision=decision(context, output),
            twins=twins,
            method=latest.method_in_words,
            # A grid's own note travels with its axis.
            note=latest.note.removeprefix(grids[0].note).removeprefix("; "),
        )


def _varied(context: Context, column: int) -> _Varied:
    [name] = names_with_parts(context, [column])
    own = context.with_own_feature(name)
    position = own.table.feature_position(name)
    grid = own.grid(position, _POINTS, "blend", _CATEGORIES)
    return _Varied(own, position, grid, context.table.parts.get(name, column))


def _panel(
    varied: _Varied, column: int, rows: Ints, parts: list[IceCurves], effects: Floats | None
) -> IcePanel:
    context, position, grid, shown_with = varied
    order = display_order(grid, parts[0].average.to_numpy())
    curves = np.concatenate([part.curves.to_numpy()[:, order] for part in parts])
    weights = context.rows.weights_of(rows[: len(curves)])
    values = (
        None if shown_with == column else column_values(context.table, position, rows[: len(curves)]).value
    )
    return IcePanel(
        axis=ColumnData([shown_with], grid_axis(grid.take(order), column, rows[: len(curves)]).value),
        part=None if values is None else ColumnData([shown_with], values),
        ale=None if effects is None else pack(effects[:, order]),
        curves=pack_coarsely(curves),
        plain=_band(curves, weights),
        centered=_band(curves - curves[:, :1], weights),
    )


def _effects(varied: _Varied, rows: Ints, predictions: Floats, output: int, scale: Scale) -> Floats | None:
    """NaN at points that it says nothing about."""
    context, _, grid, _ = varied
    rows = rows[:_ALE_ROWS]
    weights = context.rows.weights_of(rows)
    points = grid.nearest(rows[weights > 0])
    # A step that none of these rows takes would count as level.
    walked = np.intersect1d(points, np.flatnonzero(np.isfinite(grid.numbers)))
    if len(walked) < 2:
        return None
    own = grid.take(walked)
    result = ale(context, own, rows, output, scale)
    numbers = (
        own.numbers[own.labels.get_indexer(result.values.index)]
        if grid.feature.kind == "category"
        else own.numbers
    )
    effects = np.array([result.values, result.low, result.high]) + np.average(
        predictions[: len(rows)], weights=weights
    )
    if grid.feature.kind == "category":
        return np.asarray(pd.DataFrame(effects, columns=numbers).reindex(columns=grid.numbers))
    return np.array([np.interp(grid.numbers, numbers, each, np.nan, np.nan) for each in effects])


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
    shown = positions_with_parts(context, settings.feature)
    offered = offered_columns(context, settings, _COLUMNS_IN_FILE, shown)
    points = sum(len(_varied(context, column).grid) for column in offered)
    computed = replace(
        settings,
        feature=names_with_parts(context, offered),
        max_rows=rows_for_a_file(context, _VALUES_IN_FILE // points),
    )
    return FilePlan(settings, computed=computed, adjustable="feature", offered=offered)


def _picture(ax: Axes, scene: Scene) -> Titles:
    message = scene.message
    panel = message.panels[0]
    along = scene.along(panel.axis, "" if panel.part is None else scene.open(panel.part).name)
    measured = message.quantity
    rows = unpack(panel.curves)
    figures.effect(
        ax,
        along,
        {"mean": unpack(panel.plain.mean)},
        curves=rows,
        quantity=measured.name,
        units=measured.units,
    )
    drawn = counted(min(len(rows), figures.MOST_CURVES), "row")
    return Titles(
        f"{drawn}, and the mean of {len(rows):,}, as {along.name} changes",
        f"{measured.name} · {message.method}",
    )


ICE = ViewSpec(
    module="ice",
    settings=IceSettings,
    picture=_picture,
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
        The column to vary, or up to 12 for small multiples. It may be one of a group's. By default one of the most
        influential.
    color : column name, optional
        The column that colours the curves.
    centered : bool, default=False
        Start every curve at zero, to compare their shapes.
    actual : bool, default=True
        Mark each row's own value and prediction.
    ale : bool, optional
        Draw the accumulated local effects beside the average. By default they are drawn for a column that is so tied
        to others that the curves pass through rows that cannot exist.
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
