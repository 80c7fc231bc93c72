"""Copies a bqplot figure, as far as our views use its marks."""

from typing import Any

import numpy as np

from xai_widgets.figures.frame import Axes, amount_axis, colour_map, fit_height

_POINTS_PER_PIXEL = 0.75
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


def copy_figure(ax: Axes, figure: Any) -> None:
    for mark in figure.marks:
        if np.size(mark.x):
            _COPIERS[type(mark).__name__](ax, mark)
    across, up = figure.axes
    amount_axis(ax.xaxis, across.label)
    amount_axis(ax.yaxis, up.label)
    ax.yaxis.set_visible(up.visible)
    ax.set_xlim(across.scale.min, across.scale.max)
    ax.set_ylim(up.scale.min, up.scale.max)
    ax.yaxis.set_inverted(up.scale.reverse)
    fit_height(ax, 3.6)


def _lines(ax: Axes, mark: Any) -> None:
    for x, y in zip(np.atleast_2d(mark.x), np.atleast_2d(mark.y), strict=True):
        if mark.fill == "inside":
            ax.fill(x, y, color=mark.colors[0], alpha=[*mark.fill_opacities, 1][0], lw=0)
        else:
            style = {
                "ls": "--" if mark.line_style == "dashed" else "-",
                "marker": "o" if mark.marker else None,
            }
            ax.plot(x, y, color=mark.colors[0], lw=_POINTS_PER_PIXEL * mark.stroke_width, ms=4, **style)


def _labels(ax: Axes, mark: Any) -> None:
    for x, y, words in zip(mark.x, mark.y, mark.text, strict=True):
        ax.annotate(
            words,
            (x, y),
            xytext=(_POINTS_PER_PIXEL * mark.x_offset, -_POINTS_PER_PIXEL * mark.y_offset),
            textcoords="offset points",
            ha=_ALIGNMENTS[mark.align],
            va="center",
            color=mark.colors[0],
            fontsize=_POINTS_PER_PIXEL * mark.default_size,
            annotation_clip=False,
        )


def _dots(ax: Axes, mark: Any) -> None:
    sizes = 0.5 * mark.default_size * (1 if mark.size is None else mark.size)
    if mark.color is None:
        ax.scatter(mark.x, mark.y, sizes, color=mark.colors[0], edgecolors=mark.stroke, zorder=3)
    else:
        ax.scatter(mark.x, mark.y, sizes, mark.color, lw=0, **_colouring(mark))


def _heat_map(ax: Axes, mark: Any) -> None:
    ax.pcolormesh(mark.x, mark.y, mark.color, **_colouring(mark))


def _colouring(mark: Any) -> dict[str, Any]:
    scale = mark.scales["color"]
    return {"cmap": colour_map(scale.colors), "vmin": scale.min, "vmax": scale.max}


_COPIERS = {"Lines": _lines, "Label": _labels, "Scatter": _dots, "HeatMap": _heat_map}
