"""LightGBM's Boosters and its scikit-learn wrappers."""

from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from typing import Any

from xai_widgets.models.adapters.base import Adapter, Head, Predict, TreeFormat, after_steps, comes_from
from xai_widgets.models.adapters.sklearn import passes_fit_check, unless_placeholders
from xai_widgets.models.outputs import Task


class LightGBMAdapter(Adapter):
    package = "lightgbm"

    @property
    def _is_booster(self) -> bool:
        return comes_from(self.estimator, self.package, "Booster")

    @property
    def _booster(self) -> Any:
        return self.estimator if self._is_booster else self.estimator.booster_

    @cached_property
    def _description(self) -> str:
        """The model's text form, whose header names the objective and the mode."""
        return str(self._booster.model_to_string(num_iteration=1))

    @property
    def _objective(self) -> str:
        """Empty for a loss function of the user's."""
        name = self._description.partition("\nobjective=")[2].partition("\n")[0]
        return "" if name == "custom" else name

    def is_fitted(self) -> bool:
        return self._is_booster or passes_fit_check(self.estimator)

    def fit_marks(self) -> list[Any]:
        return [self._booster] if self.is_fitted() else []

    def version(self) -> Hashable:
        return int(self.estimator.current_iteration()) if self._is_booster else None

    def column_names(self) -> Sequence[Hashable] | None:
        return unless_placeholders(self._booster.feature_name(), "Column_{}")

    def tree_format(self) -> TreeFormat:
        return "lightgbm"

    def task(self) -> Task | None:
        is_ranker = comes_from(self.estimator, self.package, "LGBMRanker")
        if is_ranker or self._objective.startswith(("lambdarank", "rank_xendcg")):
            return "ranking"
        return "regression" if comes_from(self.estimator, self.package, "LGBMRegressor") else None

    def raw_score(self) -> Predict:
        summed = partial(self.estimator.predict, raw_score=True)
        if "\naverage_output\n" not in self._description:
            return summed
        # In forest mode the response averages the rounds, but raw_score is still their sum.
        booster = self._booster
        rounds = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
        return partial(_divided, summed, rounds)

    def head(self, whole: Any, steps: Sequence[Any]) -> Head:
        raw = self.raw_score()
        if self._is_booster and self._objective.startswith(("binary", "multiclass")):
            count = max(2, self._booster.num_model_per_iteration())
            return Head(whole.predict, raw, range(count), probabilities=True)
        if self.classes() is not None and not self._objective:
            # With a loss of the user's, both predict and predict_proba return margins.
            return Head(after_steps(steps, raw), raw, self.classes())
        return super().head(whole, steps)


def _divided(predict: Predict, divisor: int, data: Any) -> Any:
    return predict(data) / divisor
