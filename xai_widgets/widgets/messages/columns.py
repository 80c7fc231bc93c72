"""Columns and their axes, as parts of messages. Each is made together with the name of its column."""

from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from xai_widgets.data.features import Feature, Kind
from xai_widgets.data.grid import Grid
from xai_widgets.data.table import Table
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.widgets.messages.codec import Packed, pack, pack_exactly, text
from xai_widgets.widgets.messages.fields import ColumnData, PerRow

_COMPARED_LABELS = 20


@dataclass(frozen=True)
class Column:
    """Some rows' values in one column: places on its axis, or codes into `labels`. NaN is missing."""

    name: str
    kind: Kind
    values: PerRow[Packed]
    labels: PerRow[list[str]]
    named: PerRow[list[tuple[float, str]] | None] = None
    """Numbers that readers know by a word."""
    withheld: Literal[True] | None = None
    is_sum: Literal[True] | None = None
    """Whether it stands for the other columns of a sparse matrix. Then it has no values."""


@dataclass(frozen=True)
class GridAxis:
    """The values at which a column is tried, and the nearest of them for each row."""

    column: int
    points: Packed
    labels: list[str]
    nearest: PerRow[Packed]
    note: str


def column_values(table: Table, column: int, rows: Ints) -> ColumnData[Column]:
    feature = table.features[column]
    if column == table.other_columns:
        return ColumnData(
            [], Column(text(feature.name), feature.kind, pack([]), [], withheld=True, is_sum=True)
        )
    values = feature.numbers(rows)
    labels = []
    if feature.kind == "category":  # only the categories of these rows travel
        present = ~np.isnan(values)
        occurring, values[present] = np.unique(values[present], return_inverse=True)
        labels = [text(feature.label_of(label)) for label in feature.categories[occurring.astype(int)]]
    name = text(feature.label)
    return ColumnData(
        [column],
        Column(name, feature.kind, pack_exactly(values), labels, named=_named_numbers(feature)),
        stand_in=Column(name, feature.kind, pack([]), [], withheld=True),
    )


def _named_numbers(feature: Feature) -> list[tuple[float, str]] | None:
    named = feature.wording.values_of(feature.name) if feature.kind == "number" else {}
    numbers = [
        (float(cast(Any, value)), words) for value, words in named.items() if pd.api.types.is_number(value)
    ]
    return [(number, text(words)) for number, words in numbers if np.isfinite(number)] or None


def all_column_values(table: Table, rows: Ints) -> list[ColumnData[Column]]:
    return [column_values(table, column, rows) for column in range(len(table.features))]


def row_labels(table: Table, rows: Ints) -> ColumnData[Packed | list[str]]:
    """An index that repeats a column is withheld with it. The rows then go by their positions."""
    columns = columns_in_index(table)
    stand_in = [_unlabelled(position) for position in rows] if columns else None
    return ColumnData(columns, _packed_labels(table.frame.index[rows]), stand_in)


def row_label(table: Table, position: int) -> ColumnData[str]:
    return ColumnData(columns_in_index(table), text(table.frame.index[position]), _unlabelled(position))


def _unlabelled(position: int) -> str:
    return f"#{position}"


def _packed_labels(index: pd.Index) -> Packed | list[str]:
    if pd.api.types.is_integer_dtype(index) and not index.hasnans:
        numbers = index.to_numpy(float)
        if np.abs(numbers).max() < 2**53:
            return pack_exactly(numbers)
    if isinstance(index, pd.DatetimeIndex):
        index = index.astype(str)
    return [text(label) for label in index]


def columns_in_index(table: Table) -> list[int]:
    """As after ``set_index(name, drop=False)``. Integers with no name are taken for mere row numbers."""
    sample = table.take(np.linspace(0, len(table) - 1, _COMPARED_LABELS).astype(np.intp))
    levels = [sample.index.get_level_values(i) for i in range(sample.index.nlevels)]
    labels = [
        list(map(str, level))
        for level in levels
        if level.name is not None or not pd.api.types.is_integer_dtype(level)
    ]
    if not labels:
        return []
    is_repeated = [list(map(str, cells)) in labels for _, cells in sample.items()]
    return sorted({int(feature) for feature in table.feature_of_column[is_repeated]})


def grid_axis(grid: Grid, column: int, rows: Ints) -> ColumnData[GridAxis]:
    axis = GridAxis(
        column=column,
        points=pack(grid.numbers),
        labels=[text(grid.feature.label_of(label)) for label in grid.labels]
        if grid.feature.kind == "category"
        else [],
        nearest=pack(grid.nearest(rows), "int8"),
        note=grid.note and grid.note.removesuffix(str(grid.feature.name)) + text(grid.feature.label),
    )
    return ColumnData([column], axis)


def display_order(grid: Grid, means: Floats) -> Ints:
    """Unordered categories go from low to high effect, so that lines between them mean something."""
    rank = np.arange(len(grid)) if grid.feature.ordered else means
    return np.lexsort((rank, np.isnan(grid.numbers)))
