"""Any scikit-learn scorer, applied to predictions that are already computed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from xai_widgets.context.context import Context
from xai_widgets.context.cutoffs import classes_from_scores, decided_classes, second_class_cutoffs
from xai_widgets.errors import UnknownNameError
from xai_widgets.models.adapters import sklearn_internals as internals
from xai_widgets.models.outputs import Outputs
from xai_widgets.models.target import actual_classes
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.locks import calling_model


def usual_scorers(outputs: Outputs) -> list[str]:
    """The scorers that views offer, the default first. None suits a ranker, since its queries are unknown."""
    if outputs.task == "ranking":
        return []
    if outputs.task == "clustering":
        return ["adjusted_rand_score", "adjusted_mutual_info_score"]
    if not outputs.targets:
        return ["r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"]
    if len(outputs.targets) > 1:
        is_multilabel = all(target.classes == (0, 1) for target in outputs.targets)
        return ["accuracy", "f1_macro", "roc_auc"] if is_multilabel else ["accuracy"]
    names = ["accuracy", "balanced_accuracy", "f1_macro"]
    is_binary = len(outputs.targets[0].classes) == 2
    if outputs.response_units == "probability":
        return [*names, "roc_auc" if is_binary else "roc_auc_ovr", "neg_log_loss"]
    return [*names, "roc_auc"] if is_binary else names


class _Predictions(RegressorMixin, BaseEstimator):
    """Stands in for a model. What a scorer passes as X is the answer itself."""

    def predict(self, answers: Any) -> Any:
        return answers[:, 0] if answers.shape[1] == 1 else answers


class _Scores(ClassifierMixin, BaseEstimator):
    def __init__(self, classes: Any) -> None:
        self.classes = classes
        self.classes_ = classes

    def decision_function(self, answers: Floats) -> Any:
        return answers[:, 1] if self.classes.shape == (2,) else answers


class _Probabilities(_Scores):
    def predict_proba(self, answers: Floats) -> Any:
        return answers


class Scoring:
    def __init__(
        self, context: Context, scoring: Any, outcomes: pd.DataFrame, weights: Floats | None = None
    ) -> None:
        outputs = context.outputs
        if scoring is None:
            scoring = _default_scorer(outputs)
        if isinstance(scoring, str) and scoring not in get_scorer_names():
            raise UnknownNameError("scorer", scoring, get_scorer_names())
        if not isinstance(scoring, str) and not callable(scoring):
            raise TypeError("scoring is one scorer's name, such as 'roc_auc', or one scorer(model, X, y).")
        self._context = context
        self._weights = weights
        self.scorer = get_scorer(scoring)
        self.name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", repr(scoring))
        self.takes_answers = internals.scorer_metric(self.scorer) is not None
        """False for a function of the user's, which may do anything with the model and the table."""
        if not self.takes_answers and context.model.offset is not None:
            raise ValueError(
                "This scorer calls the model, which lacks the offset. Make one with make_scorer(metric)."
            )
        self._apply = self.scorer if weights is None else partial(self.scorer, sample_weight=weights)
        self._y = outcomes.infer_objects().squeeze(axis=1)
        self._actual = actual_classes(outcomes, outputs) if outputs.targets else None
        if self.takes_answers and self._actual is not None and outcomes.shape[1] > len(outputs.targets):
            self._y = self._labels(self._actual)[:, 0]  # y is one-hot
        self._judges_classes = self.takes_answers and self._wants_classes()
        self._cutoffs: Any = None

    def of_answers(self, responses: Floats) -> float:
        """Classes follow from the responses and the cutoffs."""
        if self._judges_classes:
            self._cutoffs = self._cutoffs or second_class_cutoffs(self._context)
            return self._of_classes(classes_from_scores(self._context, responses, self._cutoffs))
        if internals.scores_labels(self.scorer):
            return self._score(lambda: self._apply(_Predictions(), responses, self._y))
        return self._score(lambda: self._of_scores(responses))

    def of_rows(self, frame: pd.DataFrame) -> float:
        """Classes are those that the model itself picks."""
        model = self._context.model
        if not self.takes_answers:
            with calling_model():
                return self._score(lambda: self._apply(model.estimator, model.inputs(frame), self._y))
        if self._judges_classes:
            return self._of_classes(decided_classes(self._context, frame))
        return self.of_answers(model.predict(frame, "response"))

    def _wants_classes(self) -> bool:
        outputs = self._context.outputs
        if not outputs.targets or not internals.scores_labels(self.scorer):
            return False
        # A function's one probability is also what it predicts, which a metric of errors may judge.
        is_classifier = outputs.classes or self._context.model.head.classes is not None
        return is_classifier or internals.is_classification_metric(self.scorer)

    def _of_classes(self, classes: Ints) -> float:
        if self.name == "accuracy" and self._actual is not None:
            # scikit-learn's checks of the labels would take longer than the trees do.
            return float(np.average((classes == self._actual).all(axis=1), weights=self._weights))
        return self._score(lambda: self._apply(_Predictions(), self._labels(classes), self._y))

    def _labels(self, classes: Ints) -> Any:
        targets = self._context.outputs.targets
        return np.column_stack([np.array(each.classes)[classes[:, i]] for i, each in enumerate(targets)])

    def _of_scores(self, responses: Floats) -> Any:
        """For a scorer that ranks the rows or judges probabilities."""
        outputs = self._context.outputs
        is_probability = outputs.response_units == "probability"
        stand_in = _Probabilities if is_probability else _Scores
        if len(outputs.targets) > 1:
            return self._apply(stand_in(np.tile([0, 1], (responses.shape[1], 1))), responses, self._y)
        classes = np.array(outputs.targets[0].classes) if outputs.targets else np.unique(self._y)
        if responses.shape[1] == 1:
            responses = np.hstack([1 - responses if is_probability else -responses, responses])
        if responses.shape[1] != len(classes):
            raise ValueError(f"it judges classes, and y holds {len(classes):,} different values.")
        order = np.argsort(classes)  # scorers expect sorted classes, which a model need not keep
        return self._apply(stand_in(classes[order]), responses[:, order], self._y)

    def _score(self, compute: Callable[[], Any]) -> float:
        try:
            return float(compute())
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(
                f"The scorer {self.name} cannot score this model against y: {error} Pass another as scoring=. "
                "A function counts as a classifier if it returns one probability per class, or one probability "
                "and y is 0 or 1."
            ) from error


def _default_scorer(outputs: Outputs) -> str:
    names = usual_scorers(outputs)
    if not names:
        raise ValueError(
            "A ranker's scores only order the rows, so accuracy and R² say nothing about it. Pass scoring=, such as "
            "'roc_auc' if y is 0 or 1, or make_scorer(lambda y, scores: ndcg_score([y], [scores])) for one query."
        )
    return names[0]
