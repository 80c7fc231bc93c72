"""LIME for text: which words move the prediction."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import regex

from xai_widgets.errors import TooLargeError
from xai_widgets.explainers.items import ItemExplainer, Parts
from xai_widgets.methods.lime.local_fit import Fitting, Lime
from xai_widgets.runtime.arrays import Array

MAX_WORDS = 5_000
MAX_CHARACTERS = 1_000_000
_BATCH_CHARACTERS = 5_000_000

Splitter = Callable[[str], Iterable[Any]] | str | None

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}_]--[{_UNSPACED}\p{{Katakana}}ー\uFE0F]]"
# Scripts without spaces go a character at a time; an emoji with its modifiers is one character.
_TOKEN = regex.compile(
    rf"[\p{{Katakana}}ー]+|(?=[{_UNSPACED}\p{{Extended_Pictographic}}\p{{Regional_Indicator}}\p{{Sc}}])\X"
    rf"|{_LETTER}+(?:['’]{_LETTER}+)*",
    regex.V1,
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TextLime(Lime):
    """Which words move the prediction for one text.

    `TextExplainer.lime` returns it. It also has the attributes of every `Lime`.

    Attributes
    ----------
    text : str
        The text that is explained.
    spans : pandas.DataFrame
        A row for each token: its `start` and `end` in the text, the `word` that it counts as, and that word's `weight`.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> reviews = xw.explain_text(lambda texts: [float("love" in text) for text in texts], ["I love it"])
    >>> reviews.lime(0).spans.word.tolist()
    ['i', 'love', 'it']
    """

    text: str
    spans: pd.DataFrame


class Words(Parts):
    """A text's distinct words, whatever their case. Hiding one removes it wherever it stands."""

    def __init__(self, text: str, splitter: Splitter) -> None:
        if len(text) > MAX_CHARACTERS:
            raise TooLargeError(
                f"The text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}. Explain a part of it."
            )
        self.text = text
        self.key = text
        self.spans = _spans(text, splitter)
        if not self.spans:
            raise ValueError("The text has no words to explain. Give one with at least one word.")
        self.word_of, self.names = pd.factorize(
            pd.Index([text[start:end].lower() for start, end in self.spans], dtype=object)
        )
        if len(self.names) > MAX_WORDS:
            raise TooLargeError(
                f"The text has {len(self.names):,} different words; the limit is {MAX_WORDS:,}. Explain a part of it."
            )
        edges = [0, *(edge for span in self.spans for edge in span), len(text)]
        self.pieces = np.array([text[start:end] for start, end in pairwise(edges)], object)
        """What lies between the tokens, and the tokens, in turn."""
        self.batch = min(2_000, max(1, _BATCH_CHARACTERS // len(text)))

    def showing(self, shown: Array) -> list[str]:
        has_piece = np.ones((len(shown), len(self.pieces)), bool)
        has_piece[:, 1::2] = shown[:, self.word_of]
        return ["".join(self.pieces[row]) for row in has_piece]


def _spans(text: str, splitter: Splitter) -> list[tuple[int, int]]:
    if splitter is None:
        return [match.span() for match in _TOKEN.finditer(text)]
    if isinstance(splitter, str):
        edges = [0, *(edge for match in regex.finditer(splitter, text) for edge in match.span()), len(text)]
        return [
            (start, end)
            for start, end in zip(edges[::2], edges[1::2], strict=True)
            if text[start:end].strip()
        ]
    spans = []
    reached = 0
    for token in splitter(text):
        if isinstance(token, str):  # a tokenizer may have lowered the case
            match = regex.compile(regex.escape(token), regex.IGNORECASE).search(text, reached)
            start, end = match.span() if match else (-1, -1)
        else:
            start, end = token
        if not reached <= start <= end <= len(text):
            raise ValueError(
                f"The splitter gave {token!r}, which does not come next in the text. It must give the "
                "text's own tokens, or their (start, end) spans, in order."
            )
        reached = end
        if text[start:end].strip():
            spans.append((start, end))
    return spans


class TextExplainer(ItemExplainer):
    """A model of texts, and the texts to explain.

    `explain_text` makes it. As a cell's last line it shows a `TextPlot`.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> xw.explain_text(lambda texts: [len(text) for text in texts], ["short", "somewhat longer"])
    <TextExplainer: 2 texts>
    """

    noun = "text"

    def __init__(
        self,
        model: Any,
        texts: Any,
        *,
        splitter: Splitter,
        class_names: Sequence[Hashable] | None,
        seed: int,
        view: Callable[[Any], Any],
    ) -> None:
        if len(getattr(texts, "shape", ())) > 1:
            raise TypeError(
                "texts must be a list of strings. Pass one column of the table, such as data['text']."
            )
        items = [texts] if isinstance(texts, str) else list(texts)
        items = ["" if item is None or pd.isna(item) is True else item for item in items]
        if not items or not all(isinstance(item, str) for item in items):
            raise TypeError("texts must hold at least one string, and only strings.")
        self._splitter = splitter
        super().__init__(model, items, class_names=class_names, seed=seed, view=view)

    def _first_batch(self) -> list[str]:
        return [next(filter(None, self.items), "")]

    def shap(self, *_: Any, **__: Any) -> Any:
        """Raise an error that points to `lime`.

        :meta private:
        """
        raise TypeError("Texts are explained by LIME: use .lime(i), with the text's position.")

    def _words(self, text: int | str) -> Words:
        return Words(text if isinstance(text, str) else self._item(text), self._splitter)

    def lime(
        self,
        text: int | str = 0,
        *,
        output: Hashable = None,
        n_features: int = 10,
        n_samples: int = 5_000,
        kernel_width: float = 0.25,
        selection: str = "highest_weights",
        surrogate: str = "linear",
    ) -> TextLime:
        """Fit a small model to the big one's answers as words are left out of one text.

        Parameters
        ----------
        text : int or str, default 0
            A text's position, or a new text.
        output : class label or output name, optional
            By default the second of two classes, or else the one that is predicted.
        n_features : int, default 10
            How many words the explanation names.
        n_samples : int, default 5000
            How many shortened texts the model is asked about.
        kernel_width : float, default 0.25
            How fast a sample's weight falls with its cosine distance from the whole text.
        selection : {"highest_weights", "forward", "lasso_path", "tree"}, default "highest_weights"
            How the words are chosen.
        surrogate : {"linear", "tree"}, default "linear"
            The kind of small model.

        Returns
        -------
        TextLime
            Each of its `weights` is what a word's presence adds.

        Examples
        --------
        >>> import xai_widgets as xw
        >>> reviews = xw.explain_text(lambda texts: [float("love" in text) for text in texts], ["I love it"])
        >>> reviews.lime("What is not to love?", n_features=1).weights.round(2).to_dict()
        {'love': 1.0}
        """
        self._notice_change()
        words = self._words(text)
        fields = self._lime(words, output, n_samples, kernel_width, Fitting(n_features, selection, surrogate))
        spans = pd.DataFrame(words.spans, columns=["start", "end"]).assign(word=words.names[words.word_of])
        spans["weight"] = fields["weights"].reindex(spans.word, fill_value=0.0).to_numpy()
        return TextLime(text=words.text, spans=spans, **fields)
