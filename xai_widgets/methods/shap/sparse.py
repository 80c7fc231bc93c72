"""SHAP values for a sparse matrix, whose table holds only some of its columns."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.errors import UnsupportedError
from xai_widgets.methods.shap.routes import Solution
from xai_widgets.runtime.arrays import Ints
from xai_widgets.runtime.work import spans

_BLOCK_CELLS = 8_000_000
_MOST_COLUMNS = 20_000
_CALLED_COLUMNS = 100
"""So many more may be told apart if the model must be called."""


def with_columns_of(context: Context, rows: Ints, most: int = _MOST_COLUMNS) -> tuple[Context, Ints]:
    """A table of just these rows, which also holds the columns that matter for them. And their positions in it."""
    if context.table.other_columns is None:
        return context, rows
    source = context.sparse
    most = min(most, _BLOCK_CELLS // len(rows))
    if context.structure.is_read and source.width <= most:
        return context.with_columns(np.arange(source.width), rows), np.arange(len(rows))
    wanted = source.stored_columns(context.table.source_rows(context.table.take(rows)))
    if not context.structure.is_read:
        most = min(most, _CALLED_COLUMNS)
    else:
        read = _read_columns(context)
        unstored = read[:0] if context.structure.is_linear else read[~np.isin(read, wanted)]
        wanted = np.concatenate([wanted[np.isin(wanted, read)], unstored])
    return context.with_columns(wanted[:most], rows), np.arange(len(rows))


def column_by_column(context: Context, rows: Ints, solve: Callable[[Context, Ints], Solution]) -> Solution:
    """Trees get a player for every column that they read. The values of those that the table lacks are summed."""
    table = context.table
    read = np.empty(0, np.intp)
    if not context.structure.is_linear:
        with suppress(UnsupportedError):
            read = _read_columns(context)
    if np.isin(read, context.sparse.positions(table.frame)).all():
        return solve(context, rows)
    wide = context.remember("read columns' context", lambda: context.with_columns(read, rows[:1]))
    places = table.names.get_indexer(wide.table.names)
    places[places < 0] = table.other_columns
    columns = context.sparse.positions(wide.table.frame)
    values = np.zeros((len(table.features), len(rows)))
    predictions = np.empty(len(rows))
    for block in spans(len(rows), _BLOCK_CELLS // len(columns)):
        frame = context.sparse.frame(table.source_rows(table.take(rows[block])), columns)
        # The table's own cells count, since they may have been edited.
        frame[table.frame.columns[:-1]] = table.take(rows[block]).to_numpy()[:, :-1]
        solution = solve(wide.about(frame), np.arange(len(frame)))
        if solution.stderr is not None:  # a check failed, and so many players cannot be sampled
            return solve(context, rows)
        np.add.at(values[:, block], places, solution.values.T)
        predictions[block] = solution.predictions
    return solution._replace(values=values.T, predictions=predictions)


def _read_columns(context: Context) -> Ints:
    structure = context.structure
    reading = structure.linear().columns if structure.is_linear else structure.engine()
    return context.remember("read columns", reading.input_columns)
