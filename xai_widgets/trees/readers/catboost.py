"""CatBoost, from its JSON form."""

from functools import partial
from typing import Any

import numpy as np

from xai_widgets.errors import UnsupportedError
from xai_widgets.models.adapters.catboost import stored_form
from xai_widgets.models.lineage import numeric_columns
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.trees.forest import Reading, Tree


def read_catboost(model: Any) -> Reading:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise UnsupportedError("the model has text or embedding features")
    stored = stored_form(model)
    scale, bias = stored["scale_and_bias"]
    splits = _Splits(stored["features_info"])
    if "oblivious_trees" in stored:
        trees = [_oblivious(tree, i, splits, scale) for i, tree in enumerate(stored["oblivious_trees"])]
    else:
        trees = [_nested(tree, splits, scale) for tree in stored["trees"]]
    intercepts = np.broadcast_to(bias or 0.0, trees[0].value.shape[1])
    return Reading(trees, intercepts, partial(splits.encode, model), np.array(splits.inputs))


def counters_by_split(info: dict[str, Any]) -> dict[int, Any]:
    """Splits are numbered through the numeric borders, the one-hot values, and then the counters' borders."""
    first = sum(len(feature.get("borders") or ()) for feature in info.get("float_features", []))
    first += sum(len(feature.get("values", ())) for feature in info.get("categorical_features", []))
    return dict(enumerate((counter for counter in info.get("ctrs", []) for _ in counter["borders"]), first))


class _Splits:
    """The trees' columns: the numeric inputs, then one column of 0 or 1 per distinct categorical split."""

    def __init__(self, info: dict[str, Any]) -> None:
        self._floats = info.get("float_features", [])
        self.inputs = [feature["flat_feature_index"] for feature in self._floats]
        categorical = info.get("categorical_features", [])
        self._flat = {feature["feature_index"]: feature["flat_feature_index"] for feature in categorical}
        self._counters = counters_by_split(info)
        self._column_of: dict[int, int] = {}
        self._places: list[tuple[int, int]] = []

    def test(self, split: dict[str, Any], place: tuple[int, int] | None) -> tuple[int, float, bool]:
        """Column, threshold, and whether NaN goes left. `place` is the tree and bit that show the outcome."""
        if split["split_type"] == "FloatFeature":
            column = split["float_feature_index"]
            return (
                column,
                float(np.float32(split["border"])),
                self._floats[column]["nan_value_treatment"] != "AsTrue",
            )
        if place is None:
            raise UnsupportedError("the trees are not symmetric and split on categories")
        if split["split_index"] not in self._column_of:
            self._column_of[split["split_index"]] = len(self.inputs)
            self.inputs.append(self._source(split))
            self._places.append(place)
        return self._column_of[split["split_index"]], 0.5, True

    def _source(self, split: dict[str, Any]) -> int:
        if split["split_type"] == "OnlineCtr":
            [split] = self._counters[split["split_index"]]["elements"]
        return int(self._flat[split["cat_feature_index"]])

    def encode(self, model: Any, data: Any, columns: Ints) -> Floats:
        is_numeric = columns < len(self._floats)
        values = np.empty((len(columns), data.shape[0]))
        values[is_numeric] = numeric_columns(data, np.array(self.inputs)[columns[is_numeric]], np.float32)
        if not is_numeric.all():
            # Hashes and counters stay CatBoost's business: a leaf's index spells out its tree's decisions.
            trees, bits = np.array(self._places)[columns[~is_numeric] - len(self._floats)].T
            leaves = model.calc_leaf_indexes(_pool_of(model, data), ntree_end=int(trees.max()) + 1)
            values[~is_numeric] = (leaves[:, trees].T >> bits[:, None]) & 1
        return values


def _pool_of(model: Any, data: Any) -> Any:
    from catboost import Pool

    return Pool(data, cat_features=model.get_cat_feature_indices())


def _oblivious(stored: dict[str, Any], index: int, splits: _Splits, scale: float) -> Tree:
    """A full tree with the last split at the root, which is the order that CatBoost's own SHAP takes."""
    tests = [splits.test(split, (index, bit)) for bit, split in enumerate(stored["splits"] or [])][::-1]
    leaves = 1 << len(tests)
    per_level = 1 << np.arange(len(tests) + 1)
    column, threshold, missing_left = (
        np.repeat(part, per_level) for part in zip(*tests, (0, 0.0, True), strict=True)
    )
    weights = np.array(stored["leaf_weights"], float)
    cover = np.concatenate([weights.reshape(count, -1).sum(axis=1) for count in per_level])
    values = scale * np.array(stored["leaf_values"], float).reshape(leaves, -1)
    left = np.concatenate([2 * np.arange(leaves - 1) + 1, np.full(leaves, -1)])
    value = np.vstack([np.zeros((leaves - 1, values.shape[1])), values])
    return Tree(left, left + 1, column, threshold, missing_left, cover, value, None)


def _nested(root: dict[str, Any], splits: _Splits, scale: float) -> Tree:
    nodes = [root]
    left = []
    for node in nodes:
        left.append(len(nodes) if "split" in node else -1)
        nodes.extend(node[side] for side in ("left", "right") if side in node)
    tests = [splits.test(node["split"], None) if "split" in node else (0, 0.0, True) for node in nodes]
    column, threshold, missing_left = map(np.array, zip(*tests, strict=True))
    cover = np.zeros(len(nodes))
    value = np.zeros((len(nodes), np.size(nodes[-1]["value"])))
    for n in reversed(range(len(nodes))):
        cover[n] = nodes[n]["weight"] if left[n] < 0 else cover[left[n]] + cover[left[n] + 1]
        value[n] = nodes[n].get("value", 0.0)
    children: Array = np.array(left)
    return Tree(children, children + 1, column, threshold, missing_left, cover, scale * value, None)
