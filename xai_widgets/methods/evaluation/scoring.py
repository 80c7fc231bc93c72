"""Any scikit-learn scorer, applied to predictions that are already computed."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from xai_widgets.context.context import Context
from xai_widgets.errors import UnknownNameError
from xai_widgets.models.outputs import Outputs
from xai_widgets.runtime.arrays import Floats
from xai_widgets.runtime.work import spans


def usual_scorers(outputs: Outputs) -> list[str]:
    """The scorers that views offer, the default first."""
    if not outputs.classes:
        return ["r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"]
    names = ["accuracy", "balanced_accuracy", "f1_macro"]
    has_probabilities = outputs.response_units == "probability"
    names += ["roc_auc"] if len(outputs.labels) == 2 else ["roc_auc_ovr"] * has_probabilities
    return names + ["neg_log_loss"] * has_probabilities


class _Answers(RegressorMixin, BaseEstimator):
    """Stands in for a model. What a scorer passes as X is the answer itself."""

    def predict(self, answers: Floats) -> Any:
        return answers[:, 0] if answers.shape[1] == 1 else answers


class _Scores(ClassifierMixin, BaseEstimator):
    def __init__(self, labels: Any) -> None:
        self.labels = labels
        self.classes_ = np.array(labels)

    def predict(self, answers: Floats) -> Any:
        return self.classes_[answers.argmax(axis=1)]

    def decision_function(self, answers: Floats) -> Any:
        return answers[:, 1] if answers.shape[1] == 2 else answers


class _Labels(_Scores):
    def predict(self, answers: Any) -> Any:
        return answers


class _Probabilities(_Scores):
    def predict_proba(self, answers: Floats) -> Any:
        return answers


class Scoring:
    def __init__(self, context: Context, scoring: Any, outcomes: pd.DataFrame) -> None:
        outputs = context.outputs
        scoring = usual_scorers(outputs)[0] if scoring is None else scoring
        if isinstance(scoring, str) and scoring not in get_scorer_names():
            raise UnknownNameError("scorer", scoring, get_scorer_names())
        if not isinstance(scoring, str) and not callable(scoring):
            raise TypeError("scoring is one scorer's name, such as 'roc_auc', or one scorer(model, X, y).")
        self._context = context
        self.scorer = get_scorer(scoring)
        self.name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", repr(scoring))
        self.takes_answers = hasattr(self.scorer, "_score_func")
        """False for a function of the user's, which may do anything with the model and the table."""
        self._y = outcomes.infer_objects().squeeze(axis=1)
        self._stand_in: Any = _Answers()
        self._classes: Any = None
        # Scorers expect classes in sorted order, which a model need not keep.
        self._order: Any = slice(None)
        if outputs.classes:
            self._order = np.argsort(np.array(outputs.labels))
            kind = _Probabilities if outputs.response_units == "probability" else _Scores
            self._stand_in = kind([outputs.labels[i] for i in self._order])
            if scoring == "accuracy" and self._y.ndim == 1:
                self._classes = pd.Index(self._stand_in.labels, dtype=object).get_indexer(
                    self._y.astype(object)
                )

    def of_answers(self, responses: Floats) -> float:
        if (
            self._classes is not None
        ):  # scikit-learn's checks of the labels would take longer than the trees do
            return float(np.mean(responses[:, self._order].argmax(axis=1) == self._classes))
        return self._score(lambda: self.scorer(self._stand_in, responses[:, self._order], self._y))

    def of_rows(self, frame: pd.DataFrame) -> float:
        """Asks the model itself where it is an estimator, so that its own cutoff counts."""
        model = self._context.model
        is_estimator = hasattr(model.estimator, "__sklearn_tags__") and hasattr(model.estimator, "predict")
        if not self.takes_answers:
            with model.lock:
                return self._score(lambda: self.scorer(model.estimator, model.native(frame), self._y))
        if is_estimator and self._wants_labels:
            labels = np.concatenate(
                [model.labels(frame.iloc[span]) for span in spans(len(frame), model.batch_rows)]
            )
            return self._score(lambda: self.scorer(_Labels(self._stand_in.labels), labels, self._y))
        return self.of_answers(model.predict(frame, "response"))

    @property
    def _wants_labels(self) -> bool:
        return self._context.outputs.classes and self.scorer._response_method == "predict"

    def _score(self, compute: Callable[[], Any]) -> float:
        try:
            return float(compute())
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(
                f"The scorer {self.name} cannot score this model against y: {error} Pass another as scoring=. "
                "A function counts as a classifier if it returns one probability per class."
            ) from error
