"""Error and bias over time, as the performance view draws them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.data.times import holds_dates, index_times, times_in
from xai_widgets.methods.evaluation.metrics import Outcomes
from xai_widgets.methods.evaluation.periods import by_period
from xai_widgets.methods.findings.losses import row_errors
from xai_widgets.runtime.arrays import Ints
from xai_widgets.runtime.work import is_served
from xai_widgets.widgets.messages.codec import Packed, pack, text
from xai_widgets.widgets.messages.columns import columns_in_index
from xai_widgets.widgets.messages.fields import ColumnData, PerRow


@dataclass(frozen=True, kw_only=True, eq=False)
class Timeline:
    """By period: its rows, and its mean error and bias, each as periods × (value, low, high)."""

    name: str
    column: int | None
    """None for the index."""
    period: str
    edges: Packed
    counts: Packed
    errors: Packed
    biases: Packed
    of_row: PerRow[Packed]
    """Each drawn row's period. It is empty if the dates are withheld, and Python then does the selecting."""


def timeline(
    context: Context, name: Hashable, visible: frozenset[int], rows: Ints, judged: Outcomes
) -> ColumnData[Timeline] | None:
    """By that column; or else by a time index, or a column of dates. A visitor gets none by withheld dates."""
    table = context.table
    column = None if name is None else table.feature_position(name)
    feature = index_times(table) if column is None else table.features[column]
    if feature is None:
        dated = [position for position, each in enumerate(table.features) if holds_dates(each)]
        column = min(dated, key=lambda position: position not in visible, default=None)
        feature = None if column is None else table.features[column]
    columns = columns_in_index(table) if column is None else [column]
    if feature is None or (is_served() and not visible.issuperset(columns)):
        return None
    periods = by_period(times_in(feature)[rows], row_errors(judged), context.rows.weights_of(rows))
    if periods is None:
        return None
    message = Timeline(
        name=text(feature.label),
        column=column,
        period=periods.name,
        edges=pack(periods.edges),
        counts=pack(periods.counts, "int32"),
        errors=pack(np.array(periods.errors)),
        biases=pack(np.array(periods.biases)),
        of_row=pack(periods.of_row, "int32"),
    )
    return ColumnData(columns, message, stand_in=replace(message, of_row=pack([], "int32")))
