"""Views of one item at a time, whose parts can be taken out by a click; and that of a text."""

from collections.abc import Hashable, Iterator
from typing import Any, ClassVar

import traitlets

from xai_widgets.explainers.items import Parts
from xai_widgets.explainers.text import TextExplainer
from xai_widgets.methods.lime.local_fit import LEAST_SAMPLES, MOST_SAMPLES
from xai_widgets.widgets.core.view import Drawn, Named
from xai_widgets.widgets.core.worker import Job
from xai_widgets.widgets.lime.local_fit import pack_lime
from xai_widgets.widgets.messages.codec import clean


class _ItemOutput(Named):
    def names(self, view: Any) -> list[Hashable]:
        return list(view.explainer.outputs.labels)

    def position(self, view: Any, name: Any) -> int:
        return int(view.explainer.outputs.position(name))


class ItemView(Drawn):
    _explains: ClassVar[Any]
    _made_by: ClassVar[str]
    _taken_out: ClassVar[str]
    """The trait that lists the parts that are hidden."""

    index = traitlets.Int(0, help="Which of the explainer's items is on show.").tag(sync=True)
    output = _ItemOutput("The class to explain; by default the second of two, or else the predicted one.")
    _count = traitlets.Int().tag(sync=True)

    def __init__(self, explainer: Any, index: int = 0, **traits: Any) -> None:
        if not isinstance(explainer, self._explains):
            raise TypeError(f"{type(self).__name__} takes an explainer first: xw.{self._made_by}.")
        self.explainer: Any = explainer
        super().__init__({"_count": len(explainer)}, index=index, **traits)
        self.observe(self._show_other, "index")
        self._start(("index", "output", self._taken_out, *self._inputs))

    @traitlets.validate("index")
    def _check_index(self, proposal: Any) -> int:
        self.explainer.item(proposal.value)
        return int(proposal.value % len(self.explainer))

    def _fixed(self) -> list[str]:
        return ["index", self._taken_out, *super()._fixed()]

    def _show_other(self, _: Any) -> None:
        setattr(self, self._taken_out, [])


class PartsView(ItemView):
    """Shows LIME's weights for the parts."""

    n_features = traitlets.Int(10, min=1, help="How many parts get a weight.").tag(sync=True)

    def _without(self, parts: Parts, hidden: list[Any]) -> dict[str, Any]:
        kept = ~parts.names.isin(hidden)
        return {"edited": None if kept.all() else self.explainer.respond(parts, kept[None])[0].tolist()}


class TextPlot(PartsView):
    """Which words move the prediction. Click a word to strike it out, or type a text of your own."""

    _module = "text"
    _explains = TextExplainer
    _made_by = "explain_text(model, texts)"
    _taken_out = "removed"
    _inputs = ("text", "n_features", "n_samples")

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
        explainer = self.explainer
        removed = [word.lower() for word in self.removed]
        text = explainer.item(self.index) if self.text is None else self.text
        options = {"output": self.output, "n_features": self.n_features, "n_samples": self.n_samples}

        def stages() -> Iterator[dict[str, Any]]:
            words = explainer.words(text)
            result = explainer.lime(text, **options)
            # Pieces, not offsets: Python counts characters, and the browser counts UTF-16 units.
            data = {
                "pieces": [clean(piece) for piece in words.pieces],
                "words": [clean(word) for word in words.names[words.word_of]],
            }
            data["weighted"] = [clean(word) for word in result.weights.index]
            yield {"_data": data | pack_lime(result, result.weights.index) | self._without(words, removed)}

        return stages
