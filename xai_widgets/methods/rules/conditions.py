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
from xai_widgets.data.features import OTHER_COLUMNS, Feature, factorize
from xai_widgets.data.wording import REAL_NAMES, Wording
from xai_widgets.runtime.arrays import Array, Floats, Ints

_NAMED_CATEGORIES = 50
_LISTED_CATEGORIES = 8
_LONGEST_CATEGORY = 48
# Places on the first two axes of `_cut_totals`.
_COMPLEMENT = 1
_WITH_MISSING = 1

Score = Callable[[Floats, Floats], Floats]
"""Rates conditions by how many rows each takes, and by the sum of the target over those rows."""
WriteLiteral = Callable[[Any], str]
"""Writes a value as it stands in a query."""


class CodedColumn:
    """A column as codes into its sorted values. After those come rare categories, as one, and then missing."""

    def __init__(self, feature: Feature, rows: Ints, *, names_all: bool = False) -> None:
        self.feature = feature
        numbers = feature.numbers(rows)
        present = ~np.isnan(numbers)
        # As floats, large integers and nanosecond times would merge.
        keys = factorize(feature.series.iloc[rows])[0] if _is_integral(feature) else numbers
        _, first, codes, counts = np.unique(
            keys[present], return_index=True, return_inverse=True, return_counts=True
        )
        self.values = numbers[present][first]
        self._examples = rows[present][first]
        if feature.kind == "category" and not names_all:
            # Naming categories that occur once would only list the rows.
            n_named = min(_NAMED_CATEGORIES, np.count_nonzero(counts > 1))
            named = np.sort(np.argsort(-counts, kind="stable")[:n_named])
            codes = np.where(np.isin(codes, named), np.searchsorted(named, codes), len(named))
            self.values = self.values[named]
            self._examples = self._examples[named]
        self._rare_code = len(self.values)
        self._missing_code = len(self.values) + 1
        self.codes = np.full(len(rows), self._missing_code, np.int32)
        self.codes[present] = codes

    @cached_property
    def has_missing(self) -> bool:
        return not self.feature.is_group and bool(self.feature.series.isna().any())

    def example(self, code: int) -> Any:
        """The value that a code stands for, in the column's own type."""
        return self.feature.values(self._examples[[code]]).tolist()[0]

    def best(
        self, within: Array, target: Floats, score: Score, category_cost: float, to_beat: float = -np.inf
    ) -> tuple[float, "Condition | None"]:
        """The best condition for the rows in `within`. Each category past the first costs `category_cost`.

        Numbers are cut in their own order, and categories in the order of their mean target, as in CART. There is
        no condition unless its score is above `to_beat`.
        """
        codes = self.codes[within]
        counts = np.bincount(codes, minlength=self._missing_code + 1)
        sums = np.bincount(codes, target[within], minlength=self._missing_code + 1)
        order = np.flatnonzero(counts[: self._missing_code])
        if self.feature.kind == "category":
            order = order[np.argsort(sums[order] / counts[order], kind="stable")]
        taken_counts = _cut_totals(counts, order)
        taken_sums = _cut_totals(sums, order)
        n_listed = self._listed_counts(order)
        allowed = (taken_counts > 0) & (taken_counts < len(within)) & (n_listed <= _LISTED_CATEGORIES)
        if self.feature.kind != "category":
            allowed[..., 1:-1] &= np.isfinite(self.values[order[1:]])
        if not allowed.any():
            return -np.inf, None
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = score(taken_counts, taken_sums) - category_cost * np.maximum(n_listed - 1, 0)
        scores = np.where(allowed, scores, -np.inf)
        if scores.max() <= to_beat:
            return -np.inf, None
        side, missing, cut = np.unravel_index(scores.argmax(), scores.shape)
        condition = self.taking(order[:cut], order[cut:], takes_missing=bool(missing == _WITH_MISSING))
        if side == _COMPLEMENT:
            condition = condition.opposite
        if (
            condition.negated
            and len(condition.listed) == 1
            and len(self.values) == 2 == len(self.feature.categories)
        ):
            condition = replace(
                condition, listed=(1 - condition.listed[0],), negated=False
            )  # "is f", not "is not m"
        return float(scores.max()), condition

    def _listed_counts(self, order: Ints) -> Ints:
        """For each cut, how many values its condition names. The side without the rare categories is listed."""
        n_before = np.arange(len(order) + 1)
        n_after = len(order) - n_before
        if self.feature.kind != "category":
            return np.ones_like(n_before)
        if self._rare_code not in order:
            return np.minimum(n_before, n_after)
        return np.where(n_before > np.argmax(order == self._rare_code), n_after, n_before)

    def taking(self, low: Ints, high: Ints, *, takes_missing: bool) -> "Condition":
        """The condition that takes the `low` codes and not the `high` ones."""
        if len(low) == 0 or len(high) == 0:
            return Condition(column=self, negated=len(high) == 0, takes_missing=takes_missing)
        if self.feature.kind != "category":
            threshold = self._threshold(low[-1], high[0])
            # A threshold that is no round number is the value of the first high code itself.
            is_round = self.feature.kind == "number" and abs(self.values[high[0]]) < 2**53
            first = int(np.searchsorted(self.values, float(threshold)) if is_round else high[0])
            return Condition(
                column=self, threshold=threshold, first_above=first, negated=True, takes_missing=takes_missing
            )
        lists_high = self._rare_code in low or (self._rare_code not in high and len(high) < len(low))
        listed = tuple(sorted(high if lists_high else low))
        return Condition(column=self, listed=listed, negated=lists_high, takes_missing=takes_missing)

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


def _cut_totals(by_code: Array, order: Ints) -> Floats:
    """The total that each condition takes, as sides × missing × cuts.

    A condition takes the codes of `order` before a cut, without or with the missing rows, or all the other rows.
    """
    before_cut = np.concatenate([[0.0], np.cumsum(by_code[order])])
    taken = np.stack([before_cut, before_cut + by_code[-1]])
    return np.stack([taken, by_code.sum() - taken])


@dataclass(frozen=True, kw_only=True)
class Condition:
    """At or above `threshold`, or else among the `listed` codes. `negated` turns that round, missing rows aside."""

    column: CodedColumn
    threshold: Any = None
    first_above: int = 0
    """The first code at or above the threshold."""
    listed: tuple[int, ...] = ()
    negated: bool
    takes_missing: bool

    @property
    def opposite(self) -> "Condition":
        return replace(self, negated=not self.negated, takes_missing=not self.takes_missing)

    def holds(self, rows: Array | slice = slice(None)) -> Array:
        """For rows of the whole table."""
        feature = self.column.feature
        return self._meets(feature.numbers(rows), lambda: feature.series.iloc[rows])

    def holds_for_codes(self) -> Array:
        """For each of its column's codes."""
        column = self.column
        inside = np.zeros(len(column.values) + 2, bool)
        inside[slice(self.first_above, None) if self.threshold is not None else list(self.listed)] = True
        return np.append(inside[:-1] != self.negated, self.takes_missing)

    def holds_for(self, values: pd.Series) -> Array:
        """For values from another table."""
        return self._meets(self.column.feature.to_numbers(values), lambda: values)

    def _meets(self, numbers: Floats, cells: Callable[[], pd.Series]) -> Array:
        feature = self.column.feature
        if self.threshold is None:
            inside = np.isin(numbers, self.column.values[list(self.listed)])
        elif _is_integral(feature):
            inside = (cells() >= self.threshold).to_numpy(bool, na_value=False)
        else:
            inside = numbers >= feature.to_numbers(pd.Series([self.threshold], dtype=object))[0]
        return np.where(np.isnan(numbers), self.takes_missing, inside != self.negated)

    def text(self, wording: Wording = REAL_NAMES) -> str:
        feature = self.column.feature
        name = str(wording.column(feature.name))
        if self.threshold is not None:
            value = str(self.threshold).removesuffix(" 00:00:00")
            comparison = f"{name} {'<' if self.negated else '≥'} {value}"
            return f"{comparison} or missing" if self._takes_missing_rows else comparison
        values = [
            _shortened(str(wording.category(feature.name, self.column.example(code)))) for code in self.listed
        ]
        if self._lists_missing:
            values.append("missing")
        listing = values[0] if len(values) == 1 else f"{', '.join(values[:-1])} or {values[-1]}"
        return f"{name} is not {listing}" if self.negated else f"{name} is {listing}"

    def query(self, literal: WriteLiteral) -> str:
        """With any `literal` but repr, it names its column only once."""
        name = _quoted(self.column.feature.name)
        if self.threshold is not None:
            return self._threshold_query(name, literal)
        if self.listed:
            return self._listing_query(name, literal)
        return f"{name}.isna()" if self._takes_missing_rows else f"{name}.notna()"

    @property
    def _takes_missing_rows(self) -> bool:
        return self.takes_missing and self.column.has_missing

    @property
    def _lists_missing(self) -> bool:
        """Whether missing rows go with the listed values."""
        return self.column.has_missing and self.takes_missing != self.negated

    def _threshold_query(self, name: str, literal: WriteLiteral) -> str:
        kind = self.column.feature.kind
        operand = name
        value = self.threshold
        if kind == "date":
            value = literal(str(self.threshold))
        elif kind == "duration":
            operand = f"{name}.dt.total_seconds()"
            value = self.threshold.total_seconds()
        test = f"{operand} {'<' if self.negated else '>='} {value}"
        if not self._takes_missing_rows:
            return test
        if literal is repr:
            return f"({test} or {name}.isna())"
        return f"not ({operand} {'>=' if self.negated else '<'} {value})"

    def _listing_query(self, name: str, literal: WriteLiteral) -> str:
        operand = name
        values = [self.column.example(code) for code in self.listed]
        if not all(isinstance(value, str | int | float) for value in values):
            values = [str(value) for value in values]
            operand = f"{name}.astype({literal('str')})"
        if len(values) == 1 and not self.column.has_missing:
            return f"{operand} {'!=' if self.negated else '=='} {literal(values[0])}"
        if self._lists_missing and literal is not repr:
            operand = f"{operand}.astype({literal('object')}).fillna({literal('(missing)')})"
            values.append("(missing)")
        test = f"{operand} {'not in' if self.negated else 'in'} [{', '.join(map(literal, values))}]"
        if self._lists_missing and literal is repr:
            return f"({test} or {name}.isna())" if self.takes_missing else f"({test} and {name}.notna())"
        return test


def _is_integral(feature: Feature) -> bool:
    """Whether its cells are integers underneath, as dates and durations are too."""
    return feature.kind != "category" and feature.series.dtype.kind in "iuMm"


def _quoted(name: Any) -> str:
    is_plain = isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)
    return str(name) if is_plain else "`" + str(name).replace("`", "``") + "`"


def _enclosed(quote: str, value: Any) -> str:
    """A literal with no quotes in it but the two around it."""
    if not isinstance(value, str):
        return repr(value)
    letters = (f"\\x{ord(letter):02x}" if letter in "'\"" else repr(letter)[1:-1] for letter in value)
    return quote + "".join(letters) + quote


def query_of(conditions: Sequence[Condition], frame: pd.DataFrame) -> str | None:
    """The conditions as one query, if pandas reads it as they are meant. It cannot name every column."""
    meant = np.logical_and.reduce([condition.holds(slice(len(frame))) for condition in conditions])
    # pandas is slow on many columns. Only a name that it must rewrite can be mistaken for another.
    named = {condition.column.feature.name for condition in conditions}
    frame = frame.loc[:, [name in named or not str(name).isidentifier() for name in frame.columns]]
    # pandas 2 takes a quote in a column's name to open a string, if the same quote follows anywhere.
    for literal in (repr, partial(_enclosed, '"'), partial(_enclosed, "'")):
        query = " and ".join(condition.query(literal) for condition in conditions)
        with suppress(Exception):  # its parser raises many kinds
            if np.array_equal(frame.reset_index(drop=True).query(query).index, np.flatnonzero(meant)):
                return query
    return None


def _shortened(words: str) -> str:
    """A category may be a whole message."""
    return words if len(words) <= _LONGEST_CATEGORY else f"“{words[: _LONGEST_CATEGORY // 2]}…”"


def coded_columns(context: Context, rows: Ints, positions: Ints | None = None) -> Iterator[CodedColumn]:
    """The table's columns, or those at `positions`. Groups are taken apart, since a query knows nothing of them."""
    frame = context.table.frame
    ungrouped = {feature.columns[0]: feature for feature in context.table.features if not feature.is_group}
    for position, name in enumerate(frame.columns):
        if (positions is not None and position not in positions) or name == OTHER_COLUMNS:
            continue
        feature = ungrouped.get(position)
        if feature is None or feature.name != name:
            feature = Feature(name, (position,), frame)
        yield CodedColumn(feature, rows)
