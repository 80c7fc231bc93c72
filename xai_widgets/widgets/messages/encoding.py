"""Turns messages into what the browser reads. This is the one place that enforces the privacy rule.

A notebook's widgets, a served page and an exported file all get their data from `Encoder`, which lets out
only what a `Disclosure` allows. It knows what each field holds from the types in `fields`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.widgets.messages.fields import ColumnData, RowData, message_fields
from xai_widgets.widgets.messages.masking import masked

Wire = dict[str, Any]
"""A message or a widget's state, as JSON with buffers."""


@dataclass(frozen=True)
class Disclosure:
    """What may leave Python."""

    columns: frozenset[int] = frozenset()
    """The positions of the columns whose values may."""
    rows: bool = True
    """Whether anything of single rows may, the focused row aside."""
    labels: bool = True
    """Whether the rows' labels may."""
    features: Sequence[Feature] = ()
    """All of the table's columns, by which a quotation of a withheld one is known."""

    @property
    def withheld(self) -> list[Feature]:
        return [feature for column, feature in enumerate(self.features) if column not in self.columns]


def visible_columns(context: Context, used: Iterable[int], chosen: Iterable[int]) -> frozenset[int]:
    """The columns that may leave Python: those that the model uses, that a view is set to, or in ``keep``."""
    return frozenset([*used, *chosen, *context.table.feature_positions(context.options.keep)])


class _HeldBack(Exception):
    """A message cannot do without a column that may not leave Python."""


class Encoder:
    def __init__(self, disclosure: Disclosure) -> None:
        self._disclosure = disclosure
        self.has_sent_outcomes = False
        self.has_sent_focused_row = False

    def encode(self, message: object) -> Wire:
        """Empty if the message cannot do without a column that is withheld."""
        try:
            return self._encode_fields(message, is_focused=False)
        except _HeldBack:
            return {}

    def _encode_fields(self, message: object, is_focused: bool) -> Wire:
        encoded: Wire = {}
        for field in message_fields(message.__class__):
            value = getattr(message, field.name)
            if value is None and field.is_optional:
                continue
            if value is not None and field.row_data is not None and not is_focused:
                value = self._disclosed_rows(value, field.row_data)
            if field.is_foreign:
                value = masked(value, self._disclosure.withheld)
            if field.is_focused:
                self.has_sent_focused_row = True
            value = self._encode_value(value, is_focused or field.is_focused)
            if field.is_inline:
                encoded.update(value)
            else:
                encoded[field.key] = value
        return encoded

    def _encode_value(self, value: Any, is_focused: bool) -> Any:
        if value is None or isinstance(value, str | bytes):
            return value
        if isinstance(value, ColumnData):
            return self._encode_value(self.disclosed(value), is_focused)
        if isinstance(value, list | tuple):
            return [self._encode_value(each, is_focused) for each in value]
        if isinstance(value, dict):
            return {key: self._encode_value(each, is_focused) for key, each in value.items()}
        if is_dataclass(value):
            return self._encode_fields(value, is_focused)
        return value.item() if isinstance(value, np.generic) else value

    def disclosed(self, data: ColumnData[Any]) -> Any:
        if self._disclosure.columns.issuperset(data.columns):
            return data.value
        if data.stand_in is None:
            raise _HeldBack
        return data.stand_in

    def _disclosed_rows(self, value: Any, mark: RowData) -> Any:
        if not self._disclosure.rows or (mark.kind == "labels" and not self._disclosure.labels):
            return mark.without_rows(value)
        if mark.kind == "outcomes":
            self.has_sent_outcomes = True
        return value


def encode_summary(message: object) -> Wire:
    """For a message that holds nothing of the user's rows, such as a status."""
    return Encoder(Disclosure(rows=False)).encode(message)
