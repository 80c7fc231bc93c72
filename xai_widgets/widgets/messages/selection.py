"""The types of the selection, and of the conditions that extend it from the drawn rows to all.

The browser writes these as well as reading them, so they are dicts and not dataclasses. A mask crosses as bytes,
with a bit per row and the lowest bit first.
"""

from typing import Literal, NotRequired, TypedDict


class ColumnMeasure(TypedDict):
    """A row's value in a column."""

    name: Literal["column"]
    column: int


class PredictionMeasure(TypedDict):
    """The model's answer for a row."""

    name: Literal["prediction"]
    output: int
    scale: Literal["raw", "response"]


class OutcomeMeasure(TypedDict):
    """What happened in a row, or how the model judged it."""

    name: Literal["outcome", "error", "actual class", "likeliest class"]
    output: int


class LeafMeasure(TypedDict):
    """A row's leaf in the surrogate tree of that depth."""

    name: Literal["leaf"]
    output: int
    depth: int


class DisagreementMeasure(TypedDict):
    """The highest of the compared models' predictions less the lowest."""

    name: Literal["disagreement"]
    models: list[str]


class TimeMeasure(TypedDict):
    """A row's time in milliseconds: by a column of dates, or else by the index."""

    name: Literal["time"]
    column: int | None


RowMeasure = (
    ColumnMeasure | TimeMeasure | PredictionMeasure | OutcomeMeasure | LeafMeasure | DisagreementMeasure
)


class Range(TypedDict, total=False):
    """An end that is left out is open, since infinity cannot cross."""

    atLeast: float
    above: float
    atMost: float
    below: float


class Term(TypedDict):
    """Met by a row whose measure is in `range`, among `values`, that of a row at a position in `like`, or missing."""

    measure: RowMeasure
    range: NotRequired[Range]
    values: NotRequired[list[float]]
    like: NotRequired[list[int]]
    missing: NotRequired[bool]


class RowCondition(TypedDict):
    """Met by a row that meets every term of any clause. `picked` has a bit for the first `judged` drawn rows."""

    clauses: list[list[Term]]
    picked: bytes
    judged: int


class PendingConditions(TypedDict):
    """The conditions that Python has yet to apply, and the candidates once it has."""

    conditions: list[RowCondition]
    candidates: bytes | None


class SelectionState(TypedDict):
    """By position in the table: the selected rows, the rows that could have been chosen, and the focused row."""

    bits: bytes
    candidates: bytes | None
    """None if every row could have been chosen."""
    pending: PendingConditions | None
    focus: int
    source: str
    """The kind of view that made the selection."""
    stamp: str
    """Names the gesture in the browser that made the selection. It is empty if Python did."""


class OpenedColumns(TypedDict):
    """The column or pair that was last clicked. A new `stamp` makes a second click on it count."""

    columns: list[int]
    stamp: NotRequired[str]
    tab: NotRequired[str]
    """The tab that dashboards are to turn to."""
