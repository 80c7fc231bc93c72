"""XGBoost's Boosters and its scikit-learn wrappers."""

import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from xai_widgets.models.adapters.base import Adapter, Head, Predict, Threshold, TreeFormat, comes_from
from xai_widgets.models.adapters.sklearn import passes_fit_check
from xai_widgets.models.outputs import Task

_MARGIN_OBJECTIVE = "binary:logitraw"


class XGBoostAdapter(Adapter):
    package = "xgboost"
    absent_is_missing = True

    @property
    def _is_booster(self) -> bool:
        return comes_from(self.estimator, self.package, "Booster")

    def is_fitted(self) -> bool:
        return self._is_booster or passes_fit_check(self.estimator)

    def fit_marks(self) -> list[Any]:
        return [] if self._is_booster or not self.is_fitted() else [self.estimator.get_booster()]

    def version(self) -> Hashable:
        return int(self.estimator.num_boosted_rounds()) if self._is_booster else None

    def column_names(self) -> Sequence[Hashable] | None:
        return self.estimator.feature_names if self._is_booster else super().column_names()

    def tree_format(self) -> TreeFormat:
        return "xgboost"

    def task(self) -> Task | None:
        objective = self._objective()
        # A Cox model gives hazard ratios, which order rows but are not in the units of y.
        if objective.startswith(("rank:", "survival:cox")) or comes_from(
            self.estimator, "xgboost", "XGBRanker"
        ):
            return "ranking"
        return "regression" if comes_from(self.estimator, self.package, "XGBRegressor") else None

    def threshold(self) -> Threshold | None:
        # The wrapper cuts at 0.5 whatever the objective returns.
        return None if self._is_booster else Threshold(0.5)

    def raw_score(self) -> Predict:
        if self._is_booster:
            return partial(_booster_predict, self.estimator, True)
        return self._quickened(partial(self.estimator.predict, output_margin=True))

    def score_that_an_offset_replaces(self, data: Any) -> float:
        """A base margin takes the place of the base score."""
        zeros = np.zeros(data.shape[0])
        if self._is_booster:
            without = _booster_predict(self.estimator, True, data, zeros)
        else:
            without = self.estimator.predict(data, output_margin=True, base_margin=zeros)
        return float(np.median(self.raw_score()(data) - without))

    def head(self, whole: Any, steps: Sequence[Any]) -> Head:
        objective = self._objective()
        if not self._is_booster:
            head = super().head(whole, steps)
            if whole is self.estimator:
                decide = head.decide and self._quickened(head.decide)
                head = replace(head, response=self._quickened(head.response), decide=decide)
            return replace(head, probabilities=False) if objective == _MARGIN_OBJECTIVE else head
        raw = self.raw_score()
        response = partial(_booster_predict, self.estimator, False)
        if objective.startswith("multi:"):
            count = int(self._learner["learner_model_param"]["num_class"])
            return Head(partial(_softmax_of, raw), raw, range(count), probabilities=True)
        if objective.startswith("binary:"):
            return Head(response, raw, range(2), probabilities=objective != _MARGIN_OBJECTIVE)
        return Head(response, raw, task=self.task())

    def _quickened(self, predict: Predict) -> Predict:
        """XGBoost takes longer to read a frame's columns than to predict for hundreds of rows.

        So it is given numbers as an array, unless code of the user's might look at the frame.
        """
        estimator = self.estimator
        is_as_shipped = type(estimator).__module__.startswith("xgboost.") and not any(
            name.startswith("predict") and callable(value) for name, value in vars(estimator).items()
        )
        names = self.column_names()
        if not is_as_shipped or names is None or "c" in (estimator.get_booster().feature_types or ()):
            return predict
        return partial(_on_array, predict, pd.Index(names))

    @cached_property
    def _learner(self) -> Any:
        booster = self.estimator if self._is_booster else self.estimator.get_booster()
        return json.loads(booster.save_config())["learner"]

    def _objective(self) -> str:
        return str(self._learner["objective"]["name"])


def _on_array(predict: Callable[..., Any], names: pd.Index, data: Any) -> Any:
    if not isinstance(data, pd.DataFrame) or not data.columns.equals(names):
        return predict(data)
    are_numbers = all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in set(data.dtypes))
    return predict(data.to_numpy(), validate_features=False) if are_numbers else predict(data)


def _softmax_of(raw: Predict, data: Any) -> Any:
    return softmax(raw(data), axis=1)


def _booster_predict(booster: Any, margin: bool, data: Any, base_margin: Any = None) -> Any:
    from xgboost import DMatrix

    is_named = isinstance(data, pd.DataFrame) and booster.feature_names is not None
    matrix = DMatrix(data, base_margin=base_margin, enable_categorical=True)
    return booster.predict(matrix, output_margin=margin, validate_features=is_named)
