"""How each library's final estimator is asked for its raw score and its response."""

import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from xai_widgets.runtime.arrays import Floats

Predict = Callable[[Any], Any]


@dataclass(frozen=True)
class Head:
    response: Predict
    """Takes the table as the whole model does."""
    raw: Predict | None = None
    """Takes the final estimator's input. None where the response is all there is."""
    classes: Any = None
    probabilities: bool = False
    deep: Callable[[Any, Any, int], Floats] | None = None
    """For a network: Deep SHAP of some rows, against a background, for one output."""


def comes_from(estimator: Any, package: str, name: str = "") -> bool:
    """Tells a class by name, so that a library that the user does not use is never imported."""
    return any(
        base.__module__.partition(".")[0] == package and name in ("", base.__name__)
        for base in type(estimator).__mro__
    )


def unwrap(model: Any) -> list[Any]:
    """The transformers and then the final estimator, out of Pipelines, searches and frozen wrappers."""
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps if step not in (None, "passthrough")]
        # Samplers (imbalanced-learn) act during fitting only.
        return [part for step in steps if not hasattr(step, "fit_resample") for part in unwrap(step)]
    if comes_from(model, "sklearn", "FrozenEstimator"):
        return unwrap(model.estimator)
    if comes_from(model, "sklearn", "BaseSearchCV") and hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    return [model]


def check_fitted(final: Any) -> None:
    name = type(final).__name__
    if isinstance(final, type):
        raise TypeError(f"The model is the class {final.__name__} itself. Pass a fitted instance of it.")
    if comes_from(final, "sklearn", "BaseSearchCV") and not final.refit:
        raise NotFittedError(f"This {name} holds no best model. Fit it with refit=True.")
    fitted = True
    if comes_from(final, "catboost"):
        fitted = final.is_fitted()
    elif isinstance(final, BaseEstimator) and type(final).__module__.startswith(
        ("sklearn", "xgboost", "lightgbm")
    ):
        try:  # other estimators need not follow the convention that this check relies on
            check_is_fitted(final)
        except NotFittedError:
            fitted = False
    if not fitted:
        raise NotFittedError(f"This {name} is not fitted. Call model.fit(X, y) before explaining it.")


def training_columns(first: Any) -> Sequence[Hashable] | None:
    """The column names that the first step was fitted on, where it kept real ones."""
    if comes_from(first, "lightgbm"):
        names = getattr(first, "booster_", first).feature_name()
        placeholder = "Column_{}"
    elif comes_from(first, "catboost"):
        names = first.feature_names_
        placeholder = "{}"
    elif comes_from(first, "xgboost", "Booster"):
        return first.feature_names  # type: ignore[no-any-return]
    else:
        names = getattr(first, "feature_names_in_", None)
        return None if names is None else list(names)
    return None if names == [placeholder.format(i) for i in range(len(names))] else names


def is_network(model: Any) -> bool:
    return comes_from(model, "torch", "Module")


def head_of(model: Any, final: Any) -> Head:
    if comes_from(final, "xgboost", "Booster"):
        return _xgboost_booster(final)
    if comes_from(final, "lightgbm", "Booster"):
        return _lightgbm_booster(final)
    raw = _raw_method(final)
    classes = getattr(final, "classes_", None)
    if comes_from(final, "catboost") and len(final.classes_) == 0:
        classes = None
    elif comes_from(final, "catboost") and not hasattr(model, "predict_proba"):
        return Head(partial(model.predict, prediction_type="Probability"), raw, classes, True)
    if hasattr(model, "predict_proba"):
        return Head(model.predict_proba, raw, classes, True)
    if classes is not None and hasattr(model, "decision_function"):
        if raw is None:
            raise ValueError(
                "This classifier scores pairs of classes, not classes. Set decision_function_shape='ovr'."
            )
        return Head(model.decision_function, None, classes)
    if classes is not None and hasattr(model, "predict"):
        return Head(partial(_indicators, model.predict, classes), None, classes, True)
    if hasattr(model, "predict"):
        return Head(model.predict, None if hasattr(final, "decision_function") else raw)
    if not callable(model):
        raise TypeError(
            f"A {type(model).__name__} is not a model. Call explain(model, X) with a fitted estimator, "
            "a Pipeline that ends in one, a Booster, or a function of a table."
        )
    if getattr(model, "__name__", "") == "predict_proba":
        return Head(model, None, getattr(getattr(model, "__self__", None), "classes_", None), True)
    return Head(model)


def _indicators(predict: Predict, classes: Any, data: Any) -> Any:
    return np.asarray(predict(data))[:, None] == np.asarray(classes)


def _raw_method(final: Any) -> Predict | None:
    if comes_from(final, "xgboost"):
        return partial(final.predict, output_margin=True)
    if comes_from(final, "lightgbm"):
        return _lightgbm_raw(final, final.booster_)
    if comes_from(final, "catboost"):
        return partial(final.predict, prediction_type="RawFormulaVal")
    if getattr(final, "decision_function_shape", None) == "ovo" and len(final.classes_) > 2:
        return None
    method: Predict | None = getattr(final, "decision_function", None)
    if comes_from(final, "sklearn", "HistGradientBoostingRegressor"):
        method = final._raw_predict
    return method or getattr(final, "_linear_predictor", None)


def _lightgbm_raw(model: Any, booster: Any) -> Predict:
    # In forest mode the response averages the rounds, but raw_score is still their sum.
    averaged = "\naverage_output\n" in booster.model_to_string(num_iteration=1)
    rounds = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    return partial(_divided, partial(model.predict, raw_score=True), rounds if averaged else 1)


def _divided(predict: Predict, divisor: int, data: Any) -> Any:
    return predict(data) / divisor


def _lightgbm_booster(booster: Any) -> Head:
    objective = booster.model_to_string(num_iteration=1).partition("\nobjective=")[2]
    classifies = objective.startswith(("binary", "multiclass"))
    classes = range(max(2, booster.num_model_per_iteration())) if classifies else None
    return Head(booster.predict, _lightgbm_raw(booster, booster), classes, classifies)


def _xgboost_booster(booster: Any) -> Head:
    learner = json.loads(booster.save_config())["learner"]
    objective = learner["objective"]["name"]
    counts = learner["learner_model_param"]
    raw = partial(_xgboost_predict, booster, True)
    if objective.startswith("multi:"):
        return Head(partial(_softmax_of, raw), raw, range(int(counts["num_class"])), True)
    binary = objective == "binary:logistic"
    return Head(partial(_xgboost_predict, booster, False), raw, range(2) if binary else None, binary)


def _softmax_of(raw: Predict, data: Any) -> Any:
    return softmax(raw(data), axis=1)


def _xgboost_predict(booster: Any, margin: bool, data: Any) -> Any:
    from xgboost import DMatrix

    named = isinstance(data, pd.DataFrame) and booster.feature_names is not None
    matrix = DMatrix(data, enable_categorical=True)
    return booster.predict(matrix, output_margin=margin, validate_features=named)
