"""LIME in two dimensions, where all of it can be seen."""

from collections.abc import Callable
from math import isfinite
from typing import Any

import ipywidgets
import numpy as np
import traitlets
from scipy.special import expit

from xai_widgets.methods.lime.local_fit import spread_points
from xai_widgets.runtime.arrays import Floats
from xai_widgets.widgets.core.figures import FigureView, move_mark, new_figure

_LOW = np.array([-3.0, -2.0])
_HIGH = np.array([3.0, 2.0])
_SAMPLES = 1_000
_NARROWEST = 0.15
_WIDEST = 4.0
_INK = "#1d2129"
_UP = "#cf2f4a"
_DOWN = "#2169c4"


def _wave(points: Floats) -> Floats:
    return np.asarray(expit(5 * (points[:, 1] - np.sin(1.8 * points[:, 0]))))


def _backdrop(model: Callable[[Floats], Floats], scales: dict[str, Any]) -> Any:
    """The model's probability everywhere, in pale colours."""
    import bqplot

    x = np.linspace(_LOW[0], _HIGH[0], 181)
    y = np.linspace(_LOW[1], _HIGH[1], 121)
    points = np.column_stack([coordinate.ravel() for coordinate in np.meshgrid(x, y)])
    surface = np.reshape(model(points), (len(y), len(x)))
    pale = bqplot.ColorScale(colors=["#c3d7f2", "#f7f5f2", "#f3c6cd"], min=0, max=1)
    return bqplot.HeatMap(x=x, y=y, color=surface, scales=scales | {"color": pale})


class LimeLab(FigureView):
    """A model of two inputs, LIME's samples, and the straight line that it fits near a point. Drag the point.

    Parameters
    ----------
    model : callable, optional
        Takes an array of points between (−3, −2) and (3, 2), and returns a probability for each. By default
        a model whose boundary is a wave.
    point : tuple of two floats, default=(0, 0.3)
        The point that is explained.
    kernel_width : float, default=0.4
        How far around the point samples count, from 0.15 to 4.
    title : str, optional
        A heading of your own.

    Attributes
    ----------
    samples : ndarray of shape (1000, 2)
        The points that the model was asked about.
    answers : ndarray of shape (1000,)
        Its probability for each.
    weights : ndarray of shape (1000,)
        How much each sample counts.
    slopes : ndarray of shape (2,)
        The local line's slope for each input.
    intercept : float
        The local line's value at (0, 0).
    fidelity : float
        The local line's weighted R² on the samples.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> lab = xw.LimeLab(lambda points: 0.5 + 0.1 * points[:, 0] - 0.05 * points[:, 1])
    >>> lab.slopes.round(2).tolist()
    [0.1, -0.05]
    """

    point: Any = traitlets.Tuple(help="The point that is explained.")
    kernel_width = traitlets.Float(
        0.4, min=_NARROWEST, max=_WIDEST, help="How far around the point samples count."
    )

    def __init__(
        self,
        model: Callable[[Floats], Floats] = _wave,
        point: tuple[float, float] = (0, 0.3),
        kernel_width: float = 0.4,
        *,
        title: str = "",
    ) -> None:
        import bqplot

        self.samples = _LOW + (_HIGH - _LOW) * spread_points(_SAMPLES, 2, 0)
        self.answers = np.asarray(model(self.samples.copy()), dtype=float)
        if self.answers.shape != (_SAMPLES,) or not ((self.answers >= 0) & (self.answers <= 1)).all():
            raise ValueError(
                "The model must return one probability per point, such as predict_proba(points)[:, 1]."
            )
        self.slopes = np.zeros(2)
        self.intercept = 0.0
        self.fidelity = 0.0
        scales = {
            "x": bqplot.LinearScale(min=_LOW[0], max=_HIGH[0], allow_padding=False),
            "y": bqplot.LinearScale(min=_LOW[1], max=_HIGH[1], allow_padding=False),
        }
        dot_scales = {
            "color": bqplot.ColorScale(colors=[_DOWN, "#8a919c", _UP], min=0, max=1),
            "size": bqplot.LinearScale(min=0, max=1),
        }
        self._dots = bqplot.Scatter(
            x=self.samples[:, 0],
            y=self.samples[:, 1],
            color=self.answers,
            default_size=70,
            opacities=[0.8],
            scales=scales | dot_scales,
        )
        self._ring = bqplot.Lines(scales=scales, colors=[_INK], stroke_width=1, line_style="dashed")
        self._line = bqplot.Lines(scales=scales, colors=[_INK], stroke_width=2.5)
        handle = {"scales": scales, "enable_move": True, "stroke": _INK, "stroke_width": 2}
        self._query = bqplot.Scatter(colors=["#ffb347"], default_size=240, **handle)
        self._edge = bqplot.Scatter(colors=["#ffffff"], marker="square", default_size=110, **handle)
        axis = {"grid_lines": "none", "tick_format": "d", "label_offset": "34px"}
        across = bqplot.Axis(scale=scales["x"], label="x₁", side="bottom", num_ticks=7, **axis)
        up = bqplot.Axis(scale=scales["y"], label="x₂", side="left", num_ticks=5, **axis)
        marks = [_backdrop(model, scales), self._dots, self._ring, self._line, self._edge, self._query]
        figure = new_figure(marks, across, up, left=48)
        figure.min_aspect_ratio = 1.5
        figure.max_aspect_ratio = 1.5
        figure.layout.max_width = "560px"
        figure.layout.height = "min(345px, 62vw)"
        figure.padding_y = 0
        slider = ipywidgets.FloatSlider(min=_NARROWEST, max=_WIDEST, step=0.05, description="Kernel width")
        super().__init__("lime-lab", figure, [slider], point=point, kernel_width=kernel_width, title=title)
        traitlets.link((self, "kernel_width"), (slider, "value"))
        self._query.on_drag(self._move_point)
        self._edge.on_drag(self._move_edge)
        for mark in (self._query, self._edge):
            mark.on_drag_end(self._drop)
        self._dragged: Any = None
        self.observe(self._refresh, ["point", "kernel_width"])
        self._refresh()

    @property
    def weights(self) -> Floats:
        """How much each sample counts."""
        return np.asarray(np.exp(-((self.samples - self.point) ** 2).sum(axis=1) / self.kernel_width**2))

    @traitlets.validate("point")
    def _check_point(self, proposal: Any) -> tuple[float, ...]:
        if len(proposal.value) != 2 or not all(map(isfinite, proposal.value)):
            raise ValueError(f"point is two numbers, such as (0, 0.3), not {proposal.value!r}.")
        return tuple(np.clip(proposal.value, _LOW, _HIGH).tolist())

    def _move_point(self, mark: Any, drag: dict[str, Any]) -> None:
        self._dragged = mark
        self.point = drag["point"]["x"], drag["point"]["y"]

    def _move_edge(self, mark: Any, drag: dict[str, Any]) -> None:
        self._dragged = mark
        distance = np.hypot(drag["point"]["x"] - self.point[0], drag["point"]["y"] - self.point[1])
        self.kernel_width = float(np.clip(distance, _NARROWEST, _WIDEST))

    def _drop(self, mark: Any, drag: dict[str, Any]) -> None:
        if mark is self._query:
            self._move_point(mark, drag)
        else:
            self._move_edge(mark, drag)
        self._dragged = None
        self._refresh()

    def _refresh(self, _: Any = None) -> None:
        weights = self.weights
        design = np.column_stack([np.ones(_SAMPLES), self.samples])
        roots = np.sqrt(weights)
        fit = np.linalg.lstsq(design * roots[:, None], self.answers * roots, rcond=None)[0]
        unexplained = np.average((design @ fit - self.answers) ** 2, weights=weights)
        spread = np.average((self.answers - np.average(self.answers, weights=weights)) ** 2, weights=weights)
        self.intercept = float(fit[0])
        self.slopes = fit[1:]
        self.fidelity = float(1 - unexplained / (spread or 1))
        self._show(weights)

    def _draw(self, weights: Floats) -> None:
        point = np.array(self.point)
        width = self.kernel_width
        slopes = self.slopes
        turn = np.linspace(0, 2 * np.pi, 72)
        # The square sits on the ring, on the side that is towards the middle of the figure.
        inwards = np.array([-1.0 if point[0] > 0 else 1.0, 0.0])
        edge = np.clip(point + width * inwards, _LOW, _HIGH)
        length = np.hypot(*slopes) or 1e-12
        nearest = point + slopes * (0.5 - self.intercept - slopes @ point) / length**2
        ends = nearest + np.outer([-9, 9], [slopes[1], -slopes[0]]) / length
        ring = point + width * np.column_stack([np.cos(turn), np.sin(turn)])
        for mark, places in (
            (self._ring, ring),
            (self._line, ends),
            (self._query, point[None]),
            (self._edge, edge[None]),
        ):
            if mark is not self._dragged:
                bounded = places.clip(-1e3, 1e3)
                move_mark(mark, bounded[:, 0].copy(), bounded[:, 1].copy())
        self._dots.size = weights.round(2).clip(0.015)
        per_unit = [f"{100 * slope:+z.0f}".replace("-", "−") for slope in slopes]
        effective_count = weights.sum() ** 2 / (weights**2).sum()
        sentence = (
            f"Here the line changes by {per_unit[0]} points per unit of x₁ and {per_unit[1]} per unit of x₂. "
            f"It reproduces {self.fidelity:.0%} of the model's variation nearby."
        )
        # A plane is furthest from its value in the middle at the figure's corners.
        if abs(self.intercept - 0.5) >= np.abs(slopes) @ _HIGH:
            nearby = np.average(self.answers, weights=weights)
            sentence += (
                f" No line is drawn: the model says about {nearby:.0%} all around here, so LIME's stand-in is nearly "
                "flat, and does not cross 50% in this picture."
            )
        self._write(
            title="LIME fits a straight line near one point",
            sentence=sentence,
            caption=f"Probability · {_SAMPLES:,} samples, which count as {effective_count:,.0f} · "
            "drag the orange point, and the square on the ring",
            help="The model says yes where the ground is red, and no where it is blue. Each dot is a sample, "
            f"drawn as large as it counts: a third as much at the dashed ring, {width:.2g} away. The solid line "
            "is where LIME's flat stand-in says 50%, and its slopes are the explanation.",
        )
