"""The user's table: a private copy, its features, and ways to name and recombine its rows."""

from collections import Counter
from collections.abc import Container, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from xai_widgets.data.features import Feature
from xai_widgets.errors import TooLargeError, UnknownNameError, listing
from xai_widgets.runtime.arrays import Array, Ints, detached

MAX_ROWS = 50_000_000
MAX_COLUMNS = 20_000

Groups = Mapping[Hashable, Sequence[Hashable]]


def as_frame(data: Any, what: str, names: Sequence[Hashable] | None = None) -> pd.DataFrame:
    """Any supported table as a pandas frame. `names` label an array's columns, if they fit."""
    if sparse.issparse(data):
        raise TypeError(
            f"{what} is a sparse matrix. Explain the whole Pipeline on the table that goes into it, "
            f"or pass {what}.toarray()."
        )
    if not isinstance(data, pd.DataFrame):
        data = nw.from_native(data, eager_only=True, pass_through=True)
        if not isinstance(data, nw.DataFrame):
            data = np.asarray(data)
    if len(data.shape) != 2:
        raise ValueError(
            f"{what} must be a table of rows and columns (a DataFrame or a 2-D array), but its shape is "
            f"{data.shape}. For a single row use X.iloc[[i]]; for a single column, X[[name]]."
        )
    rows, columns = data.shape
    if rows == 0 or columns == 0:
        raise ValueError(
            f"{what} is empty: it has {rows} rows and {columns} columns. Pass at least one of each."
        )
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise TooLargeError(
            f"{what} has {rows:,} rows and {columns:,} columns; the limits are {MAX_ROWS:,} and "
            f"{MAX_COLUMNS:,}. Pass a sample of its rows, or a model with fewer columns."
        )
    if isinstance(data, nw.DataFrame):
        return data.to_pandas()
    if isinstance(data, np.ndarray):
        fitting = names is not None and len(names) == columns
        labels = names if fitting else [f"x{i}" for i in range(columns)]
        return pd.DataFrame(
            data, columns=labels, dtype=data.dtype if data.dtype == object else None, copy=True
        )
    if data.columns.has_duplicates:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise ValueError(f"{what} has duplicate column names: {listing(repeated)}. Rename or drop them.")
    return detached(data)


class Table:
    def __init__(
        self, data: Any, groups: Groups | None = None, names: Sequence[Hashable] | None = None
    ) -> None:
        self.frame = as_frame(data, "X", names)
        native = nw.from_native(data, eager_only=True, pass_through=True)
        self.is_array = not isinstance(native, nw.DataFrame)
        foreign = not self.is_array and not isinstance(data, pd.DataFrame)
        self.foreign_template = native.head(0).to_native() if foreign else None
        """An empty frame of the user's own library, where that is not pandas."""
        self.features = _features(self.frame, groups or {})
        labels = [feature.name for feature in self.features]
        self.names = pd.Index(labels, tupleize_cols=False) if groups else self.frame.columns
        self.feature_of_column = np.empty(self.frame.shape[1], np.intp)
        for position, feature in enumerate(self.features):
            self.feature_of_column[list(feature.columns)] = position

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: Array | slice) -> pd.DataFrame:
        return self.frame.iloc[rows]

    def with_rows(self, frame: pd.DataFrame) -> "Table":
        other = copy(self)
        other.frame = frame
        other.features = [replace(feature, frame=frame) for feature in self.features]
        return other

    def excerpt(self, rows: Ints, names: Container[Hashable], index: pd.Index) -> "Table":
        kept = [feature for feature in self.features if feature.name in names]
        columns = self.frame.columns
        groups = {
            each.name: list(columns[list(each.columns)])
            for each in kept
            if each.name != columns[each.columns[0]] or each.is_group
        }
        frame = self.frame.iloc[rows, sorted(column for each in kept for column in each.columns)]
        other = Table(frame.set_axis(index), groups)
        other.is_array = self.is_array
        other.foreign_template = self.foreign_template
        return other

    def labels(self, rows: Ints) -> pd.Index:
        index = self.frame.index
        return index.copy() if len(rows) == len(index) and (np.diff(rows) == 1).all() else index[rows]

    def feature_position(self, name: Hashable) -> int:
        labels = self.names.tolist()
        if name in labels:
            return int(labels.index(name))
        if self.is_array and isinstance(name, int | np.integer) and 0 <= name < self.frame.shape[1]:
            return int(self.feature_of_column[name])
        if isinstance(name, Hashable) and name in self.frame.columns.tolist():
            group = self.features[self.feature_of_column[self.frame.columns.get_loc(name)]]
            raise ValueError(f"The column {name!r} belongs to the group {group.name!r}. Ask for the group.")
        raise UnknownNameError("column", name, labels)

    def feature_positions(self, names: Any) -> list[int]:
        """For a list of names, a single one, or None."""
        return [
            self.feature_position(name)
            for name in ([] if names is None else names if pd.api.types.is_list_like(names) else [names])
        ]

    def row_position(self, label: Hashable) -> int:
        found = self.row_positions([label])
        if len(found) > 1:
            raise ValueError(
                f"The row label {label!r} is ambiguous: {len(found):,} rows of X carry it. "
                "Give X a unique index, for example with X.reset_index(drop=True)."
            )
        return int(found[0])

    def row_positions(self, rows: Any, allow_none: bool = False) -> Ints:
        """Positions for index labels or a mask. A label that several rows carry names them all."""
        if rows is None:
            return np.arange(len(self))
        if isinstance(rows, slice | pd.DataFrame):
            raise TypeError("Name rows by index labels or by a mask, such as X.index[:100] or X.age > 40.")
        single = not pd.api.types.is_list_like(rows) or (
            isinstance(rows, tuple) and self.frame.index.nlevels > 1 and not isinstance(rows[0], tuple)
        )
        rows = (
            [rows] if single else rows if isinstance(rows, pd.Series | pd.Index | np.ndarray) else list(rows)
        )
        is_mask = len(rows) > 0 and pd.api.types.infer_dtype(rows, skipna=True) == "boolean"
        found = self._masked(rows) if is_mask else self._labelled(rows)
        if len(found) == 0 and not allow_none:
            raise ValueError("rows picks no rows. Name at least one, or leave it out to use them all.")
        return found

    def _masked(self, mask: Any) -> Ints:
        if len(mask) != len(self):
            raise ValueError(f"The mask has {len(mask):,} entries, but X has {len(self):,} rows.")
        return np.flatnonzero(self.aligned(mask, "The mask").astype("boolean").fillna(False))

    def _labelled(self, labels: Any) -> Ints:
        index = self.frame.index
        wanted = pd.Index(labels, tupleize_cols=index.nlevels > 1)
        if len(wanted) == 0 or wanted.equals(index):
            return np.arange(len(wanted))
        wanted = wanted.unique()
        if wanted.nlevels != index.nlevels:
            raise ValueError(
                f"X's index has {index.nlevels} level(s), so {listing(wanted[:1])} does not name a row. "
                f"Give whole labels, such as {listing(index[:1])}."
            )
        found, absent = index.get_indexer_non_unique(wanted)
        if len(absent):
            raise UnknownNameError("row labelled", wanted[absent[0]], index[:9])
        return np.asarray(found)

    def aligned(self, values: Any, what: str) -> Any:
        """One value per row, in the table's order: by index where it has one, else by position."""
        index = self.frame.index
        if not isinstance(values, pd.Series | pd.DataFrame):
            array = values if isinstance(values, list) else np.asarray(values)
            return (pd.DataFrame if np.ndim(array) == 2 else pd.Series)(array).set_axis(index)
        unlabelled = self.is_array or self.foreign_template is not None
        if unlabelled or values.index.equals(index):
            return values.set_axis(index)
        if index.is_unique and values.index.is_unique and values.index.isin(index).all():
            return values.reindex(index)
        counting = pd.RangeIndex(len(index))
        if index.equals(counting) or values.index.equals(counting):  # one side has no labels to match
            return values.set_axis(index)
        raise ValueError(
            f"{what} has an index that does not match X's one to one. Give both the same index, "
            "or pass .to_numpy() to match them by position."
        )

    def conformed(self, data: Any, what: str) -> pd.DataFrame:
        """Other rows in this table's column order and, where no value would change, its dtypes."""
        frame = as_frame(data, what, self.frame.columns)
        absent = self.frame.columns.difference(frame.columns, sort=False)
        if len(absent):
            raise ValueError(f"{what} lacks columns that X has: {listing(absent)}. Give it the same columns.")
        frame = frame[self.frame.columns].reset_index(drop=True)
        for position, dtype in enumerate(self.frame.dtypes):
            frame.isetitem(position, cast(frame.iloc[:, position], dtype))
        return frame


def cast(values: pd.Series, dtype: Any) -> pd.Series:
    """The values in that dtype, or as near to it as keeps every one of them."""
    if isinstance(dtype, pd.CategoricalDtype):
        plain = values.astype(object)
        extra = [value for value in plain.dropna().unique() if value not in dtype.categories]
        if extra:
            dtype = pd.CategoricalDtype([*dtype.categories, *extra], dtype.ordered)
        return plain.astype(dtype)
    if values.dtype == dtype:
        return values
    try:
        converted = values.astype(dtype)
    except (TypeError, ValueError, OverflowError):
        return values.infer_objects()
    if dtype.kind in "iub" and converted.dropna().tolist() != values.dropna().tolist():
        return values.infer_objects()
    return converted


def stack(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Rows of the table above conformed rows, whose categories may be a superset."""
    wider = {
        name: dtype
        for name, dtype in second.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype) and dtype != first[name].dtype
    }
    return pd.concat([first.astype(wider) if wider else first, second], ignore_index=True)


def taken(column: pd.Series, rows: Array) -> pd.Series:
    """Naming the dtype stops pandas from guessing another one for objects."""
    return pd.Series(column.array.take(rows), dtype=column.dtype, copy=False)


def recombine(pool: pd.DataFrame, donors: Array) -> pd.DataFrame:
    """New rows, in which cell (i, j) comes from the pool's row ``donors[j][i]``."""
    dtypes = set(pool.dtypes)
    if len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind in "fiub":
        cells = np.take_along_axis(pool.to_numpy().T, donors, axis=1)
        return pd.DataFrame(cells.T, columns=pool.columns, copy=False)
    columns = {i: taken(column, donors[i]) for i, (_, column) in enumerate(pool.items())}
    return pd.DataFrame(columns, copy=False).set_axis(pool.columns, axis=1)


def _features(frame: pd.DataFrame, groups: Groups) -> list[Feature]:
    if not isinstance(groups, Mapping):
        raise TypeError('groups maps each name to its columns, such as {"colour": ["is_red", "is_blue"]}.')
    position = {name: i for i, name in enumerate(frame.columns)}
    members = {
        name: [columns] if isinstance(columns, str) else list(columns) for name, columns in groups.items()
    }
    uses = Counter(column for columns in members.values() for column in columns)
    for column, count in uses.items():
        if column not in position:
            raise UnknownNameError("column", column, position)
        if count > 1:
            raise ValueError(
                f"The column {column!r} is listed twice in groups. A column has one group at most."
            )
    for name, columns in members.items():
        if not columns:
            raise ValueError(f"The group {name!r} has no columns. List some, or leave it out.")
        if name in position and name not in uses:
            raise ValueError(f"The group {name!r} has the name of a column of X. Give it another name.")
    members |= {name: [name] for name in position if name not in uses}
    features = [
        Feature(name, tuple(sorted(position[column] for column in columns)), frame)
        for name, columns in members.items()
    ]
    return sorted(features, key=lambda feature: feature.columns[0])
