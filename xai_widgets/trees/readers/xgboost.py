"""XGBoost's wrappers and Boosters, from their binary JSON form."""

from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.errors import UnsupportedError
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.trees.forest import Reading, Tree
from xai_widgets.trees.readers.encoding import coded_columns
from xai_widgets.trees.readers.ubjson import read_ubjson


def read_xgboost(model: Any) -> Reading:
    is_wrapper = hasattr(model, "get_booster")
    booster = model.get_booster() if is_wrapper else model
    learner = read_ubjson(bytes(booster.save_raw("ubj")))["learner"]
    boosting = learner["gradient_booster"]
    if boosting["name"] == "gblinear":
        raise UnsupportedError("the booster is linear and has no trees")
    stored = boosting.get("gbtree", boosting)["model"]
    weights = [*boosting.get("weight_drop", stored.get("weight_drop", ()))] or [1.0] * len(stored["trees"])
    ends = stored["iteration_indptr"]
    # After early stopping the wrapper predicts with the best round; a bare Booster uses them all.
    best = learner["attributes"].get("best_iteration") if is_wrapper else None
    count = ends[-1] if best is None else ends[int(best) + 1]
    trees = [_tree(stored["trees"][i], int(stored["tree_info"][i]), weights[i]) for i in range(count)]
    missing = getattr(model, "missing", None)
    encode = partial(_encode, stored.get("cats", {}).get("enc", []), np.nan if missing is None else missing)
    return Reading(trees, _intercepts(booster, trees[: ends[1]]), encode, single_precision=True)


def _tree(stored: dict[str, Any], output: int, weight: float) -> Tree:
    left = np.array(stored["left_children"], np.int32)
    right = np.array(stored["right_children"], np.int32)
    conditions = np.array(stored["split_conditions"], np.float32)
    missing_left = np.array(stored["default_left"], bool)
    value = conditions
    leaf_size = int(stored["tree_param"]["size_leaf_vector"])
    if leaf_size > 1:
        value = np.array(stored["leaf_weights"], np.float32).reshape(-1, leaf_size)[
            np.where(left < 0, right, 0)
        ]
    categories = {}
    for i, n in enumerate(stored["categories_nodes"].tolist()):
        if left[n] >= 0:  # listed categories go right, so swap the sides
            start = stored["categories_segments"][i]
            categories[n] = stored["categories"][start : start + stored["categories_sizes"][i]]
            left[n] = stored["right_children"][n]
            right[n] = stored["left_children"][n]
            missing_left[n] = not missing_left[n]
    return Tree(
        left=left,
        right=right,
        column=np.array(stored["split_indices"], np.int32),
        threshold=np.nextafter(conditions, np.float32(-np.inf)),  # its test is <, in float32
        missing_left=missing_left,
        cover=stored["sum_hessian"],
        value=value.astype(float) * weight,
        output=None if leaf_size > 1 else output,
        gain=stored["loss_changes"],
        categories=categories,
    )


def _intercepts(booster: Any, first_round: list[Tree]) -> Floats:
    """Each objective stores its intercept on a scale of its own, so ask: one round's margin, less its leaves."""
    from xgboost import DMatrix

    blank = DMatrix(np.full((1, booster.num_features()), np.nan))
    margin = booster.predict(blank, output_margin=True, iteration_range=(0, 1), validate_features=False)
    intercepts: Floats = margin.astype(float).ravel()
    for tree in first_round:
        n = 0
        while tree.left[n] >= 0:
            n = tree.left[n] if tree.missing_left[n] else tree.right[n]
        intercepts[slice(None) if tree.output is None else tree.output] -= tree.value[n]
    return intercepts


def _encode(trained: list[dict[str, Any]], missing: float, data: Any, columns: Ints) -> Floats:
    values = coded_columns(data, columns, np.float32, partial(_recode, trained), absent=np.nan)
    if not np.isnan(missing):
        values[values == np.float32(missing)] = np.nan
    return values


def _recode(trained: list[dict[str, Any]], column: int, categories: pd.Index) -> Array:
    if not trained or len(trained[column]["values"]) == 0:
        return np.arange(len(categories))
    stored = np.asarray(trained[column]["values"]).tolist()
    keys = categories.tolist()
    if "offsets" in trained[column]:
        text = np.array(stored).astype(np.uint8).tobytes()
        stored = [text[start:end] for start, end in pairwise(trained[column]["offsets"])]
        keys = [name.encode() for name in categories]
        if not set(keys) <= set(stored):  # version 3.2 cuts the UTF-8 bytes at counts of characters
            text = b"".join(keys)
            keys = [text[start:end] for start, end in pairwise(accumulate(map(len, categories), initial=0))]
    code_of = {key: code for code, key in reversed(list(enumerate(stored)))}
    return np.array([code_of.get(key, -1) for key in keys])
