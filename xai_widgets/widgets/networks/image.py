"""What in a picture moves the prediction."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import traitlets

from xai_widgets.explainers.images import METHODS, ImageExplainer, Regions
from xai_widgets.methods.lime.local_fit import LEAST_SAMPLES, MOST_SAMPLES, Fitting
from xai_widgets.widgets.core.view import choice
from xai_widgets.widgets.core.worker import Job
from xai_widgets.widgets.lime.local_fit import pack_lime
from xai_widgets.widgets.lime.text import PartsView
from xai_widgets.widgets.messages.codec import Payload, pack
from xai_widgets.widgets.networks.heat_maps import HeatMaps

_SHOWN_SIDE = 512
_MOST_CLASSES = 10


class ImagePlot(PartsView):
    """Which parts of a picture move the prediction. A network gets a heat map per picture, class and method."""

    _module = "image"
    _explains = ImageExplainer
    _made_by = "explain_images(model, images)"
    _taken_out = "hidden"
    _inputs = ("n_features", "n_samples", "segments", "method", "pictures", "classes", "rule")
    _computed_ahead = ("method",)

    hidden: Any = traitlets.List(traitlets.Int(), help="The regions that are hidden.").tag(sync=True)
    segments = traitlets.Any(None, help="About how many regions to cut, or a label per pixel.")
    n_samples = traitlets.Int(
        1_000, min=LEAST_SAMPLES, max=MOST_SAMPLES, help="Variants to ask the model about."
    )
    method = choice(*METHODS, help="For a network: Deep SHAP, LRP or LIME.")
    pictures = traitlets.Int(4, min=1, max=12, help="For a network: how many pictures are on show.").tag(
        sync=True
    )
    classes: Any = traitlets.Any(
        4, help="For a network: how many of the likeliest classes get a map, or their list."
    )
    rule = traitlets.Any("auto", help="For a network: LRP's rule.")

    def __init__(self, explainer: Any, index: int = 0, **traits: Any) -> None:
        self._maps: HeatMaps | None = None
        self._is_network = hasattr(explainer, "maps")
        super().__init__(explainer, index, **({} if self._is_network else {"method": "lime"}) | traits)

    @traitlets.validate("method")
    def _check_method(self, proposal: Any) -> str:
        if proposal.value != "lime" and not self._is_network:
            self.explainer.shap()  # says what it needs
        return str(proposal.value)

    @traitlets.validate("classes")
    def _check_classes(self, proposal: Any) -> int | list[Hashable]:
        is_count = isinstance(proposal.value, int)
        outputs = self.explainer.outputs
        classes = [] if is_count else [outputs.labels[outputs.position(name)] for name in proposal.value]
        if not 1 <= (proposal.value if is_count else len(classes)) <= _MOST_CLASSES:
            raise ValueError(
                f"classes is a number from 1 to {_MOST_CLASSES}, or a list of that many classes."
            )
        return int(proposal.value) if is_count else classes

    def _work(self) -> Job:
        explainer = self.explainer
        index = self.index
        segments = self.segments
        hidden = list(self.hidden)
        output = self.output
        n_samples = self.n_samples
        fitting = Fitting(self.n_features)
        method = self.method

        def by_regions(output: Hashable) -> Payload:
            regions: Regions = explainer.regions(index, segments)
            result = explainer.lime_of(regions, output, n_samples, 0.25, fitting)
            colours, step = regions.picture.colours(_SHOWN_SIDE)
            data = {
                "colours": pack(colours, "uint8"),
                "segments": pack(regions.segments[::step, ::step], "uint16"),
                "regions": np.asarray(result.weights.index).tolist(),
                "index": index,
            }
            names = (f"region #{region}" for region in result.weights.index)
            return data | pack_lime(result, names) | self._without(regions, hidden)

        if not self._is_network:
            return lambda: iter([{"_data": by_regions(output)}])
        first = index - index % self.pictures
        shown = range(first, min(first + self.pictures, len(explainer)))
        settings = {"rule": self.rule, "segments": segments, "n_samples": n_samples}
        explainer.notice_refit()
        if self._maps is None or not self._maps.serves(shown, self.classes, output, settings):
            self._maps = HeatMaps(explainer, shown, self.classes, output, settings)
        maps = self._maps

        def stages() -> Iterator[dict[str, Any]]:
            detail: Payload = {}
            for more in maps.stages(method):
                if method == "lime" and not detail and maps.has(index, method):
                    detail = by_regions(maps.judged(index))
                yield {"_data": detail | maps.packed(), "more": more}

        return stages
