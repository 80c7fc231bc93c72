"""Every private attribute and class of scikit-learn that the package relies on.

A new version of scikit-learn may change any of them. tests/models/test_sklearn_internals.py tries each.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing

from xai_widgets.models.adapters.base import Predict, TreeFormat, comes_from
from xai_widgets.runtime.arrays import Array

_TREE_FORMATS: dict[str, TreeFormat] = {
    "BaseDecisionTree": "forest",
    "ForestClassifier": "forest",
    "ForestRegressor": "forest",
    "BaseGradientBoosting": "gradient boosting",
    "BaseHistGradientBoosting": "histogram boosting",
}
_LINEAR_BASES = (
    "LinearModel",
    "LinearClassifierMixin",
    "_GeneralizedLinearRegressor",
    "BaseSGDRegressor",
    "LinearSVR",
)


class HistogramTree(NamedTuple):
    nodes: Array
    """A structured array, with the node's test, children, count, value and gain."""
    left_categories: Array
    """A bitset per categorical split."""


def tree_format(estimator: Any) -> TreeFormat | None:
    for base, found in _TREE_FORMATS.items():
        if comes_from(estimator, "sklearn", base):
            return found
    return None


def has_linear_base(estimator: Any) -> bool:
    return any(comes_from(estimator, "sklearn", base) for base in _LINEAR_BASES)


def is_kernel_machine(estimator: Any) -> bool:
    return comes_from(estimator, "sklearn", "BaseLibSVM")


def fitted_gamma(kernel_machine: Any) -> float:
    """The number behind a gamma of "scale" or "auto"."""
    return float(kernel_machine._gamma)


def is_single_tree(estimator: Any) -> bool:
    return comes_from(estimator, "sklearn", "BaseDecisionTree")


def is_search(estimator: Any) -> bool:
    return comes_from(estimator, "sklearn", "BaseSearchCV")


def is_mixture(estimator: Any) -> bool:
    return comes_from(estimator, "sklearn", "BaseMixture")


def is_text_vectorizer(estimator: Any) -> bool:
    return comes_from(estimator, "sklearn", "_VectorizerMixin")


def link_scale_predictor(regressor: Any) -> Predict | None:
    """A regressor's prediction before its link, such as the log of a Poisson mean."""
    name = "_raw_predict" if tree_format(regressor) == "histogram boosting" else "_linear_predictor"
    return getattr(regressor, name, None)


def take_columns(data: Any, columns: Any) -> Any:
    """Works on every kind of table that a transformer may return."""
    return _safe_indexing(data, columns, axis=1)


def branch_inputs(column_transformer: Any, branch: str) -> list[int]:
    """Positions of the columns that one branch of a ColumnTransformer takes."""
    return list(column_transformer._transformer_to_input_indices[branch])


def dummy_counts(one_hot_encoder: Any) -> list[int]:
    """How many columns each input becomes, after dropping and merging categories."""
    return list(one_hot_encoder._n_features_outs)


def boosting_intercepts(gradient_boosting: Any) -> Array:
    blank_row = np.zeros((1, gradient_boosting.n_features_in_), np.float32)
    return np.asarray(gradient_boosting._raw_predict_init(blank_row)[0])


def tree_nodes(tree: Any) -> Array:
    """The nodes of an estimator's ``tree_``, with the fields of categorical splits."""
    return np.asarray(tree.__getstate__()["nodes"])


def category_counts(trees: Any) -> Array | None:
    """Per column of a tree or forest with native categories, how many it has."""
    return getattr(trees, "_categorical_counts", None)


def category_encoder(model: Any) -> Any:
    """The OrdinalEncoder of a tree model with native categories."""
    if tree_format(model) == "histogram boosting":
        return model._preprocessor.named_transformers_["encoder"]
    return model._categorical_encoder


def histogram_stages(model: Any) -> list[list[HistogramTree]]:
    """Per round of histogram boosting, a tree per output."""
    return [
        [HistogramTree(tree.nodes, tree.raw_left_cat_bitsets) for tree in stage]
        for stage in model._predictors
    ]


def histogram_intercepts(model: Any) -> Array:
    return np.asarray(model._baseline_prediction.ravel())


def scorer_metric(scorer: Any) -> Callable[..., Any] | None:
    """The metric of a scorer from `make_scorer`; None for any other function."""
    return getattr(scorer, "_score_func", None)


def scores_labels(scorer: Any) -> bool:
    """Whether a scorer from `make_scorer` judges what ``predict`` returns, not probabilities."""
    return bool(scorer._response_method == "predict")


def is_classification_metric(scorer: Any) -> bool:
    return getattr(scorer_metric(scorer), "__module__", "") == "sklearn.metrics._classification"
