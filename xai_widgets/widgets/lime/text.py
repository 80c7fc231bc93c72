"""Which words move a text's prediction, how faithful that answer is, and which words matter over all texts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, Literal, cast, get_args

import numpy as np
import pandas as pd
import traitlets

from xai_widgets.explainers.text import RANKED_TEXTS, TextExplainer
from xai_widgets.explainers.word_results import TextShap
from xai_widgets.explainers.words import Words, word_places
from xai_widgets.figures import bars, prose
from xai_widgets.figures.frame import Axes, Titles, level
from xai_widgets.methods.lime.local_fit import LEAST_SAMPLES, MOST_SAMPLES, Fitting
from xai_widgets.runtime.work import checkpoint
from xai_widgets.widgets.core.item_view import ITEM_TRAITS, ItemSettings, ItemView
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import internal, setting
from xai_widgets.widgets.core.spec import FilePlan, ViewSpec
from xai_widgets.widgets.lime.local_fit import LocalFit, Weight, local_fit, responses_without
from xai_widgets.widgets.messages.codec import clean, text
from xai_widgets.widgets.output.scene import Scene

TextMethod = Literal["shap", "lrp", "lime"]

_KERNEL_WIDTH = 0.25
_FEWEST_RANKED_TEXTS = 5
_RANKED_WORDS = 20
_LISTED_TEXTS = 10
_SEARCHED_TEXTS = 20_000
_CONTEXT_CHARACTERS = 50
_RANKING_SECONDS = 1.0


@dataclass(frozen=True, kw_only=True, eq=False)
class TextSettings(ItemSettings):
    text: str | None = setting(None, traitlets.Unicode(None, allow_none=True), recomputes=True)
    method: TextMethod | None = setting(None, traitlets.Enum(get_args(TextMethod), "lime"), recomputes=True)
    removed: Sequence[str] = setting((), traitlets.List(traitlets.Unicode()), recomputes=True)
    word: str | None = setting(None, traitlets.Unicode(None, allow_none=True), recomputes=True)
    n_features: int = setting(10, traitlets.Int(min=1), recomputes=True)
    n_samples: int | None = setting(
        None,
        traitlets.Int(None, allow_none=True, min=LEAST_SAMPLES, max=MOST_SAMPLES),
        recomputes=True,
        synced=False,
    )
    ranks_words: bool = internal(True)


@dataclass(frozen=True, kw_only=True, eq=False)
class WordPushes:
    """One method's value for each token, and the largest of them. `units` are the values' own."""

    values: list[float]
    weights: list[Weight]
    units: str
    caption: str
    account: str
    """How the values add up, in words."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TextDeletion:
    """The response for the class `judged` as each share of the words is left out."""

    deleted: list[float]
    judged: int
    random: list[float]
    curves: dict[TextMethod, list[float]]


@dataclass(frozen=True, kw_only=True, eq=False)
class WordRanking:
    """The words that matter most over many texts, with their mean values."""

    words: list[str]
    means: list[float]
    counts: list[int]
    units: str
    caption: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Passage:
    """Where a text holds the chosen word."""

    index: int
    before: str
    word: str
    after: str


@dataclass(frozen=True, kw_only=True, eq=False)
class TextMessage:
    """A text, as the gaps and the tokens in turn, with the word that each token counts as."""

    pieces: list[str]
    """Pieces and not offsets, since Python counts characters and the browser counts UTF-16 units."""
    words: list[str]
    pushes: WordPushes
    fit: LocalFit | None
    outputs: list[str]
    output: int
    responses: list[float]
    edited: list[float] | None
    name: str
    units: str
    methods: list[TextMethod]
    has_model: bool
    passages: list[Passage]
    passages_note: str
    deletion: TextDeletion | None = None
    ranking: WordRanking | None = None


def text_stages(
    explainer: TextExplainer, settings: TextSettings, progress: Progress
) -> Iterator[TextMessage]:
    """The chosen method comes first. Whatever follows is remembered, so that a click has it back at once."""
    words = explainer._words(settings.index if settings.text is None else settings.text)
    message = _opening(explainer, words, settings)
    progress.has_more = True
    yield message
    if message.has_model:
        judged = int(np.argmax(message.responses))
        random = explainer._deletion_curve(words, None, judged, settings.n_samples).tolist()
        deletion = TextDeletion(deleted=explainer.deleted.tolist(), judged=judged, random=random, curves={})
        for method in sorted(message.methods, key=lambda method: method != settings.method):
            curve = explainer._deletion_curve(words, method, judged, settings.n_samples)
            deletion = replace(deletion, curves=deletion.curves | {method: curve.tolist()})
            message = replace(message, deletion=deletion)
            yield message
    if settings.ranks_words and len(explainer) >= _FEWEST_RANKED_TEXTS:
        for ranking in _rankings(explainer, explainer.outputs.labels[message.output]):
            message = replace(message, ranking=ranking)
            yield message
    progress.has_more = False


def _opening(explainer: TextExplainer, words: Words, settings: TextSettings) -> TextMessage:
    outputs = explainer.outputs
    responses = explainer._responses(words)
    output = (
        explainer._default_output(responses) if settings.output is None else outputs.position(settings.output)
    )
    pushes, fit = _pushes(explainer, words, settings, outputs.labels[output])
    passages, passages_note = _passages(explainer, settings.word)
    return TextMessage(
        pieces=[clean(piece) for piece in words.pieces],
        words=[clean(word) for word in words.names[words.word_of]],
        pushes=pushes,
        fit=fit,
        outputs=[text(label) for label in outputs.labels],
        output=output,
        responses=responses.tolist(),
        edited=responses_without(explainer, words, [word.lower() for word in settings.removed]),
        name=text(outputs.describe(output, "response")),
        units=outputs.units("response"),
        methods=cast(list[TextMethod], list(explainer._methods)),
        has_model=explainer._model is not None,
        passages=passages,
        passages_note=passages_note,
    )


def _pushes(
    explainer: TextExplainer, words: Words, settings: TextSettings, output: Any
) -> tuple[WordPushes, LocalFit | None]:
    if settings.method == "lime":
        lime = explainer._lime_of(
            words, output, settings.n_samples, _KERNEL_WIDTH, Fitting(settings.n_features)
        )
        fit = local_fit(lime, map(text, lime.weights.index))
        values = lime.spans.weight.tolist()
        return WordPushes(
            values=values, weights=fit.weights, units=fit.units, caption=fit.caption, account=""
        ), fit
    result: Any = (
        explainer._lrp(words, output)
        if settings.method == "lrp"
        else explainer._shap(words, output, None, settings.n_samples)
    )
    pushes = result.values
    errors = getattr(result, "stderr", None)
    weights = [
        Weight(
            name=text(pushes.index[i]),
            value=pushes.iloc[i],
            error=0 if errors is None else errors.iloc[i],
            rank=rank,
        )
        for rank, i in enumerate(bars.largest(pushes, settings.n_features), start=1)
    ]
    total = level(result.prediction, result.units)
    if isinstance(result, TextShap):
        account = (
            f"The words take the {result.quantity} from {level(result.base_value, result.units)} to {total}."
        )
    else:
        account = (
            f"The words get {level(pushes.sum())} of a logit of {total}; biases and punctuation get the rest."
        )
    caption = text(result.caption)
    return WordPushes(
        values=pushes.tolist(), weights=weights, units=result.units, caption=caption, account=text(account)
    ), None


def _rankings(explainer: TextExplainer, output: Any) -> Iterator[WordRanking]:
    """For ever more texts."""
    results = explainer._ranked_so_far(output)
    positions = explainer._ranked_texts(RANKED_TEXTS).tolist()
    sent_at = -np.inf if results else monotonic()
    for i in positions:
        if i in results and i != positions[-1]:
            continue
        checkpoint()
        results[i] = explainer._quick_values(i, output)
        if (i == positions[-1] or monotonic() - sent_at > _RANKING_SECONDS) and any(results.values()):
            yield _ranking_message(explainer._ranking(results.values()))
            sent_at = monotonic()


def _ranking_message(ranking: pd.DataFrame) -> WordRanking:
    shown = ranking.iloc[bars.largest(ranking.importance, _RANKED_WORDS)]
    return WordRanking(
        words=[clean(word) for word in shown.index],
        means=shown["mean"].tolist(),
        counts=shown.texts.tolist(),
        units=ranking.attrs["units"],
        caption=text(ranking.attrs["caption"]),
    )


def _passages(explainer: TextExplainer, word: str | None) -> tuple[list[Passage], str]:
    if word is None:
        return [], ""
    searched = explainer.items[:_SEARCHED_TEXTS]
    found = [
        (i, places[0])
        for i, each in enumerate(searched)
        if (places := word_places(each, word, explainer._splitter))
    ]
    passages = [
        Passage(
            index=i,
            before=clean(searched[i][max(0, start - _CONTEXT_CHARACTERS) : start]),
            word=clean(searched[i][start:end]),
            after=clean(searched[i][end : end + _CONTEXT_CHARACTERS]),
        )
        for i, (start, end) in found[:_LISTED_TEXTS]
    ]
    note = f"{len(found):,} of {'the first ' if len(searched) < len(explainer) else ''}{len(searched):,} texts hold it"
    return passages, note + (f"; the first {len(passages)} are listed" if len(found) > len(passages) else "")


def _prepare(explainer: TextExplainer, settings: TextSettings) -> TextSettings:
    return replace(settings, method=settings.method or cast(TextMethod, explainer._opens_with))


def _file_plan(explainer: TextExplainer, settings: TextSettings) -> FilePlan[TextSettings]:
    """A file holds the text on show, and nothing of the others."""
    alone = replace(settings, word=None, ranks_words=False)
    return FilePlan(alone, adjustable="method", alternatives=explainer._methods)


def _picture(ax: Axes, scene: Scene) -> Titles:
    message = scene.message
    edges = np.cumsum([len(piece) for piece in message.pieces])
    spans = list(zip(edges[:-1:2], edges[1::2], strict=True))
    prose.coloured_text(ax, "".join(message.pieces), spans, np.array(message.pushes.values))
    return Titles(
        f"The {message.name} is {level(message.responses[message.output], message.units)}",
        message.pushes.caption,
    )


TEXT = ViewSpec(
    module="text",
    settings=TextSettings,
    picture=_picture,
    message=TextMessage,
    stages=text_stages,
    prepare=_prepare,
    file_plan=_file_plan,
    other_traits=ITEM_TRAITS,
)


class TextPlot(ItemView[TextExplainer, TextSettings], spec=TEXT):
    """Which words move the prediction. Click a word to strike it out, or type a text of your own.

    Deletion curves test the methods on the text. With five texts or more, it also ranks the words that matter over all
    of them, and a click on one lists the texts that hold it.

    Parameters
    ----------
    explainer : TextExplainer
        Made by `explain_text`.
    index : int, default=0
        The position of the text on show. Moving on clears `text` and `removed`.
    text : str, optional
        A new text, shown in place of the one at `index`.
    method : {"shap", "lrp", "lime"}, optional
        By default LRP for a transformer, and else LIME.
    word : str, optional
        The word whose texts are listed.
    removed : list of str, default=()
        The words that are struck out, in lower case.
    n_features : int, default=10
        How many words get a bar.
    n_samples : int, optional
        How many variants of the text SHAP and LIME ask the model about, from 100 to 1,000,000. By default as in
        `TextExplainer.shap` and `TextExplainer.lime`.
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

    @traitlets.validate("method")
    def _check_method(self, proposal: Any) -> str:
        if proposal.value not in self.explainer._methods:
            allowed = " or ".join(map(repr, self.explainer._methods))
            raise TypeError(f"LRP needs a transformer, and LIME needs a model. Here method can be {allowed}.")
        return str(proposal.value)
