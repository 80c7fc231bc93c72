"""Path-dependent Shapley values from each library's own dump of its trees, with no help from xai_widgets.

A coalition's worth is the sum over leaves of the leaf's value times the chance of reaching it. An absent
column's splits are passed with the training rows' shares. Whether a present column passes its splits is
left to the library: a training row that lands in the leaf is given that column's value, and must stay there.
"""

import json
import math
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import catboost
import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from scipy import sparse
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from tests.support import oracles


@dataclass
class Leaf:
    name: float
    """What the library calls it when it says where a row lands."""
    value: float
    """Its part in the last output."""
    cover: float


@dataclass
class Split:
    feature: int
    children: list

    @property
    def cover(self):
        return sum(child.cover for child in self.children)


def explain(model, training, X, rows):
    """The values and the interaction matrix of each of these rows of `X`, for the last output."""
    *transformers, final = steps_of(model)
    if isinstance(final, catboost.CatBoost) and final.get_cat_feature_indices():
        # Its counters differ between training and predicting, so some leaves have no row to stand for them.
        pool = catboost.Pool(X.iloc[rows], cat_features=final.get_cat_feature_indices())
        values = final.get_feature_importance(pool, type="ShapValues")[:, :-1]
        pairs = final.get_feature_importance(pool, type="ShapInteractionValues")[:, :-1, :-1]
        return list(zip(values, pairs, strict=True))

    trees, locate = read(final)
    player_of = players_of_features(transformers, final, training)
    players = X.shape[1]
    landings = locate(transform(transformers, training))
    answers = []
    for row in rows:
        edited = [oracles.with_value(training, X, row, [column]) for column in X.columns]
        moved = np.array([locate(transform(transformers, frame)) for frame in edited])
        worth = dict.fromkeys(oracles.coalitions(players), 0.0)
        for position, tree in trees.items():
            for leaf, shares in leaves_of(tree, player_of, np.ones(players)):
                witness = np.flatnonzero(landings[:, position] == leaf.name)[0]
                passes = moved[:, witness, position] == leaf.name
                for present in worth:
                    chances = [
                        passes[player] if player in present else shares[player] for player in range(players)
                    ]
                    worth[present] += leaf.value * math.prod(chances)
        answers.append((oracles.shapley(worth, players), oracles.shapley_interactions(worth, players)))
    return answers


def leaves_of(node, player_of, shares):
    """Each leaf that counts, with each player's product of the shares on the way to it."""
    if isinstance(node, Leaf):
        if node.value != 0:
            yield node, shares
        return
    for child in node.children:
        if child.cover > 0:
            below = shares.copy()
            below[player_of[node.feature]] *= child.cover / node.cover
            yield from leaves_of(child, player_of, below)


def steps_of(model):
    if isinstance(model, FrozenEstimator):
        return steps_of(model.estimator)
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps for inner in steps_of(step)]
    if hasattr(model, "best_estimator_"):
        return steps_of(model.best_estimator_)
    return [model]


def transform(transformers, data):
    for transformer in transformers:
        data = transformer.transform(data)
    return data


def players_of_features(transformers, final, training):
    """The column behind each of the trees' features: the only one whose shuffling changes it."""
    # Histogram boosting moves the categorical columns to the front.
    if hasattr(final, "_predictors") and final._preprocessor is not None:
        transformers = [*transformers, final._preprocessor]

    def features(frame):
        data = transform(transformers, frame)
        return pd.DataFrame(data.toarray() if sparse.issparse(data) else data)

    before = features(training)
    player_of = {}
    for player, column in enumerate(training.columns):
        after = features(training.assign(**{column: training[column].array[::-1]}))
        for feature in range(before.shape[1]):
            if not after.iloc[:, feature].equals(before.iloc[:, feature]):
                assert feature not in player_of, "a feature mixes columns"
                player_of[feature] = player
    return player_of


def read(final):
    """The last output's trees by position, and a function from data to a leaf's name per row and position."""
    if isinstance(final, xgb.XGBModel | xgb.Booster):
        return read_xgboost(final)
    if isinstance(final, lgb.LGBMModel | lgb.Booster):
        return read_lightgbm(final)
    if isinstance(final, catboost.CatBoost):
        return read_catboost(final)
    if hasattr(final, "_predictors"):
        return read_histogram_boosting(final)
    return read_scikit_learn(final)


def read_scikit_learn(final):
    if isinstance(final, GradientBoostingClassifier | GradientBoostingRegressor):
        estimators = final.estimators_[:, -1]
        weight = final.learning_rate
    else:
        estimators = getattr(final, "estimators_", [final])
        weight = 1 / len(estimators)

    def node(tree, n):
        if tree.children_left[n] < 0:
            return Leaf(n, weight * tree.value[n, -1, -1], tree.weighted_n_node_samples[n])
        return Split(tree.feature[n], [node(tree, tree.children_left[n]), node(tree, tree.children_right[n])])

    def locate(data):
        return final.apply(data).reshape(data.shape[0], len(estimators), -1)[:, :, -1]

    return dict(enumerate(node(estimator.tree_, 0) for estimator in estimators)), locate


def read_histogram_boosting(final):
    predictors = [per_class[-1] for per_class in final._predictors]

    def node(nodes, n):
        stored = nodes[n]
        if stored["is_leaf"]:
            return Leaf(n, stored["value"], int(stored["count"]))
        return Split(stored["feature_idx"], [node(nodes, stored["left"]), node(nodes, stored["right"])])

    # It has no `apply`, so a copy predicts its leaves' numbers, with one output per tree.
    numbered = deepcopy(final)
    numbered._predictors = [deepcopy(predictors)]
    numbered.n_trees_per_iteration_ = len(predictors)
    numbered._baseline_prediction = np.zeros((1, len(predictors)))
    for predictor in numbered._predictors[0]:
        predictor.nodes["value"] = np.arange(len(predictor.nodes))
    return dict(enumerate(node(predictor.nodes, 0) for predictor in predictors)), numbered._raw_predict


def read_xgboost(final):
    booster = final if isinstance(final, xgb.Booster) else final.get_booster()
    if hasattr(final, "best_iteration") and final is not booster:
        booster = booster[: final.best_iteration + 1]
    boosting = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    stored = boosting.get("gbtree", boosting)["model"]
    weights = boosting.get("weight_drop") or stored.get("weight_drop") or np.ones(len(stored["trees"]))
    names = booster.feature_names or [f"f{i}" for i in range(booster.num_features())]

    def node(dumped, position):
        if "leaf" in dumped:
            value = weights[position] * np.ravel(dumped["leaf"])[-1]
            cover = stored["trees"][position]["sum_hessian"][dumped["nodeid"]]
            return Leaf(dumped["nodeid"], value, cover)
        return Split(names.index(dumped["split"]), [node(child, position) for child in dumped["children"]])

    def locate(data):
        missing = getattr(final, "missing", np.nan)
        matrix = xgb.DMatrix(data, missing=missing, enable_categorical=True)
        return booster.predict(matrix, pred_leaf=True).reshape(data.shape[0], -1)

    trees = {
        position: node(json.loads(dump), position)
        for position, dump in enumerate(booster.get_dump(dump_format="json"))
        if stored["tree_info"][position] == max(stored["tree_info"])
    }
    return trees, locate


def read_lightgbm(final):
    booster = getattr(final, "booster_", final)
    dump = booster.dump_model()
    outputs = dump["num_tree_per_iteration"]
    last_output = dump["tree_info"][outputs - 1 :: outputs]
    weight = 1 / len(last_output) if dump["average_output"] else 1

    def node(dumped):
        if "leaf_value" in dumped:  # a tree of one leaf has neither index nor count
            return Leaf(
                dumped.get("leaf_index", 0), weight * dumped["leaf_value"], dumped.get("leaf_count", 1)
            )
        return Split(dumped["split_feature"], [node(dumped["left_child"]), node(dumped["right_child"])])

    def locate(data):
        return booster.predict(data, pred_leaf=True).reshape(data.shape[0], -1)

    return {tree["tree_index"]: node(tree["tree_structure"]) for tree in last_output}, locate


def read_catboost(final):
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        final.save_model(str(path), format="json")
        dump = json.loads(path.read_text())

    def symmetric(tree, level, number):
        """The last split is the root, and gives the highest bit of a leaf's number."""
        if level == 0:
            values = np.reshape(tree["leaf_values"], (len(tree["leaf_weights"]), -1))
            return Leaf(number, values[number, -1], tree["leaf_weights"][number])
        children = [symmetric(tree, level - 1, 2 * number + bit) for bit in (0, 1)]
        return Split(tree["splits"][level - 1]["float_feature_index"], children)

    def nested(dumped, values):
        if "split" in dumped:
            children = [nested(dumped[side], values) for side in ("left", "right")]
            return Split(dumped["split"]["float_feature_index"], children)
        # The dump does not number these leaves, but their values tell them apart.
        value = np.ravel(dumped["value"])[-1]
        return Leaf(np.abs(values - value).argmin(), value, dumped["weight"])

    if "oblivious_trees" in dump:
        trees = [symmetric(tree, len(tree["splits"]), 0) for tree in dump["oblivious_trees"]]
    else:
        counts = final.get_tree_leaf_counts()
        values = final.get_leaf_values().reshape(counts.sum(), -1)[:, -1]
        per_tree = np.split(values, np.cumsum(counts)[:-1])
        trees = [nested(tree, each) for tree, each in zip(dump["trees"], per_tree, strict=True)]
    return dict(enumerate(trees)), final.calc_leaf_indexes
