"""LIME for a text or an image, whose parts can be taken out by a click."""

from collections.abc import Hashable, Iterator
from typing import Any, ClassVar

import numpy as np
import traitlets

from ..items.base import ItemExplainer, Parts
from ..items.images import ImageExplainer, Regions
from ..items.text import TextExplainer
from ..methods.local_fit import LEAST_SAMPLES, MOST_SAMPLES, Fitting
from .codec import clean, pack
from .local_fit import pack_lime
from .view import Drawn, Named
from .worker import Job

_SHOWN_SIDE = 512


class _ItemOutput(Named):
    def names(self, view: Any) -> list[Hashable]:
        return list(view.explainer.outputs.labels)

    def position(self, view: Any, name: Any) -> int:
        return int(view.explainer.outputs.position(name))


class _ItemView(Drawn):
    _explains: ClassVar[type[ItemExplainer]]
    _made_by: ClassVar[str]
    _taken_out: ClassVar[str]
    """The trait that lists the parts that are hidden."""

    index = traitlets.Int(0, help="Which of the explainer's items is on show.").tag(sync=True)
    output = _ItemOutput("The class to explain; by default the second of two, or else the predicted one.")
    n_features = traitlets.Int(10, min=1, help="How many parts get a weight.").tag(sync=True)
    _count = traitlets.Int().tag(sync=True)

    def __init__(self, explainer: Any, index: int = 0, **traits: Any) -> None:
        if not isinstance(explainer, self._explains):
            raise TypeError(f"{type(self).__name__} takes an explainer first: xw.{self._made_by}.")
        self.explainer: Any = explainer
        super().__init__({"_count": len(explainer)}, index=index, **traits)
        self.observe(self._show_other, "index")
        self._start(("index", "output", "n_features", "n_samples", self._taken_out, *self._inputs))

    @traitlets.validate("index")
    def _check_index(self, proposal: Any) -> int:
        self.explainer.item(proposal.value)
        return int(proposal.value % len(self.explainer))

    def _show_other(self, _: Any) -> None:
        setattr(self, self._taken_out, [])

    def _without(self, parts: Parts, hidden: list[Any]) -> dict[str, Any]:
        kept = ~parts.names.isin(hidden)
        return {"edited": None if kept.all() else self.explainer.respond(parts, kept[None])[0].tolist()}


class TextPlot(_ItemView):
    """Which words move the prediction. Click a word to strike it out, or type a text of your own."""

    _module, _explains, _made_by, _taken_out = "text", TextExplainer, "explain_text(model, texts)", "removed"
    _inputs = ("text",)

    text = traitlets.Unicode(
        None, allow_none=True, help="A new text, shown in place of the one at `index`."
    ).tag(sync=True)
    removed: Any = traitlets.List(
        traitlets.Unicode(), help="The words that are struck out, in lower case."
    ).tag(sync=True)
    n_samples = traitlets.Int(
        5_000, min=LEAST_SAMPLES, max=MOST_SAMPLES, help="Variants to ask the model about."
    )

    def _show_other(self, change: Any) -> None:
        self.text = None
        super()._show_other(change)

    def _work(self) -> Job:
        explainer, removed = self.explainer, [word.lower() for word in self.removed]
        text = explainer.item(self.index) if self.text is None else self.text
        options = {"output": self.output, "n_features": self.n_features, "n_samples": self.n_samples}

        def stages() -> Iterator[dict[str, Any]]:
            words, result = explainer.words(text), explainer.lime(text, **options)
            # Pieces, not offsets: Python counts characters, and the browser counts UTF-16 units.
            data = {
                "pieces": [clean(piece) for piece in words.pieces],
                "words": [clean(word) for word in words.names[words.word_of]],
            }
            data["weighted"] = [clean(word) for word in result.weights.index]
            yield {"_data": data | pack_lime(result, result.weights.index) | self._without(words, removed)}

        return stages


class ImagePlot(_ItemView):
    """Which regions move the prediction. Click a region to hide it."""

    _module, _explains, _made_by, _taken_out = (
        "image",
        ImageExplainer,
        "explain_images(model, images)",
        "hidden",
    )
    _inputs = ("segments",)

    hidden: Any = traitlets.List(traitlets.Int(), help="The regions that are hidden.").tag(sync=True)
    segments = traitlets.Any(None, help="About how many regions to cut, or a label per pixel.")
    n_samples = traitlets.Int(
        1_000, min=LEAST_SAMPLES, max=MOST_SAMPLES, help="Variants to ask the model about."
    )

    def _work(self) -> Job:
        explainer, index, segments, hidden = self.explainer, self.index, self.segments, list(self.hidden)
        options = (self.output, self.n_samples, 0.25, Fitting(self.n_features))

        def stages() -> Iterator[dict[str, Any]]:
            regions: Regions = explainer.regions(index, segments)
            result, (colours, step) = (
                explainer.lime_of(regions, *options),
                regions.picture.colours(_SHOWN_SIDE),
            )
            data = {
                "colours": pack(colours, "uint8"),
                "segments": pack(regions.segments[::step, ::step], "uint16"),
                "regions": np.asarray(result.weights.index).tolist(),
                "index": index,
            }
            names = (f"region #{region}" for region in result.weights.index)
            yield {"_data": data | pack_lime(result, names) | self._without(regions, hidden)}

        return stages
