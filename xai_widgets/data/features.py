"""A feature is what gets credit: one column of the user's table, or a group of them."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from xai_widgets.data.wording import REAL_NAMES, Wording
from xai_widgets.runtime.arrays import Array, Floats

Kind = Literal["number", "date", "duration", "category"]

OTHER_COLUMNS = "(other columns)"
"""In a table of a sparse matrix, the name of the column that stands for all those that it lacks."""

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("integer", "floating", "mixed-integer-float", "decimal"), "number"),
    **dict.fromkeys(("datetime64", "datetime", "date"), "date"),
    **dict.fromkeys(("timedelta64", "timedelta"), "duration"),
}


@dataclass(frozen=True, eq=False)
class Feature:
    name: Hashable
    columns: tuple[int, ...]
    """Positions in `frame`."""
    frame: pd.DataFrame
    origin: "Feature | None" = None
    """The feature of the whole table, where this one's values must have the same places."""
    wording: Wording = REAL_NAMES

    @property
    def label(self) -> Hashable:
        """What readers see for its name."""
        return self.wording.column(self.name)

    def label_of(self, value: Any) -> Any:
        """What readers see for one of its values."""
        if self.kind == "category":
            return self.wording.category(self.name, value)
        return self.wording.values_of(self.name).get(value, value)

    @property
    def is_group(self) -> bool:
        return len(self.columns) > 1

    @cached_property
    def series(self) -> pd.Series:
        return self.frame.iloc[:, self.columns[0]]

    @cached_property
    def kind(self) -> Kind:
        if self.is_group:
            return "category"
        return kind_of(self.series)

    @property
    def ordered(self) -> bool:
        return self.kind != "category" or bool(getattr(self.series.dtype, "ordered", False))

    @property
    def categories(self) -> pd.Index:
        """The values that occur, missing aside."""
        return self._coded[1]

    def numbers(self, rows: Array | slice = slice(None)) -> Floats:
        """Each row's place on this feature's axis; NaN where missing. Categories give their codes."""
        if self.kind == "category":
            codes = self._coded[0][rows]
            return np.where(codes < 0, np.nan, codes)
        return self.to_numbers(self.series.iloc[rows])

    def to_numbers(self, values: pd.Series) -> Floats:
        """Dates become wall-clock milliseconds, durations seconds, and an unseen category -1."""
        if self.kind == "category":
            known = self.categories.astype(object)
            try:
                codes = known.get_indexer(values.astype(object))
            except TypeError:  # lists and the like are known by their text
                codes = known.get_indexer(values.map(_text_of))
            return np.where(values.isna(), np.nan, codes)
        places = self._plain_numbers(values)
        moved = self._moved_places
        if len(moved) == 0:
            return places
        found = moved.index.get_indexer(pd.Index(values, dtype=object))
        return np.where(found < 0, places, moved.to_numpy()[found])

    def _plain_numbers(self, values: pd.Series) -> Floats:
        if self.kind == "date":
            if pd.api.types.is_object_dtype(values):
                stamps = [
                    pd.Timestamp(None if pd.isna(value) else value).tz_localize(None) for value in values
                ]
                values = np.array([stamp.to_datetime64() for stamp in stamps], "datetime64[us]")
            wall_clock = pd.DatetimeIndex(values).tz_localize(None)
            values = (wall_clock - pd.Timestamp(0).as_unit("s")).total_seconds() * 1000
        elif self.kind == "duration":
            values = pd.TimedeltaIndex(values).total_seconds()
        return np.asarray(values.to_numpy(dtype=float, na_value=np.nan))

    @cached_property
    def _moved_places(self) -> pd.Series:
        """Values that would share a float, such as integers above 2^53 or times 1 ns apart, get the next ones."""
        if self.origin is not None:
            return self.origin._moved_places
        series = self.series.dropna()
        kind = series.dtype.kind
        if (
            kind == "f"
            or len(series) == 0
            or (kind in "iu" and series.min() >= -(2**53) and series.max() <= 2**53)
        ):
            return pd.Series(dtype=float)
        distinct = series.drop_duplicates()
        places = self._plain_numbers(distinct)
        if len(np.unique(places)) == len(places):
            return pd.Series(dtype=float)
        distinct = distinct.sort_values()
        places = self._plain_numbers(distinct)
        order = np.argsort(places, kind="stable")
        separated = _separated(places[order])
        is_moved = separated != places[order]
        return pd.Series(separated[is_moved], pd.Index(distinct.iloc[order[is_moved]], dtype=object))

    def values(self, rows: Array | slice) -> pd.Series:
        """The rows' values as a person would name them: a group's value is its label."""
        if self.is_group:
            return pd.Series(self.categories.take(self._coded[0][rows]), name=self.name)
        return self.series.iloc[rows].reset_index(drop=True)

    def value(self, row: int) -> Any:
        """As `values`, for one row."""
        return self.categories[self._coded[0][row]] if self.is_group else self.series.iloc[row]

    def text(self, row: int) -> str:
        """A row's value as readers see it."""
        return value_text(self.label_of(self.value(row)))

    def descriptions(self, rows: Array) -> list[str]:
        """Such as "age = 41". A group that is not one of dummies names each of its columns."""
        cells = self.frame.iloc[:, list(self.columns)]
        if not self.is_group or cells.isin([0, 1]).all(axis=None):
            return [f"{self.label} = {value_text(self.label_of(value))}" for value in self.values(rows)]
        parts = [
            Feature(name, (column,), self.frame, wording=self.wording).descriptions(rows)
            for name, column in zip(cells.columns, self.columns, strict=True)
        ]
        return [f"{self.label} ({', '.join(own)})" for own in zip(*parts, strict=True)]

    @cached_property
    def _coded(self) -> tuple[Array, pd.Index]:
        if self.is_group:
            return _code_group(self.frame.iloc[:, list(self.columns)])
        codes, found = factorize(self.series)
        return codes.astype(np.int32), found


class OtherColumns(Feature):
    """All the columns that a sparse matrix's table lacks. It gets credit, but has no value to show or to set."""

    kind: Kind = "category"

    @cached_property
    def series(self) -> pd.Series:
        return pd.Series("", self.frame.index, object, self.name)

    def descriptions(self, rows: Array) -> list[str]:
        return ["the other columns"] * len(rows)

    def refusal(self) -> ValueError:
        return ValueError(f"{self.name} stands for many columns. To see one, name it in explain(..., keep=).")


def kind_of(values: pd.Series | pd.Index) -> Kind:
    return _KINDS.get(pd.api.types.infer_dtype(values, skipna=True), "category")


def value_text(value: Any) -> str:
    """A cell as a person would write it."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "missing"
    if isinstance(value, float | np.floating):
        # Four digits may be a year, and get no separator.
        return f"{value:.6g}" if not 1e4 <= abs(float(value)) < 1e15 else f"{value:,.2f}".removesuffix(".00")
    if isinstance(value, int | np.integer) and abs(int(value)) >= 1e4:
        return f"{value:,}"
    return str(value).removesuffix(" 00:00:00") or "(empty)"


def _separated(places: Floats) -> Floats:
    """Sorted floats, each raised as little as makes them all different."""
    # As integers, the bits of floats of one sign count up through neighbouring floats.
    steps = np.abs(places).view(np.int64) * np.where(places < 0, -1, 1)
    ranks = np.arange(len(places))
    steps = np.maximum.accumulate(steps - ranks) + ranks
    return np.asarray(np.copysign(np.abs(steps).view(np.float64), steps))


def factorize(series: pd.Series) -> tuple[Array, pd.Index]:
    """Codes in sorted order, -1 for missing, whatever the cells hold."""
    try:
        codes, found = pd.factorize(series, sort=True)
    except (TypeError, NotImplementedError):  # lists, dicts, or values that cannot be compared
        codes, found = pd.factorize(series.map(_text_of, na_action="ignore"), sort=True)
    return codes, found


def _text_of(value: Any) -> str:
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)


def _code_group(cells: pd.DataFrame) -> tuple[Array, pd.Index]:
    by_column = np.column_stack([factorize(column)[0] for _, column in cells.items()])
    _, first, codes = np.unique(-by_column, axis=0, return_index=True, return_inverse=True)
    combinations = cells.iloc[first].astype(object).to_numpy()
    names = [str(name) for name in cells.columns]
    if cells.isin([0, 1]).all(axis=None):
        stems = [names[0][: i + 1] for i, letter in enumerate(names[0]) if letter == "_"]
        prefix = max((len(stem) for stem in stems if all(name.startswith(stem) for name in names)), default=0)
        labels = [
            " + ".join(name[prefix:] for name, on in zip(names, row, strict=True) if on) or "(none)"
            for row in combinations
        ]
    else:
        labels = [", ".join(map(str, row)) for row in combinations]
    return codes.ravel().astype(np.int32), pd.Index(labels, dtype=object)
