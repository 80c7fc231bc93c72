"""Individual conditional expectation: a curve per row, and their average."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.data.grid import Grid
from xai_widgets.explainers.table import Explainer
from xai_widgets.methods.effects.dependence import IceCurves, ice
from xai_widgets.methods.importance.screening import leading_names
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.widgets.core.view import Column, Columns, View, choice, quantity, switch
from xai_widgets.widgets.core.worker import Filling, Job
from xai_widgets.widgets.messages.axis import display_order, pack_axis
from xai_widgets.widgets.messages.codec import Payload, pack, pack_coarsely

_POINTS = 40
_CATEGORIES = 24
_MOST_VALUES = 12_000_000
_FILED_COLUMNS = 30
_FILED_VALUES = 2_000_000


class ICEPlot(View):
    """How each row's prediction would change with one column. Drag a box over curves to select their rows."""

    _module = "ice"
    _inputs = ("feature", "scale")
    _computed_ahead = ("feature",)

    feature = Columns("A column, or a list of them for small multiples.", 1, 12)
    color = Column("The column that colours the curves.")
    centered = switch(False, "Start every curve at zero, to compare their shapes.")
    actual = switch(True, "Mark each row's own value and prediction.")
    scale = choice("response", "raw", help="Probability or the target's units, or where the model adds up.")

    def __init__(self, explainer: Explainer, feature: Any = None, **traits: Any) -> None:
        super().__init__(explainer, feature=feature, **traits)

    def _open(self, names: list[Hashable]) -> None:
        self.feature = names[0]
        if len(names) > 1:
            self.color = names[1]

    def _ahead(self, alone: bool) -> Payload:
        self._finish(lambda: self.feature is not None)
        context = self.context
        output = self.context.output_position(self.output)
        columns = self._offered(output, _FILED_COLUMNS, ICEPlot.feature.positions(self, self.feature))
        points = sum(len(context.grid(column, _POINTS, "blend", _CATEGORIES)) for column in columns)
        rows = self._link.rows[: _FILED_VALUES // points]
        *_, last = _Curves(context, columns, rows, output, self.scale).stages()
        return {"_data": last["_data"], "_offered": columns}

    def _job(self, output: int) -> Job:
        context = self.context
        if self.feature is None:
            return lambda: iter([{"feature": opening_feature(context, output)}])
        columns = ICEPlot.feature.positions(self, self.feature)
        rows = self._link.rows[: _MOST_VALUES // (_POINTS * len(columns))]
        return _Curves(context, columns, rows, output, self.scale).stages


def opening_feature(context: Context, output: int) -> Any:
    """The most influential column, or one close to it that draws as a curve."""
    leading = [
        context.table.features[i] for i in context.table.feature_positions(leading_names(context, output, 3))
    ]
    curved = (feature for feature in leading if feature.kind != "category" and feature.series.nunique() > 5)
    return next(curved, leading[0]).name


class _Curves:
    def __init__(self, context: Context, columns: list[int], rows: Ints, output: int, scale: Scale) -> None:
        self._context = context
        self._columns = columns
        self._rows = rows
        self._output = output
        self._scale = scale
        self._filling = Filling(context, len(rows), 1_000 if context.is_trees else 200, self._compute)
        self._grids: list[Grid] = []

    def _compute(self, stage: slice) -> tuple[Floats, list[IceCurves]]:
        context = self._context
        rows = self._rows[stage]
        self._grids = [context.grid(column, _POINTS, "blend", _CATEGORIES) for column in self._columns]
        predictions = context.model.predict(context.table.take(rows), self._scale)[:, self._output]
        return predictions, [ice(context, grid, rows, self._output, self._scale) for grid in self._grids]

    def stages(self) -> Iterator[dict[str, Any]]:
        filling = self._filling
        for _ in filling.stages():
            predictions, results = zip(*filling.parts, strict=True)
            by_panel = list(zip(*results, strict=True))
            data = {
                "panels": [
                    self._panel(*panel) for panel in zip(self._grids, self._columns, by_panel, strict=True)
                ],
                "predictions": pack(np.concatenate(predictions)),
                "quantity": quantity(self._context, self._output, self._scale),
                "method": results[-1][0].method_in_words,
                # A grid's own note travels with its axis.
                "note": results[-1][0].note.removeprefix(self._grids[0].note).removeprefix("; "),
            }
            yield {"_data": data, "more": filling.more}

    def _panel(self, grid: Grid, column: int, parts: tuple[IceCurves, ...]) -> Payload:
        order = display_order(grid, parts[0].average.to_numpy())
        curves = np.concatenate([part.curves.to_numpy()[:, order] for part in parts])
        return {
            "axis": pack_axis(grid.take(order), column, self._rows[: len(curves)]),
            "curves": pack_coarsely(curves),
            "plain": _summary(curves),
            "centered": _summary(curves - curves[:, :1]),
        }


def _summary(curves: Floats) -> Payload:
    low, high = np.quantile(curves, [0.1, 0.9], axis=0)
    return {
        "mean": pack(curves.mean(axis=0)),
        "low": pack(low),
        "high": pack(high),
        "extent": [float(curves.min()), float(curves.max())],
    }
