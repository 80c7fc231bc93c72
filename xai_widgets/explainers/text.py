"""Which words move a text's prediction: SHAP and LIME for any model, and a test of which is the more faithful."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.memory import Memory
from xai_widgets.errors import check_choice, check_count
from xai_widgets.explainers.items import ItemExplainer
from xai_widgets.explainers.word_results import TextLime, TextRelevance, TextShap
from xai_widgets.explainers.words import Occurrences, Splitter, Words
from xai_widgets.methods.lime.local_fit import MOST_SAMPLES, Fitting
from xai_widgets.methods.result import counted
from xai_widgets.methods.shap.one_game import Credits, calls_for, shapley_values
from xai_widgets.models.adapters import Head, adapter_for, unwrap
from xai_widgets.models.meaning import as_matrix, with_raw_scale
from xai_widgets.models.outputs import SCALES, Scale
from xai_widgets.models.probe import same_across_batches
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import tracked

RANKED_TEXTS = 200
_FEWEST_ORDERS = 4
_MOST_LIME_WORDS = 50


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
    deleted = np.linspace(0, 0.5, 11)
    _methods: tuple[str, ...] = ("shap", "lime")
    _opens_with = "lime"
    _shap_samples = 4_096
    _lime_samples = 5_000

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
        self._is_linear = False
        super().__init__(model, items, class_names=class_names, seed=seed, view=view)

    def _first_batch(self) -> list[str]:
        return [next(filter(None, self.items), "")]

    def _read_head(self) -> Head:
        return replace(super()._read_head(), raw=getattr(self._model, "decision_function", None))

    def _read_model(self) -> Memory:
        memory = super()._read_model()
        self._is_linear = self._head.raw is not None and hasattr(unwrap(self._model)[-1], "coef_")
        if self._head.raw is not None:
            texts = [*self._first_batch(), ""]
            response = self._meaning.numbers(self._call(self._head.response, texts), 2, "response")
            self._meaning = with_raw_scale(
                self._meaning, response, as_matrix(self._call(self._head.raw, texts), 2)
            )
            self.outputs = replace(self.outputs, link=self._meaning.outputs.link)
        return memory

    def shap(
        self,
        text: int | str = 0,
        *,
        output: Hashable = None,
        scale: Scale | None = None,
        n_samples: int | None = None,
    ) -> TextShap:
        """Compute the Shapley value of each word, where it stands in one text.

        A word is absent if it is left out. Short texts are enumerated, and longer ones estimated from random orders.

        Parameters
        ----------
        text : int or str, default 0
            A text's position, or a new text.
        output : class label or output name, optional
            By default the second of two classes, or else the one that is predicted.
        scale : {"response", "raw"}, optional
            Probabilities, or the log-odds or logits behind them. By default raw for a linear model, which adds up
            there, and else the response.
        n_samples : int, optional
            The most variants that the model is asked about. By default 4,096, or 512 for a transformer, and at least
            eight for each word.

        Returns
        -------
        TextShap
            Its `values` and its `base_value` add up to its `prediction`.

        Examples
        --------
        >>> import xai_widgets as xw
        >>> reviews = xw.explain_text(lambda texts: [text.count("very") for text in texts], ["very very good"])
        >>> reviews.shap(0).values["very"].round(2).tolist()
        [1.0, 1.0]
        """
        self._notice_change()
        return self._shap(self._words(text), output, scale, n_samples)

    def lrp(self, text: int | str = 0, *, output: Hashable = None, rule: Any = "auto") -> TextRelevance:
        """Hand a transformer's logit back to the words of one text, by the rules of AttnLRP.

        Parameters
        ----------
        text : int or str, default 0
            A text's position, or a new text.
        output : class label, optional
            By default the second of two classes, or else the one that is predicted.
        rule : str, rule or dict, default "auto"
            As in `xai_widgets.deep.lrp`.

        Returns
        -------
        TextRelevance
            Its `values` and what was `absorbed` add up to its `prediction`.

        Raises
        ------
        TypeError
            If the model is no transformer.

        Examples
        --------
        >>> import xai_widgets as xw
        >>> xw.explain_text(classifier, ["not bad at all"]).lrp(0).values  # doctest: +SKIP
        """
        self._notice_refit()
        return self._lrp(self._words(text), output, rule)

    def deletion(
        self,
        text: int | str = 0,
        *,
        output: Hashable = None,
        methods: Sequence[str] | None = None,
        n_samples: int | None = None,
    ) -> pd.DataFrame:
        """Trace the prediction as the words that each method credits most are left out.

        The faster a method's column falls below `random`, the more faithful it is to the model on this text.

        Parameters
        ----------
        text : int or str, default 0
            A text's position, or a new text.
        output : class label, optional
            By default the likeliest.
        methods : list of {"shap", "lrp", "lime"}, optional
            By default all that the model allows.
        n_samples : int, optional
            As in `shap` and `lime`.

        Returns
        -------
        pandas.DataFrame
            By the share of the words that is left out: a column for each method, and `random`.

        Examples
        --------
        >>> import xai_widgets as xw
        >>> reviews = xw.explain_text(lambda texts: [float("love" in text) for text in texts], ["I do love it"])
        >>> reviews.deletion(0).shap.iloc[[0, -1]].tolist()
        [1.0, 0.0]
        """
        self._notice_change()
        words = self._words(text)
        position = int(self._responses(words).argmax()) if output is None else self.outputs.position(output)
        curves = {
            method: self._deletion_curve(words, method, position, n_samples)
            for method in (self._methods if methods is None else methods)
        }
        curves["random"] = self._deletion_curve(words, None, position, n_samples)
        return pd.DataFrame(curves, pd.Index(self.deleted, name="hidden"))

    def importance(self, *, output: Hashable = None, n_texts: int = RANKED_TEXTS) -> pd.DataFrame:
        """Rank the words by how much they move the predictions, over many texts.

        It takes LRP for a transformer, and else SHAP from two orders of each text's words.

        Parameters
        ----------
        output : class label or output name, optional
            By default the second of two classes, or else the one that is predicted for the first text.
        n_texts : int, default 200
            Of more texts, a sample of this size is taken.

        Returns
        -------
        pandas.DataFrame
            By word, in lower case, the most important first: the root mean square of its values per text
            (`importance`), its mean value where it stands (`mean`), and how many of the `texts` hold it.
            ``attrs["caption"]`` says what was left out.

        Examples
        --------
        >>> import xai_widgets as xw
        >>> reviews = xw.explain_text(lambda texts: [text.count("love") for text in texts], ["I love it", "I love"])
        >>> reviews.importance().iloc[0].to_dict()
        {'importance': 1.0, 'mean': 1.0, 'texts': 2.0}
        """
        check_count("n_texts", n_texts, 1)
        self._notice_change()
        output = self._ranked_output(output)
        positions = self._ranked_texts(n_texts)
        return self._ranking(
            [self._quick_values(i, output) for i in tracked(positions, len(positions), "Texts")]
        )

    def _responses(self, words: Words) -> Floats:
        return np.asarray(self._respond(words, np.ones((1, len(words.names)), bool))[0])

    def _described(self, position: int, scale: Scale) -> dict[str, Any]:
        outputs = self.outputs
        return {
            "output": outputs.labels[position],
            "units": outputs.units(scale),
            "scale": scale,
            "quantity": outputs.describe(position, scale),
        }

    def _shap(self, words: Words, output: Hashable, scale: Scale | None, n_samples: int | None) -> TextShap:
        scale = scale or ("raw" if self._is_linear else "response")
        check_choice("scale", scale, SCALES)
        scale = "response" if self._meaning.raw is None else scale
        position = None if output is None else self.outputs.position(output)
        parts = Occurrences(words)
        count = len(parts.names)
        is_by_counts = scale == "raw" and self._is_linear and self._counts_words()
        if n_samples is None:
            n_samples = (
                calls_for(count)
                if is_by_counts
                else max(self._shap_samples, calls_for(count, _FEWEST_ORDERS))
            )
        check_count("n_samples", n_samples, 2, MOST_SAMPLES)
        respond = partial(self._respond, parts, label="SHAP", scale=scale)

        def agrees(known: Credits) -> bool:
            ends = np.array([[False] * count, [True] * count])
            return same_across_batches(np.array([known.empty, known.full]), np.arange(2), respond(ends))

        compute = partial(shapley_values, respond, count, n_samples, self._seed)
        credits = self._memory.get(("shap", parts.key, scale, n_samples), compute, agrees)
        position = self._default_output(credits.full) if position is None else position
        method = (
            "exact"
            if credits.stderr is None
            else "linear"
            if is_by_counts and credits.adds_up
            else "sampling"
        )
        stderr = credits.stderr if method == "sampling" else None
        return TextShap(
            text=words.text,
            values=pd.Series(credits.values[:, position], parts.names, copy=True),
            stderr=None if stderr is None else pd.Series(stderr[:, position], parts.names, copy=True),
            _spans=tuple(words.spans),
            base_value=float(credits.empty[position]),
            prediction=float(credits.full[position]),
            exact=stderr is None,
            method=method,
            n_samples=credits.calls,
            **self._described(position, scale),
        )

    def _counts_words(self) -> bool:
        steps = unwrap(self._model)[:-1]
        return len(steps) == 1 and adapter_for(steps[0]).counts_words()

    def _lrp(self, words: Words, output: Hashable, rule: Any = None) -> TextRelevance:
        """Without a rule it takes the default, and remembers the result."""
        raise TypeError(
            "LRP needs a transformer itself, as a pipeline or with tokenizer=. For this model use .shap(i) or .lime(i)."
        )

    def _word_values(self, words: Words, method: str, output: Hashable, n_samples: int | None) -> Floats:
        """A value for each word where it stands."""
        check_choice("method", method, ("shap", "lrp", "lime"))
        if method == "lime":
            fitting = Fitting(min(len(words.names), _MOST_LIME_WORDS))
            return np.asarray(self._lime_of(words, output, n_samples, 0.25, fitting).spans.weight)
        result = self._shap(words, output, None, n_samples) if method == "shap" else self._lrp(words, output)
        return np.asarray(result.values)

    def _deletion_curve(self, words: Words, method: str | None, output: int, n_samples: int | None) -> Floats:
        values = (
            None
            if method is None
            else self._word_values(words, method, self.outputs.labels[output], n_samples)
        )
        compute = partial(self._hiding_curve, Occurrences(words), values, output)
        return self._memory.get(("deletion", words.key, method, output, n_samples), compute)

    def _ranked_output(self, output: Hashable) -> Hashable:
        position = self._default_output(self._answers[0]) if output is None else self.outputs.position(output)
        return self.outputs.labels[position]

    def _ranked_texts(self, count: int) -> Ints:
        return np.random.default_rng(self._seed).permutation(len(self))[:count]

    def _ranked_so_far(self, output: Hashable) -> dict[int, Any]:
        """Where a view keeps the `_quick_values` by position, so that a click does not start them again."""
        return self._memory.get(("ranked texts", output), dict)

    def _quick_values(self, i: int, output: Hashable) -> TextShap | TextRelevance | None:
        """None for a text with no words, or too many."""
        try:
            words = self._words(int(i))
        except ValueError:
            return None
        if "lrp" in self._methods:
            return self._lrp(words, output)
        return self._shap(words, output, None, calls_for(len(words.spans)))

    def _ranking(self, results: Iterable[TextShap | TextRelevance | None]) -> pd.DataFrame:
        results = list(results)
        usable = [result for result in results if result is not None]
        if not usable:
            raise ValueError(
                "None of these texts can be explained: each has no words, or is too long for the model."
            )
        values = pd.concat([result.values.rename(str.lower) for result in usable], keys=range(len(usable)))
        by_word = values.groupby(level=1)
        ranking = pd.DataFrame(
            {
                "importance": np.sqrt((values**2).groupby(level=1).sum() / len(usable)),
                "mean": by_word.mean(),
                "texts": values.index.unique().get_level_values(1).value_counts(),
            }
        )
        ranking = ranking.rename_axis("word").sort_values("importance", ascending=False, kind="stable")
        left_out = len(results) - len(usable)
        caption = [
            usable[0].quantity,
            "LRP" if isinstance(usable[0], TextRelevance) else "SHAP",
            f"{len(usable):,} of {counted(len(self), 'text')}",
            f"{left_out:,} left out, as empty or too long" if left_out else "",
        ]
        ranking.attrs = {"caption": " · ".join(filter(None, caption)), "units": usable[0].units}
        return ranking

    def _words(self, text: int | str) -> Words:
        return Words(text if isinstance(text, str) else self._item(text), self._splitter)

    def lime(
        self,
        text: int | str = 0,
        *,
        output: Hashable = None,
        n_features: int = 10,
        n_samples: int | None = None,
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
        n_samples : int, optional
            How many shortened texts the model is asked about. By default 5,000, or 1,000 for a transformer.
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
        fitting = Fitting(n_features, selection, surrogate)
        return self._lime_of(self._words(text), output, n_samples, kernel_width, fitting)

    def _lime_of(
        self, words: Words, output: Hashable, n_samples: int | None, kernel_width: float, fitting: Fitting
    ) -> TextLime:
        n_samples = self._lime_samples if n_samples is None else n_samples
        fields = self._lime(words, output, n_samples, kernel_width, fitting)
        spans = pd.DataFrame(words.spans, columns=["start", "end"]).assign(word=words.names[words.word_of])
        spans["weight"] = fields["weights"].reindex(spans.word, fill_value=0.0).to_numpy()
        return TextLime(text=words.text, spans=spans, **fields)
