"""Texts and a transformer: LRP beside SHAP and LIME."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, cast

import pandas as pd

from xai_widgets.deep.adapters import pretrained
from xai_widgets.deep.adapters.texts import TextNetwork
from xai_widgets.explainers.text import TextExplainer
from xai_widgets.explainers.word_results import TextRelevance
from xai_widgets.explainers.words import Occurrences, Splitter, Words, summed_into_words
from xai_widgets.models.adapters import Head
from xai_widgets.models.outputs import Link
from xai_widgets.runtime.arrays import Floats
from xai_widgets.runtime.locks import calling_model

_PROBE_CHARACTERS = 24
_BATCH_CHARACTERS = 8_000


class TransformerExplainer(TextExplainer):
    _methods = ("shap", "lrp", "lime")
    _opens_with = "lrp"
    _shap_samples = 512
    _lime_samples = 1_000

    def __init__(
        self,
        model: Any,
        texts: Any,
        *,
        tokenizer: Any,
        link: str,
        splitter: Splitter,
        class_names: Sequence[Hashable] | None,
        seed: int,
        view: Callable[[Any], Any],
    ) -> None:
        self._tokenizer = tokenizer
        link = pretrained.link_of(model, link)
        self._link = Link("logit" if link == "sigmoid" else link)
        class_names = pretrained.class_names_of(model) if class_names is None else class_names
        super().__init__(model, texts, splitter=splitter, class_names=class_names, seed=seed, view=view)

    def _first_batch(self) -> list[str]:
        return [super()._first_batch()[0][:_PROBE_CHARACTERS]]

    def _read_head(self) -> Head:
        net = self._net = TextNetwork(self._model, self._tokenizer)
        return Head(
            lambda texts: self._link(net.logits(texts)),
            raw=net.logits,
            probabilities=self._link.name != "identity",
            live=self._respond_live,
        )

    def _respond_live(self, texts: list[str]) -> Floats:
        return self._link(TextNetwork(self._model, self._tokenizer, shares_weights=True).logits(texts))

    def _words(self, text: int | str) -> Words:
        words = super()._words(text)
        with calling_model():  # a tokenizer may be used by one thread at a time
            self._net.check_length(words.text)
        words.batch = max(1, _BATCH_CHARACTERS // len(words.text))
        return words

    def _lrp(self, words: Words, output: Hashable, rule: Any = None) -> TextRelevance:
        position = None if output is None else self.outputs.position(output)
        position = 1 if position is None and self.outputs.is_pair else position
        if rule is None:
            compute = partial(self._relevance, self._net, words, position, "auto")
            return self._memory.get(("lrp", words.key, position), compute)
        # The weights as they are now spare the pass that would check for a change.
        return self._relevance(
            TextNetwork(self._model, self._tokenizer, shares_weights=True), words, position, rule
        )

    def _relevance(self, net: TextNetwork, words: Words, position: int | None, rule: Any) -> TextRelevance:
        with calling_model():
            by_token, places = net.relevance(words.text, position, rule)
        values = summed_into_words(words, places, by_token.values)
        absorbed = by_token.absorbed
        absorbed["other tokens"] = by_token.values.sum() - values.sum()
        described = self._described(cast(int, by_token.output), "raw")
        if self._link.name != "identity":
            described |= {"units": "logit", "quantity": f"logit of {described['output']}"}
        return TextRelevance(
            text=words.text,
            values=pd.Series(values, Occurrences(words).names),
            _spans=tuple(words.spans),
            prediction=float(by_token.prediction),
            absorbed=absorbed,
            layers=by_token.layers,
            rules=by_token.rules,
            method="lrp",
            **described,
        )
