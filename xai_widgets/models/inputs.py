"""Turns rows of the table into what the model takes: its own columns, in its own order and kind of table."""

from copy import copy
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from xai_widgets.data.sparse import SparseRows
from xai_widgets.data.table import Table
from xai_widgets.errors import listing
from xai_widgets.models.adapters import Adapter, adapter_for, unwrap
from xai_widgets.runtime.arrays import Ints, detached


class Inputs:
    def __init__(self, first: Adapter, table: Table, offset: int | None = None) -> None:
        """`first` is the model's first step. It is not given the column at the position `offset`."""
        self.columns = _matched_columns(first, table, offset)
        """Positions of the table's columns, in the order that the model was fitted on."""
        self._is_reordered = self.columns != list(range(table.frame.shape[1]))
        self._template = table.foreign_template
        has_names = all(isinstance(name, str) for name in table.frame.columns)
        wants_array = table.is_array or (has_names and first.prefers_arrays())
        self._as_array = wants_array and first.column_names() is None
        self._dtype: type | None = None

    def features(self, table: Table) -> Ints:
        """The feature behind each column that the model is given."""
        return np.asarray(table.feature_of_column[self.columns])

    def are_numbers(self, frame: pd.DataFrame) -> bool:
        return all(dtype.kind in "fiub" for dtype in frame.dtypes.iloc[self.columns])

    def as_arrays(self, dtype: type) -> "Inputs":
        """For a model that was fitted on an array and takes no frame."""
        other = copy(self)
        other._as_array = True
        other._dtype = dtype
        return other

    @property
    def has_index(self) -> bool:
        return not self._as_array and self._template is None

    def __call__(self, frame: pd.DataFrame, index: pd.Index | None = None) -> Any:
        """A copy, which the model is free to change. Unless an index is given, the rows are numbered from 0."""
        if self._is_reordered:
            frame = frame.iloc[:, self.columns]
        if self._as_array:
            return frame.to_numpy(self._dtype, copy=True)
        if self._template is not None:
            return _to_foreign(frame, self._template)
        frame = detached(frame)
        frame.index = pd.RangeIndex(len(frame)) if index is None else index
        return frame


class SparseInputs(Inputs):
    """For a table of a sparse matrix, whichever of its columns that holds."""

    def __init__(self, estimator: Any, source: SparseRows) -> None:
        expected = adapter_for(unwrap(estimator)[0]).column_count()
        if expected not in (None, source.width):
            raise ValueError(
                f"The model was fitted on {expected:,} columns, but X has {source.width:,}. Pass the same columns."
            )
        self.source = source
        self._as_array = True

    def are_numbers(self, frame: pd.DataFrame) -> bool:
        return False  # so that no dense array is tried

    def features(self, table: Table) -> Ints:
        features = np.full(self.source.width, table.feature_of_column[-1])
        held = self.source.positions(table.frame)
        features[held] = table.feature_of_column[: len(held)]
        return features

    def __call__(self, frame: pd.DataFrame, index: pd.Index | None = None) -> Any:
        return self.source.matrix_of(frame)


def _matched_columns(first: Adapter, table: Table, offset: int | None) -> list[int]:
    positions = [i for i in range(table.frame.shape[1]) if i != offset]
    columns = table.frame.columns[positions]
    names = first.column_names()
    if names is None or table.is_array:
        expected = first.column_count() or len(names or columns)
        if expected != len(columns):
            raise ValueError(
                f"The model was fitted on {expected} columns, but X has {len(columns)}. Pass the same columns."
            )
        return positions
    # Libraries store names as text, and LightGBM replaces their spaces, also inside a wrapper.
    texts = [_as_text(name) for name in columns]
    position = {text.replace(" ", "_"): i for i, text in zip(positions, texts, strict=True)}
    position |= dict(zip(texts, positions, strict=True))
    dropped = first.dropped_columns()
    absent = [name for name in names if _as_text(name) not in position and name not in dropped]
    if offset is not None and table.frame.columns[offset] in absent:
        raise ValueError(
            f"The model was fitted on the column {table.frame.columns[offset]!r}, so that is no offset. "
            "Leave offset= out, or name a copy of the column."
        )
    if absent:
        raise ValueError(
            f"X lacks columns that the model was fitted on: {listing(absent)}. It has {listing(columns)}. "
            "Pass the table as it was passed to fit."
        )
    return [position[_as_text(name)] for name in names if _as_text(name) in position]


def _as_text(name: object) -> str:
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _to_foreign(frame: pd.DataFrame, template: Any) -> Any:
    import pyarrow

    like = nw.from_native(template, eager_only=True)
    arrow = pyarrow.Table.from_pandas(frame, preserve_index=False)
    converted = nw.from_arrow(arrow, backend=like.implementation)
    casts = []
    for name, dtype in converted.schema.items():
        wanted = like.schema[name]
        # A fractional grid value in an integer column must not be cut to a whole number.
        if dtype != wanted and not (wanted.is_integer() and np.any(frame[name] % 1 > 0)):
            casts.append(nw.col(name).cast(wanted))
    return converted.with_columns(casts).to_native()
