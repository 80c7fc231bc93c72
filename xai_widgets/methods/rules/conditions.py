"""Conditions on one column, such as ``age >= 40``: the best one for a purpose, in words and as a pandas query."""

import keyword
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature, factorize
from xai_widgets.runtime.arrays import Array, Floats, Ints

_NAMED_CATEGORIES = 50
_LISTED_CATEGORIES = 8
_LONGEST_CATEGORY = 48

Score = Callable[[Floats, Floats], Floats]
"""Rates conditions by how many rows each takes, and by the sum of the target over those rows."""


class Coded:
    """A column as codes into its sorted values. After those come rare categories, as one, and then missing."""

    def __init__(self, feature: Feature, rows: Ints) -> None:
        self.feature = feature
        numbers = feature.numbers(rows)
        present = ~np.isnan(numbers)
        # As floats, large integers and nanosecond times would merge.
        keys = factorize(feature.series.iloc[rows])[0] if _is_integral(feature) else numbers
        _, first, codes, counts = np.unique(keys[present], True, True, True)
        self.values = numbers[present][first]
        self._examples = rows[present][first]
        if feature.kind == "category":
            # Naming categories that occur once would only list the rows.
            named = np.sort(
                np.argsort(-counts, kind="stable")[: min(_NAMED_CATEGORIES, int((counts > 1).sum()))]
            )
            codes = np.where(np.isin(codes, named), np.searchsorted(named, codes), len(named))
            self.values = self.values[named]
            self._examples = self._examples[named]
        self.codes = np.full(len(rows), len(self.values) + 1, np.int32)
        self.codes[present] = codes

    @cached_property
    def has_gaps(self) -> bool:
        return bool(self.feature.series.isna().any())

    def example(self, code: int) -> Any:
        return self.feature.series.iloc[[self._examples[code]]].tolist()[0]

    def best(
        self, within: Array, target: Floats, score: Score, wordiness: float
    ) -> tuple[float, "Condition | None"]:
        """The best condition for the rows in `within`. Each category past the first costs `wordiness`."""
        size = len(self.values) + 2
        codes = self.codes[within]
        counts = np.bincount(codes, minlength=size)
        sums = np.bincount(codes, target[within], size)
        is_category = self.feature.kind == "category"
        occupied = np.flatnonzero(counts[:-1])
        order = (
            occupied[np.argsort(sums[occupied] / counts[occupied], kind="stable")]
            if is_category
            else occupied
        )
        # A condition takes the first few codes in that order, with or without the gaps; or it takes all the rest.
        taken = np.arange(len(order) + 1)
        firsts = np.array([np.concatenate([[0], np.cumsum(part[order])]) for part in (counts, sums)])
        with_gaps = np.stack([firsts, firsts + np.array([[counts[-1]], [sums[-1]]])], axis=1)
        rest = np.array([counts.sum(), sums.sum()])[:, None, None] - with_gaps
        candidates = np.stack([with_gaps, rest], axis=1)
        allowed = (candidates[0] > 0) & (candidates[0] < len(within))
        listed = np.ones_like(taken)
        if is_category:  # the side without the rare categories is the one that gets listed
            listed = np.minimum(taken, len(order) - taken)
            if counts[-2]:
                listed = np.where(taken > np.argmax(order == size - 2), len(order) - taken, taken)
            allowed &= listed <= _LISTED_CATEGORIES
        else:
            allowed[..., 1:-1] &= np.isfinite(self.values[order[1:]])
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = np.where(
                allowed, score(candidates[0], candidates[1]) - wordiness * np.maximum(listed - 1, 0), -np.inf
            )
        if not allowed.any():
            return -np.inf, None
        is_rest, gaps, cut = np.unravel_index(scores.argmax(), scores.shape)
        low = order[:cut]
        high = order[cut:]
        if not len(low) or not len(high):
            condition = Condition(self, None, (), not len(high), bool(gaps))
        elif is_category:
            lists_high = size - 2 in low or (size - 2 not in high and len(high) < len(low))
            condition = Condition(
                self, None, tuple(sorted(high if lists_high else low)), lists_high, bool(gaps)
            )
        else:
            condition = Condition(self, self._threshold(low[-1], high[0]), (), True, bool(gaps))
        if is_rest:
            condition = condition.opposite
        return float(scores.max()), condition

    def _threshold(self, below: int, above: int) -> Any:
        """The roundest number that parts two neighbouring values."""
        low = self.values[below]
        high = self.values[above]
        dtype = self.feature.series.dtype
        if self.feature.kind != "number" or abs(high) >= 2**53 or not np.isfinite(low):
            return self.example(above)
        if low < 0 <= high:
            return 0
        stored = getattr(dtype, "numpy_dtype", dtype).type if dtype.kind == "f" else float
        largest = math.floor(math.log10(max(abs(low), abs(high))))
        for power in range(largest, largest - 17, -1):
            for near in (low / 2 + high / 2, high):
                value = round(float(near), -power)
                if low < value <= high and low < stored(value) <= high:
                    return int(value) if value.is_integer() else value
        return float(high)


@dataclass(frozen=True)
class Condition:
    """At or above `threshold`, or else among the listed codes. `negated` turns that round, gaps aside."""

    column: Coded
    threshold: Any
    listed: tuple[int, ...]
    negated: bool
    takes_gaps: bool

    @property
    def opposite(self) -> "Condition":
        return replace(self, negated=not self.negated, takes_gaps=not self.takes_gaps)

    def holds(self, rows: Array | slice = slice(None)) -> Array:
        """For rows of the whole table."""
        feature = self.column.feature
        numbers = feature.numbers(rows)
        if self.threshold is None:
            inside = np.isin(numbers, self.column.values[list(self.listed)])
        elif _is_integral(feature):
            inside = (feature.series.iloc[rows] >= self.threshold).to_numpy(bool, na_value=False)
        else:
            inside = numbers >= feature.to_numbers(pd.Series([self.threshold], dtype=object))[0]
        return np.where(np.isnan(numbers), self.takes_gaps, inside != self.negated)

    @property
    def text(self) -> str:
        name = str(self.column.feature.name)
        gaps = self.takes_gaps and self.column.has_gaps
        values = [_short(str(self.column.example(code))) for code in self.listed]
        if self.threshold is not None:
            value = str(self.threshold).removesuffix(" 00:00:00")
            return f"{name} {'<' if self.negated else '≥'} {value}{' or missing' if gaps else ''}"
        if self.column.has_gaps and gaps != self.negated:
            values.append("missing")
        listing = " or ".join(filter(None, [", ".join(values[:-1]), values[-1]]))
        return f"{name} is {'not ' if self.negated else ''}{listing}"

    def query(self, literal: Callable[[Any], str]) -> str:
        """With any `literal` but repr, it names its column only once."""
        feature = self.column.feature
        gaps = self.takes_gaps and self.column.has_gaps
        name = operand = _quoted(feature.name)
        if self.threshold is not None:
            value = literal(str(self.threshold)) if feature.kind == "date" else self.threshold
            if feature.kind == "duration":
                operand = f"{name}.dt.total_seconds()"
                value = self.threshold.total_seconds()
            if gaps and literal is not repr:
                return f"not ({operand} {'>=' if self.negated else '<'} {value})"
            test = f"{operand} {'<' if self.negated else '>='} {value}"
            return f"({test} or {name}.isna())" if gaps else test
        if not self.listed:
            return f"{name}.isna()" if gaps else f"{name}.notna()"
        values = [self.column.example(code) for code in self.listed]
        if not all(isinstance(value, str | int | float) for value in values):
            values = [str(value) for value in values]
            operand = f"{name}.astype({literal('str')})"
        lists_gaps = self.column.has_gaps and gaps != self.negated
        if lists_gaps and literal is not repr:
            operand = f"{operand}.astype({literal('object')}).fillna({literal('(missing)')})"
            values = [*values, "(missing)"]
            lists_gaps = False
        if len(values) == 1 and not self.column.has_gaps:
            return f"{operand} {'!=' if self.negated else '=='} {literal(values[0])}"
        test = f"{operand} {'not in' if self.negated else 'in'} [{', '.join(map(literal, values))}]"
        if lists_gaps:
            return f"({test} or {name}.isna())" if gaps else f"({test} and {name}.notna())"
        return test


def _is_integral(feature: Feature) -> bool:
    """Whether its cells are integers underneath, as dates and durations are too."""
    return feature.kind != "category" and feature.series.dtype.kind in "iuMm"


def _quoted(name: Any) -> str:
    plain = isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)
    return str(name) if plain else "`" + str(name).replace("`", "``") + "`"


def _enclosed(quote: str, value: Any) -> str:
    """A literal with no quotes in it but the two around it."""
    if not isinstance(value, str):
        return repr(value)
    letters = (f"\\x{ord(letter):02x}" if letter in "'\"" else repr(letter)[1:-1] for letter in value)
    return quote + "".join(letters) + quote


def query_of(conditions: Sequence[Condition], frame: pd.DataFrame) -> str | None:
    """The conditions as one query, if pandas reads it as they are meant. It cannot name every column."""
    meant = np.logical_and.reduce([condition.holds(slice(len(frame))) for condition in conditions])
    # pandas 2 takes a quote in a column's name to open a string, if the same quote follows anywhere.
    for literal in (repr, partial(_enclosed, '"'), partial(_enclosed, "'")):
        query = " and ".join(condition.query(literal) for condition in conditions)
        with suppress(Exception):  # its parser raises many kinds
            if np.array_equal(frame.reset_index(drop=True).query(query).index, np.flatnonzero(meant)):
                return query
    return None


def _short(words: str) -> str:
    """A category may be a whole message."""
    return words if len(words) <= _LONGEST_CATEGORY else f"“{words[: _LONGEST_CATEGORY // 2]}…”"


def coded_columns(context: Context, rows: Ints, positions: Ints | None = None) -> Iterator[Coded]:
    """The table's columns, or those at `positions`. Groups are taken apart, since a query knows nothing of them."""
    frame = context.table.frame
    ungrouped = {feature.columns[0]: feature for feature in context.table.features if not feature.is_group}
    for position, name in enumerate(frame.columns):
        if positions is not None and position not in positions:
            continue
        feature = ungrouped.get(position)
        if feature is None or feature.name != name:
            feature = Feature(name, (position,), frame)
        yield Coded(feature, rows)
