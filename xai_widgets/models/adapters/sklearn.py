"""scikit-learn's estimators, and all others that inherit from its base class."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClusterMixin, OutlierMixin, RegressorMixin
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from xai_widgets.models.adapters import sklearn_internals as internals
from xai_widgets.models.adapters.base import (
    Adapter,
    Head,
    LinearWeights,
    Predict,
    RbfExpansion,
    Threshold,
    TreeFormat,
    comes_from,
)
from xai_widgets.models.outputs import Task
from xai_widgets.runtime.arrays import Floats
from xai_widgets.runtime.free_memory import require_memory


def passes_fit_check(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def unless_placeholders(names: Sequence[Hashable] | None, pattern: str) -> Sequence[Hashable] | None:
    """None for the names that a library makes up when it is fitted on an array."""
    if names is None or list(names) == [pattern.format(i) for i in range(len(names))]:
        return None
    return list(names)


def _dense(matrix: Any) -> Floats:
    require_memory(np.prod(np.shape(matrix)), "The model's support vectors", "Use method='sampling'.")
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, float)


class SklearnAdapter(Adapter):
    package = "sklearn"

    @property
    def _is_sklearns_own(self) -> bool:
        return type(self.estimator).__module__.startswith("sklearn.")

    def contents(self) -> list[Any] | None:
        estimator = self.estimator
        if isinstance(estimator, FrozenEstimator):
            return [estimator.estimator]
        if isinstance(estimator, Pipeline):
            steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
            # Samplers (imbalanced-learn) act during fitting only.
            return [step for step in steps if not hasattr(step, "fit_resample")]
        if internals.is_search(estimator) and hasattr(estimator, "best_estimator_"):
            return [estimator.best_estimator_]
        if isinstance(estimator, FixedThresholdClassifier):
            # It needs no fitting if the classifier inside is fitted.
            return [getattr(estimator, "estimator_", estimator.estimator)]
        if isinstance(estimator, TunedThresholdClassifierCV) and hasattr(estimator, "best_threshold_"):
            return [estimator.estimator_]
        return None

    def is_fitted(self) -> bool:
        estimator = self.estimator
        if internals.is_search(estimator) and not estimator.refit:
            raise NotFittedError(
                f"This {type(estimator).__name__} holds no best model. Fit it with refit=True."
            )
        # Other people's estimators need not follow the convention that the check relies on.
        return not self._is_sklearns_own or passes_fit_check(estimator)

    def column_names(self) -> Sequence[Hashable] | None:
        # A wrapper passes on the names that LightGBM made up.
        return unless_placeholders(super().column_names(), "Column_{}")

    def dropped_columns(self) -> set[Hashable]:
        step = self.estimator
        if not isinstance(step, ColumnTransformer) or self.column_names() is None:
            return set()
        dropped: set[Hashable] = set()
        for name, branch, _ in step.transformers_:
            if isinstance(branch, str) and branch == "drop":
                dropped.update(step.feature_names_in_[internals.branch_inputs(step, name)])
        return dropped

    def prefers_arrays(self) -> bool:
        # scikit-learn warns on every call if it was fitted on an array and is shown names.
        return self._is_sklearns_own and self.column_count() is not None and self.column_names() is None

    def counts_words(self) -> bool:
        step = self.estimator
        is_counter = type(step).__name__ == "CountVectorizer"
        return (
            is_counter and step.analyzer == "word" and tuple(step.ngram_range) == (1, 1) and not step.binary
        )

    def reads_texts(self) -> bool:
        return internals.is_text_vectorizer(self.estimator)

    def tree_format(self) -> TreeFormat | None:
        return internals.tree_format(self.estimator)

    def is_linear(self) -> bool:
        estimator = self.estimator
        if internals.is_kernel_machine(estimator):
            # With more classes, the weights are those of pairs of classes.
            return bool(estimator.kernel == "linear") and len(getattr(estimator, "classes_", ())) <= 2
        return internals.has_linear_base(estimator) and hasattr(estimator, "coef_")

    def linear_weights(self) -> LinearWeights:
        estimator = self.estimator
        weights = estimator.coef_
        weights = np.atleast_2d(weights.toarray() if sparse.issparse(weights) else weights)
        return LinearWeights(weights, np.broadcast_to(np.ravel(estimator.intercept_), len(weights)))

    def is_rbf(self) -> bool:
        estimator = self.estimator
        if not internals.is_kernel_machine(estimator) and not comes_from(
            estimator, self.package, "KernelRidge"
        ):
            return False
        # With more classes, a score is made of the votes of pairs of classes.
        return bool(estimator.kernel == "rbf") and len(getattr(estimator, "classes_", ())) <= 2

    def rbf_expansion(self) -> RbfExpansion:
        estimator = self.estimator
        if internals.is_kernel_machine(estimator):
            centres = _dense(estimator.support_vectors_)
            gamma = internals.fitted_gamma(estimator)
            return RbfExpansion(centres, _dense(estimator.dual_coef_), estimator.intercept_, gamma)
        centres = _dense(estimator.X_fit_)
        coefficients = _dense(estimator.dual_coef_).reshape(len(centres), -1).T
        gamma = 1 / centres.shape[1] if estimator.gamma is None else estimator.gamma
        return RbfExpansion(centres, coefficients, np.zeros(len(coefficients)), gamma)

    def task(self) -> Task | None:
        estimator = self.estimator
        if isinstance(estimator, ClusterMixin) or internals.is_mixture(estimator):
            return "clustering"
        if isinstance(estimator, OutlierMixin):
            return "outlier detection"
        return "regression" if isinstance(estimator, RegressorMixin) else None

    def classes(self) -> Any:
        estimator = self.estimator
        task = self.task()
        if task == "outlier detection":
            return np.array([-1, 1])
        if task != "clustering":
            return super().classes()
        if internals.is_mixture(estimator):
            return np.arange(estimator.n_components)
        if hasattr(estimator, "cluster_centers_"):
            return np.arange(len(estimator.cluster_centers_))
        for name in ("subcluster_labels_", "labels_"):
            if hasattr(estimator, name):
                return np.unique(getattr(estimator, name))
        return None

    def threshold(self) -> Threshold | None:
        estimator = self.estimator
        if isinstance(estimator, TunedThresholdClassifierCV):
            return Threshold(float(estimator.best_threshold_))
        if not isinstance(estimator, FixedThresholdClassifier) or estimator.threshold == "auto":
            return None
        is_for_first_class = (
            estimator.pos_label == getattr(estimator, "estimator_", estimator.estimator).classes_[0]
        )
        return Threshold(float(estimator.threshold), 0 if is_for_first_class else 1)

    def raw_score(self) -> Predict | None:
        if self._scores_pairs():
            return None
        return super().raw_score() or internals.link_scale_predictor(self.estimator)

    def head(self, whole: Any, steps: Sequence[Any]) -> Head:
        if self._scores_pairs() and not hasattr(whole, "predict_proba"):
            raise ValueError(
                "This classifier scores pairs of classes, not classes. Set decision_function_shape='ovr'."
            )
        return super().head(whole, steps)

    def _scores_pairs(self) -> bool:
        shape = getattr(self.estimator, "decision_function_shape", None)
        return shape == "ovo" and len(self.estimator.classes_) > 2
