"""The values at which a feature is tried, in the feature's own dtype."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from xai_widgets.data.features import Feature, OtherColumns
from xai_widgets.data.table import cast, taken
from xai_widgets.errors import TooLargeError, UnknownNameError
from xai_widgets.runtime.arrays import Array, Floats, Ints

MAX_CATEGORIES = 50
MAX_GRID = 100_000

Spacing = Literal["blend", "quantile", "even"]


@dataclass(frozen=True, eq=False)
class Grid:
    feature: Feature
    labels: pd.Index
    cells: pd.DataFrame
    """A row per point, a column per column of the feature."""
    numbers: Floats
    """The points on the feature's axis; NaN is the "missing" point."""
    note: str = ""

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, points: Array | slice) -> "Grid":
        return Grid(
            self.feature, self.labels[points], self.cells.iloc[points], self.numbers[points], self.note
        )

    def nearest(self, rows: Array | slice) -> Ints:
        """The point that stands for each of these real rows; -1 for a category that is off the grid."""
        values = self.feature.numbers(rows)
        missing = np.flatnonzero(np.isnan(self.numbers))
        present = np.argsort(self.numbers, kind="stable")[: len(self) - len(missing)]
        found = np.full(len(values), -1)
        if len(present):
            points = self.numbers[present]
            # The middle of two neighbouring floats is one of them, and must not be the upper one.
            middles = np.minimum(points[:-1] / 2 + points[1:] / 2, np.nextafter(points[1:], -np.inf))
            found = present[np.searchsorted(middles, values)]
            if self.feature.kind == "category":
                found[self.numbers[found] != values] = -1
        found[np.isnan(values)] = missing[0] if len(missing) else -1
        return found


def with_points(frame: pd.DataFrame, grids: Sequence[Grid], points: Sequence[Array]) -> pd.DataFrame:
    """The frame with each grid's feature set, row by row, to the listed points."""
    return with_cells(frame, [grid.cells for grid in grids], points)


def with_cells(frame: pd.DataFrame, sources: Sequence[pd.DataFrame], picks: Sequence[Array]) -> pd.DataFrame:
    """The frame with each source's columns replaced by the picked rows of that source."""
    frame = frame.reset_index(drop=True)
    for source, picked in zip(sources, picks, strict=True):
        for name, cells in source.items():
            frame.isetitem(frame.columns.get_loc(name), taken(cells, picked))
    return frame


def default_grid(
    feature: Feature,
    points: int,
    spacing: Spacing = "blend",
    categories: int = MAX_CATEGORIES,
    weights: Floats | None = None,
) -> Grid:
    """Values that occur in the data, so that the model is never asked about an impossible one."""
    if isinstance(feature, OtherColumns):
        raise feature.refusal()
    numbers = feature.numbers()
    counts_at_all = True if weights is None else weights > 0
    usable = np.flatnonzero(np.isfinite(numbers) & counts_at_all)
    distinct, first, counts = np.unique(numbers[usable], return_index=True, return_counts=True)
    if weights is not None:
        counts = np.bincount(np.searchsorted(distinct, numbers[usable]), weights[usable])
    note = ""
    if feature.kind != "category":
        chosen = _spread(distinct, counts, points, spacing)
    else:
        chosen = np.sort(np.argsort(-counts, kind="stable")[:categories])
        if len(distinct) > categories:
            note = f"the {categories} most frequent of {len(distinct):,} values of {feature.name}"
    rows = np.concatenate([usable[first[chosen]], np.flatnonzero(np.isnan(numbers) & counts_at_all)[:1]])
    return grid_of_rows(feature, rows if len(rows) else np.array([0]), note)


def given_grid(feature: Feature, values: Any) -> Grid:
    if isinstance(feature, OtherColumns):
        raise feature.refusal()
    if not pd.api.types.is_list_like(values) or len(values) == 0 or _is_nested(feature, values):
        raise ValueError(f"grid must be a list of values of {feature.name!r}, or a pair of lists for a pair.")
    if len(values) > MAX_GRID:
        raise TooLargeError(
            f"grid has {len(values):,} values; the limit is {MAX_GRID:,}. Pass a shorter grid."
        )
    given = _cells(values)
    if feature.is_group:
        _check_known(feature, given, feature.categories)
        codes = feature.numbers()
        return grid_of_rows(
            feature, np.array([np.argmax(codes == code) for code in feature.to_numbers(given)])
        )
    dtype = feature.series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        _check_known(feature, given.dropna(), dtype.categories)
    cells = given
    if given.isna().any():
        # "Missing" is whatever the column itself holds for it, since a model may tell None from NaN.
        gap = next(iter(feature.series[feature.series.isna()]), np.nan)
        cells = _cells([gap if is_gap else value for value, is_gap in zip(given, given.isna(), strict=True)])
    cells = cast(cells, dtype)
    try:
        numbers = feature.to_numbers(cells)
    except (TypeError, ValueError) as error:
        raise ValueError(f"grid must hold {feature.kind}s, as {feature.name!r} does: {error}") from None
    return Grid(
        feature,
        pd.Index(given.infer_objects(), name=feature.name, tupleize_cols=False),
        pd.DataFrame({feature.series.name: cells}),
        numbers,
    )


def _is_nested(feature: Feature, values: Any) -> bool:
    """Whether these are several grids. A column may itself hold lists, though."""
    is_list = pd.api.types.is_list_like
    return any(map(is_list, values)) and not any(map(is_list, feature.series.dropna().head(100)))


def _cells(values: Any) -> pd.Series:
    return pd.Series(np.fromiter(values, object, len(values)), dtype=object)


def _check_known(feature: Feature, values: pd.Series, known: pd.Index) -> None:
    for value in values:
        if value not in known:
            raise UnknownNameError(f"{feature.name} category", value, known)


def grid_of_rows(feature: Feature, rows: Array, note: str = "") -> Grid:
    values = feature.values(rows)
    if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype == np.float16:
        values = values.astype(object).infer_objects()
    cells = feature.frame.iloc[:, list(feature.columns)].take(rows)
    return Grid(feature, pd.Index(values, name=feature.name), cells, feature.numbers(rows), note)


def _spread(distinct: Floats, counts: Array, points: int, spacing: Spacing) -> Array:
    if len(distinct) <= points:
        return np.arange(len(distinct))
    by_value = (distinct / 2 - distinct[0] / 2) / (distinct[-1] / 2 - distinct[0] / 2)
    by_rank = np.linspace(0, 1, len(distinct))
    # Capping the counts keeps a column that is mostly one value from spending its points there.
    weights = np.minimum(counts, _cap(counts, points))
    by_rows = np.cumsum(weights) - weights / 2
    by_rows = (by_rows - by_rows[0]) / (by_rows[-1] - by_rows[0])
    place = {"even": by_value, "quantile": by_rows, "blend": (2 * by_rows + by_rank + by_value) / 4}[spacing]
    chosen = np.searchsorted((place[:-1] + place[1:]) / 2, np.linspace(0, 1, points))
    return np.unique(chosen)


def _cap(counts: Array, points: int) -> float:
    """The count at which a single value fills exactly one step of the grid."""
    cap = counts.sum() / points
    for _ in range(8):
        cap = np.minimum(counts, cap).sum() / points
    return float(max(cap, counts.min()))
