"""Figures with a line for each column: bars, waterfalls and beeswarms. Also the force plot."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xai_widgets.figures.frame import (
    FONT_SIZE,
    INK,
    MARKS,
    MUTED,
    RAMP,
    REST,
    Axes,
    amount_axis,
    change,
    colour_key,
    colour_map,
    elided,
    fit_height,
    level,
    sign_colours,
)
from xai_widgets.runtime.arrays import Floats, Ints

MOST_LINES = 10
_LINE_INCHES = 0.28
_SWARM_BINS = 100
_FORCE_LABELS = 3


def largest(sizes: Any, most: int) -> Ints:
    """The positions of the largest in size, without those that are 0."""
    sizes = np.nan_to_num(np.abs(np.asarray(sizes, float)))
    order = np.argsort(-sizes, kind="stable")[:most]
    return np.asarray(order[sizes[order] > 1e-9 * sizes.max(initial=0)])


def bars(
    ax: Axes,
    labels: Sequence[Any],
    values: Any,
    *,
    quantity: str,
    units: str = "",
    errors: Any = None,
    are_pushes: bool = False,
) -> None:
    """In the given order. `errors` are half widths, or the distances below and above. Pushes are red or blue."""
    values = np.asarray(values, float)
    lines = _name_lines(ax, labels)
    colours = sign_colours(values) if are_pushes else MARKS
    drawn = ax.barh(lines, values, 0.65, color=colours, xerr=errors, error_kw={"lw": 0.8, "ecolor": INK})
    words = [change(value, units) if are_pushes else level(value, units) for value in values]
    ax.bar_label(drawn, words, padding=3, fontsize=FONT_SIZE, color=INK)
    ax.axvline(0, color=REST, lw=0.8)
    ax.margins(x=0.25)
    amount_axis(ax.xaxis, quantity, units, is_change=are_pushes)


def pushes(
    ax: Axes, labels: Sequence[Any], values: Any, *, quantity: str, units: str, most: int, errors: Any = None
) -> None:
    """Bars for the largest pushes. `errors` are standard errors, and are drawn as 95% intervals."""
    shown = largest(values, most)
    bars(
        ax,
        [labels[i] for i in shown],
        np.asarray(values)[shown],
        quantity=quantity,
        units=units,
        errors=None if errors is None else 1.96 * np.asarray(errors)[shown],
        are_pushes=True,
    )


def waterfall(
    ax: Axes,
    labels: Sequence[Any],
    values: Floats,
    start: float,
    *,
    quantity: str,
    units: str,
    most: int = MOST_LINES,
    ends: tuple[str, str] = ("base value", "prediction"),
) -> None:
    """From `start` down through the largest pushes, and the sum of the others."""
    names, steps = _with_rest(labels, values, most)
    reached = start + np.append(0, np.cumsum(steps))
    lines = _name_lines(ax, [ends[0], *names, ends[1]])
    drawn = ax.barh(lines[1:-1], steps, 0.65, left=reached[:-1], color=sign_colours(steps))
    ax.bar_label(drawn, [change(step, units) for step in steps], padding=3, fontsize=FONT_SIZE, color=INK)
    ax.vlines(reached, lines[:-1], lines[1:], color=REST, lw=0.8, zorder=0.9)
    for line, value in ((lines[0], reached[0]), (lines[-1], reached[-1])):
        ax.plot(value, line, "o", color=INK, ms=5)
        _write(ax, level(value, units), (value, line), (6, 0), va="center", weight="bold")
    ax.use_sticky_edges = False
    ax.margins(x=0.18)
    amount_axis(ax.xaxis, quantity, units)


def force(
    ax: Axes, labels: Sequence[Any], values: Floats, base: float, *, quantity: str, units: str, most: int
) -> None:
    """One bar: red pushes from the left and blue from the right, and they meet at the prediction."""
    names, steps = _with_rest(labels, values, most)
    prediction = base + steps.sum()
    for sign in (1, -1):
        own = np.flatnonzero(sign * steps > 0)
        edges = prediction - np.cumsum(steps[own])
        ax.barh(0, steps[own], 0.7, left=edges, color=sign_colours(steps[own]), edgecolor="white")
        # Each label lies lower than the next one out, and leads away from the prediction, so none can overlap.
        named = own[:_FORCE_LABELS]
        for rank, (i, edge) in enumerate(zip(named, edges, strict=False)):
            middle = edge + steps[i] / 2
            depth = -0.55 * (len(named) - rank) - 0.3
            ax.vlines(middle, depth, -0.35, color=REST, lw=0.8)
            words = f"{elided(names[i], 28)}  {change(steps[i], units)}"
            _write(ax, words, (middle, depth), (-3 * sign, 0), ha="right" if sign > 0 else "left")
    for name, value, height in (("base value", base, 0.55), ("prediction", prediction, 1.1)):
        ax.vlines(value, 0.35, height, color=INK, lw=0.8)
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        _write(ax, f"{name} {level(value, units)}", (value, height), (0, 3), ha="center", bbox=box)
    ax.use_sticky_edges = False
    ax.margins(x=0.25)
    ax.set(ylim=(-2.3, 1.7), yticks=[])
    amount_axis(ax.xaxis, quantity, units)
    fit_height(ax, 1.7)


def beeswarm(
    ax: Axes, labels: Sequence[Any], values: Floats, places: Sequence[Floats], *, quantity: str, units: str
) -> None:
    """`values` are rows × columns. `places` colour each column's dots, and are NaN for grey."""
    lines = _name_lines(ax, labels)
    edges = np.linspace(values.min(initial=0), values.max(initial=0), _SWARM_BINS)
    for line, column, place in zip(lines, values.T, places, strict=True):
        dots = ax.scatter(
            column,
            line + _spread(np.searchsorted(edges, column)),
            c=_ranks(place),
            cmap=colour_map(RAMP),
            vmin=0,
            vmax=1,
            s=7,
            lw=0,
            plotnonfinite=True,
            rasterized=len(column) > 500,
        )
        if line == 0:
            colour_key(ax, dots, "value (grey: a category, or missing)").set_ticks(
                [0, 1], labels=["low", "high"]
            )
    ax.axvline(0, color=REST, lw=0.8, zorder=0.9)
    amount_axis(ax.xaxis, f"push on the {quantity}", units, is_change=True)
    fit_height(ax, 0.34 * max(len(lines), 6))


def _spread(bins: Ints) -> Floats:
    """Offsets that pile the dots of one bin up on either side of the line."""
    order = np.argsort(bins, kind="stable")
    turns = np.empty(len(bins))
    turns[order] = np.arange(len(bins)) - np.searchsorted(bins[order], bins[order])
    return np.asarray(0.4 * (-1) ** turns * turns / max(turns.max(initial=0), 8))


def _ranks(places: Floats) -> Floats:
    """From 0 to 1, so that an outlier does not take all the colour."""
    present = np.sort(places[~np.isnan(places)])
    middles = (np.searchsorted(present, places) + np.searchsorted(present, places, side="right")) / 2
    ranks = np.where(np.isnan(places), np.nan, middles)
    if len(present) == 0:
        return ranks
    return np.asarray((ranks - np.nanmin(ranks)) / (np.nanmax(ranks) - np.nanmin(ranks) or 1))


def _with_rest(labels: Sequence[Any], values: Floats, most: int) -> tuple[list[Any], Floats]:
    pushing = largest(values, len(values))
    if len(pushing) <= most + 1:
        return [labels[i] for i in pushing], values[pushing]
    names = [*(labels[i] for i in pushing[:most]), f"{len(pushing) - most:,} others"]
    return names, np.append(values[pushing[:most]], values[pushing[most:]].sum())


def _name_lines(ax: Axes, labels: Sequence[Any]) -> Ints:
    lines = np.arange(len(labels))
    ax.set_yticks(lines, [elided(label) for label in labels])
    ax.set_ylim(max(len(lines), 1) - 0.4, -0.6)
    if len(lines) == 0:
        ax.text(0.5, 0.5, "Nothing to show", transform=ax.transAxes, ha="center", color=MUTED)
    fit_height(ax, _LINE_INCHES * max(len(lines), 2))
    return lines


def _write(ax: Axes, words: str, at: tuple[float, float], offset: tuple[int, int], **style: Any) -> None:
    ax.annotate(words, at, xytext=offset, textcoords="offset points", fontsize=FONT_SIZE, color=INK, **style)
