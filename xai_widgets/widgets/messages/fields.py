"""The types by which a message's fields say whose data they hold. `encoding` acts on them.

| type | the field holds |
| --- | --- |
| `ColumnData[T]` | values of certain columns of X, or words or axes that are made from them |
| `PerRow[T]` | something of each drawn row |
| `CountedRows`, `AveragedRows` | the same, where a view without a selection needs only counts, or means |
| `RowLabels[T]`, `RowOutcomes[T]` | each drawn row's index label, or its y |
| `FocusedRow[T]` | data of the focused row alone, whatever the types inside it say |
| `ForeignText` | words of the model or a library, which may quote any column |

Any other field holds a summary. A field whose default is None is left out while it is None.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from enum import Enum, auto
from functools import cache
from typing import Annotated, Any, Generic, Literal, TypeVar, get_type_hints

import numpy as np

from xai_widgets.widgets.messages.codec import Packed, pack, unpack

T = TypeVar("T")


@dataclass(frozen=True)
class ColumnData(Generic[T]):
    """A value that may leave Python only if all of its columns may. The browser sees just the value."""

    columns: Collection[int]
    value: T
    stand_in: T | None = None
    """What is sent in its place. Without one, the whole message is held back."""


def _emptied(value: Any) -> Any:
    return pack([]) if isinstance(value, Packed) else []


def _sorted(packed: Packed) -> Packed:
    return pack(np.sort(unpack(packed)), packed.dtype)


def _averaged(packed: Packed) -> Packed:
    values = unpack(packed)
    return pack(np.broadcast_to(values.mean(axis=0), values.shape), packed.dtype)


@dataclass(frozen=True)
class RowData:
    """Marks a field that has an entry per drawn row."""

    kind: Literal["values", "labels", "outcomes"] = "values"
    without_rows: Callable[[Any], Any] = _emptied
    """Gives what is left of the field where no row may be told from another."""


@dataclass(frozen=True)
class Key:
    """Names a field in the browser, where that is not its own name in camel case."""

    name: str


class _Mark(Enum):
    FOCUSED = auto()
    INLINE = auto()
    FOREIGN = auto()


PerRow = Annotated[T, RowData()]
CountedRows = Annotated[Packed, RowData(without_rows=_sorted)]
AveragedRows = Annotated[Packed, RowData(without_rows=_averaged)]
RowLabels = Annotated[T, RowData("labels")]
RowOutcomes = Annotated[T, RowData("outcomes")]
FocusedRow = Annotated[T, _Mark.FOCUSED]
ForeignText = Annotated[str, _Mark.FOREIGN]
Inline = Annotated[T, _Mark.INLINE]
"""A part whose fields the browser sees as fields of the message around it."""


@dataclass(frozen=True)
class MessageField:
    name: str
    key: str
    annotation: Any
    row_data: RowData | None
    is_focused: bool
    is_foreign: bool
    is_inline: bool
    is_optional: bool


def message_fields(message: type) -> list[MessageField]:
    """The fields of a message, or of a part of one, with what their types say."""
    return _read_fields(message)


@cache
def _read_fields(message: type) -> list[MessageField]:
    annotations = get_type_hints(message, include_extras=True)
    described = []
    for field in fields(message):
        marks = getattr(annotations[field.name], "__metadata__", ())
        keys = [mark.name for mark in marks if isinstance(mark, Key)]
        described.append(
            MessageField(
                name=field.name,
                key=keys[0] if keys else _camel_case(field.name),
                annotation=annotations[field.name],
                row_data=next((mark for mark in marks if isinstance(mark, RowData)), None),
                is_focused=_Mark.FOCUSED in marks,
                is_foreign=_Mark.FOREIGN in marks,
                is_inline=_Mark.INLINE in marks,
                is_optional=field.default is None,
            )
        )
    return described


def _camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)
