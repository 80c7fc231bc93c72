"""The figures of SHAP values, which results and the pictures of views share. Each returns its title."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xai_widgets.data.features import Feature, value_text
from xai_widgets.figures import bars, curves
from xai_widgets.figures.frame import Axes, level
from xai_widgets.runtime.arrays import Floats, Ints

_MOST_DOTS = 5_000


def along(feature: Feature, values: object) -> curves.Along:
    """Values of the feature, as readers see them."""
    return curves.Along(
        feature.label, values, lambda value: value_text(feature.label_of(value)), feature.kind == "category"
    )


@dataclass(frozen=True, kw_only=True)
class ShapTable:
    values: Floats
    """Rows × features."""
    base: float
    features: Sequence[Feature]
    rows: Ints
    """The rows' positions among the features' values."""
    weights: Floats | None
    quantity: str
    units: str

    def one_row(self, ax: Axes, row: int, name: str, kind: str, most: int) -> str:
        values = self.values[row]
        labels = [
            feature.descriptions(self.rows[[row]])[0] if value else ""
            for feature, value in zip(self.features, values, strict=True)
        ]
        draw = bars.force if kind == "force" else bars.waterfall
        draw(ax, labels, values, self.base, quantity=self.quantity, units=self.units, most=most)
        return f"{name}: {self.quantity} is {level(self.base + values.sum(), self.units)}"

    def sizes(self, ax: Axes, most: int) -> str:
        sizes = self._mean_sizes()
        shown = bars.largest(sizes, most)
        labels = [self.features[i].label for i in shown]
        scale = 100 if self.units == "probability" else 1
        in_points = ", in points" if self.units == "probability" else ""
        bars.bars(
            ax,
            labels,
            scale * sizes[shown],
            quantity=f"mean size of the push on the {self.quantity}{in_points}",
        )
        return "Which columns matter"

    def beeswarm(self, ax: Axes, most: int) -> str:
        shown = bars.largest(self._mean_sizes(), most)
        features = [self.features[i] for i in shown]
        drawn = self._drawn()
        rows = self.rows[drawn]
        places = [each.numbers(rows) if each.ordered else np.full(len(rows), np.nan) for each in features]
        labels = [each.label for each in features]
        bars.beeswarm(
            ax, labels, self.values[drawn][:, shown], places, quantity=self.quantity, units=self.units
        )
        return "Which columns matter, and which way" + self._sampled()

    def dependence(self, ax: Axes, column: int | None) -> str:
        column = int(self._mean_sizes().argmax()) if column is None else column
        feature = self.features[column]
        drawn = self._drawn()
        drawn = drawn[np.argsort(feature.numbers(self.rows[drawn]), kind="stable")]
        values = along(feature, feature.values(self.rows[drawn]))
        quantity = f"push on the {self.quantity}"
        curves.dots(ax, values, self.values[drawn, column], quantity=quantity, units=self.units)
        return f"What each value of {feature.label} does" + self._sampled()

    def _mean_sizes(self) -> Floats:
        return np.asarray(np.average(np.abs(self.values), axis=0, weights=self.weights))

    def _drawn(self) -> Ints:
        return np.random.default_rng(0).permutation(len(self.rows))[:_MOST_DOTS]

    def _sampled(self) -> str:
        return f" ({_MOST_DOTS:,} rows are drawn)" if len(self.rows) > _MOST_DOTS else ""


def pairs(ax: Axes, labels: Sequence[object], sizes: Floats, quantity: str) -> str:
    """`sizes` are mean sizes of interactions, of which the lower triangle is drawn."""
    names = curves.Along("", labels, is_category=True)
    triangle = np.where(np.tri(len(sizes), dtype=bool), sizes, np.nan)
    curves.heat_map(
        ax, names, names, triangle, quantity=f"mean size, in {quantity}", units="", are_sizes=True
    )
    return "What each pair does together, and each column alone"
