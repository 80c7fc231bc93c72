"""Shapley values by hand: three people share a taxi."""

from itertools import permutations
from math import isfinite
from typing import Any, NamedTuple

import ipywidgets
import numpy as np
import pandas as pd
import traitlets

from xai_widgets.errors import UnknownNameError
from xai_widgets.widgets.core.figures import CATEGORIES, GREY, FigureView, move_mark, new_figure, round_ticks

_RIDERS = "ABC"
_FARES = {"A": 6.0, "B": 11.0, "C": 15.0, "AB": 13.0, "AC": 17.0, "BC": 17.0, "ABC": 18.0}
_LANE = 0.28


class _Line(NamedTuple):
    """One order of joining, what each rider adds in it, and its height in the figure."""

    order: list[str]
    costs: pd.Series
    level: float


def _in_cents(values: pd.Series) -> pd.Series:
    """Rounded so that they still add up: the odd cents go to the largest remainders."""
    cents = (100 * values).round(6)
    whole = np.floor(cents)
    odd_cents = round(cents.sum() - whole.sum())
    return (whole + ((cents - whole).rank(ascending=False, method="first") <= odd_cents)) / 100


def _money(amount: float, sign: str = "") -> str:
    return f"{amount:{sign}z,.2f}".replace("-", "−")


class TaxiLab(FigureView):
    """Every order in which three riders could join a taxi, and what each adds to the fare. Edit the fares.

    Parameters
    ----------
    fares : dict, optional
        What each group would pay alone, by its letters: "A", "B", "C", "AB", "AC", "BC" and "ABC". Groups
        that are not named keep their fares.
    title : str, optional
        A heading of your own.

    Attributes
    ----------
    orderings : pandas.DataFrame
        Orders × riders: what each adds to the fare on joining.
    values : pandas.Series
        The Shapley values: each rider's mean over the orders.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> lab = xw.TaxiLab({"ABC": 21})
    >>> float(lab.values.sum().round(9))
    21.0
    """

    fares: Any = traitlets.Dict(_FARES, help="What each group would pay alone, by its letters.")

    def __init__(self, fares: dict[str, float] | None = None, *, title: str = "") -> None:
        import bqplot

        self._across = bqplot.LinearScale()
        self._accepted_fares = _FARES
        scales = {"x": self._across, "y": bqplot.LinearScale(min=-7.5, max=0.5)}
        shared = {"scales": scales, "apply_clip": False}
        self._bars = [
            bqplot.Lines(
                fill="inside",
                close_path=True,
                colors=[colour],
                fill_colors=[colour] * 7,
                stroke_width=1,
                **shared,
            )
            for colour in CATEGORIES[:3]
        ]
        self._amounts = [
            bqplot.Label(colors=[colour], default_size=10, font_weight="bold", x_offset=5, **shared)
            for colour in CATEGORIES[:3]
        ]
        self._names = bqplot.Label(colors=[GREY], default_size=12, align="end", x_offset=-8, **shared)
        self._rule = bqplot.Lines(colors=[GREY], stroke_width=1, **shared)
        self._axis = bqplot.Axis(
            scale=self._across, label="fare so far", tick_format=",~f", label_offset="36px"
        )
        up = bqplot.Axis(scale=scales["y"], side="left", visible=False, grid_lines="none")
        figure = new_figure([*self._bars, *self._amounts, self._names, self._rule], self._axis, up, left=72)
        figure.layout.height = "345px"
        figure.layout.max_width = "900px"
        figure.padding_y = 0
        self._boxes = {
            group: ipywidgets.FloatText(
                description="+".join(group), step=1, layout={"width": f"{62 + 18 * len(group)}px"}
            )
            for group in _FARES
        }
        super().__init__("taxi-lab", figure, list(self._boxes.values()), fares=fares or _FARES, title=title)
        self._refresh()
        self.observe(self._refresh, "fares")
        for group, box in self._boxes.items():
            box.observe(lambda change, group=group: setattr(self, "fares", {group: change.new}), "value")

    @property
    def orderings(self) -> pd.DataFrame:
        """Orders × riders: what each adds to the fare on joining."""
        costs = {}
        for order in permutations(_RIDERS):
            added = {
                rider: self._fare(order[: i + 1]) - self._fare(order[:i]) for i, rider in enumerate(order)
            }
            costs[", ".join(order)] = added
        return pd.DataFrame.from_dict(costs, orient="index")

    @property
    def values(self) -> pd.Series:
        """The Shapley values."""
        return self.orderings.mean()

    @traitlets.validate("fares")
    def _check_fares(self, proposal: Any) -> dict[str, float]:
        """Groups that are not named keep their fares."""
        fares = dict(self._accepted_fares)
        for group, fare in proposal.value.items():
            name = "".join(sorted(str(group)))
            if name not in _FARES:
                raise UnknownNameError("group", group, _FARES)
            if not isfinite(fare):
                raise ValueError(f"The fare of {group} must be a number, not {fare!r}.")
            fares[name] = float(fare)
        return fares

    def _fare(self, riders: Any) -> float:
        return float(self.fares.get("".join(sorted(riders)), 0))

    def _refresh(self, _: Any = None) -> None:
        self._accepted_fares = self.fares
        for group, box in self._boxes.items():
            box.value = self._accepted_fares[group]
        self._show(self.orderings)

    def _draw(self, orderings: pd.DataFrame) -> None:
        values = orderings.mean()
        shares = _in_cents(values)
        lines = [
            _Line(name.split(", "), costs, -float(i)) for i, (name, costs) in enumerate(orderings.iterrows())
        ]
        lines.append(_Line(list(_RIDERS), values, -6.6))
        low = min(0, *self.fares.values(), *values.cumsum())
        high = max(low + 1, 0, *self.fares.values(), *values.cumsum())
        self._across.min = low
        self._across.max = high + 0.18 * (high - low)
        self._axis.tick_values = round_ticks(low, high)
        for rider, bars, amounts in zip(_RIDERS, self._bars, self._amounts, strict=True):
            ends = np.array([line.costs[line.order].cumsum()[rider] for line in lines])
            starts = ends - [line.costs[rider] for line in lines]
            levels = np.array([line.level + _LANE * (1 - line.order.index(rider)) for line in lines])
            corner_levels = levels[:, None] + 0.4 * _LANE * np.array([1, 1, -1, -1])
            move_mark(bars, np.column_stack([starts, ends, ends, starts]), corner_levels)
            costs = [*orderings[rider], shares[rider]]
            words = [f"{rider} {_money(cost, '+')}" for cost in costs]
            move_mark(amounts, np.maximum(starts, ends), levels, text=words)
        names = [*orderings.index, "average"]
        move_mark(self._names, [low] * len(lines), [line.level for line in lines], text=names)
        move_mark(self._rule, [low, self._across.max], [-5.8, -5.8])
        bill = f"A pays {_money(shares.A)}, B {_money(shares.B)} and C {_money(shares.C)}"
        self._write(
            title="Who pays what for the taxi?",
            sentence=f"{bill}, which makes {_money(shares.sum())}.",
            caption="Exact Shapley values: each rider's added cost, averaged over all six orders, to the cent",
            help="Each line is one order of getting in, and each bar is what that rider adds to the fare. A adds "
            f"{_money(orderings.A.iloc[0])} by coming first and {_money(orderings.A.iloc[-1])} by coming last. No"
            f" order is "
            "fairer than another, so each rider pays the average.",
        )
