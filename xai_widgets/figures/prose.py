"""Figures that are made of words: a coloured text, and a table."""

import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from xai_widgets.figures.frame import (
    DOWN,
    FONT_SIZE,
    GRID,
    INK,
    MUTED,
    UP,
    Axes,
    Titles,
    elided,
    fit_height,
    level,
    room,
)

MOST_LINES = 24
_LINE_INCHES = 0.27
_TEXT_SIZE = 10.5


def coloured_text(ax: Axes, text: str, spans: Sequence[tuple[int, int]], values: Any) -> None:
    """Each word on its push's colour. A push down is underlined with dots, so that sign does not rest on colour."""
    largest = np.abs(values).max(initial=0) or 1
    line_width = room(ax)
    ends = [start for start, _ in spans[1:]] + [len(text)]
    x = 0.0
    line = 0
    for (start, end), following, value in zip(spans, ends, values, strict=True):
        word = elided(text[start:end], 30)
        between = text[end:following]
        width = _width(word)
        if x > 0 and x + width > line_width:
            x = 0
            line += 1
        if line == MOST_LINES:
            ax.text(0, line, "…", color=MUTED)
            break
        colour = DOWN if value < 0 else UP
        share = abs(value) / largest
        if share > 0.02:
            ax.barh(line, width, 0.72, left=x, color=colour, alpha=0.05 + 0.45 * share, lw=0)
            ax.hlines(line + 0.36, x, x + width, color=colour, lw=1.2, ls=":" if value < 0 else "-")
        ax.text(x + width / 2, line, word, ha="center", va="center", fontsize=_TEXT_SIZE, color=INK)
        x += width
        if marks := elided(between, 10):
            x += 3 * between[0].isspace()
            ax.text(x, line, marks, va="center", fontsize=_TEXT_SIZE, color=INK)
            x += _width(marks)
        x += 3 if between[-1:].isspace() else 0
    ax.set(xlim=(0, line_width), ylim=(line + 0.6, -0.6))
    ax.set_axis_off()
    fit_height(ax, _LINE_INCHES * (line + 1) - 0.4)


def _width(word: str) -> float:
    """In points. Letters that matplotlib's own font lacks are taken to be square."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    narrow = "".join(letter for letter in word if unicodedata.east_asian_width(letter) not in "WF")
    width, _, _ = text_to_path.get_text_width_height_descent(narrow, FontProperties(size=_TEXT_SIZE), False)
    return float(width + _TEXT_SIZE * (len(word) - len(narrow)) + 2)


def table(ax: Axes, rows: Sequence[Sequence[str]], widths: Sequence[float]) -> None:
    """The first row is the heading. `widths` are shares of the whole."""
    letters = room(ax) / 5
    shown = rows[: MOST_LINES + 1]
    starts = np.cumsum([0, *widths])
    for line, row in enumerate(shown):
        for start, width, cell in zip(starts, widths, row, strict=False):
            indent = len(cell) - len(cell.lstrip(" "))
            words = " " * indent + elided(cell, max(4, int(letters * width) - indent - 1))
            ax.text(start, line, words, va="center", fontsize=FONT_SIZE, color=INK if line else MUTED)
        ax.axhline(line + 0.5, color=GRID, lw=0.8)
    if len(rows) > len(shown):
        ax.text(
            0,
            len(shown),
            f"and {len(rows) - len(shown):,} more",
            va="center",
            fontsize=FONT_SIZE,
            color=MUTED,
        )
    ax.set(xlim=(0, 1), ylim=(min(len(rows), len(shown) + 1) - 0.4, -0.6))
    ax.set_axis_off()
    fit_height(ax, _LINE_INCHES * len(shown) - 0.3)


def tree(ax: Axes, nodes: Sequence[Any], quantity: str, units: str) -> None:
    """Nodes, parents first, each with its `depth`, `condition`, `rows` and `prediction`."""
    rows = [
        [
            "    " * node.depth + (node.condition or "all rows"),
            f"{node.rows:,.0f}",
            level(node.prediction, units),
        ]
        for node in nodes
    ]
    table(ax, [["rule", "rows", quantity], *rows], [0.62, 0.1, 0.28])


def notice(ax: Axes, title: str, message: str) -> Titles:
    """For where there is nothing to draw."""
    ax.set_axis_off()
    fit_height(ax, -0.3)
    return Titles(title, message)


def paragraphs(ax: Axes, texts: Sequence[str]) -> None:
    letters = int(room(ax) / 5)
    wrapped = "\n\n".join(textwrap.fill(elided(text, 400), letters) for text in texts[:MOST_LINES])
    ax.text(0, 1, wrapped, va="top", fontsize=FONT_SIZE, color=INK, linespacing=1.3, in_layout=False)
    ax.set_axis_off()
    fit_height(ax, 0.165 * wrapped.count("\n") - 0.3)
