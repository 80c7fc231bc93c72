"""The user's table: a private copy, its features, and ways to name and recombine its rows."""

from collections import Counter
from collections.abc import Container, Hashable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import compress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from xai_widgets.data.features import OTHER_COLUMNS, Feature, OtherColumns, factorize
from xai_widgets.data.wording import REAL_NAMES, Wording
from xai_widgets.errors import TooLargeError, UnknownNameError, listing
from xai_widgets.runtime.arrays import Array, Ints

MAX_ROWS = 50_000_000
MAX_COLUMNS = 20_000
_MOST_REPEATED_LABELS = 10

Groups = Mapping[Hashable, Sequence[Hashable]]


def as_frame(data: Any, what: str, names: Sequence[Hashable] | None = None) -> pd.DataFrame:
    """Any supported table as a pandas frame. `names` label an array's columns, if they fit."""
    if sparse.issparse(data):
        raise TypeError(
            f"{what} is a sparse matrix, and X is not. Pass a dense table, in which absent cells are what the model "
            "takes them for: NaN for XGBoost, and 0 for most others."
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
    return data.copy()  # pandas shares a frame's memory with the array that it was made from


class Table:
    wording = REAL_NAMES

    def __init__(
        self, data: Any, groups: Groups | None = None, names: Sequence[Hashable] | None = None
    ) -> None:
        self.frame = as_frame(data, "X", names)
        native = nw.from_native(data, eager_only=True, pass_through=True)
        self.is_array = not isinstance(native, nw.DataFrame)
        foreign = not self.is_array and not isinstance(data, pd.DataFrame)
        self.foreign_template = native.head(0).to_native() if foreign else None
        """An empty frame of the user's own library, where that is not pandas."""
        self._find_features(groups)

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, groups: Groups | None) -> "Table":
        """For a frame that was made of a sparse matrix. It is neither copied nor limited in width."""
        table = cls(frame.iloc[:1, :1])
        table.frame = frame
        table._find_features(groups, is_sparse=frame.columns[-1] == OTHER_COLUMNS)
        return table

    @property
    def groups(self) -> dict[Hashable, list[Hashable]]:
        """The columns of each feature that is not simply one of them."""
        columns = self.frame.columns.tolist()
        named = {each.name: [columns[column] for column in each.columns] for each in self.features}
        return {name: own for name, own in named.items() if own != [name]}

    @property
    def parts(self) -> dict[Hashable, int]:
        """The columns that belong to a group, with the position of that group."""
        names = self.frame.columns.tolist()
        features = set(self.names.tolist())
        return {
            names[column]: position
            for position, feature in enumerate(self.features)
            for column in feature.columns
            if feature.is_group and names[column] not in features
        }

    def regrouped(self, groups: Groups) -> "Table":
        other = copy(self)
        other._find_features(groups, is_sparse=self.other_columns is not None)
        other.reword(self.wording)
        return other

    @property
    def other_columns(self) -> int | None:
        """The position of the feature that stands for a sparse matrix's other columns, if there is one."""
        return len(self.features) - 1 if isinstance(self.features[-1], OtherColumns) else None

    @staticmethod
    def source_rows(frame: pd.DataFrame) -> Ints:
        """For rows of such a table, their places in the matrix."""
        return np.asarray(frame[OTHER_COLUMNS], np.intp)

    def _find_features(self, groups: Groups | None, *, is_sparse: bool = False) -> None:
        self.features = _features(self.frame, groups or {})
        if is_sparse:
            self.features[-1] = OtherColumns(OTHER_COLUMNS, self.features[-1].columns, self.frame)
        labels = [feature.name for feature in self.features]
        self.names = pd.Index(labels, tupleize_cols=False) if groups else self.frame.columns
        self.feature_of_column = np.empty(self.frame.shape[1], np.intp)
        for position, feature in enumerate(self.features):
            self.feature_of_column[list(feature.columns)] = position

    def reword(self, wording: Wording) -> None:
        """Call it before the table is used."""
        self.wording = wording
        self.features = [replace(feature, wording=wording) for feature in self.features]

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: Array | slice) -> pd.DataFrame:
        return self.frame.iloc[rows]

    def with_rows(self, frame: pd.DataFrame, *, own_axes: bool = False) -> "Table":
        """The same features of other rows. Unless they get `own_axes`, close values keep their places."""
        other = copy(self)
        other.frame = frame
        other.features = [
            replace(feature, frame=frame, origin=None if own_axes else feature) for feature in self.features
        ]
        return other

    def excerpt(self, rows: Ints, names: Container[Hashable], index: pd.Index) -> "Table":
        """Some rows and features, under other labels.

        The model may need columns that it does not use, so the frame keeps them all. Those of no feature move with
        the first feature, and no method or view reads them.
        """
        other = self.with_rows(self.frame.iloc[rows].set_axis(index), own_axes=True)
        is_named = np.array([name in names for name in self.names])
        other.features = list(compress(other.features, is_named))
        other.names = self.names[is_named]
        new_positions = np.where(is_named, is_named.cumsum() - 1, 0)
        other.feature_of_column = new_positions[self.feature_of_column]
        return other

    def is_every_row(self, rows: Ints) -> bool:
        return len(rows) == len(self) and bool((np.diff(rows) == 1).all())

    def labels(self, rows: Ints) -> pd.Index:
        return self.frame.index.copy() if self.is_every_row(rows) else self.frame.index[rows]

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
        if names is None:
            return []
        return [
            self.feature_position(name) for name in (names if pd.api.types.is_list_like(names) else [names])
        ]

    def row_position(self, label: Hashable) -> int:
        index = self.frame.index
        if type(label) is int and index.dtype.kind == "i" and index.is_unique and label in index:
            return int(index.get_loc(label))  # the usual case, which is asked for in loops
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
        is_one_tuple = (
            isinstance(rows, tuple) and self.frame.index.nlevels > 1 and not isinstance(rows[0], tuple)
        )
        if is_one_tuple or not pd.api.types.is_list_like(rows):
            rows = [rows]
        elif not isinstance(rows, pd.Series | pd.Index | np.ndarray):
            rows = list(rows)
        found = self._masked(rows) if self._is_mask(rows) else self._labelled(rows)
        if len(found) == 0 and not allow_none:
            raise ValueError("rows picks no rows. Name at least one, or leave it out to use them all.")
        return found

    def _is_mask(self, rows: Any) -> bool:
        kind = pd.api.types.infer_dtype(rows, skipna=True)
        if kind == "boolean":
            return len(rows) > 0
        if kind not in ("integer", "floating", "mixed-integer-float") or isinstance(rows, pd.Index):
            return False
        # Nobody names the rows labelled 0 and 1 over and over.
        values = pd.Series(rows).dropna()
        is_long = len(rows) == len(self) or len(rows) > _MOST_REPEATED_LABELS
        return is_long and bool(values.isin((0, 1)).all()) and not values.is_unique

    def _masked(self, mask: Any) -> Ints:
        if len(mask) != len(self):
            raise ValueError(f"The mask has {len(mask):,} entries, but X has {len(self):,} rows.")
        return np.flatnonzero(self.aligned(mask, "The mask").astype("boolean").fillna(False))

    def _labelled(self, labels: Any) -> Ints:
        index = self.frame.index
        wanted = (
            labels if isinstance(labels, pd.MultiIndex) else pd.Index(labels, tupleize_cols=index.nlevels > 1)
        )
        if len(wanted) == 0 or wanted.equals(index):
            return np.arange(len(wanted))
        wanted = wanted.unique()
        if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) and wanted.inferred_type == "string":
            return np.concatenate([self._dated(label) for label in wanted])
        if wanted.nlevels != index.nlevels:
            raise ValueError(
                f"X's index has {index.nlevels} level(s), so {listing(wanted[:1])} does not name a row. "
                f"Give whole labels, such as {listing(index[:1])}."
            )
        found, absent = index.get_indexer_non_unique(wanted)
        if len(absent):
            raise UnknownNameError("row labelled", wanted[absent[0]], index[:9])
        return np.asarray(found)

    def _dated(self, label: str) -> Ints:
        """As in pandas, "2024-03" names every row of that month."""
        found = np.empty(0, np.intp)
        with suppress(KeyError):
            found = np.atleast_1d(np.arange(len(self))[self.frame.index.get_loc(label)])
        if len(found) == 0:
            raise UnknownNameError("row labelled", label, self.frame.index[:9])
        return found

    def aligned(self, values: Any, what: str) -> Any:
        """As `matched`, but refuses values whose labels and positions disagree."""
        if len(self.disputed_rows(values)):
            raise ValueError(
                f"{what} has X's labels in another order, and one of the two is numbered 0, 1, 2…, as after "
                "reset_index. Add .to_numpy() to match it by position, or .loc[X.index] to match it by index."
            )
        return self.matched(values, what)

    def matched(self, values: Any, what: str) -> Any:
        """One value per row, in the table's order: by index where it has one, else by position."""
        index = self.frame.index
        if not isinstance(values, pd.Series | pd.DataFrame):
            array = values if isinstance(values, list) else np.asarray(values)
            return (pd.DataFrame if np.ndim(array) == 2 else pd.Series)(array).set_axis(index)
        if self._is_reordered(values):
            return values.reindex(index)
        # Labels 0, 1, 2… that are not the other side's say nothing.
        if not self._has_labels or values.index.equals(index) or _is_numbered(index, values.index):
            return values.set_axis(index)
        raise ValueError(
            f"{what} has an index that does not match X's one to one. Give both the same index, "
            "or pass .to_numpy() to match them by position."
        )

    def disputed_rows(self, values: Any) -> Ints:
        """The rows that get another value by label than by position, where either may be meant.

        Labels 0, 1, 2… on one side and the same labels shuffled on the other are also what `reset_index` leaves.
        """
        has_index = isinstance(values, pd.Series | pd.DataFrame)
        if not (has_index and self._is_reordered(values) and _is_numbered(self.frame.index, values.index)):
            return np.empty(0, np.intp)
        codes = np.column_stack([factorize(column)[0] for _, column in pd.DataFrame(values).items()])
        by_label = codes[values.index.get_indexer(self.frame.index)]
        if (by_label == codes).all():
            return np.empty(0, np.intp)
        return np.flatnonzero(values.index != self.frame.index)

    @property
    def _has_labels(self) -> bool:
        return not self.is_array and self.foreign_template is None

    def _is_reordered(self, values: pd.Series | pd.DataFrame) -> bool:
        """Whether they carry the table's labels in another order."""
        index = self.frame.index
        if not self._has_labels or values.index.equals(index):
            return False
        return bool(index.is_unique and values.index.is_unique and values.index.isin(index).all())

    def conformed(self, data: Any, what: str) -> pd.DataFrame:
        """Other rows in this table's column order and, where no value would change, its dtypes."""
        if self.other_columns is not None:
            raise TypeError(
                f"{what} cannot be set beside a sparse matrix. Explain the columns that matter as a dense table."
            )
        frame = as_frame(data, what, self.frame.columns)
        absent = self.frame.columns.difference(frame.columns, sort=False)
        if len(absent):
            raise ValueError(f"{what} lacks columns that X has: {listing(absent)}. Give it the same columns.")
        frame = frame[self.frame.columns].reset_index(drop=True)
        for position, dtype in enumerate(self.frame.dtypes):
            frame.isetitem(position, cast(frame.iloc[:, position], dtype))
        return frame


def _is_numbered(*indexes: pd.Index) -> bool:
    """Whether any of them is 0, 1, 2…"""
    return any(index.equals(pd.RangeIndex(len(index))) for index in indexes)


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
        cells = pool.to_numpy().T.ravel().take(donors + len(pool) * np.arange(len(donors))[:, None])
        return pd.DataFrame(cells.T, columns=pool.columns, copy=False)
    columns = {
        i: taken(column, rows)
        if column.dtype.kind == "O" and isinstance(column.dtype, np.dtype)
        else column.array.take(rows)
        for i, ((_, column), rows) in enumerate(zip(pool.items(), donors, strict=True))
    }
    return pd.DataFrame(columns, copy=False).set_axis(pool.columns, axis=1)


def group_members(groups: Groups) -> dict[Hashable, list[Hashable]]:
    if not isinstance(groups, Mapping):
        raise TypeError('groups maps each name to its columns, such as {"colour": ["is_red", "is_blue"]}.')
    return {
        name: [columns] if isinstance(columns, str) else list(columns) for name, columns in groups.items()
    }


def _features(frame: pd.DataFrame, groups: Groups) -> list[Feature]:
    position = {name: i for i, name in enumerate(frame.columns)}
    members = group_members(groups)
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
