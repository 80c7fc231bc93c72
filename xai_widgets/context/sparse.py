"""Opens a sparse matrix: asks the model what an absent cell means, and which columns the table should hold."""

from collections.abc import Hashable
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from xai_widgets.data.sparse import SparseRows
from xai_widgets.data.table import Groups, Table
from xai_widgets.errors import ModelError
from xai_widgets.models.adapters import adapter_for
from xai_widgets.models.inputs import SparseInputs
from xai_widgets.models.meaning import as_matrix
from xai_widgets.models.members import weighted_sum
from xai_widgets.models.model import Model, call_model
from xai_widgets.models.probe import PROBE_ROWS, rows_that_differ
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import spans

_WHOLE_CELLS = 2_000_000
_WHOLE_COLUMNS = 2_000
_HELD_CELLS = 20_000_000
_FEWEST_HELD = 10
_MOST_HELD = 100
_DROPPED_CELLS = 20_000
_BATCH_CELLS = 4_000_000


def open_matrix(
    estimator: Any, inputs: SparseInputs, groups: Groups | None, keep: Any
) -> tuple[Table, pd.DataFrame | None, list[Hashable]]:
    """The table, the background, and the names of the columns to keep.

    A small matrix is held whole. Of a large one, the columns that matter most, and those that the user names.
    """
    source = inputs.source
    groups = {group: _names(source, members, {}) for group, members in (groups or {}).items()}
    keep = [] if keep is None else _names(source, keep, groups)
    named = [name for name in chain(keep, *groups.values()) if name not in groups]
    rows = np.random.default_rng(0).permutation(source.count)[:_DROPPED_CELLS]
    model = Model(estimator, source.table(rows[:PROBE_ROWS], np.empty(0, np.intp)), inputs=inputs)
    columns = np.arange(source.width)
    if source.width > _WHOLE_COLUMNS or source.count * source.width > _WHOLE_CELLS:
        count = np.clip(_HELD_CELLS // source.count, _FEWEST_HELD, _MOST_HELD)
        leading = _by_influence(model, source, rows)[:count]
        columns = np.unique([*leading, *map(source.position, named)]).astype(np.intp)
    if _tells_absent_from_zero(model, source, rows[:PROBE_ROWS], columns):
        source.absent = np.nan
        if np.isnan(source.matrix.data).any() and not adapter_for(model.final).absent_is_missing:
            raise ValueError(
                "X stores NaN, and the model also tells an absent cell from a 0. Leave missing cells out of the "
                "matrix, or pass a dense table."
            )
    background_rows = np.arange(source.count, source.matrix.shape[0])
    background = source.frame(background_rows, columns) if len(background_rows) else None
    return source.table(np.arange(source.count), columns, groups), background, keep


def _names(source: SparseRows, columns: Any, groups: Groups) -> list[Hashable]:
    """For one column or several, by name or by position."""
    listed = columns if pd.api.types.is_list_like(columns) else [columns]
    return [name if name in groups else source.names(np.array([source.position(name)]))[0] for name in listed]


def _by_influence(model: Model, source: SparseRows, rows: Ints) -> Ints:
    """The stored columns, by how far the answers for some of the rows move when their cells are dropped one by one."""
    affordable = np.clip(model.rows_per_second, PROBE_ROWS, _DROPPED_CELLS)
    sizes = np.diff(source.matrix.indptr)[rows]
    sample = source.matrix[rows[: max(1, np.searchsorted(sizes.cumsum(), affordable))]]
    cells = sample.tocoo()
    before = _answers(model, source, sample)
    influence = np.zeros(source.width)
    for batch in spans(min(cells.nnz, _DROPPED_CELLS), _BATCH_CELLS // max(1, sizes.max())):
        copies = sample[cells.row[batch]].tocoo()
        is_kept = copies.col != cells.col[batch][copies.row]
        dropped = sparse.csr_array(
            (copies.data[is_kept], (copies.row[is_kept], copies.col[is_kept])), copies.shape
        )
        moves = np.abs(_answers(model, source, dropped) - before[cells.row[batch]]).sum(axis=1)
        np.add.at(influence, cells.col[batch], np.nan_to_num(moves))
    stored = source.stored_columns(rows)
    return stored[np.argsort(-influence[stored], kind="stable")]


def _tells_absent_from_zero(model: Model, source: SparseRows, rows: Ints, columns: Ints) -> bool:
    if any(adapter_for(term.estimator).absent_is_missing for term in weighted_sum(model.final).terms):
        return True
    frame = source.frame(rows, columns)
    without_zeros = model.answers(frame)
    source.absent = np.nan  # under which the frame's zeros are stored
    try:
        return bool(rows_that_differ(without_zeros, model.answers(frame)).any())
    except ModelError:
        return False
    finally:
        source.absent = 0.0


def _answers(model: Model, source: SparseRows, matrix: Any) -> Floats:
    return as_matrix(call_model(model.head.response, source.as_given(matrix)), matrix.shape[0])
