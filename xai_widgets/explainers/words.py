"""Cuts a text into words that can be left out."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import regex

from xai_widgets.errors import TooLargeError
from xai_widgets.explainers.items import Parts
from xai_widgets.runtime.arrays import Array, Floats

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
        return self.joined(shown[:, self.word_of])

    def joined(self, shown: Array) -> list[str]:
        """The texts for variants × tokens."""
        has_piece = np.ones((len(shown), len(self.pieces)), bool)
        has_piece[:, 1::2] = shown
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


class Occurrences(Parts):
    """A text's words where they stand. Hiding one leaves the same word elsewhere."""

    def __init__(self, words: Words) -> None:
        self._words = words
        self.names = pd.Index([words.text[start:end] for start, end in words.spans], dtype=object)
        self.key = words.key
        self.batch = words.batch

    def showing(self, shown: Array) -> list[str]:
        return self._words.joined(shown)


def summed_into_words(words: Words, places: list[tuple[int, int]], values: Floats) -> Floats:
    """Each token's value goes to the words that it covers, by their share of its letters."""
    starts, ends = np.array(words.spans).T
    token_starts, token_ends = np.array(places).T[:, :, None]
    overlaps = np.maximum(np.minimum(ends, token_ends) - np.maximum(starts, token_starts), 0)
    return np.asarray(values @ (overlaps / np.maximum(overlaps.sum(axis=1, keepdims=True), 1)))


def word_places(text: str, word: str, splitter: Splitter) -> list[tuple[int, int]]:
    """Where the word stands, in upper or lower case."""
    if word.lower() not in text.lower():
        return []
    return [(start, end) for start, end in _spans(text, splitter) if text[start:end].lower() == word.lower()]
