"""The results that give a value to each word of a text."""

from dataclasses import dataclass

import pandas as pd

from xai_widgets.figures import bars, prose
from xai_widgets.figures.frame import Axes, level
from xai_widgets.methods.lime.local_fit import Lime
from xai_widgets.methods.result import Choice, Result, counted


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
    _kinds = ("text", "bar")

    def _draw(self, ax: Axes, choice: Choice) -> str:
        if choice.kind != "text":
            return super()._draw(ax, choice)
        spans = self.spans
        prose.coloured_text(
            ax, self.text, list(zip(spans.start, spans.end, strict=True)), spans.weight.to_numpy()
        )
        return self._title()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WordValues(Result):
    text: str
    values: pd.Series
    prediction: float
    _spans: tuple[tuple[int, int], ...]
    _kinds = ("text", "bar")

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each word's start and end in the text."""
        return list(self._spans)

    def _draw(self, ax: Axes, choice: Choice) -> str:
        values = self.values
        if choice.kind == "bar":
            errors = getattr(self, "stderr", None)
            bars.pushes(
                ax,
                list(values.index),
                values,
                errors=errors,
                quantity=self.quantity,
                units=self.units,
                most=choice.most,
            )
        else:
            prose.coloured_text(ax, self.text, self._spans, values.to_numpy())
        return f"The {self.quantity} is {level(self.prediction, self.units)}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TextShap(WordValues):
    """How much each word, where it stands, moves the prediction away from that for the text without its words.

    `TextExplainer.shap` returns it. It also has the attributes of every `Result`.

    Attributes
    ----------
    text : str
        The text that is explained.
    values : pandas.Series
        By word, in the text's order. A word that occurs twice has two values.
    spans : list of tuple
        Each word's ``(start, end)`` in the text.
    stderr : pandas.Series or None
        The standard errors of estimated values; ±1.96 of them is a 95% interval.
    base_value : float
        The prediction with every word left out. Punctuation stays.
    prediction : float
        The model's own prediction, which is `base_value` plus the values.
    exact : bool
        False for an estimate.
    n_samples : int
        How many variants of the text it rests on.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> ex = xw.explain_text(lambda texts: [float("not bad" in text) for text in texts], ["not bad, not good"])
    >>> ex.shap(0).values.round(2).tolist()
    [0.5, 0.5, 0.0, 0.0]
    """

    stderr: pd.Series | None
    base_value: float
    exact: bool
    n_samples: int

    def _details(self) -> list[str]:
        if self.method == "given":
            return ["SHAP computed elsewhere"]
        how = {"exact": "exact SHAP (enumerated)", "linear": "exact SHAP (linear)"}
        return [how.get(self.method, "estimated SHAP (sampled)"), counted(self.n_samples, "variant")]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TextRelevance(WordValues):
    """How a transformer's logit divides among the words of a text.

    `TextExplainer.lrp` returns it. It also has the attributes of every `Result`.

    Attributes
    ----------
    text : str
        The text that is explained.
    values : pandas.Series
        By word, in the text's order: the relevance of its tokens.
    spans : list of tuple
        Each word's ``(start, end)`` in the text.
    prediction : float
        The logit, which is the sum of `values` and of `absorbed`.
    absorbed : pandas.Series
        What stayed with the ``biases``, with the ``stabilisers``, and with ``other tokens`` such as punctuation.
    layers : pandas.Series
        The total relevance at the output, after each layer, and at the input.
    rules : pandas.Series
        Each layer's rule.
    """

    absorbed: pd.Series
    layers: pd.Series
    rules: pd.Series

    def _details(self) -> list[str]:
        return [f"LRP through attention ({', '.join(self.rules.unique())})"]
