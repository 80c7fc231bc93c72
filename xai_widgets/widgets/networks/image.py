"""What in a picture moves the prediction."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast, get_args

import numpy as np
import traitlets

from xai_widgets.explainers.images import ImageExplainer
from xai_widgets.figures import curves, prose
from xai_widgets.figures.frame import Axes, Titles, level
from xai_widgets.methods.lime.local_fit import LEAST_SAMPLES, MOST_SAMPLES, Fitting
from xai_widgets.widgets.core.item_view import ITEM_TRAITS, ItemSettings, ItemView
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import internal, setting
from xai_widgets.widgets.core.spec import FilePlan, ViewSpec
from xai_widgets.widgets.lime.local_fit import LocalFit, local_fit, responses_without
from xai_widgets.widgets.messages.codec import Packed, pack, text, unpack
from xai_widgets.widgets.messages.fields import Inline
from xai_widgets.widgets.networks.heat_maps import HeatMaps, Method, Page, PictureGrid
from xai_widgets.widgets.output.scene import Scene

_SHOWN_SIDE = 512
_MOST_CLASSES = 10
_KERNEL_WIDTH = 0.25


@dataclass(frozen=True, kw_only=True, eq=False)
class ImageSettings(ItemSettings):
    hidden: Sequence[int] = setting((), traitlets.List(traitlets.Int()), recomputes=True)
    n_features: int = setting(10, traitlets.Int(min=1), recomputes=True)
    n_samples: int = setting(
        1_000, traitlets.Int(min=LEAST_SAMPLES, max=MOST_SAMPLES), recomputes=True, synced=False
    )
    segments: Any = setting(None, traitlets.Any(), recomputes=True, synced=False)
    method: Method | None = setting(None, traitlets.Enum(get_args(Method), "lime"), recomputes=True)
    pictures: int = setting(4, traitlets.Int(min=1, max=12), recomputes=True)
    classes: Any = setting(4, traitlets.Any(), recomputes=True, synced=False)
    rule: Any = setting("auto", traitlets.Any(), recomputes=True, synced=False)
    maps: HeatMaps | None = internal(None)
    """What is done already of this very page."""


@dataclass(frozen=True, kw_only=True, eq=False)
class RegionFit:
    """LIME for the focused picture: each pixel's region, and the regions that have a weight."""

    fit: Inline[LocalFit]
    index: int
    colours: Packed
    segments: Packed
    regions: list[int]
    edited: list[float] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class ImageMessage:
    """The focused picture's regions, and for a network a page of heat maps."""

    regions: Inline[RegionFit | None] = None
    grid: PictureGrid | None = None
    outputs: list[str]


def image_stages(
    explainer: ImageExplainer, settings: ImageSettings, progress: Progress
) -> Iterator[ImageMessage]:
    outputs = [text(label) for label in explainer.outputs.labels]
    if not _is_network(explainer):
        yield ImageMessage(regions=_region_fit(explainer, settings, settings.output), outputs=outputs)
        return
    maps = settings.maps or HeatMaps(explainer, _page(explainer, settings))
    regions = None
    for has_more in maps.fill(settings.method or "shap", settings.index):
        focused = maps.rows[settings.index]
        if settings.method == "lime" and regions is None and "lime" in focused.maps:
            regions = _region_fit(explainer, settings, explainer.outputs.labels[focused.judged])
        progress.has_more = has_more
        yield ImageMessage(regions=regions, grid=maps.grid(), outputs=outputs)


def _is_network(explainer: ImageExplainer) -> bool:
    return hasattr(explainer, "deletion")  # its class cannot be imported without torch


def _page(explainer: ImageExplainer, settings: ImageSettings) -> Page:
    first = settings.index - settings.index % settings.pictures
    return Page(
        pictures=range(first, min(first + settings.pictures, len(explainer))),
        classes=settings.classes,
        output=settings.output,
        rule=settings.rule,
        segments=settings.segments,
        n_samples=settings.n_samples,
        model=explainer.stamp,
    )


def _region_fit(explainer: ImageExplainer, settings: ImageSettings, output: Hashable) -> RegionFit:
    regions = explainer._regions(settings.index, settings.segments)
    result = explainer._lime_of(
        regions, output, settings.n_samples, _KERNEL_WIDTH, Fitting(settings.n_features)
    )
    colours, step = regions.picture.colours(_SHOWN_SIDE)
    return RegionFit(
        fit=local_fit(result, [f"region #{region}" for region in result.weights.index]),
        index=settings.index,
        colours=pack(colours, "uint8"),
        segments=pack(regions.segments[::step, ::step], "uint16"),
        regions=np.asarray(result.weights.index).tolist(),
        edited=responses_without(explainer, regions, settings.hidden),
    )


def _prepare(explainer: ImageExplainer, settings: ImageSettings) -> ImageSettings:
    if settings.method is not None:
        return settings
    return replace(settings, method=cast(Method, explainer._opens_with))


def _file_plan(explainer: ImageExplainer, settings: ImageSettings) -> FilePlan[ImageSettings]:
    """The last message has every method's maps."""
    return FilePlan(settings, adjustable="method")


def _picture(ax: Axes, scene: Scene) -> Titles:
    message = scene.message
    if message.grid is None:
        regions = message.regions
        weights = np.zeros(unpack(regions.segments).max() + 1)
        weights[regions.regions] = [weight.value for weight in regions.fit.weights]
        fit = regions.fit
        curves.picture(
            ax, weights[unpack(regions.segments)], unpack(regions.colours), quantity="the region's weight"
        )
        return Titles(f"The {fit.name} is {level(fit.prediction, fit.units)}", fit.caption)
    row = next(row for row in message.grid.rows if row.index == scene.settings.index)
    method = scene.settings.method
    if method not in row.maps:
        return prose.notice(
            ax, f"Picture {row.index}", message.grid.refusals.get(method, "Not computed yet.")
        )
    maps = row.maps[method]
    heat = unpack(maps.heat)[row.classes.index(row.judged)]
    curves.picture(ax, heat, unpack(row.colours), quantity=maps.units)
    return Titles(f"For and against {message.outputs[row.judged]}, by {maps.name}", maps.caption)


IMAGE = ViewSpec(
    module="image",
    settings=ImageSettings,
    picture=_picture,
    message=ImageMessage,
    stages=image_stages,
    prepare=_prepare,
    file_plan=_file_plan,
    other_traits=ITEM_TRAITS,
)


class ImagePlot(ItemView[ImageExplainer, ImageSettings], spec=IMAGE):
    """Which parts of a picture move the prediction. A network gets a heat map per picture, class and method.

    Parameters
    ----------
    explainer : ImageExplainer
        Made by `explain_images`.
    index : int, default=0
        The position of the focused picture. Moving on clears `hidden`.
    hidden : list of int, default=()
        The regions that are hidden.
    n_features : int, default=10
        How many regions get a weight from LIME.
    n_samples : int, default=1000
        How many variants of the picture LIME asks the model about, from 100 to 1,000,000.
    segments : int or array of shape (height, width), optional
        About how many regions to cut, or a label per pixel. By default about 50 regions.
    method : {"shap", "lrp", "lime"}, optional
        Deep SHAP, LRP or LIME. By default "shap" for a network; any other model has only "lime".
    pictures : int, default=4
        For a network: how many pictures share a page, from 1 to 12.
    classes : int or list of class labels, default=4
        For a network: how many of the likeliest classes get a map, or which. Ten at most.
    rule : str, rule or list of rules, default="auto"
        For a network: LRP's rule, as in ``explainer.lrp``.
    output : class label, optional
        The class to explain, which a network's deletion curves follow. By default the second of two, or else
        the likeliest.
    title : str, optional
        A heading of your own.

    Examples
    --------
    >>> import numpy as np
    >>> import xai_widgets as xw
    >>> picture = np.arange(16.0).reshape(4, 4)
    >>> ex = xw.explain_images(lambda batch: batch.mean(axis=(1, 2)), picture)
    >>> xw.ImagePlot(ex, segments=picture // 4, hidden=[3], n_samples=100).wait().method
    'lime'
    """

    _explainer_type = ImageExplainer
    _explainer_call = "explain_images(model, images)"
    _maps: HeatMaps | None = None

    def _resolve(self, settings: ImageSettings) -> tuple[ImageExplainer, ImageSettings]:
        explainer, settings = super()._resolve(settings)
        if not _is_network(explainer):
            return explainer, settings
        page = _page(explainer, settings)
        maps = self._maps
        if maps is None or not maps.page.is_same(page):
            maps = HeatMaps(explainer, page)
        self._maps = maps
        return explainer, replace(settings, maps=maps)

    def _clear_edits(self) -> None:
        self.hidden: list[int] = []

    @traitlets.validate("method")
    def _check_method(self, proposal: Any) -> str:
        if proposal.value != "lime" and not _is_network(self.explainer):
            self.explainer.shap()  # raises, and says what it needs
        return str(proposal.value)

    @traitlets.validate("classes")
    def _check_classes(self, proposal: Any) -> int | list[Hashable]:
        classes: int | list[Hashable] = proposal.value
        if not isinstance(classes, int):
            outputs = self.explainer.outputs
            classes = [outputs.labels[outputs.position(name)] for name in classes]
        count = classes if isinstance(classes, int) else len(classes)
        if not 1 <= count <= _MOST_CLASSES:
            raise ValueError(
                f"classes is a number from 1 to {_MOST_CLASSES}, or a list of that many classes."
            )
        return classes
