"""scikit-learn's wrappers and ensembles, each as members and a way to mix them."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression

from xai_widgets.models.adapters import sklearn_internals as internals
from xai_widgets.models.adapters.base import Head, Member, Mix, Predict, TakeColumns, TreeFormat, after_steps
from xai_widgets.models.adapters.sklearn import SklearnAdapter
from xai_widgets.runtime.arrays import Array, Floats


def _with(wrapper: Any, **attributes: Any) -> Any:
    other = copy(wrapper)
    vars(other).update(attributes)
    return other


def _score_count(classifier: Any) -> int:
    """Two classes share one score."""
    count = len(getattr(classifier, "classes_", ()))
    return count if count > 2 else 1


def _blocks(estimators: Sequence[Any], weights: Floats) -> list[Member]:
    """Gives each estimator the next rows of the weights, one for each of its scores."""
    ends = np.cumsum([_score_count(estimator) for estimator in estimators])
    return [Member(*pair) for pair in zip(estimators, np.split(weights, ends[:-1]), strict=True)]


class VotingRegressorAdapter(SklearnAdapter):
    class_name = "VotingRegressor"

    def mix(self) -> Mix | None:
        voting = self.estimator
        is_voter = [estimator != "drop" for _, estimator in voting.estimators]
        weights = np.array(np.ones(len(is_voter)) if voting.weights is None else voting.weights)[is_voter]
        shares = weights / weights.sum()
        return Mix([Member(*pair) for pair in zip(voting.estimators_, shares, strict=True)])


class VotingClassifierAdapter(VotingRegressorAdapter):
    class_name = "VotingClassifier"

    def mix(self) -> Mix | None:
        return super().mix() if self.estimator.voting == "soft" else None


class BaggingRegressorAdapter(SklearnAdapter):
    class_name = "BaggingRegressor"

    def mix(self) -> Mix:
        bag = self.estimator
        share = 1 / len(bag.estimators_)
        pairs = zip(bag.estimators_, bag.estimators_features_, strict=True)
        return Mix([Member(estimator, share, (TakeColumns(columns),)) for estimator, columns in pairs])


class BaggingClassifierAdapter(BaggingRegressorAdapter):
    class_name = "BaggingClassifier"


class StackingRegressorAdapter(SklearnAdapter):
    class_name = "StackingRegressor"

    def mix(self) -> Mix | None:
        stack = self.estimator
        final = SklearnAdapter(stack.final_estimator_)
        if not final.is_linear():
            return None
        weights, intercepts = final.linear_weights()
        count = sum(map(_score_count, stack.estimators_))
        methods = [method for method in stack.stack_method_ if method is not None]
        members = [
            member._replace(scale="raw") if method == "decision_function" else member
            for member, method in zip(_blocks(stack.estimators_, weights.T[:count]), methods, strict=True)
        ]
        if stack.passthrough:
            direct = _with(LinearRegression(), coef_=weights[:, count:], intercept_=0.0)
            members.append(Member(direct))
        return Mix(members, intercepts)


class StackingClassifierAdapter(StackingRegressorAdapter):
    class_name = "StackingClassifier"


class OneVsRestAdapter(SklearnAdapter):
    class_name = "OneVsRestClassifier"

    def mix(self) -> Mix:
        estimators = self.estimator.estimators_
        members = [Member(estimators[0])]
        if len(estimators) > 1:
            members = _blocks(estimators, np.eye(sum(map(_score_count, estimators))))
        return Mix(members, with_members=self._with_members)

    def _with_members(self, members: list[Any]) -> Any:
        return _with(self.estimator, estimators_=members, n_jobs=None)


class MultiOutputRegressorAdapter(OneVsRestAdapter):
    class_name = "MultiOutputRegressor"


class MultiOutputClassifierAdapter(OneVsRestAdapter):
    class_name = "MultiOutputClassifier"

    def head(self, whole: Any, steps: Sequence[Any]) -> Head:
        head = super().head(whole, steps)
        members = self.estimator.estimators_
        if hasattr(whole, "predict_proba") or not all(hasattr(each, "decision_function") for each in members):
            return head
        scores = after_steps(steps, partial(_member_scores, members))
        return replace(head, response=scores, probabilities=False)


def _member_scores(members: Sequence[Any], data: Any) -> list[Any]:
    scores = [member.decision_function(data) for member in members]
    return [each.reshape(len(each), -1) for each in scores]


class CalibratedAdapter(SklearnAdapter):
    class_name = "CalibratedClassifierCV"
    raw_units = "uncalibrated score"

    def mix(self) -> Mix:
        folds = self.estimator.calibrated_classifiers_
        if len(folds) > 1:  # each has a link of its own
            alone = [_with(self.estimator, calibrated_classifiers_=[fold]) for fold in folds]
            return Mix([Member(each, 1 / len(folds)) for each in alone])
        return Mix([Member(folds[0].estimator)], with_members=self._with_members)

    def _with_members(self, members: list[Any]) -> Any:
        fold = _with(self.estimator.calibrated_classifiers_[0], estimator=members[0])
        return _with(self.estimator, calibrated_classifiers_=[fold])


class TransformedTargetAdapter(SklearnAdapter):
    class_name = "TransformedTargetRegressor"
    raw_units = "transformed value"

    def mix(self) -> Mix:
        regressor = self.estimator.regressor_
        line = _as_line(self.estimator.transformer_)
        if line is None:
            return Mix([Member(regressor)], with_members=self._with_members)
        # A target that is only scaled and shifted adds up in its own units.
        slopes, intercepts = line
        return Mix([Member(regressor, slopes)], intercepts)

    def _with_members(self, members: list[Any]) -> Any:
        return _with(self.estimator, regressor_=members[0])


def _as_line(transformer: Any) -> tuple[Floats, Floats] | None:
    """The slopes and intercepts of the inverse transform, if it is affine."""
    width = getattr(transformer, "n_features_in_", 1)
    trials = np.random.default_rng(0).normal(size=(12, width)) * np.geomspace(0.01, 1e6, 12)[:, None]
    points = np.vstack([np.zeros(width), np.eye(width), trials])
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(transformer.inverse_transform(points.copy()), float)
            slopes = values[1 : width + 1] - values[0]
            is_line = np.allclose(points @ slopes + values[0], values, rtol=1e-7, atol=0)
    except Exception:  # the user's function refuses values that no line would
        return None
    return (slopes, values[0]) if is_line and np.isfinite(values).all() else None


class AdaBoostAdapter(SklearnAdapter):
    class_name = "AdaBoostClassifier"

    def tree_format(self) -> TreeFormat | None:
        return "adaboost" if internals.is_single_tree(self.estimator.estimators_[0]) else None


class IsolationForestAdapter(SklearnAdapter):
    """A row's score is -2^(-h / c), where h is its mean path length, and c the mean for all (Liu et al. 2008)."""

    class_name = "IsolationForest"
    raw_units = "path-length score"

    def tree_format(self) -> TreeFormat:
        return "isolation forest"

    def raw_score(self) -> Predict:
        return self._path_length

    def answers_from_raw(self) -> dict[str, Predict]:
        return {"decision_function": self._decision}

    def head(self, whole: Any, steps: Sequence[Any]) -> Head:
        return replace(super().head(whole, steps), raw=self.raw_score())

    def _path_length(self, data: Any) -> Any:
        return -np.log2(-self.estimator.score_samples(data)) * mean_path_length(self.estimator.max_samples_)

    def _decision(self, path_length: Floats) -> Any:
        return -np.exp2(-path_length / mean_path_length(self.estimator.max_samples_)) - self.estimator.offset_


def mean_path_length(rows: Array) -> Floats:
    """The mean depth at which a tree grown on that many rows would isolate one."""
    count = np.maximum(rows, 3)
    harmonic = np.log(count - 1) + np.euler_gamma
    length: Floats = np.where(rows > 2, 2 * harmonic - 2 * (count - 1) / count, np.maximum(rows - 1, 0))
    return length


WRAPPER_ADAPTERS = (
    AdaBoostAdapter,
    BaggingClassifierAdapter,
    BaggingRegressorAdapter,
    CalibratedAdapter,
    IsolationForestAdapter,
    MultiOutputClassifierAdapter,
    MultiOutputRegressorAdapter,
    OneVsRestAdapter,
    StackingClassifierAdapter,
    StackingRegressorAdapter,
    TransformedTargetAdapter,
    VotingClassifierAdapter,
    VotingRegressorAdapter,
)
