"""What the package needs to know of any model, with the answers that hold for one from no known library."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from scipy import sparse

from xai_widgets.models.outputs import Scale, Task
from xai_widgets.runtime.arrays import Array, Floats, Ints

Predict = Callable[[Any], Any]
TreeFormat = Literal[
    "forest",
    "gradient boosting",
    "histogram boosting",
    "adaboost",
    "isolation forest",
    "xgboost",
    "lightgbm",
    "catboost",
]


class Threshold(NamedTuple):
    """The score from which a model of two classes predicts the one at that position."""

    value: float
    position: int = 1


class LinearWeights(NamedTuple):
    weights: Array
    """Raw outputs × the final estimator's input columns."""
    intercepts: Array


class RbfExpansion(NamedTuple):
    """A raw output is its intercept, plus each centre's coefficient times exp(−gamma × squared distance to it)."""

    centres: Floats
    coefficients: Floats
    """Raw outputs × centres."""
    intercepts: Floats
    gamma: float


@dataclass(frozen=True)
class TakeColumns:
    """The step by which an ensemble gives a member some of its columns, without their names."""

    columns: Ints

    def transform(self, data: Any) -> Any:
        return (data.tocsr() if sparse.issparse(data) else np.asarray(data))[:, self.columns]


@dataclass(frozen=True)
class Chain:
    """Fitted steps and then a model."""

    parts: list[Any]


class Member(NamedTuple):
    """A model inside a wrapper."""

    estimator: Any
    weights: float | Floats = 1.0
    """Its raw scores × the wrapper's, or one number if they are the same scores. Two classes share one score."""
    steps: tuple[TakeColumns, ...] = ()
    scale: Scale = "response"
    """Which of its answers the wrapper takes. The wrapper adds up only if those are the member's raw scores."""


class Mix(NamedTuple):
    """A wrapper's raw scores, as a weighted sum of its members' answers."""

    members: list[Member]
    intercepts: float | Floats = 0.0
    with_members: Callable[[list[Any]], Any] | None = None
    """For a wrapper that only sets its members side by side, behind a link: makes a copy of it with other members."""


@dataclass(frozen=True)
class Head:
    """The ways to call a model, and what its library claims about the answers. `Meaning` checks the claims."""

    response: Predict
    """Takes the table as the whole model does."""
    raw: Predict | None = None
    """Takes the final estimator's input. None where the response is all there is."""
    classes: Any = None
    """The class labels, or a list of them per target."""
    probabilities: bool = False
    deep: Callable[[Any, Any, int], Floats] | None = None
    """For a network: Deep SHAP of some rows, against a background, for one output."""
    decide: Predict | None = None
    """Gives the class that the model itself picks for each row."""
    task: Task | None = None
    """None leaves it to the classes and the answers."""
    live: Predict | None = None
    """Where `response` calls a copy of the model: answers of the model as it is now."""


def comes_from(value: Any, package: str, name: str = "") -> bool:
    """Tells a class by name, so that a library that the user does not use is never imported."""
    for base in type(value).__mro__:
        if name in ("", base.__name__) and base.__module__.partition(".")[0] == package:
            return True
    return False


def after_steps(steps: Sequence[Any], predict: Predict) -> Predict:
    """Makes a function of the final estimator's input into one of the whole model's."""
    return partial(_transform_and_predict, steps, predict)


def _transform_and_predict(steps: Sequence[Any], predict: Predict, data: Any) -> Any:
    for step in steps:
        data = step.transform(data)
    return predict(data)


def indicators(predict: Predict, classes: Any, data: Any) -> Any:
    """A column per class, which is true where the model predicts that class."""
    labels = np.asarray(predict(data))
    if isinstance(classes, list):
        return [labels[:, [target]] == np.asarray(names) for target, names in enumerate(classes)]
    return labels.reshape(-1, 1) == np.asarray(classes)


class Adapter:
    """One estimator or transformer. A subclass per library overrides what that library does in its own way."""

    package: ClassVar[str] = ""
    """The library whose classes, and their subclasses, this adapter serves."""
    class_name: ClassVar[str] = ""
    """The one class that it serves, if not all."""
    is_network: ClassVar[bool] = False
    absent_is_missing: ClassVar[bool] = False
    """Whether an entry that a sparse matrix does not store is a missing value, not a zero."""
    reads_histories: ClassVar[bool] = False
    raw_units: ClassVar[str] = "raw score"
    """What its raw scale is called where the link is none of the usual ones."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    def contents(self) -> list[Any] | None:
        """For a mere container, such as a Pipeline: what it applies, in order."""
        return self.estimator.parts if isinstance(self.estimator, Chain) else None

    def owner(self) -> Any:
        """The object that holds the fitted state."""
        return self.estimator

    def is_fitted(self) -> bool:
        return True

    def fit_marks(self) -> list[Any]:
        """Objects that fitting replaces. By convention they are the attributes that end in an underscore."""
        attributes = getattr(self.estimator, "__dict__", {})
        return [value for name, value in list(attributes.items()) if name.endswith("_")]

    def version(self) -> Hashable:
        """A value that changes when the model is trained further in place."""
        return None

    def column_names(self) -> Sequence[Hashable] | None:
        """The columns that it was fitted on, where it kept real names."""
        names = getattr(self.estimator, "feature_names_in_", None)
        return None if names is None else list(names)

    def column_count(self) -> int | None:
        return getattr(self.estimator, "n_features_in_", None) or None

    def dropped_columns(self) -> set[Hashable]:
        """The columns among `column_names` that it does not need."""
        return set()

    def prefers_arrays(self) -> bool:
        """Whether it must be given an array even if X has column names."""
        return False

    def may_need_arrays(self) -> bool:
        """Whether to try arrays if it refuses X as it is. Without names, columns can only be in X's order."""
        return self.column_names() is None

    def counts_words(self) -> bool:
        """Whether it is a step that gives how often each single word occurs, and nothing else."""
        return False

    def reads_texts(self) -> bool:
        return False

    def tree_format(self) -> TreeFormat | None:
        """Which reader in `trees.readers` understands it."""
        return None

    def combines_categories(self) -> bool:
        """For trees: whether some splits depend on several columns at once."""
        return False

    def is_linear(self) -> bool:
        return False

    def linear_weights(self) -> LinearWeights:
        """Only for a linear model."""
        raise NotImplementedError

    def is_rbf(self) -> bool:
        return False

    def rbf_expansion(self) -> RbfExpansion:
        """Only for an RBF kernel machine."""
        raise NotImplementedError

    def mix(self) -> Mix | None:
        """For a wrapper or an ensemble that may add up its members' scores."""
        return None

    def task(self) -> Task | None:
        """What the library says that the model is for, unless that is to classify."""
        return None

    def classes(self) -> Any:
        return getattr(self.estimator, "classes_", None)

    def threshold(self) -> Threshold | None:
        """Where it parts two classes, if it keeps a number for that."""
        return None

    def raw_score(self) -> Predict | None:
        """Gives the scale on which the model adds up, such as log-odds."""
        return getattr(self.estimator, "decision_function", None)

    def score_that_an_offset_replaces(self, data: Any) -> float:
        """The part of its raw score that the library leaves out when it is given an offset."""
        return 0.0

    def answers_from_raw(self) -> dict[str, Predict]:
        """For a link of its own: its predicting methods by name, as functions of the raw score."""
        return {}

    def head(self, whole: Any, steps: Sequence[Any]) -> Head:
        """How to call `whole`, which applies `steps` and then this estimator."""
        classes = self.classes()
        task = self.task()
        decide = getattr(whole, "predict", None)
        if hasattr(whole, "predict_proba"):
            return Head(whole.predict_proba, self.raw_score(), classes, True, decide=decide, task=task)
        if classes is not None and hasattr(whole, "decision_function"):
            return Head(whole.decision_function, None, classes, decide=decide, task=task)
        if decide is None:
            raise TypeError(self._not_a_model(whole))
        if classes is not None:
            return Head(partial(indicators, decide, classes), None, classes, True, decide=decide, task=task)
        # Without classes, nothing says how a decision function relates to the prediction.
        raw = None if hasattr(self.estimator, "decision_function") else self.raw_score()
        return Head(decide, raw, task=task)

    def _not_a_model(self, whole: Any) -> str:
        name = type(whole).__name__
        if hasattr(whole, "fit_predict"):
            return (
                f"A {name} like this one cannot predict for new rows, so it cannot be explained. Fit a classifier "
                "to its labels and explain that, or, for LocalOutlierFactor, set novelty=True."
            )
        return (
            f"A {name} is not a model. Call explain(model, X) with a fitted estimator, "
            "a Pipeline that ends in one, a Booster, or a function of a table."
        )
