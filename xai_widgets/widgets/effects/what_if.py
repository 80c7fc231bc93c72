"""Edit the focused row, and see what the model then says."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.data.grid import Grid, given_grid, with_points
from xai_widgets.methods.importance.screening import leading_names
from xai_widgets.methods.shap.values import shap_values
from xai_widgets.runtime.arrays import Floats
from xai_widgets.widgets.core.view import Columns, quantity
from xai_widgets.widgets.core.worker import Job
from xai_widgets.widgets.messages.axis import pack_axis
from xai_widgets.widgets.messages.codec import Payload, pack, pack_column, text
from xai_widgets.widgets.shap.feed import pack_shap
from xai_widgets.widgets.shap.force import FocusedView

_POINTS = 30
_CATEGORIES = 100
_OPENING_COLUMNS = 8


def _place(feature: Feature, value: Any) -> float:
    return float(given_grid(feature, [value]).numbers[0])


def _value_at(feature: Feature, place: float | None) -> Any:
    """The value for a place on the feature's axis."""
    if place is None:
        return None
    if feature.kind == "number":
        return int(place) if float(place).is_integer() else place
    return feature.values(np.array([np.nanargmin(np.abs(feature.numbers() - place))])).tolist()[0]


def _edits_to_json(edits: dict[Hashable, Any], view: "WhatIf") -> dict[str, float | None]:
    table = view.context.table
    places = {
        (i := table.feature_position(name)): _place(table.features[i], value) for name, value in edits.items()
    }
    return {str(column): place if np.isfinite(place) else None for column, place in places.items()}


def _edits_from_json(places: dict[str, float | None], view: "WhatIf") -> dict[Hashable, Any]:
    features = view.context.table.features
    sent = _edits_to_json(view.edits, view)
    # An edit that the browser left alone keeps the value that Python gave it, which may be on no axis.
    return {
        (name := features[int(column)].name): view.edits[name]
        if sent.get(column, "new") == place
        else _value_at(features[int(column)], place)
        for column, place in places.items()
    }


class WhatIf(FocusedView):
    """The focused row with some values changed: its prediction and its pushes, before and after."""

    _module = "what-if"
    _inputs = ("edits", "features")
    _shows_rows = False

    edits: Any = traitlets.Dict(help="New values by column; None is missing. A new focus clears them.").tag(
        sync=True, to_json=_edits_to_json, from_json=_edits_from_json
    )
    features = Columns("The columns that get a control; by default the most influential.", 1, 40)

    @property
    def edited(self) -> pd.DataFrame:
        """The row as edited, with its label. X itself is never changed."""
        return _edited(self.context, self.explainer.selection.focus_position, self.edits)

    @property
    def prediction(self) -> float:
        """The model's response for the edited row."""
        return float(
            self.context.model.predict(self.edited, "response")[0, self.context.output_position(self.output)]
        )

    @property
    def outside(self) -> list[Hashable]:
        """The edited columns whose value is beyond anything in X."""
        table = self.context.table
        return [
            name
            for name, value in self.edits.items()
            if _is_outside(table.features[table.feature_position(name)], value)
        ]

    @traitlets.validate("edits")
    def _check_edits(self, proposal: Any) -> dict[Hashable, Any]:
        _edited(self.context, 0, proposal.value)
        table = self.context.table
        return {
            table.features[table.feature_position(name)].name: value for name, value in proposal.value.items()
        }

    def _follow(self, change: Any) -> None:
        self.edits = {}
        super()._follow(change)

    def _job(self, output: int) -> Job:
        context = self.context
        position = self.explainer.selection.focus_position
        edits = dict(self.edits)
        table = context.table
        if self.features is None:
            return lambda: iter([{"features": leading_names(context, output, _OPENING_COLUMNS)}])
        columns = list(
            dict.fromkeys(
                [*WhatIf.features.positions(self, self.features), *map(table.feature_position, edits)]
            )
        )
        outside = [*map(table.feature_position, self.outside)]
        places = _edits_to_json(edits, self)
        key = (context, output, position)

        def explained(about: Context, row: int) -> Payload:
            rows = np.array([row])
            shap = pack_shap(about, output, rows, [shap_values(about, rows, output)])
            return shap | {"columns": [pack_column(feature, rows) for feature in about.table.features]}

        def stages() -> Iterator[dict[str, Any]]:
            if getattr(self, "_before", (None,))[0] != key:
                self._before = (key, explained(context, position))
            before = self._before[1]
            row = _edited(context, position, edits)
            grids = [context.grid(i, _POINTS, "blend", _CATEGORIES) for i in columns]
            was, now = (
                _curves(context, frame, grids, output) for frame in (table.take(np.array([position])), row)
            )
            controls = [
                pack_axis(grid, i, np.array([position]))
                | {
                    "own": pack(grid.feature.numbers(np.array([position]))),
                    "before": pack(old),
                    "after": pack(new),
                    "outside": i in outside,
                }
                | {
                    "whole": bool(np.all(np.nan_to_num(grid.numbers) % 1 == 0)),
                    "optional": not grid.feature.is_group,
                }
                for i, grid, old, new in zip(columns, grids, was, now, strict=True)
            ]
            data = {
                "label": text(row.index[0]),
                "before": before,
                "after": explained(context.about(row), 0) if edits else before,
                "response": float(context.model.predict(row, "response")[0, output]),
                "controls": controls,
                "edits": places,
                "quantity": quantity(context, output, "response"),
            }
            yield {"_data": data}

        return stages


def _edited(context: Context, position: int, edits: dict[Hashable, Any]) -> pd.DataFrame:
    table = context.table
    grids = [
        given_grid(table.features[table.feature_position(name)], [value]) for name, value in edits.items()
    ]
    row = table.take(np.array([position]))
    return with_points(row, grids, [np.zeros(1, np.intp)] * len(grids)).set_axis(row.index)


def _is_outside(feature: Feature, value: Any) -> bool:
    place = _place(feature, value)
    numbers = feature.numbers()
    if np.isnan(place):
        return not np.isnan(numbers).any()
    return not ((numbers <= place).any() and (numbers >= place).any())


def _curves(context: Context, row: pd.DataFrame, grids: list[Grid], output: int) -> list[Floats]:
    """The row's own ICE curve on each grid, from one call of the model."""
    frames = [with_points(row.take([0] * len(grid)), [grid], [np.arange(len(grid))]) for grid in grids]
    values = context.model.predict(pd.concat(frames, ignore_index=True), "response")[:, output]
    return np.split(values, np.cumsum([len(grid) for grid in grids])[:-1])
