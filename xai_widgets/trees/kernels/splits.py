"""Decides which way values go at a split: by a threshold, or by a bitset of categories. NaN is a missing value.

Conditions are joined with ``&`` and ``|``, which do not branch, so that the loops are vectorised.
"""

from typing import Any, NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.trees.kernels import helper, inline_helper
from xai_widgets.trees.kernels.machine import ONE, WORD_BITS


class RowSubset(NamedTuple):
    """Some rows of `data`."""

    data: Floats
    indices: Array
    gathered: Floats
    """Room for one column's values at those rows."""


@inline_helper
def _is_missing(value: float) -> bool:
    return value != value


@inline_helper
def _is_left_category(node: Any, words: Array, code: int) -> bool:
    word = words[node.first_word + (code >> 6)]  # code // 64
    return bool((word >> np.uint64(code & 63)) & ONE)


@inline_helper
def value_goes_left(node: Any, words: Array, value: float) -> bool:
    """Decides one value."""
    if node.word_count == 0 or _is_missing(value):
        return bool((value <= node.threshold) | (_is_missing(value) & (node.missing_left != 0)))
    if not 0 <= value < WORD_BITS * node.word_count:
        return False
    return _is_left_category(node, words, int(value))


@helper
def decide(node: Any, words: Array, values: Floats, count: int, goes_left: Array) -> None:
    """Sets the flag ``goes_left[i]`` for each of the first `count` values."""
    missing_left = node.missing_left != 0
    if node.word_count == 0:
        threshold = node.threshold
        for i in range(count):
            goes_left[i] = (values[i] <= threshold) | (missing_left & _is_missing(values[i]))
    elif node.word_count == 1:  # one word stays in a register, so this loop is vectorised too
        word = words[node.first_word]
        for i in range(count):
            is_code = (values[i] >= 0) & (values[i] < WORD_BITS)
            code = np.int32(values[i] if is_code else 0.0)
            is_listed = ((word >> np.uint64(code)) & ONE) != 0
            goes_left[i] = (is_code & is_listed) | (missing_left & _is_missing(values[i]))
    else:
        for i in range(count):
            if 0 <= values[i] < WORD_BITS * node.word_count:
                goes_left[i] = _is_left_category(node, words, int(values[i]))
            else:
                goes_left[i] = missing_left & _is_missing(values[i])


@inline_helper
def decide_rows(node: Any, words: Array, rows: RowSubset, goes_left: Array) -> None:
    """Sets the flag ``goes_left[i]`` for the i-th row of the subset."""
    column = rows.data[node.column]
    count = len(rows.indices)
    for i in range(count):
        rows.gathered[i] = column[rows.indices[i]]
    decide(node, words, rows.gathered, count, goes_left)
