"""Finds rows that the browser does not have, by a whole label or value. js/src/stats/search.ts searches the others."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from xai_widgets.data.features import Feature
from xai_widgets.data.table import Table
from xai_widgets.runtime.arrays import Array
from xai_widgets.widgets.messages.codec import text
from xai_widgets.widgets.messages.columns import columns_in_index, row_label
from xai_widgets.widgets.messages.fields import ColumnData

_MOST_MATCHES = 8
_SHOWN_DIGITS = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class FoundRow:
    """A row, with the column that matched, unless its label did."""

    position: int
    label: ColumnData[str]
    column: int | None


@dataclass(frozen=True, kw_only=True, eq=False)
class SearchMessage:
    """The first rows that match what was typed."""

    typed: str
    found: list[FoundRow]


def search(table: Table, typed: str, among: Array, visible: Collection[int]) -> SearchMessage:
    """`among` is a mask of the rows to search. Only `visible` columns are, since a match tells a value."""
    wanted = typed.strip().lower()
    matches: dict[int, int | None] = {}
    if set(columns_in_index(table)) <= set(visible):
        matches |= dict.fromkeys(
            np.flatnonzero(among & _has_label(table.frame.index, wanted))[:_MOST_MATCHES].tolist()
        )
    for column in sorted(set(visible) - {table.other_columns}):
        feature = table.features[column]
        name, equals, value = wanted.partition("=")
        is_named = bool(equals) and name.strip() in (text(feature.name).lower(), text(feature.label).lower())
        if len(matches) < _MOST_MATCHES:
            rows = np.flatnonzero(
                among & _has_value(feature, value.strip() if is_named else wanted, is_named)
            )
            matches |= {row: column for row in rows[:_MOST_MATCHES].tolist() if row not in matches}
    found = [
        FoundRow(
            position=row,
            label=row_label(table, row),
            column=column,
        )
        for row, column in list(matches.items())[:_MOST_MATCHES]
    ]
    return SearchMessage(typed=typed, found=found)


def _has_label(index: pd.Index, wanted: str) -> Array:
    if index.dtype.kind in "iu":
        return np.asarray(index == _number(wanted))
    labels = index.map(text) if index.nlevels > 1 else index.astype(str)
    return np.asarray(labels.str.lower() == wanted)


def _has_value(feature: Feature, wanted: str, is_named: bool) -> Array:
    numbers = feature.numbers()
    if is_named and wanted == "missing":
        return np.asarray(np.isnan(numbers))
    if feature.kind == "category":
        labels = [text(feature.label_of(value)).lower() for value in feature.categories]
        return np.isin(numbers, [code for code, label in enumerate(labels) if label == wanted])
    if feature.kind == "date" and wanted[:4].isdecimal() and "-" in wanted:
        with suppress(ValueError):
            period = pd.Period(wanted)
            start, end = feature.to_numbers(pd.Series([period.start_time, (period + 1).start_time]))
            return np.asarray((numbers >= start) & (numbers < end))
    named = [
        value for value, words in feature.wording.values_of(feature.name).items() if words.lower() == wanted
    ]
    number = _number(str(named[0]) if named else wanted)
    if feature.kind != "number" or not np.isfinite(number):
        return np.zeros(len(numbers), bool)
    # A value is shown to five digits, or as a whole number if that has more.
    last_place = min(1.0, 10 ** (np.floor(np.log10(abs(number))) + 1 - _SHOWN_DIGITS)) if number else 0.0
    return np.asarray(np.abs(numbers - number) <= last_place / 2)


def _number(typed: str) -> float:
    try:
        return float(typed.replace(",", "").replace("−", "-"))
    except ValueError:
        return np.nan
