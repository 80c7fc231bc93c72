"""Edits of one row: the trait that holds them, and the row that they make."""

from collections.abc import Hashable, Mapping
from datetime import date
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.data.grid import given_grid, with_points
from xai_widgets.widgets.core.settings import ConvertedTrait

Edits = Mapping[Hashable, Any]
"""New values by column's name. None is missing."""
EditPlaces = dict[str, float | str | None]
"""The same in the browser: places on the columns' axes, by the column's position. An integer that is typed there
comes as its digits if a float cannot hold it."""

_LARGEST_SAFE_INTEGER = 2**53 - 1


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


def long_integer(row: pd.DataFrame, feature: Feature) -> str | None:
    """The digits of the row's value, if it is an integer that the browser's numbers would round."""
    value = row.iloc[0, feature.columns[0]]
    return str(value) if not feature.is_group and _is_long_integer(value) else None


def _is_long_integer(value: Any) -> bool:
    return isinstance(value, Integral) and abs(int(value)) > _LARGEST_SAFE_INTEGER


def _feature(context: Context, name: Hashable) -> Feature:
    return context.table.features[context.table.feature_position(name)]


def _place(feature: Feature, value: Any) -> float:
    return float(given_grid(feature, [value]).numbers[0])


def _value_at(feature: Feature, place: float | str | None) -> Any:
    if place is None:
        return None
    if isinstance(place, str):
        return int(place)
    # A long integer's place is not its value, so the value is taken from a row that has that place.
    is_of_a_row = abs(place) > _LARGEST_SAFE_INTEGER and place in feature.numbers()
    if feature.kind == "number" and not is_of_a_row:
        return int(place) if float(place).is_integer() else place
    distances = np.abs(feature.numbers() - place)
    nearest = feature.values(np.array([np.nanargmin(distances)])).tolist()[0]
    return _date_like(nearest, place) if feature.kind == "date" and np.nanmin(distances) > 0 else nearest


def _date_like(example: Any, milliseconds: float) -> Any:
    """That wall-clock time, of the example's type and in its time zone."""
    stamp = pd.Timestamp(round(milliseconds), unit="ms")
    if type(example) is date:
        return stamp.date()
    return stamp.tz_localize(getattr(example, "tzinfo", None), ambiguous=True, nonexistent="shift_forward")


def _is_outside(feature: Feature, value: Any) -> bool:
    if _is_long_integer(value) and pd.api.types.is_integer_dtype(feature.series) and feature.series.count():
        return not int(feature.series.min()) <= value <= int(feature.series.max())
    place = _place(feature, value)
    numbers = feature.numbers()
    if np.isnan(place):
        return not np.isnan(numbers).any()
    return not ((numbers <= place).any() and (numbers >= place).any())
