"""What a view's picture is drawn from: the messages that the browser has, and nothing more."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from xai_widgets.data.features import value_text
from xai_widgets.figures.curves import Along
from xai_widgets.widgets.messages.codec import unpack
from xai_widgets.widgets.messages.columns import Column, GridAxis
from xai_widgets.widgets.messages.encoding import Disclosure, Encoder
from xai_widgets.widgets.messages.fields import ColumnData

T = TypeVar("T")


@dataclass(frozen=True)
class Scene:
    source: Any
    """A table's context, or an explainer of items."""
    settings: Any
    message: Any
    """The view's latest, or None."""
    disclosure: Disclosure
    feed: Any = None
    """The latest message of the shared SHAP values, or None."""

    def open(self, data: ColumnData[T]) -> T:
        """The value or its stand-in, by the rule that holds for the page."""
        value: T = Encoder(self.disclosure).disclosed(data)
        return value

    def name(self, column: int) -> str:
        return str(self.source.table.features[column].label)

    def along(self, data: ColumnData[GridAxis], name: str = "") -> Along:
        axis = self.open(data)
        name = name or self.name(axis.column)
        points = unpack(axis.points)
        if axis.labels:
            words = [
                "missing" if np.isnan(point) else word
                for point, word in zip(points, axis.labels, strict=True)
            ]
            return Along(name, words, is_category=True)
        kind = self.source.table.features[next(iter(data.columns))].kind
        return Along(name, _from_places(points, kind), value_text)

    def cells(self, columns: list[ColumnData[Column]]) -> list[str]:
        """Such as "age = 41", for one row's columns."""
        return [_cell(self.open(column)) for column in columns]


def _from_places(places: Any, kind: str) -> Any:
    if kind == "date":
        return pd.to_datetime(places, unit="ms")
    return pd.to_timedelta(places, unit="s") if kind == "duration" else places


def _cell(column: Column) -> str:
    if column.withheld:
        return column.name
    [place] = unpack(column.values).tolist()
    if column.kind == "category" and not np.isnan(place):
        return f"{column.name} = {column.labels[int(place)]}"
    value = dict(column.named or ()).get(place, _from_places(place, column.kind))
    return f"{column.name} = {value_text(value)}"
