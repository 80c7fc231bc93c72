"""What a model's outputs are called, their units, and the link from raw to response scale."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import logit, softmax

from xai_widgets.data.wording import REAL_NAMES, Wording
from xai_widgets.errors import UnknownNameError
from xai_widgets.runtime.arrays import Floats

Scale = Literal["raw", "response"]
SCALES: tuple[Scale, ...] = ("raw", "response")
Task = Literal["regression", "classification", "ranking", "clustering", "outlier detection"]


def _logistic(raw: Floats) -> Floats:
    """Several times faster than SciPy's expit, since NumPy's exp uses vector instructions."""
    with np.errstate(over="ignore"):
        odds_against = np.exp(-raw)
    odds_against += 1
    return 1 / odds_against


def _one_against_the_rest(raw: Floats) -> Floats:
    probabilities = _logistic(raw)
    return np.asarray(probabilities / probabilities.sum(axis=-1, keepdims=True))


_ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda raw: raw,
    "logit": _logistic,
    "log": np.exp,
    "signed root": lambda raw: raw * np.abs(raw),
    "softplus": lambda raw: np.logaddexp(0, raw),
}
_JOINT: dict[str, Callable[[Floats], Floats]] = {
    "softmax": lambda raw: softmax(raw, axis=-1),
    "one against the rest": _one_against_the_rest,
}
_RAW_UNITS = {
    "logit": "log-odds",
    "one against the rest": "log-odds",
    "log": "log",
    "softmax": "logit",
    "signed root": "square root",
}


@dataclass(frozen=True)
class Link:
    """Turns raw outputs, along the last axis, into responses."""

    name: str
    gain: float = 1.0

    @property
    def elementwise(self) -> bool:
        return self.name in _ELEMENTWISE

    @property
    def known(self) -> bool:
        return self.name != "unknown"

    @property
    def units(self) -> str:
        """Of the raw scale."""
        units = _RAW_UNITS.get(self.name, "raw score")
        return units if self.gain == 1 else f"{units} ÷ {self.gain:.5g}"

    @property
    def precision(self) -> float:
        """How closely it reproduces the model's responses."""
        return 1e-6

    def __call__(self, raw: Floats) -> Floats:
        inverse = (_ELEMENTWISE | _JOINT)[self.name]
        return np.asarray(inverse(raw if self.gain == 1 else raw * self.gain))

    def of_output(self, output: int, raw: Floats) -> Floats:
        """For an elementwise link: one output's responses, from its raw scores alone."""
        return self(raw)

    def for_many(self, output: int) -> Callable[[Floats], Floats]:
        """As `of_output`, where it is worth some preparation to be quick."""
        return partial(self.of_output, output)

    def curve(self, output: int) -> Floats | None:
        """For an elementwise link that has no formula: raw scores, and below them their responses."""
        return None


def find_link(raw: Floats, response: Floats) -> Link:
    """The link that reproduces the model's own responses. Asking the model covers custom objectives too."""
    with np.errstate(all="ignore"):
        gains = logit(response) / raw
        gains = gains[np.isfinite(gains) & (np.abs(response - 0.5) < 0.499)]
        candidates = [Link(name) for name in _ELEMENTWISE]
        if gains.size:
            candidates.append(Link("logit", float(f"{np.median(gains):.5g}")))
        candidates += [Link(name) for name in _JOINT]
        if raw.shape[1] > 2:
            candidates.append(Link("softmax", 1 / (raw.shape[1] - 1)))  # AdaBoost's
        for link in candidates:
            slack = 0 if link.name == "identity" else 1e-7 * np.abs(response).max()
            if np.allclose(link(raw), response, rtol=1e-5, atol=slack):
                return link
    return Link("unknown")


class ClassTarget(NamedTuple):
    """A column of y that the model classifies, and the outputs that score its classes."""

    classes: tuple[Hashable, ...]
    outputs: tuple[int, ...]
    """One per class; or, for two classes, only that of the second."""

    def class_of(self, output: int) -> int:
        """The position of the class that this output scores."""
        return self.outputs.index(output) + len(self.classes) - len(self.outputs)


@dataclass(frozen=True)
class Outputs:
    """A model's outputs: one per class, or one per target."""

    labels: tuple[Hashable, ...]
    classes: bool
    """Whether the outputs are the classes of one target, which exclude each other."""
    response_units: str
    link: Link
    task: Task = "regression"
    targets: tuple[ClassTarget, ...] = ()
    """Empty where the outputs are amounts."""
    raw_total: float = 0.0
    """For two classes: what their raw scores add up to."""

    @property
    def is_pair(self) -> bool:
        """Whether the outputs are the two classes of one target."""
        return self.classes and len(self.labels) == 2

    def by_output(self, by_score: Floats) -> Floats:
        """Gives the first of two classes the negative of the one raw score that they share, along the first axis."""
        return np.concatenate([-by_score, by_score]) if self.is_pair and len(by_score) == 1 else by_score

    @property
    def predicts_y(self) -> bool:
        """Whether the outputs can be set beside y. A ranker's scores and a cluster's number cannot."""
        return self.task not in ("ranking", "clustering")

    def position(self, label: Hashable) -> int:
        if label not in self.labels:
            raise UnknownNameError("class" if self.classes else "output", label, self.labels)
        return self.labels.index(label)

    def target_of(self, output: int) -> int | None:
        """The position in `targets` of the one that this output scores."""
        return next((i for i, target in enumerate(self.targets) if output in target.outputs), None)

    def units(self, scale: Scale) -> str:
        return self.response_units if scale == "response" or self.link.name == "identity" else self.link.units

    def describe(self, output: int, scale: Scale, wording: Wording = REAL_NAMES) -> str:
        """Such as "log-odds of >50K" or "predicted price"."""
        label = wording.output(self.labels[output])
        units = self.units(scale)
        if self.response_units in ("probability", "decision score"):
            return f"{units} of {self._event(label)}"
        if label == "prediction":
            amount = "ranking score" if self.task == "ranking" else "prediction"
        elif isinstance(label, str):
            amount = f"predicted {label}"
        else:
            amount = f"prediction {label}"
        return amount if units == self.response_units else f"{units} of {amount}"

    def _event(self, label: Hashable) -> str:
        if self.task == "outlier detection" and not isinstance(label, str):
            return "being an outlier" if label == -1 else "being an inlier"
        if label == "prediction" and not self.classes:
            return "class 1"
        if isinstance(label, str):
            return label
        if self.task == "clustering":
            return f"cluster {label}"
        return f"class {label}" if self.classes else f"label {label}"
