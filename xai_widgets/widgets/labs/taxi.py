"""Shapley values by hand: three people share a taxi."""

from itertools import permutations
from math import isfinite
from typing import Any

import ipywidgets
import numpy as np
import pandas as pd
import traitlets

from xai_widgets.errors import UnknownNameError
from xai_widgets.widgets.core.figures import CATEGORIES, GREY, FigureView, new_figure, round_ticks

_RIDERS = "ABC"
_FARES = {"A": 6.0, "B": 11.0, "C": 15.0, "AB": 13.0, "AC": 17.0, "BC": 17.0, "ABC": 18.0}
_LANE = 0.28


class TaxiLab(FigureView):
    """Every order in which three riders could join a taxi, and what each adds to the fare. Edit the fares."""

    fares: Any = traitlets.Dict(_FARES, help="What each group would pay alone, by its letters.")

    def __init__(self, fares: dict[str, float] | None = None) -> None:
        import bqplot

        self._across = bqplot.LinearScale()
        self._known = _FARES
        scales = {"x": self._across, "y": bqplot.LinearScale(min=-7.5, max=0.5)}
        shared = {"scales": scales, "apply_clip": False}
        self._bars = [
            bqplot.Lines(
                fill="inside",
                close_path=True,
                colors=[each],
                fill_colors=[each] * 7,
                stroke_width=1,
                **shared,
            )
            for each in CATEGORIES[:3]
        ]
        self._figures = [
            bqplot.Label(colors=[each], default_size=11, font_weight="bold", x_offset=5, **shared)
            for each in CATEGORIES[:3]
        ]
        self._names = bqplot.Label(colors=[GREY], default_size=12, align="end", x_offset=-8, **shared)
        self._rule = bqplot.Lines(colors=[GREY], stroke_width=1, **shared)
        self._axis = bqplot.Axis(
            scale=self._across, label="fare so far", tick_format="~g", label_offset="36px"
        )
        up = bqplot.Axis(scale=scales["y"], side="left", visible=False, grid_lines="none")
        figure = new_figure([*self._bars, *self._figures, self._names, self._rule], self._axis, up, 72)
        figure.layout.height = "440px"
        figure.layout.max_width = "900px"
        figure.padding_y = 0
        self._boxes = {
            group: ipywidgets.FloatText(
                description="+".join(group), step=1, layout={"width": f"{60 + 18 * len(group)}px"}
            )
            for group in _FARES
        }
        super().__init__("taxi-lab", figure, list(self._boxes.values()), fares=fares or _FARES)
        self._refresh()
        self.observe(self._refresh, "fares")
        for group, box in self._boxes.items():
            box.observe(lambda change, group=group: setattr(self, "fares", {group: change.new}), "value")

    @property
    def orderings(self) -> pd.DataFrame:
        """Orders × riders: what each adds to the fare on joining."""
        costs = {
            ", ".join(order): {
                rider: self._fare(order[: i + 1]) - self._fare(order[:i]) for i, rider in enumerate(order)
            }
            for order in permutations(_RIDERS)
        }
        return pd.DataFrame.from_dict(costs, orient="index")

    @property
    def values(self) -> pd.Series:
        """The Shapley values."""
        return self.orderings.mean()

    @traitlets.validate("fares")
    def _check_fares(self, proposal: Any) -> dict[str, float]:
        """Groups that are not named keep their fares."""
        fares = dict(self._known)
        for group, fare in proposal.value.items():
            if (name := "".join(sorted(str(group)))) not in _FARES:
                raise UnknownNameError("group", group, _FARES)
            if not isfinite(fare):
                raise ValueError(f"The fare of {group} must be a number, not {fare!r}.")
            fares[name] = float(fare)
        return fares

    def _fare(self, riders: Any) -> float:
        return float(self.fares.get("".join(sorted(riders)), 0))

    def _refresh(self, _: Any = None) -> None:
        self._known = self.fares
        for group, box in self._boxes.items():
            box.value = self._known[group]
        self._deliver({"_data": self.orderings})

    def _draw(self, orderings: pd.DataFrame) -> None:
        values = orderings.mean()
        lines = [(name.split(", "), costs, -float(i)) for i, (name, costs) in enumerate(orderings.iterrows())]
        lines.append((list(_RIDERS), values, -6.6))
        low = min(0, *self.fares.values(), *values.cumsum())
        high = max(low + 1, 0, *self.fares.values(), *values.cumsum())
        self._across.min = low
        self._across.max = high + 0.14 * (high - low)
        self._axis.tick_values = round_ticks(low, high)
        for rider, bars, figures in zip(_RIDERS, self._bars, self._figures, strict=True):
            ends = np.array([costs[order].cumsum()[rider] for order, costs, _ in lines])
            starts = ends - [costs[rider] for _, costs, _ in lines]
            levels = np.array([level + _LANE * (1 - order.index(rider)) for order, _, level in lines])
            with bars.hold_sync(), figures.hold_sync():
                bars.x = np.column_stack([starts, ends, ends, starts])
                bars.y = levels[:, None] + 0.4 * _LANE * np.array([1, 1, -1, -1])
                figures.x = np.maximum(starts, ends)
                figures.y = levels
                figures.text = [f"{rider} {cost:+.3g}".replace("-", "−") for cost in ends - starts]
        with self._names.hold_sync(), self._rule.hold_sync():
            self._names.x = [low] * len(lines)
            self._names.y = [level for _, _, level in lines]
            self._names.text = [*orderings.index, "average"]
            self._rule.x = [low, self._across.max]
            self._rule.y = [-5.8, -5.8]
        shares = [f"{rider} {'pays ' * (rider == 'A')}{value:.3g}" for rider, value in values.items()]
        self._write(
            "Who pays what for the taxi?",
            f"{shares[0]}, {shares[1]} and {shares[2]}, which makes {values.sum():.3g}.".replace("-", "−"),
            "Exact Shapley values: each rider's added cost, averaged over all six orders",
            f"Each line is one order of getting in, and each bar is what that rider adds to the fare. A adds "
            f"{orderings.A.iloc[0]:.3g} by coming first and {orderings.A.iloc[-1]:.3g} by coming last. No order is "
            "fairer than another, so each rider pays the average.",
        )
