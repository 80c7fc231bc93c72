"""Functions of a table. One that is a model's method, such as ``model.predict_proba``, knows what that model knows."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from xai_widgets.errors import ModelError
from xai_widgets.models.adapters.base import Adapter, Head, Threshold, indicators

PREDICTING_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function", "score_samples")


class FunctionAdapter(Adapter):
    def __init__(
        self, function: Any, owner_parts: Sequence[Adapter] = (), threshold: Threshold | None = None
    ) -> None:
        """`owner_parts` are the steps and the final estimator of the model whose method this is."""
        super().__init__(function)
        self._threshold = threshold
        self._first = owner_parts[0] if owner_parts else Adapter(None)
        self._final = owner_parts[-1] if owner_parts else Adapter(None)

    @property
    def name(self) -> str:
        return "a function"

    def owner(self) -> Any:
        return getattr(self.estimator, "__self__", self.estimator)

    def column_names(self) -> Sequence[Hashable] | None:
        return self._first.column_names()

    def dropped_columns(self) -> set[Hashable]:
        return self._first.dropped_columns()

    def may_need_arrays(self) -> bool:
        # A function that fails on a frame more likely has a fault, which an array could hide.
        return self._first.estimator is not None and self._first.may_need_arrays()

    def score_that_an_offset_replaces(self, data: Any) -> float:
        if self._final.estimator is not None:
            raise ModelError(
                "A model's method does not give its raw score. With offset=, pass the model itself."
            )
        return 0.0

    def threshold(self) -> Threshold | None:
        return self._threshold

    def head(self, whole: Any, steps: Sequence[Any]) -> Head:
        method = getattr(whole, "__name__", "")
        classes = self._final.classes()
        task = self._final.task()
        if method == "predict_proba":
            if self._final.estimator is None:
                return Head(whole, probabilities=True)
            declared = self._final.head(self.owner(), ())
            return replace(declared, response=whole, raw=None)
        has_many_classes = classes is not None and not isinstance(classes, list) and len(classes) > 2
        if method == "predict" and (has_many_classes or task == "clustering"):
            # The numbers of classes and clusters are names, and must not be averaged.
            return Head(partial(indicators, whole, classes), None, classes, probabilities=True, task=task)
        return Head(whole, task=task if method == "predict" and classes is None else None)
