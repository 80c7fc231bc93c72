"""scikit-learn's trees, forests, isolation forests, AdaBoost and both kinds of gradient boosting."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from xai_widgets.errors import UnsupportedError
from xai_widgets.models.adapters import sklearn_internals as internals
from xai_widgets.models.adapters.sklearn_wrappers import mean_path_length
from xai_widgets.models.lineage import numeric_columns
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.trees.forest import Reading, Tree, set_bits

_BITSET_SPLIT = 1
_HASH_SPLIT = 2


def read_trees(model: Any) -> Reading:
    estimators = getattr(model, "estimators_", [model])
    classes = np.atleast_1d(getattr(model, "n_classes_", [1] * model.n_outputs_))
    trees = []
    for estimator in estimators:
        stored = estimator.tree_.value
        value = np.hstack([stored[:, target, :count] for target, count in enumerate(classes)])
        value /= len(estimators)
        tree = _tree(estimator.tree_, value, None, internals.category_counts(model))
        assert tree.gain is not None
        tree.gain[:] /= tree.gain.sum() or 1  # a forest's own importances give every tree the same weight
        trees.append(tree)
    return Reading(trees, np.zeros(classes.sum()), partial(_encode, model))


def read_gradient_boosting(model: Any) -> Reading:
    if not (isinstance(model.init_, str) or type(model.init_) in (DummyClassifier, DummyRegressor)):
        raise UnsupportedError("the boosting starts from a custom init model")
    trees = [
        _tree(estimator.tree_, model.learning_rate * estimator.tree_.value[:, 0, 0], output, None)
        for stage in model.estimators_
        for output, estimator in enumerate(stage)
    ]
    intercepts = internals.boosting_intercepts(model)
    return Reading(trees, intercepts, partial(_encode, model))


def read_adaboost(model: Any) -> Reading:
    """Each tree gives its weight to the class that it picks, and takes as much from the others together."""
    count = model.n_classes_
    shares = model.estimator_weights_ / model.estimator_weights_.sum()
    trees = []
    for estimator, share in zip(model.estimators_, shares, strict=False):  # boosting may have stopped early
        tree = estimator.tree_
        is_picked = tree.value[:, 0].argmax(axis=1)[:, None] == np.arange(count)
        votes = share * np.where(is_picked, 1, -1 / (count - 1))
        value = np.diff(votes, axis=1) if count == 2 else votes
        # Its weighted cover is that of one round of boosting, not of the training rows.
        trees.append(replace(_tree(tree, value, None, None), cover=tree.n_node_samples, gain=None))
    return Reading(trees, np.zeros(trees[0].value.shape[1]), partial(numeric_columns, dtype=np.float32))


def read_isolation_forest(model: Any) -> Reading:
    """A leaf's value is its depth, and the depth that it would take to isolate one of its rows."""
    trees = []
    for estimator, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        tree = estimator.tree_
        length = tree.compute_node_depths() - 1 + mean_path_length(tree.n_node_samples)
        column = columns[np.maximum(tree.feature, 0)]
        trees.append(replace(_tree(tree, length / len(model.estimators_), 0, None), column=column, gain=None))
    return Reading(trees, np.zeros(1), partial(numeric_columns, dtype=np.float32))


def _tree(tree: Any, value: Array, output: int | None, category_counts: Array | None) -> Tree:
    left = tree.children_left.astype(np.int32)
    right = tree.children_right.astype(np.int32)
    cover = tree.weighted_n_node_samples
    impurity = tree.impurity * cover
    gain = (impurity - impurity.take(left) - impurity.take(right)) * (left >= 0)
    categories = {}
    if category_counts is not None:
        nodes = internals.tree_nodes(tree)
        for n in np.flatnonzero(nodes["split_kind"] == _BITSET_SPLIT):
            categories[int(n)] = set_bits(nodes["left_cat_bitset"][n])
        for n in np.flatnonzero(nodes["split_kind"] == _HASH_SPLIT):
            categories[int(n)] = _hashed_left(
                nodes["left_cat_bitset"][n, 0], category_counts[tree.feature[n]]
            )
    return Tree(
        left=left,
        right=right,
        column=tree.feature.astype(np.int32),
        threshold=tree.threshold,
        missing_left=tree.missing_go_to_left,
        cover=cover,
        value=value,
        output=output,
        gain=gain,
        categories=categories,
    )


def _hashed_left(seed: int, count: int) -> Ints:
    """Extra trees send a category left on the low bit of the lowbias32 hash of its code and their seed."""
    mixed = np.arange(count, dtype=np.uint32) ^ np.uint32(seed)
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        mixed = (mixed ^ (mixed >> np.uint32(shift))) * np.uint32(factor)
    return np.flatnonzero(mixed & 1)


def _encode(model: Any, data: Any, columns: Ints) -> Floats:
    is_category = getattr(model, "is_categorical_", None)
    if is_category is None:
        return numeric_columns(data, columns, np.float32)
    return _with_categories(internals.category_encoder(model), is_category, data, columns, np.float32)


def _with_categories(encoder: Any, is_category: Array, data: Any, columns: Ints, dtype: Any) -> Floats:
    codes = np.asarray(encoder.transform(internals.take_columns(data, is_category)))
    wanted = is_category[columns]
    values = np.empty((len(columns), len(codes)))
    values[wanted] = codes[:, np.cumsum(is_category)[columns[wanted]] - 1].T
    values[~wanted] = numeric_columns(data, columns[~wanted], dtype)
    return values


def read_histogram_boosting(model: Any) -> Reading:
    is_category = model.is_categorical_
    # Its trees count columns with the categorical ones moved to the front.
    order = (
        np.arange(model.n_features_in_) if is_category is None else np.argsort(~is_category, kind="stable")
    )
    trees = [
        _histogram_tree(predictor, order, output)
        for stage in internals.histogram_stages(model)
        for output, predictor in enumerate(stage)
    ]
    encode: Any = partial(numeric_columns, dtype=np.float64)
    if is_category is not None:
        encoder = internals.category_encoder(model)
        encode = partial(_with_categories, encoder, is_category, dtype=np.float64)
    return Reading(trees, internals.histogram_intercepts(model), encode)


def _histogram_tree(predictor: internals.HistogramTree, order: Ints, output: int) -> Tree:
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"].astype(bool)
    categories = {
        int(n): set_bits(predictor.left_categories[nodes["bitset_idx"][n]])
        for n in np.flatnonzero(nodes["is_categorical"].astype(bool) & ~is_leaf)
    }
    return Tree(
        left=np.where(is_leaf, -1, nodes["left"].astype(np.intp)),
        right=nodes["right"],
        column=order[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        cover=nodes["count"],
        value=nodes["value"],
        output=output,
        gain=nodes["gain"],
        categories=categories,
    )
