"""LIME for a text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import traitlets

from xai_widgets.explainers.text import TextExplainer
from xai_widgets.figures.frame import Axes, Words
from xai_widgets.methods.lime.local_fit import LEAST_SAMPLES, MOST_SAMPLES
from xai_widgets.widgets.core.item_view import ITEM_TRAITS, ItemSettings, ItemView
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import setting
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.lime.local_fit import LocalFit, draw_weights, local_fit, responses_without
from xai_widgets.widgets.messages.codec import clean, text
from xai_widgets.widgets.messages.fields import Inline
from xai_widgets.widgets.output.scene import Scene


@dataclass(frozen=True, kw_only=True, eq=False)
class TextSettings(ItemSettings):
    text: str | None = setting(None, traitlets.Unicode(None, allow_none=True), recomputes=True)
    removed: Sequence[str] = setting((), traitlets.List(traitlets.Unicode()), recomputes=True)
    n_features: int = setting(10, traitlets.Int(min=1), recomputes=True)
    n_samples: int = setting(
        5_000, traitlets.Int(min=LEAST_SAMPLES, max=MOST_SAMPLES), recomputes=True, synced=False
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class TextMessage:
    """A text, as the gaps and the tokens in turn, with the word that each token counts as."""

    fit: Inline[LocalFit]
    pieces: list[str]
    """Pieces and not offsets, since Python counts characters and the browser counts UTF-16 units."""
    words: list[str]
    weighted: list[str]
    edited: list[float] | None


def text_stages(
    explainer: TextExplainer, settings: TextSettings, progress: Progress
) -> Iterator[TextMessage]:
    shown = explainer._item(settings.index) if settings.text is None else settings.text
    words = explainer._words(shown)
    result = explainer.lime(
        shown, output=settings.output, n_features=settings.n_features, n_samples=settings.n_samples
    )
    yield TextMessage(
        fit=local_fit(result, map(text, result.weights.index)),
        pieces=[clean(piece) for piece in words.pieces],
        words=[clean(word) for word in words.names[words.word_of]],
        weighted=[clean(word) for word in result.weights.index],
        edited=responses_without(explainer, words, [word.lower() for word in settings.removed]),
    )


def _picture(ax: Axes, scene: Scene) -> Words:
    return draw_weights(ax, scene, scene.message.fit)


TEXT = ViewSpec(
    module="text",
    settings=TextSettings,
    picture=_picture,
    message=TextMessage,
    stages=text_stages,
    other_traits=ITEM_TRAITS,
)


class TextPlot(ItemView[TextExplainer, TextSettings], spec=TEXT):
    """Which words move the prediction. Click a word to strike it out, or type a text of your own.

    Parameters
    ----------
    explainer : TextExplainer
        Made by `explain_text`.
    index : int, default=0
        The position of the text on show. Moving on clears `text` and `removed`.
    text : str, optional
        A new text, shown in place of the one at `index`.
    removed : list of str, default=()
        The words that are struck out, in lower case.
    n_features : int, default=10
        How many words get a weight.
    n_samples : int, default=5000
        How many variants of the text the model is asked about, from 100 to 1,000,000.
    output : class label, optional
        The class to explain. By default the second of two, or else the predicted one.
    title : str, optional
        A heading of your own.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> def praise(texts):
    ...     return [text.count("good") for text in texts]
    >>> ex = xw.explain_text(praise, ["a good film", "a dull film"])
    >>> view = xw.TextPlot(ex, removed=["good"], n_samples=200).wait()
    >>> view.index = 1
    >>> view.removed
    []
    """

    _explainer_type = TextExplainer
    _explainer_call = "explain_text(model, texts)"

    def _clear_edits(self) -> None:
        self.text = None
        self.removed: list[str] = []
