"""What all figures share: colours, numbers in words, a title and a caption."""

import textwrap
from collections.abc import Callable, Iterable
from functools import cache
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

from xai_widgets.runtime.locks import ProcessLock

Axes = Any

# As in the light theme of js/src/core/theme.ts.
INK = "#1d2129"
MUTED = "#626a76"
GRID = "#eaecf0"
UP = "#cf2f4a"
DOWN = "#2169c4"
NEUTRAL = "#f5f3f0"
MARKS = "#0f6f7c"
REST = "#a9afb9"
RAMP = ("#e8b931", "#7cb955", "#1fa088", "#2a6f9b", "#46327e")
CATEGORIES = ("#0f8b8d", "#d45fa6", "#8db32c", "#4b93d9", "#6b4a3a", "#1f5c3a", "#27408b")

FONT_SIZE = 9
_SIZE = (7.2, 4.2)
_OWN_FIGURE = "xai-widgets"
_LONGEST_LABEL = 40
_PICTURE_DPI = 150
_CJK_FONTS = (
    "Noto Sans CJK", "Source Han Sans", "PingFang", "Hiragino Sans", "Microsoft YaHei", "Yu Gothic",
    "Malgun Gothic", "Arial Unicode MS", "WenQuanYi", "Droid Sans Fallback",
)  # fmt: skip
_drawing = ProcessLock()


class Titles(NamedTuple):
    """What stands above and below a figure."""

    title: str
    caption: str


def new_axes() -> Axes:
    """In a figure that pyplot knows, so that a notebook shows it."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=_SIZE, layout="constrained", gid=_OWN_FIGURE).subplots()


def as_png(draw: Callable[[Axes], Titles]) -> bytes:
    """Draws without pyplot, which belongs to the user and to the main thread."""
    with _drawing():
        from matplotlib.figure import Figure

        figure = Figure(figsize=_SIZE, layout="constrained", gid=_OWN_FIGURE, facecolor="white")
        ax = figure.subplots()
        finish(ax, draw(ax))
        picture = BytesIO()
        figure.savefig(
            picture, format="png", dpi=_PICTURE_DPI, facecolor="white", metadata={"Software": None}
        )
    return picture.getvalue()


def room(ax: Axes) -> float:
    """The width that words may take, in points."""
    is_own = ax.figure.get_gid() == _OWN_FIGURE
    return float(72 * (_SIZE[0] - 0.3 if is_own else ax.bbox.width / ax.figure.dpi))


def fit_height(ax: Axes, inches: float) -> None:
    """Gives the marks this height, unless the figure is the user's."""
    if ax.figure.get_gid() == _OWN_FIGURE:
        ax.figure.set_figheight(inches + 1.6)


def finish(ax: Axes, words: Titles) -> None:
    from matplotlib import rcParams
    from matplotlib.text import Text

    points = room(ax)
    title = textwrap.fill(words.title, max(20, int(points / 9)), max_lines=3, placeholder=" …")
    ax.set_title(title, loc="left", fontsize=11, fontweight="bold", color=INK, pad=10)
    ax.annotate(
        textwrap.fill(words.caption, max(20, int(points / 4.4)), max_lines=5, placeholder=" …"),
        xy=(0, 0),
        xycoords=lambda renderer: _with_labels(ax, renderer),
        xytext=(0, -6),
        textcoords="offset points",
        va="top",
        fontsize=7.5,
        color=MUTED,
        annotation_clip=False,
    )
    if ax.figure.get_gid() == _OWN_FIGURE:
        ax.figure.get_layout_engine().set(w_pad=0.12, h_pad=0.12)
    ax.set_facecolor("white")
    ax.set_axisbelow(True)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(REST)
    ax.tick_params(length=0, labelsize=FONT_SIZE, colors=INK)
    for label in (ax.xaxis.label, ax.yaxis.label):
        label.set(fontsize=FONT_SIZE, color=MUTED)
    # Two dollar signs in a column's name are no formula.
    for text in ax.findobj(Text):
        text.set(parse_math=False, usetex=False, fontfamily=[*rcParams["font.family"], *_cjk_fonts()])


def _with_labels(ax: Axes, renderer: Any) -> Any:
    """The box around the axes and their ticks and labels."""
    boxes = [axis.get_tightbbox(renderer) for axis in (ax.xaxis, ax.yaxis) if ax.axison]
    return ax.bbox.union([ax.bbox, *(box for box in boxes if box is not None)])


@cache
def _cjk_fonts() -> list[str]:
    """matplotlib falls back only to fonts that it is told of."""
    from matplotlib.font_manager import fontManager

    installed = sorted({font.name for font in fontManager.ttflist})
    found = (next((name for name in installed if name.startswith(stem)), None) for stem in _CJK_FONTS)
    return [name for name in found if name is not None]


def colour_map(colours: Iterable[str]) -> Any:
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("", list(colours)).with_extremes(bad=REST)


def colour_key(ax: Axes, marks: Any, label: str, units: str = "") -> Any:
    """A thin colour bar beside the axes."""
    key = ax.figure.colorbar(marks, cax=ax.inset_axes((1.02, 0.1, 0.018, 0.8)))
    key.outline.set_visible(False)
    key.set_label(elided(label, 60), fontsize=FONT_SIZE, color=MUTED)
    key.ax.tick_params(length=0, labelsize=FONT_SIZE)
    key.ax.yaxis.set_major_formatter(lambda value, _: tick(value, units))
    return key


def amount_axis(axis: Any, label: str, units: str = "", *, is_change: bool = False) -> None:
    """Round ticks with a light grid. A change in probability is in points, and a level in per cent."""
    axis.set_label_text(elided(label, 80))
    axis.get_major_locator().set_params(nbins=7, steps=[1, 2, 5, 10])
    axis.set_major_formatter(lambda value, _: tick(value, units, is_change))
    axis.grid(color=GRID)


def tick(value: float, units: str = "", is_change: bool = False) -> str:
    if units == "probability":
        return _with_minus(f"{100 * value:z.8g}") + (" pts" if is_change else "%")
    return _with_minus(f"{value:z,.10g}" if abs(value) >= 1e4 else f"{value:z.10g}")


def level(value: float, units: str = "") -> str:
    """At the precision that a person would say."""
    if np.isnan(value):
        return "undefined"
    if units != "probability":
        return _with_minus(f"{value:z,.0f}" if 100 <= abs(value) < 1e15 else f"{value:z.3g}")
    from_end = min(abs(value), abs(1 - value))
    if 1e-9 < from_end < 0.0005:
        return "<0.1%" if value < 0.5 else ">99.9%"
    return _with_minus(f"{value:z.1%}" if from_end < 0.0995 else f"{value:z.0%}").replace(".0%", "%")


def change(value: float, units: str = "") -> str:
    size = abs(value) * (100 if units == "probability" else 1)
    digits = f"{size:.2g}" if size < 1 else level(size)
    sign = "" if value == 0 else "−" if value < 0 else "+"
    return sign + digits + (" pts" if units == "probability" else "")


def _with_minus(number: str) -> str:
    return number.replace("-", "−")


def elided(label: Any, most: int = _LONGEST_LABEL) -> str:
    words = " ".join(str(label).encode(errors="replace").decode().split())
    return words if len(words) <= most else words[: most - 1] + "…"


def sign_colours(values: Any) -> list[str]:
    return [DOWN if value < 0 else UP for value in values]
