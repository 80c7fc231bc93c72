"""What the functions of a table's views have in common: the drawn rows, the selection, the columns to show."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.data.table import Table
from xai_widgets.methods.importance.screening import ranked_features
from xai_widgets.runtime.arrays import Array, Ints
from xai_widgets.widgets.core.names import TableOutputName
from xai_widgets.widgets.core.settings import internal, setting
from xai_widgets.widgets.core.worker import NothingToShow
from xai_widgets.widgets.messages.decision import MovedCutoff

MAX_ROWS = 100_000
MAX_CELLS = 4_000_000

_FEW_CLASSES = 8
_FEWEST_FILE_ROWS = 100
_OPENING_CANDIDATES = 3
_FEWEST_CURVE_VALUES = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class Linked:
    """The state that all views of one explainer share. Rows and columns are named by position."""

    focus: int = 0
    selected: Array | None = None
    candidates: Array | None = None
    """A mask of the rows that could have been selected, unless all could."""
    used: frozenset[int] = frozenset()
    """The columns that the model uses."""
    visible: frozenset[int] = frozenset()
    """The columns whose values may leave Python."""
    cutoff: MovedCutoff | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class TableSettings:
    output: Hashable = setting(None, TableOutputName(), recomputes=True)
    title: str = setting("", traitlets.Unicode())
    linked: Linked = internal(Linked())


def most_rows(table: Table) -> int:
    return min(MAX_ROWS, MAX_CELLS // len(table.features))


def rows_for_a_file(context: Context, most: int) -> int:
    """A file is computed ahead, and a model of many classes takes as long for a row as that many models do."""
    return min(
        most, max(_FEWEST_FILE_ROWS, most * _FEW_CLASSES // max(len(context.outputs.labels), _FEW_CLASSES))
    )


def weighty_rows(context: Context) -> Ints:
    """The drawn rows that count in a mean, which come first."""
    rows = drawn_rows(context)
    return rows[: np.count_nonzero(context.rows.weights_of(rows))]


def drawn_rows(context: Context) -> Ints:
    """The rows that views draw, shuffled. Every per-row array covers a start of them, which is a fair sample."""
    return context.rows.shuffled[: most_rows(context.table)]


def leading_columns(context: Context, settings: TableSettings, least: int = 1) -> list[int]:
    """The columns that a view may open with, the most influential first.

    Opening with a column shows it, so one that the model does not use comes only if it is on show anyway,
    and only where the view needs `least` columns and would otherwise have too few.
    """
    ranked = ranked_features(context, context.output_position(settings.output)).tolist()
    for allowed in (settings.linked.used, settings.linked.visible):
        if len(allowed) >= least:
            return [column for column in ranked if column in allowed]
    if settings.linked.used:
        raise NothingToShow("The model uses only one column, so no pair acts together.")
    raise NothingToShow("The model uses none of the columns: it predicts the same for every row.")


def opening_feature(context: Context, settings: TableSettings) -> Hashable:
    """The most influential column, or one close to it that draws as a curve."""
    columns = leading_columns(context, settings)[:_OPENING_CANDIDATES]
    features = [context.table.features[column] for column in columns]
    for feature in features:
        if feature.kind != "category" and feature.series.nunique() >= _FEWEST_CURVE_VALUES:
            return feature.name
    return features[0].name


def offered_columns(context: Context, settings: TableSettings, count: int, shown: Iterable[int]) -> list[int]:
    """The columns that are computed for a file's pickers: those on show, and the most influential."""
    ranked = ranked_features(context, context.output_position(settings.output)).tolist()
    influential = [column for column in ranked if column in settings.linked.visible]
    return list(dict.fromkeys([*shown, *influential[:count]]))
