"""Where a classifier parts two classes: its library's claim if its own labels bear that out, or else read from them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.models.adapters import threshold_of
from xai_widgets.models.model import Model
from xai_widgets.models.outputs import ClassTarget, Outputs
from xai_widgets.runtime.arrays import Array, Floats, Ints


class Cutoff(NamedTuple):
    """The score above which a row is of the class that one output scores."""

    value: float
    inclusive: bool = True
    """Whether a score that equals the value is too."""

    def passes(self, scores: Floats) -> Array:
        return scores >= self.value if self.inclusive else scores > self.value

    def mirrored(self, outputs: Outputs) -> "Cutoff":
        """The same decision, on the other class's score."""
        total = 1.0 if outputs.response_units == "probability" else 0.0
        return Cutoff(float(f"{total - self.value:.15g}"), not self.inclusive)


def usual_cutoff(outputs: Outputs) -> Cutoff:
    return Cutoff(0.0 if outputs.response_units == "decision score" else 0.5)


def claimed_cutoffs(model: Model) -> tuple[Cutoff, ...]:
    """Candidates for the second class's cutoff, the likeliest first."""
    # Picking the largest probability gives a tie to the first class.
    usual = usual_cutoff(model.outputs)._replace(inclusive=False)
    stored = threshold_of(model.estimator)
    if stored is None:
        return (usual,)
    claimed = Cutoff(stored.value)
    return (claimed if stored.position == 1 else claimed.mirrored(model.outputs), usual)


def own_classes(model: Model, frame: pd.DataFrame) -> Ints | None:
    """Rows × targets: the position of the class that the model picks. None if it picks none of its classes."""
    if model.head.decide is None or model.offset is not None:  # its own labels know nothing of an offset
        return None
    targets = model.outputs.targets
    labels = model.labels(frame)
    if labels.shape[1] != len(targets):
        return None
    positions = np.column_stack([class_positions(target, labels[:, i]) for i, target in enumerate(targets)])
    return positions if (positions >= 0).all() else None


def class_positions(target: ClassTarget, labels: Iterable[object]) -> Ints:
    """-1 for a label that is missing or unknown."""
    codes, distinct = pd.factorize(labels)
    position = {label: i for i, label in enumerate(target.classes)}
    found = [position.get(label, -1) for label in distinct]
    return np.asarray(np.take([*found, -1], codes))


def confirmed_cutoff(claims: Iterable[Cutoff], scores: Floats, is_positive: Array) -> Cutoff | None:
    """The first claim that reproduces the labels, whichever side ties go to."""
    for claim in claims:
        for cutoff in (claim, claim._replace(inclusive=not claim.inclusive)):
            if np.array_equal(cutoff.passes(scores), is_positive):
                return cutoff
    return None


def inferred_cutoff(scores: Floats, is_positive: Array) -> Cutoff:
    """The roundest number among those that reproduce the most labels."""
    distinct, group = np.unique(scores, return_inverse=True)
    surplus = np.bincount(group, np.where(is_positive, 1, -1))
    # Raising the cutoff past a score costs its positive rows, and gains its negative ones.
    lowest_positive = int(np.concatenate([[0], surplus.cumsum()]).argmin())
    if lowest_positive == len(distinct):
        return Cutoff(float(distinct[-1]), inclusive=False)
    high = float(distinct[lowest_positive])
    if lowest_positive == 0:
        return Cutoff(high)
    low = float(distinct[lowest_positive - 1])
    for digits in range(1, 17):
        rounded = float(f"{(low + high) / 2:.{digits}g}")
        if low < rounded <= high:
            return Cutoff(rounded)
    return Cutoff(high)
