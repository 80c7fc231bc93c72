"""The values that a counterfactual may give each feature, and what each costs."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.data.grid import given_grid
from xai_widgets.data.table import recombine
from xai_widgets.data.weights import standard_deviation
from xai_widgets.errors import UnknownNameError
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.free_memory import require_memory

_SMALL_TABLE = 5_000

Change = tuple[int, ...]
"""New values, as positions in `Values`, each of another feature."""


@dataclass(frozen=True, eq=False)
class Values:
    """The distinct values of some features, end to end. Those of a feature ascend, and missing comes last."""

    starts: Ints
    """Where each of the table's features begins, and then the end."""
    features: Ints
    rows: Ints
    """A row that holds each."""
    places: Floats
    spreads: Floats
    """By feature: the standard deviation, or NaN where every change costs the same."""

    def of(self, feature: int) -> slice:
        return slice(self.starts[feature], self.starts[feature + 1])


def values_of(context: Context, features: Sequence[int]) -> Values:
    return context.remember(("distinct values", *features), partial(_find_values, context, set(features)))


def _find_values(context: Context, wanted: set[int]) -> Values:
    table = context.table
    weights = context.rows.weights_of(np.arange(len(table)))
    rows = [np.empty(0, np.intp)] * len(table.features)
    places = [np.empty(0)] * len(table.features)
    spreads = np.full(len(table.features), np.nan)
    for position in sorted(wanted - {table.other_columns}):
        feature = table.features[position]
        numbers = feature.numbers()
        usable = np.flatnonzero((weights > 0) & ~np.isinf(numbers))
        places[position], firsts = np.unique(numbers[usable], return_index=True)
        rows[position] = usable[firsts]
        if feature.kind != "category":
            spreads[position] = standard_deviation(numbers, weights) or np.nan
    counts = list(map(len, rows))
    require_memory(12 * sum(counts), "These columns' values", "Explain a sample of X's rows.")
    return Values(
        starts=np.cumsum([0, *counts]),
        features=np.repeat(np.arange(len(counts)), counts),
        rows=np.concatenate(rows),
        places=np.concatenate(places),
        spreads=spreads,
    )


class Rules(NamedTuple):
    """What the user allows, by the names of features."""

    fixed: Sequence[Hashable] = ()
    limits: Mapping[Hashable, Any] = {}
    costs: Mapping[Hashable, float] = {}


def costs_of(context: Context, values: Values, row: int, rules: Rules) -> Floats:
    """What it costs the row to take each value: infinity for its own, and for those that the rules forbid."""
    table = context.table
    own = context.places(row)
    with np.errstate(invalid="ignore"):
        costs = np.abs(values.places - own[values.features]) / values.spreads[values.features]
    costs[~np.isfinite(costs)] = 1
    is_own = (values.places == own[values.features]) | (
        np.isnan(values.places) & np.isnan(own)[values.features]
    )
    costs[is_own] = np.inf

    for name, factor in rules.costs.items():
        if not (isinstance(factor, Real) and 0 < float(factor) < np.inf):
            raise ValueError(f"The cost of {name!r} must be a number above 0, not {factor!r}.")
        costs[values.of(table.feature_position(name))] *= factor
    for name, limit in rules.limits.items():
        position = table.feature_position(name)
        places = values.places[values.of(position)]
        costs[values.of(position)][~_within(table.features[position], places, own[position], limit)] = np.inf
    for position in table.feature_positions(list(rules.fixed)):
        costs[values.of(position)] = np.inf
    return costs


def _within(feature: Feature, places: Floats, own: float, limit: Any) -> Array:
    if isinstance(limit, str) and limit in ("up", "down"):
        if not (feature.ordered or pd.api.types.is_bool_dtype(feature.categories)):
            raise ValueError(
                f"{feature.name!r} has no order, so it cannot go {limit}. List the categories that it may take, or "
                "make it an ordered Categorical."
            )
        return places > own if limit == "up" else places < own
    if feature.kind == "category" and pd.api.types.is_list_like(limit):
        for value in limit:
            if not pd.isna(value) and value not in feature.categories:
                raise UnknownNameError(f"{feature.name} category", value, feature.categories)
        listed = feature.to_numbers(pd.Series(list(limit), dtype=object))
        return np.asarray(np.isin(places, listed) | (np.isnan(places) & np.isnan(listed).any()))
    if feature.kind != "category" and isinstance(limit, tuple | list) and len(limit) == 2:
        low, high = (np.nan if end is None else given_grid(feature, [end]).numbers[0] for end in limit)
        if not low > high:
            return np.asarray(~np.isnan(places) & ~(places < low) & ~(places > high))
    expected = "a list of its categories" if feature.kind == "category" else "(lowest, highest)"
    raise ValueError(f'The limit of {feature.name!r} must be "up", "down" or {expected}, not {limit!r}.')


def donors_for(values: Values, row: int, changes: Sequence[Change]) -> Ints:
    """The row with each of the changes, as `rows_from_donors` takes it."""
    donors = np.full((len(values.spreads), len(changes)), row)
    copies = np.repeat(np.arange(len(changes)), list(map(len, changes)))
    picked = np.array([value for change in changes for value in change], np.intp)
    donors[values.features[picked], copies] = values.rows[picked]
    return donors


def rows_from_donors(context: Context, donors: Ints) -> pd.DataFrame:
    """`donors` is features × new rows, and names the row of the table that each value comes from."""
    table = context.table
    if len(table) <= _SMALL_TABLE:
        return recombine(table.frame, donors[table.feature_of_column])
    pool, places = np.unique(donors, return_inverse=True)
    return recombine(table.take(pool), places.reshape(donors.shape)[table.feature_of_column])
