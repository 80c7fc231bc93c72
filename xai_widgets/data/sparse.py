"""A sparse matrix, seen as a table of some of its columns.

One more column stands for all the others. It holds the number of the row that they come from, so rows can be mixed
like those of any table, and still be turned back into a sparse matrix.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from xai_widgets.data.features import OTHER_COLUMNS
from xai_widgets.data.table import MAX_ROWS, Groups, Table
from xai_widgets.errors import TooLargeError, UnknownNameError
from xai_widgets.runtime.arrays import Ints

MAX_SPARSE_COLUMNS = 2**24


class SparseRows:
    """The rows of X, and below them those of the background."""

    def __init__(self, data: Any, background: Any, names: Sequence[Hashable] | None) -> None:
        _check_shape(data, "X")
        self.count, self.width = data.shape
        self._kind = sparse.csr_matrix if isinstance(data, sparse.spmatrix) else sparse.csr_array
        self._names = None if names is None or len(names) != self.width else pd.Index(names)
        self.matrix = sparse.csr_array(data, copy=True)
        if background is not None:
            self.matrix = sparse.vstack([self.matrix, self._as_background(background)], format="csr")
        self.matrix.sum_duplicates()
        self.absent = 0.0
        """What a table holds for a cell that the matrix does not store."""

    def names(self, columns: Ints) -> list[Hashable]:
        return [f"x{column}" for column in columns] if self._names is None else list(self._names[columns])

    def position(self, name: Hashable) -> int:
        """A column is known by its name, or by its position."""
        if isinstance(name, int | np.integer):
            found = int(name)
        elif self._names is not None:
            found = self._position_by_name.get(name, -1)
        else:
            digits = str(name).removeprefix("x")
            found = int(digits) if digits.isdecimal() and name == f"x{int(digits)}" else -1
        if not 0 <= found < self.width:
            raise UnknownNameError("column", name, self.names(np.arange(min(self.width, 9))))
        return found

    def positions(self, frame: pd.DataFrame) -> Ints:
        """Those of the columns that the frame holds one by one."""
        return np.array([self.position(name) for name in frame.columns if name != OTHER_COLUMNS], np.intp)

    def stored_columns(self, rows: Ints) -> Ints:
        """Those that any of the rows stores, the most often stored first."""
        columns, counts = np.unique(self.matrix[rows].indices, return_counts=True)
        return columns[np.argsort(-counts, kind="stable")].astype(np.intp)

    def table(self, rows: Ints, columns: Ints, groups: Groups | None = None) -> Table:
        table = Table.of_frame(self.frame(rows, columns), groups)
        table.is_array = len(columns) == self.width
        return table

    def frame(self, rows: Ints, columns: Ints) -> pd.DataFrame:
        has_others = len(columns) < self.width
        cells = np.full((len(columns) + has_others, len(rows)), self.absent)
        stored = self.matrix[rows][:, columns].tocoo()
        cells[stored.col, stored.row] = stored.data
        cells[len(columns) :] = rows
        return pd.DataFrame(cells.T, columns=self.names(columns) + [OTHER_COLUMNS] * has_others, copy=False)

    def matrix_of(self, frame: pd.DataFrame) -> Any:
        """The rows of such a frame as the user's kind of matrix."""
        columns = self.positions(frame)
        cells = frame.to_numpy(float)
        held = cells[:, : len(columns)]
        rows, places = np.nonzero(~np.isnan(held) if np.isnan(self.absent) else held)
        parts = [(held[rows, places], rows, columns[places])]
        if len(columns) < self.width:
            others = self.matrix[cells[:, -1].astype(np.intp)].tocoo()
            is_other = ~np.isin(others.col, columns)
            parts.append((others.data[is_other], others.row[is_other], others.col[is_other]))
        values, rows, places = map(np.concatenate, zip(*parts, strict=True))
        dtype = self.matrix.dtype
        if dtype.kind == "f" or np.array_equal(values, np.nan_to_num(values).astype(dtype)):
            values = values.astype(dtype)
        return self.as_given(sparse.csr_array((values, (rows, places)), (len(frame), self.width)))

    def as_given(self, matrix: Any) -> Any:
        """With 32-bit indices, since scikit-learn's trees take no others."""
        return self._kind(
            (matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)), matrix.shape
        )

    @cached_property
    def _position_by_name(self) -> dict[Hashable, int]:
        assert self._names is not None
        return {name: position for position, name in enumerate(self._names)}

    def _as_background(self, background: Any) -> Any:
        if not sparse.issparse(background):
            raise TypeError(
                "X is a sparse matrix, so the background must be one too. A model may tell an absent cell from a 0."
            )
        _check_shape(background, "background")
        if background.shape[1] != self.width:
            raise ValueError(
                f"background has {background.shape[1]:,} columns, but X has {self.width:,}. Give it the same ones."
            )
        return sparse.csr_array(background)


def _check_shape(matrix: Any, what: str) -> None:
    if len(matrix.shape) != 2 or 0 in matrix.shape:
        raise ValueError(f"{what} must have rows and columns, but its shape is {matrix.shape}.")
    rows, columns = matrix.shape
    if rows > MAX_ROWS or columns > MAX_SPARSE_COLUMNS:
        raise TooLargeError(
            f"{what} has {rows:,} rows and {columns:,} columns; the limits for a sparse matrix are {MAX_ROWS:,} and "
            f"{MAX_SPARSE_COLUMNS:,}. Pass a sample of its rows, or a model with fewer columns."
        )
