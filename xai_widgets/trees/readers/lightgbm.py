"""LightGBM's wrappers and Boosters, from their text form, which unlike the JSON dump keeps infinities."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.errors import UnsupportedError
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.trees.forest import Reading, Tree, set_bits
from xai_widgets.trees.readers.encoding import category_positions, coded_columns

_CATEGORICAL = 1
_DEFAULT_LEFT = 2
_MISSING_NONE = 0
_MISSING_ZERO = 1
_ZERO = float(np.float32(1e-35))


def read_lightgbm(model: Any) -> Reading:
    booster = getattr(model, "booster_", model)
    header, *blocks = booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")
    outputs = booster.num_model_per_iteration()
    divisor = len(blocks) // outputs if "\naverage_output\n" in header else 1
    trees, zero_is_missing = _trees([_fields(block) for block in blocks], outputs, divisor)
    return Reading(trees, np.zeros(outputs), partial(_encode, booster.pandas_categorical, zero_is_missing))


def _fields(block: str) -> dict[str, str]:
    """One tree's lines, after the one with its number."""
    return dict(line.split("=", 1) for line in block.split("\n")[1:] if line)


def _trees(stored: list[dict[str, str]], outputs: int, divisor: int) -> tuple[list[Tree], list[int]]:
    """The trees, and the columns in which zero is missing. Each field is parsed for all trees at once."""
    if any(fields.get("is_linear") == "1" for fields in stored):
        raise UnsupportedError("the trees have linear leaves")

    def numbers(name: str, dtype: type = float) -> Array:
        return np.fromstring(" ".join(fields[name] for fields in stored if fields[name]), dtype, sep=" ")

    # A tree's splits come first, and then its leaves.
    leaves = numbers("num_leaves", int)
    splits = leaves - 1
    is_split = np.repeat(np.tile([True, False], len(stored)), np.column_stack([splits, leaves]).ravel())

    def by_node(per_split: Array, per_leaf: Any = 0) -> Array:
        values = np.empty(len(is_split), per_split.dtype)
        values[is_split] = per_split
        values[~is_split] = per_leaf
        return values

    def children(name: str) -> Array:
        child = numbers(name, int)
        return by_node(np.where(child < 0, np.repeat(splits, splits) + ~child, child), -1)

    for fields in stored:
        if fields["num_leaves"] == "1":
            fields["leaf_count"] = "1"  # some versions leave it empty
    kind = by_node(numbers("decision_type", int))
    threshold = by_node(numbers("threshold"))
    column = by_node(numbers("split_feature", int))
    is_category = (kind & _CATEGORICAL) > 0
    missing = kind >> 2
    # A column that had no missing values in training reads NaN as 0.
    missing_left = (
        np.where(missing == _MISSING_NONE, threshold >= 0, (kind & _DEFAULT_LEFT) > 0) & ~is_category
    )
    arrays = {
        "left": children("left_child"),
        "right": children("right_child"),
        "column": column,
        "threshold": threshold,
        "missing_left": missing_left,
        "cover": by_node(numbers("internal_count"), numbers("leaf_count")),
        "value": by_node(np.zeros(splits.sum()), numbers("leaf_value") / divisor),
        "gain": by_node(numbers("split_gain")),
    }
    trees = []
    for i, (start, end) in enumerate(pairwise([0, *np.cumsum(splits + leaves).tolist()])):
        own = {name: values[start:end] for name, values in arrays.items()}
        categories = _categories(stored[i], own["threshold"], is_category[start:end])
        trees.append(Tree(**own, output=i % outputs, categories=categories))
    return trees, np.unique(column[(missing == _MISSING_ZERO) & ~is_category]).tolist()


def _categories(fields: dict[str, str], threshold: Floats, is_category: Array) -> dict[int, Array]:
    """A categorical split's threshold is the number of its bitset."""
    if "cat_boundaries" not in fields:
        return {}
    bounds = np.array(fields["cat_boundaries"].split(), int)
    words = np.array(fields["cat_threshold"].split(), np.uint32)
    return {
        int(n): set_bits(words[bounds[int(threshold[n])] : bounds[int(threshold[n]) + 1]])
        for n in np.flatnonzero(is_category)
    }


def _encode(trained: list[list[Any]] | None, zero_is_missing: list[int], data: Any, columns: Ints) -> Floats:
    known = dict(zip(category_positions(data), trained or [], strict=False))

    def recode(column: int, categories: pd.Index) -> Array:
        return np.asarray(pd.Index(known.get(column, categories)).get_indexer(categories))

    if isinstance(data, pd.DataFrame):  # it computes in the narrowest float that holds every column
        parts = (
            data.iloc[:, i].array.codes.dtype if i in known else kind for i, kind in enumerate(data.dtypes)
        )
        dtype = np.result_type(np.float32, *{kind.type for kind in parts})
    else:
        dtype = np.dtype(np.float64 if data.dtype == np.float64 else np.float32)
    values = coded_columns(data, columns, dtype, recode)
    is_zero = np.abs(values) <= _ZERO
    values[is_zero] = 0.0
    values[is_zero & np.isin(columns, zero_is_missing)[:, None]] = np.nan
    return values
