"""CatBoost's symmetric trees with splits on combinations of columns, from its JSON form.

A *combination* is a list of *elements*: a column's category, or whether a column passes a test. CatBoost hashes their
values, looks up what it counted for that hash in training, and splits on a *counter* that it makes of those counts.
A plain split is read as a combination of one element, whose counter is the element itself.
"""

from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.errors import UnsupportedError
from xai_widgets.models.adapters.catboost import stored_form
from xai_widgets.models.lineage import numeric_columns
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.trees.kernels.shap.combinations import MULTIPLIER
from xai_widgets.trees.readers.catboost import counters_by_split

_EMPTY_BUCKET = 2**64 - 1


class Element(NamedTuple):
    input: int
    kind: Literal["category", "equals", "above"]
    value: float = 0.0
    missing_is_above: bool = False


class Counter(NamedTuple):
    elements: tuple[Element, ...]
    hashes: Array
    """Of the elements' values that occurred in training."""
    values: Array
    """For each hash, and then for any other."""


class SymmetricTree(NamedTuple):
    splits: list[tuple[int, float]]
    """A counter and a border for each bit of a leaf's index. The bit is set above the border."""
    leaves: Floats
    """Leaves × raw outputs."""


class CounterReading:
    def __init__(self, model: Any) -> None:
        stored = stored_form(model)
        if "oblivious_trees" not in stored:
            raise UnsupportedError("the trees are not symmetric and split on categories")
        info = stored["features_info"]
        self._floats = info.get("float_features", [])
        self._categorical = {each["feature_index"]: each for each in info["categorical_features"]}
        self._definitions = counters_by_split(info)
        self._tables = stored["ctr_data"]
        self._numbers: dict[object, int] = {}
        self.counters: list[Counter] = []

        scale, bias = stored["scale_and_bias"]
        self.trees = []
        for tree in stored["oblivious_trees"]:
            splits = [self._split(split) for split in tree["splits"] or []]
            leaves = scale * np.array(tree["leaf_values"], float).reshape(1 << len(splits), -1)
            self.trees.append(SymmetricTree(splits, leaves))
        self.intercepts = np.broadcast_to(bias or 0.0, self.trees[0].leaves.shape[1])
        self.elements = list(dict.fromkeys(each for counter in self.counters for each in counter.elements))
        self.encode = partial(_encode, self.elements, {})

    def _split(self, split: dict[str, Any]) -> tuple[int, float]:
        is_plain = split["split_type"] != "OnlineCtr"
        definition: Any = self._element(split) if is_plain else self._definitions[split["split_index"]]
        key = definition if is_plain else id(definition)
        if key not in self._numbers:
            self._numbers[key] = len(self.counters)
            self.counters.append(_plain_counter(definition) if is_plain else self._counter(definition))
        return self._numbers[key], 0.5 if is_plain else float(np.float32(split["border"]))

    def _element(self, stored: dict[str, Any]) -> Element:
        if "float_feature_index" in stored:
            feature = self._floats[stored["float_feature_index"]]
            border = float(np.float32(stored["border"]))
            return Element(
                feature["flat_feature_index"], "above", border, feature["nan_value_treatment"] == "AsTrue"
            )
        column = self._categorical[stored["cat_feature_index"]]["flat_feature_index"]
        return (
            Element(column, "equals", stored["value"]) if "value" in stored else Element(column, "category")
        )

    def _counter(self, definition: dict[str, Any]) -> Counter:
        table = self._tables[definition["identifier"]]
        entries = np.array(table["hash_map"], object).reshape(-1, table["hash_stride"])
        hashes = entries[:, 0].astype(np.uint64)
        is_filled = hashes != _EMPTY_BUCKET
        counts = entries[is_filled, 1:].astype(np.float32)
        hits, totals = _hits_and_totals(definition, counts, table["counter_denominator"])
        # In CatBoost's own precision, since a counter often lies a rounding error from a border.
        prior_hits, prior_total, shift, scale = (
            np.float32(definition[name])
            for name in ("prior_numerator", "prior_denomerator", "shift", "scale")
        )
        unseen = np.zeros(1, np.float32)
        shares = (np.append(hits, unseen) + prior_hits) / (np.append(totals, unseen) + prior_total)
        elements = tuple(self._element(each) for each in definition["elements"])
        return Counter(elements, hashes[is_filled], (shares + shift) * scale)


def _plain_counter(element: Element) -> Counter:
    hash_of_one = np.array([int(MULTIPLIER) ** 2 % 2**64], np.uint64)
    return Counter((element,), hash_of_one, np.array([1, 0], np.float32))


def _hits_and_totals(definition: dict[str, Any], counts: Array, denominator: int) -> tuple[Array, Array]:
    kind = definition["ctr_type"]
    if kind in ("Counter", "FeatureFreq"):
        return counts[:, 0], np.full(len(counts), denominator, np.float32)
    if kind.endswith("TargetMeanValue"):
        return counts[:, 0], counts[:, 1]
    border = definition["target_border_idx"]
    hits = counts[:, border] if kind == "Buckets" else counts[:, border + 1 :].sum(axis=1)
    return hits, counts.sum(axis=1)


def _encode(elements: list[Element], known: dict[str, int], data: Any, columns: Ints) -> Floats:
    """A category becomes its hash, and a test 0 or 1."""
    by_input: dict[int, Floats] = {}
    values = np.empty((len(columns), data.shape[0]))
    for position, column in enumerate(columns):
        source, kind, value, missing_is_above = elements[column]
        if source not in by_input and kind == "above":
            by_input[source] = numeric_columns(data, np.array([source]), np.float32)[0]
        elif source not in by_input:
            by_input[source] = _category_hashes(pd.DataFrame(data).iloc[:, source], known)
        cells = by_input[source]
        if kind == "above":
            values[position] = np.where(np.isnan(cells), missing_is_above, cells > value)
        else:
            values[position] = cells == value if kind == "equals" else cells
    return values


def _category_hashes(cells: pd.Series, known: dict[str, int]) -> Floats:
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    texts = [each if isinstance(each, str) else str(int(each)) for each in distinct]
    if new := [text for text in texts if text not in known]:
        known.update(_hashes_of(new))
    hashes = np.array([known[text] for text in texts], np.uint32)
    return np.asarray(hashes.view(np.int32)[codes], float)


def _hashes_of(texts: list[str]) -> dict[str, int]:
    """CatBoost gives out hashes only when it saves a model, so a tiny one is made for that."""
    from catboost import CatBoostRegressor, Pool

    tiny = CatBoostRegressor(iterations=1, depth=1, thread_count=1, verbose=0, allow_writing_files=False)
    tiny.fit([["a"], ["b"]], [0, 1], cat_features=[0])
    stored = stored_form(tiny, pool=Pool([[text] for text in texts], cat_features=[0]))
    return {entry["value"]: entry["hash"] for entry in stored["features_info"]["cat_features_hash"]}
