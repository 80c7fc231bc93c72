"""Traits that hold the user's names for outputs and columns, which may be any hashable.

The browser sees their positions.
"""

from collections.abc import Hashable, Mapping
from typing import Any

from xai_widgets.context.context import Context
from xai_widgets.data.features import OtherColumns
from xai_widgets.data.table import MAX_COLUMNS
from xai_widgets.widgets.core.settings import ConvertedTrait


class OutputName(ConvertedTrait):
    wire_type = int

    def validate(self, view: Any, name: Hashable) -> Any:
        outputs = view._source.outputs
        return outputs.labels[outputs.position(name)]

    def to_wire(self, value: Hashable, source: Any, settings: Any) -> int:
        return int(source.outputs.position(value))

    def from_wire(self, value: int, source: Any, settings: Any) -> Any:
        return source.outputs.labels[value]


class TableOutputName(OutputName):
    """A table's view always has an output. Setting it to None means the explainer's own."""

    allow_none = False

    def validate(self, view: Any, name: Hashable) -> Any:
        return view.context.outputs.labels[view.context.output_position(name)]


class ColumnName(ConvertedTrait):
    wire_type = int

    def validate(self, view: Any, name: Hashable) -> Any:
        feature = view.context.table.features[view.context.table.feature_position(name)]
        if isinstance(feature, OtherColumns):
            raise feature.refusal()
        return feature.name

    def to_wire(self, value: Hashable, source: Context, settings: Any) -> int:
        return source.table.feature_position(value)

    def from_wire(self, value: int, source: Context, settings: Any) -> Any:
        return list(source.table.names)[value]

    def columns(self, value: Hashable, context: Context) -> list[int]:
        return [context.table.feature_position(value)]


class ColumnNames(ConvertedTrait):
    """A list of columns or, where `least` is 1, a single one. The browser always sees a list."""

    wire_type = list[int]

    def __init__(self, least: int, most: int) -> None:
        super().__init__()
        self._least = least
        self._most = most

    def validate(self, view: Any, names: Any) -> Any:
        positions = self.to_wire(names, view.context, view)
        has_repeats = len(set(positions)) < len(positions)
        if has_repeats or not self._least <= len(positions) <= self._most:
            count = self._most if self._least == self._most else f"{self._least} to {self._most}"
            raise ValueError(f"{self.name} takes {count} different columns, not {names!r}.")
        return self.from_wire(positions, view.context, view)

    def to_wire(self, value: Any, source: Context, settings: Any) -> list[int]:
        return column_positions(source, value)

    def from_wire(self, value: list[int], source: Context, settings: Any) -> Any:
        names = column_names(source, value)
        return names if len(names) > 1 else next(iter(names), None)

    def columns(self, value: Any, context: Context) -> list[int]:
        return column_positions(context, value)


class ColumnsOrParts(ColumnNames):
    """As `ColumnNames`, but a column may be one of a group's."""

    def to_wire(self, value: Any, source: Context, settings: Any) -> list[int]:
        return positions_with_parts(source, value)

    def from_wire(self, value: list[int], source: Context, settings: Any) -> Any:
        names = names_with_parts(source, value)
        return names if len(names) > 1 else next(iter(names), None)

    def columns(self, value: Any, context: Context) -> list[int]:
        features = [*range(len(context.table.features)), *context.table.parts.values()]
        return [features[position] for position in positions_with_parts(context, value)]


class ColumnList(ColumnNames):
    """Any number of columns, always as a list."""

    def __init__(self) -> None:
        super().__init__(0, MAX_COLUMNS)

    def from_wire(self, value: list[int], source: Context, settings: Any) -> Any:
        return column_names(source, value)


class ListedColumns(ConvertedTrait):
    """Columns that only Python needs, as the user gave them: one, a list, or lists by a group's name."""

    def validate(self, view: Any, value: Any) -> Any:
        self.columns(value, view.context)
        return value

    def columns(self, value: Any, context: Context) -> list[int]:
        if isinstance(value, Mapping):
            return [column for members in value.values() for column in self.columns(members, context)]
        if not _is_many(context, value):
            return [context.table.feature_position(value)]
        return [column for member in value for column in self.columns(member, context)]


def column_positions(context: Context, names: Any) -> list[int]:
    """For one name, or a list of them."""
    listed = names if _is_many(context, names) else [names]
    return [context.table.feature_position(name) for name in listed]


def column_names(context: Context, positions: list[int]) -> list[Hashable]:
    names = list(context.table.names)
    return [names[position] for position in positions]


def positions_with_parts(context: Context, names: Any) -> list[int]:
    """As `column_positions`. The columns of groups are counted on from the last feature."""
    table = context.table
    parts = list(table.parts)
    listed = (
        names if _is_many(context, names) and not (isinstance(names, tuple) and names in parts) else [names]
    )
    return [
        len(table.features) + parts.index(name) if name in parts else table.feature_position(name)
        for name in listed
    ]


def names_with_parts(context: Context, positions: list[int]) -> list[Hashable]:
    names = [*context.table.names, *context.table.parts]
    return [names[position] for position in positions]


def _is_many(context: Context, names: Any) -> bool:
    if isinstance(names, tuple):  # a tuple may itself be a column's name
        return names not in list(context.table.names)
    return hasattr(names, "__iter__") and not isinstance(names, str)
