"""Accumulated local effects (Apley and Zhu, 2020): each row is moved only to the grid's points on either side of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.grid import Grid, with_points
from xai_widgets.data.weights import as_counts, effective_rows
from xai_widgets.errors import check_choice
from xai_widgets.figures import curves
from xai_widgets.figures.frame import Axes
from xai_widgets.methods.evaluation.intervals import Z
from xai_widgets.methods.result import Choice, Result, counted, described
from xai_widgets.models.outputs import SCALES, Scale
from xai_widgets.runtime.arrays import Floats, Ints

ALE_POINTS = 41
_COMPARED_ROWS = 5_000
_COMPARED_FEATURES = 100
_COMPARED_POINTS = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AccumulatedEffects(Result):
    """A column's effect on the prediction, from small changes of real rows only.

    `Explainer.ale` returns it. It also has the attributes of every `Result`.

    Attributes
    ----------
    values : pandas.Series
        By grid point, less the mean effect over the rows. Categories come in the order in which they were walked.
    low, high : pandas.Series
        The ends of a 95% band for the choice of rows.
    support : pandas.Series
        The rows above the point before and up to this one, or in this category.
    n_rows : int
        The rows that it rests on.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
    >>> xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X).ale("rooms").values.diff().round().tolist()
    [nan, 100.0, 100.0]
    """

    values: pd.Series
    low: pd.Series
    high: pd.Series
    support: pd.Series
    n_rows: int

    def _draw(self, ax: Axes, choice: Choice) -> str:
        along = self._along(self.values.index)
        scale = 100 if self.units == "probability" else 1
        quantity = f"effect on the {self._axis_name}" + (", in points" if scale == 100 else "")
        band = (scale * self.low, scale * self.high)
        curves.effect(ax, along, {"effect": scale * self.values}, band=band, quantity=quantity, units="")
        return f"The local effects of {along.name}, added up"

    def _details(self) -> list[str]:
        return ["accumulated local effects, with a 95% band", counted(self.n_rows, "row")]


def ale(
    context: Context, grid: Grid, rows: Ints, output: int, scale: Scale, keeps_order: bool = False
) -> AccumulatedEffects:
    """Unless it `keeps_order`, unordered categories are walked from each to the one whose rows are most alike."""
    check_choice("scale", scale, SCALES)
    feature = grid.feature
    rows = rows[context.rows.weights_of(rows) > 0]
    grid = grid.take(np.flatnonzero(np.isfinite(grid.numbers)))
    is_category = feature.kind == "category"
    if not is_category:
        grid = grid.take(np.unique(grid.numbers, return_index=True)[1])
    points = _points_of(grid, rows)
    notes = [
        grid.note,
        f"{counted(int((points < 0).sum()), 'row')} missing or off the grid left out"
        if (points < 0).any()
        else "",
    ]
    rows = rows[points >= 0]
    if len(rows) == 0:
        raise ValueError(
            f"None of these rows has a value of {feature.name!r} on the grid. Choose other rows."
        )
    if is_category:
        occupied = np.unique(points[points >= 0])
        grid = grid.take(occupied)
        if not (feature.ordered or keeps_order):
            grid = grid.take(_by_likeness(context, grid, rows))
    points = _points_of(grid, rows)
    weights = context.rows.weights_of(rows)
    support = np.bincount(points, weights, len(grid)).astype(float)

    # Step i leads from point i - 1 to point i. A category's rows take the steps on both sides of it.
    steps = np.concatenate([points, points + 1]) if is_category else np.maximum(points, 1)
    takers = np.resize(np.arange(len(rows)), len(steps))
    is_step = (steps > 0) & (steps < len(grid))
    steps = steps[is_step]
    frame = context.table.take(rows[takers[is_step]])
    before, after = (
        context.model.predict(with_points(frame, [grid], [steps - back]), scale)[:, output] for back in (1, 0)
    )
    means, variances = _step_means(steps, after - before, weights[takers[is_step]], len(grid))

    # Centring takes from each point the share of every step that the average row has behind it.
    shares = support / support.sum()
    behind = np.cumsum(shares[::-1])[::-1]
    if not is_category and len(grid) > 1:
        behind = behind - shares / 2
        behind[1] += shares[0] / 2
    effects = np.cumsum(means) - behind @ means
    reach = Z * np.sqrt(np.maximum(np.cumsum(variances * (1 - 2 * behind)) + variances @ behind**2, 0))

    def by_point(values: Floats) -> pd.Series:
        return pd.Series(values, grid.labels)

    return AccumulatedEffects(
        values=by_point(effects),
        low=by_point(effects - reach),
        high=by_point(effects + reach),
        support=by_point(as_counts(support)),
        n_rows=len(rows),
        method="ale",
        note="; ".join(filter(None, notes)),
        **described(context, output, scale),
    )


def _points_of(grid: Grid, rows: Ints) -> Ints:
    """Each row's category, or the first point at or above its value; -1 if there is none."""
    if grid.feature.kind == "category" or len(grid) == 0:
        return grid.nearest(rows)
    numbers = grid.feature.numbers(rows)
    is_inside = (numbers >= grid.numbers[0]) & (numbers <= grid.numbers[-1])
    return np.where(is_inside, np.searchsorted(grid.numbers, numbers), -1)


def _step_means(steps: Ints, changes: Floats, weights: Floats, count: int) -> tuple[Floats, Floats]:
    """Each step's mean change and the variance of that mean. A step that no row takes is level."""
    means = np.zeros(count)
    variances = np.zeros(count)
    order = np.argsort(steps, kind="stable")
    for step, own in enumerate(np.split(order, np.searchsorted(steps[order], np.arange(1, count)))):
        if len(own):
            means[step] = np.average(changes[own], weights=weights[own])
            spread = np.average((changes[own] - means[step]) ** 2, weights=weights[own])
            variances[step] = spread / max(effective_rows(weights[own]) - 1, 1)
    return means, variances


def _by_likeness(context: Context, grid: Grid, rows: Ints) -> Ints:
    """The categories along the first axis of classical scaling, by how far their rows differ in the other features."""
    rows = context.rows.draw(_COMPARED_ROWS, context.rows.shuffled[np.isin(context.rows.shuffled, rows)])
    points = grid.nearest(rows)
    distances = np.zeros((len(grid), len(grid)))
    for other in context.table.features[:_COMPARED_FEATURES]:
        if other.name == grid.feature.name:
            continue
        distinct, codes = np.unique(other.numbers(rows), return_inverse=True)
        if len(distinct) > _COMPARED_POINTS:
            codes = codes * _COMPARED_POINTS // len(distinct)
        counts = np.zeros((len(grid), codes.max() + 1))
        np.add.at(counts, (points, codes), 1)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        gaps = shares[:, None] - shares
        # The total variation distance, or else that of Kolmogorov and Smirnov.
        distances += (
            np.abs(gaps).sum(axis=2) / 2
            if other.kind == "category"
            else np.abs(gaps.cumsum(axis=2)).max(axis=2)
        )
    centring = np.eye(len(grid)) - 1 / len(grid)
    axis = np.linalg.eigh(-centring @ distances**2 @ centring)[1][:, -1].round(12)
    return np.argsort(axis if axis[0] <= axis[-1] else -axis, kind="stable")
