"""Takes the values of withheld columns out of a model's error, which may quote the rows that it was given."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

import numpy as np

from xai_widgets.data.features import Feature

MASK = "[withheld]"

# Shorter values are left, since they tell of no one and are part of any sentence.
_LEAST_LETTERS = 2
_LEAST_DIGITS = 3
_SOUGHT_LETTERS = 20  # pandas cuts a long text short, so only its start is sought

_NUMBER = re.compile(
    r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.(?P<decimals>\d+))?(?:e(?P<exponent>[-+]?\d{1,2}))?(?!\w)"
)
_TIME = re.compile(r"(?:\d{4}-\d\d-\d\d|-?\d+ days)(?:[ T]\+?\d[\d:.]*)?")

_Span = tuple[int, int]


def masked(text: str, withheld: Iterable[Feature]) -> str:
    is_hidden = np.zeros(len(text), bool)
    for feature in withheld:
        for column in feature.columns:
            for start, stop in _quotations(text, Feature(feature.name, (column,), feature.frame)):
                is_hidden[start:stop] = True
    blanked = "".join("\0" if hidden else letter for letter, hidden in zip(text, is_hidden, strict=True))
    return re.sub("\0+", MASK, blanked)


def _quotations(text: str, column: Feature) -> Iterator[_Span]:
    if column.kind == "category":
        for label in column.categories.tolist():
            yield from _label_spans(text, str(label))
    elif column.kind == "number":
        yield from _number_spans(text, column)
    else:
        yield from (time.span() for time in _TIME.finditer(text))


def _label_spans(text: str, label: str) -> Iterator[_Span]:
    opening = label[:_SOUGHT_LETTERS]
    if len(label) < _LEAST_LETTERS or opening not in text:
        return
    ending = r"(?!\w)" if opening == label else ""
    for found in re.finditer(rf"(?<![^\W_]){re.escape(opening)}{ending}", text):
        pairs = zip(label, text[found.start() :], strict=False)
        quoted = list(takewhile(lambda pair: pair[0] == pair[1], pairs))
        yield found.start(), found.start() + len(quoted)


def _number_spans(text: str, column: Feature) -> Iterator[_Span]:
    """The numbers in the text that one of the column's values rounds to."""
    values = column.numbers()
    for number in _NUMBER.finditer(text):
        if sum(letter.isdigit() for letter in number[0]) < _LEAST_DIGITS:
            continue
        last_place = 10.0 ** (int(number["exponent"] or 0) - len(number["decimals"] or ""))
        # A comma may part thousands, or the cells of a row.
        cells = [cell for cell in number[0].split(",") if abs(float(cell)) >= 10 ** (_LEAST_DIGITS - 1)]
        readings = [number[0].replace(",", ""), *cells]
        if any((np.abs(values - float(reading)) <= last_place / 2).any() for reading in readings):
            yield number.span()
