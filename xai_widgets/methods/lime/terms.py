"""The terms of tabular LIME's surrogate: for each feature, how a sample compares with the explained row.

These are the "interpretable representation" of Ribeiro, Singh and Guestrin (2016). A term is put into words only on
request, since few of them are chosen.
"""

from dataclasses import dataclass

import numpy as np

from xai_widgets.data.features import Feature
from xai_widgets.data.wording import REAL_NAMES, Wording
from xai_widgets.methods.lime.pool import Marginal
from xai_widgets.methods.rules.conditions import Condition
from xai_widgets.runtime.arrays import Array, Floats

_UNITS = {"date": " ms", "duration": " s"}


@dataclass(frozen=True)
class SameValue:
    """Holds where a sample has the explained row's value."""

    feature: Feature
    """Of the explained row's table."""
    row: int
    number: float

    def evaluate(self, numbers: Floats) -> Array:
        return np.isnan(numbers) if np.isnan(self.number) else numbers == self.number

    def text(self, wording: Wording) -> str:
        if np.isnan(self.number):
            return f"{wording.column(self.feature.name)} is missing"
        value = self.feature.value(self.row)
        if wording is not REAL_NAMES:
            value = self.feature.label_of(value)
        return f"{wording.column(self.feature.name)} = {value}"


class SameBin:
    """Holds where a sample lies in the explained row's quartile. `feature` is of the pool's table."""

    def __init__(self, feature: Feature, marginal: Marginal, number: float) -> None:
        self._feature = feature
        self._marginal = marginal
        edges = marginal.bin_edges.tolist()
        self._lower = max((edge for edge in edges if marginal.values[edge] < number), default=None)
        self._upper = min((edge for edge in edges if marginal.values[edge] >= number), default=None)

    def evaluate(self, numbers: Floats) -> Array:
        low = -np.inf if self._lower is None else self._marginal.values[self._lower]
        high = np.inf if self._upper is None else self._marginal.values[self._upper]
        return (numbers > low) & (numbers <= high)

    def text(self, wording: Wording) -> str:
        name = wording.column(self._feature.name)
        if self._lower is not None and self._upper is not None:
            return f"{self._edge_text(self._lower)} < {name} ≤ {self._edge_text(self._upper)}"
        if self._lower is not None:
            return f"{name} > {self._edge_text(self._lower)}"
        if self._upper is not None:
            return f"{name} ≤ {self._edge_text(self._upper)}"
        return f"{name} is present"

    def _edge_text(self, edge: int) -> str:
        value = self._feature.series.iloc[self._marginal.rows[edge]]
        if isinstance(value, float | np.floating) and abs(float(value)) < 1e6:
            # As many digits as keep it below the next value, so that the edge that is shown is the true one.
            above = self._marginal.values[np.searchsorted(self._marginal.values, value, "right") :][:1]
            texts = (f"{value:.{digits}g}" for digits in range(6, 18))
            return next(text for text in texts if type(value)(text) >= value and (float(text) < above).all())
        return str(value).removesuffix(" 00:00:00")


@dataclass(frozen=True)
class Offset:
    """How many standard deviations a sample lies above the explained row. 0 where it has no finite value."""

    feature: Feature
    marginal: Marginal
    number: float

    def evaluate(self, numbers: Floats) -> Array:
        return np.where(np.isfinite(numbers), (numbers - self.number) / self.marginal.deviation, 0)

    def text(self, wording: Wording) -> str:
        return f"{wording.column(self.feature.name)} + {self.marginal.deviation:.3g}{_UNITS.get(self.feature.kind, '')}"


@dataclass(frozen=True)
class SameSide:
    """Holds where a sample lies on the explained row's side of a cut."""

    condition: Condition
    samples: Array
    """Whether each sample does."""

    def evaluate(self, numbers: Floats) -> Array:
        return self.samples

    def text(self, wording: Wording) -> str:
        return self.condition.text(wording)


Term = SameValue | SameBin | SameSide | Offset
