"""SHAP values of texts that were computed elsewhere, read from a ``shap.Explanation``."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.memory import Memory
from xai_widgets.errors import UnsupportedError
from xai_widgets.explainers.text import TextExplainer
from xai_widgets.explainers.word_results import TextShap
from xai_widgets.explainers.words import Occurrences, Words
from xai_widgets.methods.shap.given import output_labels
from xai_widgets.models.outputs import Link, Outputs, Scale
from xai_widgets.runtime.arrays import Floats


class _Given(NamedTuple):
    spans: list[tuple[int, int]]
    values: Floats
    """Words × outputs."""
    base: Floats


def holds_texts(explanation: Any) -> bool:
    """shap keeps the pieces of texts in a tuple, or for one text as its own feature names."""
    data: Any = getattr(explanation, "data", None)
    if isinstance(data, tuple):
        return bool(data) and _are_strings(data[0])
    names = getattr(explanation, "feature_names", None)
    return _are_strings(data) and [piece.strip() for piece in data] == [
        str(name).strip() for name in names or ()
    ]


def _are_strings(pieces: Any) -> bool:
    return isinstance(pieces, np.ndarray | list) and all(isinstance(piece, str) for piece in pieces)


class GivenTexts(TextExplainer):
    """It has no model, so its values are looked up."""

    _methods = ("shap",)
    _opens_with = "shap"

    def __init__(self, explanation: Any, output: Hashable, units: str, view: Callable[[Any], Any]) -> None:
        entries = [(explanation.data, explanation.values, explanation.base_values)]
        if isinstance(explanation.data, tuple):
            entries = list(zip(*entries[0], strict=True))
        texts = ["".join(pieces) for pieces, _, _ in entries]
        self._given = {text: _read_text(*entry) for text, entry in zip(texts, entries, strict=True)}
        labels = output_labels(explanation.output_names, len(self._given[texts[0]].base))
        self.outputs = Outputs(labels, len(labels) > 1, units, Link("identity"))
        self._output = None if output is None else self.outputs.position(output)
        super().__init__(
            None, texts, splitter=lambda text: self._known(text).spans, class_names=None, seed=0, view=view
        )

    def _read_model(self) -> Memory:
        return Memory()

    def _probe_answers(self) -> Floats:
        return self._totals(self.items[0])[None]

    def _default_output(self, responses: Floats) -> int:
        return super()._default_output(responses) if self._output is None else self._output

    def _responses(self, words: Words) -> Floats:
        return self._totals(words.text)

    def _respond(self, *_: Any, **__: Any) -> Floats:
        raise UnsupportedError(
            "These values came without their model. For this, use xw.explain_text(model, texts)."
        )

    def _known(self, text: str) -> _Given:
        if text not in self._given:
            self._respond()
        return self._given[text]

    def _totals(self, text: str) -> Floats:
        return np.asarray(self._known(text).base + self._known(text).values.sum(axis=0))

    def _shap(self, words: Words, output: Hashable, scale: Scale | None, n_samples: int | None) -> TextShap:
        given = self._known(words.text)
        totals = self._totals(words.text)
        position = self._default_output(totals) if output is None else self.outputs.position(output)
        return TextShap(
            text=words.text,
            values=pd.Series(given.values[:, position], Occurrences(words).names, copy=True),
            stderr=None,
            _spans=tuple(words.spans),
            base_value=float(given.base[position]),
            prediction=float(totals[position]),
            exact=False,
            method="given",
            n_samples=0,
            **self._described(position, "response"),
        )


def _read_text(pieces: Any, values: Any, base: Any) -> _Given:
    """What a piece without letters was given, such as [CLS], goes to the base value."""
    values = np.array(values, float).reshape(len(pieces), -1)
    starts = np.cumsum([0, *map(len, pieces)]).tolist()
    is_word = np.array([bool(piece.strip()) for piece in pieces])
    spans = [
        (start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip()))
        for start, piece in zip(starts, pieces, strict=False)
        if piece.strip()
    ]
    return _Given(spans, values[is_word], np.ravel(base) + values[~is_word].sum(axis=0))
