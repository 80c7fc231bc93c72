"""LightGBM's wrappers and Boosters, from their text form, which unlike the JSON dump keeps infinities."""

from functools import partial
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
    trees = []
    zero_is_missing = set()
    for i, block in enumerate(blocks):
        tree, zero_columns = _tree(
            dict(line.split("=", 1) for line in block.splitlines() if "=" in line), i % outputs, divisor
        )
        trees.append(tree)
        zero_is_missing.update(zero_columns)
    return Reading(
        trees, np.zeros(outputs), partial(_encode, booster.pandas_categorical, list(zero_is_missing))
    )


def _tree(fields: dict[str, str], output: int, divisor: int) -> tuple[Tree, list[int]]:
    if fields.get("is_linear") == "1":
        raise UnsupportedError("the trees have linear leaves")

    def numbers(name: str, dtype: type = float) -> Array:
        return np.array(fields.get(name, "").split(), dtype)

    leaves = int(fields["num_leaves"])
    splits = leaves - 1

    def padded(per_split: Array, fill: int = 0) -> Array:
        return np.concatenate([per_split, np.full(leaves, fill)])

    def children(name: str) -> Array:
        child = numbers(name, int)
        return padded(np.where(child < 0, splits + ~child, child), -1)

    kind = numbers("decision_type", int)
    threshold = numbers("threshold")
    column = numbers("split_feature", int)
    is_category = (kind & _CATEGORICAL) > 0
    missing = kind >> 2
    # A column that had no missing values in training reads NaN as 0.
    missing_left = (
        np.where(missing == _MISSING_NONE, threshold >= 0, (kind & _DEFAULT_LEFT) > 0) & ~is_category
    )
    bounds = numbers("cat_boundaries", int)
    words = numbers("cat_threshold", np.uint32)
    categories = {
        int(n): set_bits(words[bounds[int(threshold[n])] : bounds[int(threshold[n]) + 1]])
        for n in np.flatnonzero(is_category)
    }
    tree = Tree(
        left=children("left_child"),
        right=children("right_child"),
        column=padded(column),
        threshold=padded(threshold),
        missing_left=padded(missing_left),
        cover=np.concatenate([numbers("internal_count"), numbers("leaf_count")]) if splits else np.ones(1),
        value=np.concatenate([np.zeros(splits), numbers("leaf_value") / divisor]),
        output=output,
        gain=padded(numbers("split_gain")),
        categories=categories,
    )
    return tree, column[(missing == _MISSING_ZERO) & ~is_category].tolist()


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
