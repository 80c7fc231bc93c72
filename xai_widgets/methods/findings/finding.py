"""What a check reports, and the table that it looks at."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from xai_widgets.data.features import Feature
from xai_widgets.methods.result import counted
from xai_widgets.methods.rules.conditions import CodedColumn, Condition
from xai_widgets.methods.rules.search import Rule
from xai_widgets.runtime.arrays import Array

Kind = Literal[
    "leak",
    "seen_rows",
    "identifier",
    "placeholder",
    "out_of_range",
    "unseen_category",
    "miscalibrated",
    "weak_spot",
    "twins",
]
"""The gravest first."""


@dataclass(frozen=True, eq=False)
class Finding:
    kind: Kind
    features: Sequence[Feature]
    text: str
    mask: Array | None = None
    """The rows that show it, if only some do."""
    rule: Rule = ()
    """The same rows, if conditions on columns can name them."""
    size: float = 0.0
    """Ranks the findings of one kind."""


def holding(feature: Feature, mask: Array) -> Rule:
    """The condition that a column has one of the values that it has in these rows."""
    if feature.is_group:
        return ()
    rows = np.flatnonzero(mask)
    column = CodedColumn(_as_column(feature), rows, names_all=True)
    has_missing = bool(np.isnan(feature.numbers(rows)).any())
    return (
        Condition(
            column=column, listed=tuple(range(len(column.values))), negated=False, takes_missing=has_missing
        ),
    )


def beyond(feature: Feature, mask: Array, is_above: bool) -> Rule:
    """The condition that takes these rows, which hold a column's highest values, or its lowest."""
    column = CodedColumn(_as_column(feature), np.arange(len(mask)))
    is_taken = np.isin(np.arange(len(column.values)), column.codes[mask])
    low, high = (np.flatnonzero(is_taken != side) for side in (is_above, not is_above))
    condition = column.taking(low, high, takes_missing=is_above)
    return (condition.opposite if is_above else condition,)


def _as_column(feature: Feature) -> Feature:
    return Feature(feature.series.name, feature.columns, feature.frame)


def share_of_rows(mask: Array) -> str:
    """Such as "120 rows (2.4%)"."""
    return f"{counted(int(mask.sum()), 'row')} ({percent(mask.mean())})"


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}".replace(".0%", "%") if share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"
