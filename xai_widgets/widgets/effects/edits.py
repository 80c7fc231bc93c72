"""Edits of one row: the trait that holds them, and the row that they make."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.data.grid import given_grid, with_points
from xai_widgets.widgets.core.settings import ConvertedTrait

Edits = Mapping[Hashable, Any]
"""New values by column's name. None is missing."""
EditPlaces = dict[str, float | None]
"""The same in the browser: places on the columns' axes, by the column's position."""


class EditsTrait(ConvertedTrait):
    wire_type = EditPlaces
    allow_none = False
    info_text = "a dict of new values by column"

    def default(self, view: Any = None) -> Any:
        return {}

    def validate(self, view: Any, edits: Any) -> Any:
        if not isinstance(edits, Mapping):
            self.error(view, edits)
        edited_row(view.context, 0, edits)  # refuses a value that its column cannot hold
        return {_feature(view.context, name).name: value for name, value in edits.items()}

    def to_wire(self, value: Edits, source: Context, settings: Any) -> EditPlaces:
        return edit_places(source, value)

    def from_wire(self, value: EditPlaces, source: Context, settings: Any) -> Edits:
        current = edit_places(source, settings.edits)
        edits = {}
        for column, place in value.items():
            feature = source.table.features[int(column)]
            if column in current and current[column] == place:
                # The browser left it alone, so it keeps Python's value, which may be on no axis.
                edits[feature.name] = settings.edits[feature.name]
            else:
                edits[feature.name] = _value_at(feature, place)
        return edits

    def columns(self, value: Edits, context: Context) -> list[int]:
        return [context.table.feature_position(name) for name in value]


def edit_places(context: Context, edits: Edits) -> EditPlaces:
    places: EditPlaces = {}
    for name, value in edits.items():
        place = _place(_feature(context, name), value)
        places[str(context.table.feature_position(name))] = place if np.isfinite(place) else None
    return places


def edited_row(context: Context, position: int, edits: Edits) -> pd.DataFrame:
    grids = [given_grid(_feature(context, name), [value]) for name, value in edits.items()]
    row = context.table.take(np.array([position]))
    return with_points(row, grids, [np.zeros(1, np.intp)] * len(grids)).set_axis(row.index)


def edits_outside(context: Context, edits: Edits) -> list[Hashable]:
    """The edited columns whose value is beyond anything in the table."""
    return [name for name, value in edits.items() if _is_outside(_feature(context, name), value)]


def _feature(context: Context, name: Hashable) -> Feature:
    return context.table.features[context.table.feature_position(name)]


def _place(feature: Feature, value: Any) -> float:
    return float(given_grid(feature, [value]).numbers[0])


def _value_at(feature: Feature, place: float | None) -> Any:
    if place is None:
        return None
    if feature.kind == "number":
        return int(place) if float(place).is_integer() else place
    nearest_row = np.nanargmin(np.abs(feature.numbers() - place))
    return feature.values(np.array([nearest_row])).tolist()[0]


def _is_outside(feature: Feature, value: Any) -> bool:
    place = _place(feature, value)
    numbers = feature.numbers()
    if np.isnan(place):
        return not np.isnan(numbers).any()
    return not ((numbers <= place).any() and (numbers >= place).any())
