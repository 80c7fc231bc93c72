"""A page of pictures with their heat maps and deletion curves, filled in method by method."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any, Literal, get_args

import numpy as np

from xai_widgets.errors import ModelError
from xai_widgets.explainers.images import Picture
from xai_widgets.runtime.arrays import Floats
from xai_widgets.widgets.messages.codec import Packed, pack, text

_PICTURE_SIDE = 256
_HEAT_SIDE = 64
_NAMES = {"deep_shap": "Deep SHAP", "expected_gradients": "expected gradients"}

Method = Literal["shap", "lrp", "lime"]


@dataclass(frozen=True, kw_only=True, eq=False)
class LayerTotals:
    """LRP's relevance at each layer, and what the biases and the stabilisers absorbed."""

    names: list[str]
    totals: list[float]
    biases: float
    stabilisers: float


@dataclass(frozen=True, kw_only=True, eq=False)
class MethodMaps:
    """One method's maps of a picture, as classes × height × width, in squares of `step` pixels."""

    name: str
    """Of the method that ran, which may stand in for the one that was asked for."""
    heat: Packed
    step: int
    deletion: list[float]
    units: str
    caption: str
    layers: LayerTotals | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class PictureRow:
    """A picture with its maps. `judged` is the class that its deletion curves follow, which are empty at first."""

    index: int
    colours: Packed
    classes: list[int]
    responses: list[float]
    likeliest: int
    judged: int
    random: list[float]
    maps: dict[Method, MethodMaps]


@dataclass(frozen=True, kw_only=True, eq=False)
class PictureGrid:
    """A page of pictures. `deleted` are the shares of a picture that the deletion curves hide."""

    rows: list[PictureRow]
    refusals: dict[Method, str]
    deleted: list[float]
    units: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Page:
    """All that a page's maps depend on."""

    pictures: range
    classes: int | list[Hashable]
    output: Hashable
    rule: Any
    segments: Any
    n_samples: int
    model: object

    def is_same(self, other: "Page") -> bool:
        # A rule or an array of segments cannot be compared by value.
        return (
            self.pictures == other.pictures
            and self.classes == other.classes
            and self.output == other.output
            and self.n_samples == other.n_samples
            and self.model == other.model
            and self.rule is other.rule
            and self.segments is other.segments
        )


class HeatMaps:
    """The progress on one page, which goes on while the reader changes the method or the focused picture."""

    def __init__(self, explainer: Any, page: Page) -> None:
        self.page = page
        self.rows: dict[int, PictureRow] = {}
        self._explainer = explainer
        self._refusals: dict[Method, str] = {}
        self._judged_heat: dict[tuple[int, Method], Floats] = {}

    def fill(self, first: Method, focus: int) -> Iterator[bool]:
        """Yields after each step whether another may follow. The maps on show come before any curve."""
        for i in self.page.pictures:
            if i not in self.rows:
                self.rows[i] = self._row(i)
        pictures = sorted(self.page.pictures, key=lambda i: i != focus)
        steps = [
            *(partial(self._add_maps, i, first) for i in pictures),
            *(partial(self._add_random_curve, i) for i in pictures),
        ]
        for method in [first, *(method for method in get_args(Method) if method != first)]:
            steps += [partial(add, i, method) for i in pictures for add in (self._add_maps, self._add_curve)]
        yield True
        for step in steps:
            if step():
                yield True
        yield False

    # Each step returns whether it had anything to do.

    def _add_maps(self, i: int, method: Method) -> bool:
        if method in self._refusals or method in self.rows[i].maps:
            return False
        try:
            self.rows[i].maps[method] = self._maps(i, method)
        except ModelError:
            raise
        except ValueError as refusal:  # one method's refusal leaves the others on show
            self._refusals[method] = str(refusal)
        return True

    def _add_curve(self, i: int, method: Method) -> bool:
        row = self.rows[i]
        if method not in row.maps or row.maps[method].deletion:
            return False
        curve = self._explainer._deletion_curve(i, self._judged_heat[i, method], row.judged)
        row.maps[method] = replace(row.maps[method], deletion=curve.tolist())
        return True

    def _add_random_curve(self, i: int) -> bool:
        row = self.rows[i]
        if row.random:
            return False
        self.rows[i] = replace(row, random=self._explainer._deletion_curve(i, None, row.judged).tolist())
        return True

    def grid(self) -> PictureGrid:
        return PictureGrid(
            rows=[replace(self.rows[i], maps=dict(self.rows[i].maps)) for i in self.page.pictures],
            refusals=dict(self._refusals),
            deleted=self._explainer.deleted.tolist(),
            units=self._explainer.outputs.response_units,
        )

    def _row(self, i: int) -> PictureRow:
        explainer = self._explainer
        responses = explainer._responses(i)
        if isinstance(self.page.classes, int):
            classes = np.argsort(-responses, kind="stable")[: self.page.classes].tolist()
        else:
            classes = [explainer.outputs.position(name) for name in self.page.classes]
        if self.page.output is None:
            judged = max(classes, key=lambda position: responses[position])
        else:
            judged = explainer.outputs.position(self.page.output)
        if judged not in classes:
            classes[-1] = judged
        colours, _ = Picture(explainer._item(i)).colours(_PICTURE_SIDE)
        return PictureRow(
            index=i,
            colours=pack(colours, "uint8"),
            classes=classes,
            responses=responses[classes].tolist(),
            likeliest=int(responses.argmax()),
            judged=judged,
            random=[],
            maps={},
        )

    def _maps(self, i: int, method: Method) -> MethodMaps:
        explainer = self._explainer
        page = self.page
        row = self.rows[i]
        labels = [explainer.outputs.labels[position] for position in row.classes]
        judged = row.classes.index(row.judged)
        heat, results = explainer._maps(
            i, method, labels, rule=page.rule, segments=page.segments, n_samples=page.n_samples
        )
        result = (
            results[0] if method == "shap" else results[judged]
        )  # Deep SHAP has one result for all classes
        self._judged_heat[i, method] = heat[judged]
        step = ceil(max(heat.shape[1:]) / _HEAT_SIDE)
        return MethodMaps(
            name=_NAMES.get(result.method, method.upper()),
            heat=pack(heat[:, ::step, ::step] if method == "lime" else _pooled(heat, step), "float32"),
            step=step,
            deletion=[],
            units=result.units,
            caption=text(result.caption.partition(" · ")[2]),
            layers=_layer_totals(result) if method == "lrp" else None,
        )


def _layer_totals(relevance: Any) -> LayerTotals:
    return LayerTotals(
        names=[text(name) for name in relevance.layers.index],
        totals=relevance.layers.tolist(),
        biases=relevance.absorbed["biases"],
        stabilisers=relevance.absorbed["stabilisers"],
    )


def _pooled(heat: Floats, step: int) -> Floats:
    """Sums over squares of that side."""
    for axis in (1, 2):
        heat = np.add.reduceat(heat, np.arange(0, heat.shape[axis], step), axis)
    return heat
