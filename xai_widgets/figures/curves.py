"""Figures with a column along an axis: curves, dots and heat maps."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.figures.frame import (
    CATEGORIES,
    DOWN,
    FONT_SIZE,
    INK,
    MARKS,
    NEUTRAL,
    RAMP,
    REST,
    UP,
    Axes,
    amount_axis,
    colour_key,
    colour_map,
    elided,
    level,
)
from xai_widgets.runtime.arrays import Array, Floats

MOST_CURVES = 300
_MOST_TICKS = 24
_MOST_WRITTEN_CELLS = 100


class Along(NamedTuple):
    """A column's name, and its values along an axis. `word` gives a value as readers see it."""

    name: Any
    values: Any
    word: Callable[[Any], str] = str
    is_category: bool = False


def effect(
    ax: Axes,
    along: Along,
    means: Mapping[str, Any],
    *,
    quantity: str,
    units: str,
    curves: Floats | None = None,
    band: tuple[Any, Any] | None = None,
) -> None:
    """A line for each of the `means`, over the rows' own `curves` or a band."""
    places, is_joined = _place(ax, along)
    if curves is not None:
        faint = {"color": REST, "lw": 0.5, "alpha": min(0.8, 6 / np.sqrt(len(curves[:MOST_CURVES])))}
        ax.plot(places, np.where(is_joined, curves[:MOST_CURVES], np.nan).T, **faint)
    if band is not None:
        low, high = np.asarray(band, float)
        ax.fill_between(
            places, low, high, where=is_joined & (not along.is_category), color=MARKS, alpha=0.18, lw=0
        )
        is_dot = ~is_joined | along.is_category
        ax.vlines(places[is_dot], low[is_dot], high[is_dot], color=MARKS, lw=1)
    colours = [MARKS] if len(means) == 1 else CATEGORIES
    for (name, mean), colour in zip(means.items(), colours, strict=False):
        mean = np.asarray(mean, float)
        is_dot = ~is_joined | along.is_category | (len(places) == 1)
        ax.plot(places[~is_dot], mean[~is_dot], color=colour, lw=2, label=f" {elided(name)}")
        ax.plot(places[is_dot], mean[is_dot], "o", color=colour, ms=6)
    if len(means) > 1:
        ax.legend(frameon=False, fontsize=FONT_SIZE)
    amount_axis(ax.yaxis, quantity, units)


def dots(ax: Axes, along: Along, values: Any, *, quantity: str, units: str) -> None:
    """A dot for each row, whose value is a change."""
    places, is_joined = _place(ax, along)
    if along.is_category:
        places = places + np.random.default_rng(0).uniform(-0.25, 0.25, len(places))
    opacity = float(np.clip(20 / np.sqrt(len(places)), 0.15, 0.9))
    colours = np.where(is_joined, MARKS, REST)
    ax.scatter(places, values, s=9, c=colours, lw=0, alpha=opacity, rasterized=len(places) > 500)
    ax.axhline(0, color=REST, lw=0.8)
    amount_axis(ax.yaxis, quantity, units, is_change=True)


def against_chance(ax: Axes, x: Any, y: Any, labels: tuple[str, str], chance: tuple[float, float]) -> None:
    """A curve of two shares. `chance` has the ends of the dashed line."""
    ax.plot([0, 1], chance, color=REST, lw=1, ls="--")
    ax.plot(x, y, color=MARKS, lw=2, marker="o" if len(x) <= 12 else None, ms=4)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    amount_axis(ax.xaxis, labels[0], "probability")
    amount_axis(ax.yaxis, labels[1], "probability")


def histogram(ax: Axes, values: Any, quantity: str) -> None:
    ax.hist(values, bins=min(40, 5 + len(values) // 10), color=MARKS, edgecolor="white", lw=0.5)
    ax.axvline(0, color=INK, lw=0.8)
    amount_axis(ax.xaxis, quantity)
    amount_axis(ax.yaxis, "rows")


def heat_map(
    ax: Axes, across: Along, down: Along, values: Any, *, quantity: str, units: str, are_sizes: bool = False
) -> None:
    """`values` are down × across, in cells of equal size. Levels rise up the page, and sizes are read like a table."""
    values = np.asarray(values, float)
    cells = ax.imshow(
        values,
        cmap=colour_map([NEUTRAL, MARKS] if are_sizes else RAMP).with_extremes(bad="white"),
        aspect="auto",
        origin="upper" if are_sizes else "lower",
        vmin=0 if are_sizes else None,
        interpolation="nearest",
    )
    for axis, along in ((ax.xaxis, across), (ax.yaxis, down)):
        axis.set_label_text(elided(along.name))
        _name_ticks(
            axis, [along.word(value) for value in along.values], _MOST_TICKS if along.is_category else 8
        )
    ax.grid(False)
    colour_key(ax, cells, quantity, units)
    if are_sizes and values.size <= _MOST_WRITTEN_CELLS:
        for (row, column), value in np.ndenumerate(values):
            if not np.isnan(value):
                colour = "white" if cells.norm(value) > 0.6 else INK
                words = level(float(f"{value:.2g}") if value < 1 else value, units)
                ax.text(column, row, words, ha="center", va="center", fontsize=7.5, color=colour)


def picture(ax: Axes, heat: Floats, colours: Array | None, *, quantity: str) -> None:
    """A heat map over a picture in pale grey."""
    extent = (0, heat.shape[1], heat.shape[0], 0)
    if colours is not None:
        ax.imshow(colours.mean(axis=2), cmap="gray", vmin=-200, vmax=255, extent=extent)
    # A few extreme pixels would leave all others pale.
    limit = np.quantile(np.abs(heat), 0.995) or np.abs(heat).max() or 1
    marks = ax.imshow(
        heat,
        cmap=colour_map([DOWN, NEUTRAL, UP]),
        vmin=-limit,
        vmax=limit,
        alpha=None if colours is None else 0.9 * np.sqrt(np.clip(np.abs(heat) / limit, 0, 1)),
        extent=extent,
    )
    ax.set_axis_off()
    colour_key(ax, marks, quantity)


def _place(ax: Axes, along: Along) -> tuple[Array, Array]:
    """Each value's place on the horizontal axis, and whether it is present. Missing goes at the right."""
    values = pd.Series(along.values).infer_objects().reset_index(drop=True)
    is_present = values.notna().to_numpy()
    ax.set_xlabel(elided(along.name, 80))
    if along.is_category:
        codes, words = pd.factorize(pd.Series([along.word(value) for value in values], dtype=object))
        _name_ticks(ax.xaxis, list(words), _MOST_TICKS)
        ax.set_xlim(-0.6, len(words) - 0.4)
        return codes.astype(float), np.ones(len(codes), bool)
    kind = pd.api.types.infer_dtype(values, skipna=True)
    if kind.startswith("date"):
        from matplotlib import dates

        places = dates.date2num(pd.DatetimeIndex(values).tz_localize(None).to_numpy())
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    elif kind.startswith("timedelta"):
        places = pd.TimedeltaIndex(values).total_seconds().to_numpy()
        amount_axis(ax.xaxis, f"{along.name}, in seconds")
    else:
        places = values.to_numpy(float, na_value=np.nan)
        amount_axis(ax.xaxis, str(along.name))
    ax.xaxis.grid(False)
    if is_present.all():
        return places, is_present
    finite = places[np.isfinite(places)]
    low = finite.min() if len(finite) else 0
    high = finite.max() if len(finite) else 0
    beyond = high + 0.12 * ((high - low) or 1)
    ax.set_xlim(low - (beyond - high) / 3, beyond + (beyond - high) / 2)
    ticks = [tick for tick in ax.get_xticks() if low <= tick <= high]
    words = ax.xaxis.get_major_formatter().format_ticks(ticks)
    ax.set_xticks([*ticks, beyond], [*words, "missing"])
    return np.where(is_present, places, beyond), is_present


def _name_ticks(axis: Any, words: Sequence[str], most: int) -> None:
    step = -(-len(words) // most)
    shown = [elided(word, 22) for word in words[::step]]
    is_crowded = axis.axis_name == "x" and len(shown) * max(map(len, shown)) > 70
    slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axis.set_ticks(range(0, len(words), step), shown, **slant)
