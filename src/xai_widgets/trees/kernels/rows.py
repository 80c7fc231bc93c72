"""Sends rows through splits, and finds the rows that a tree cannot tell apart."""

from typing import Any

import numpy as np

from ...arrays import Array
from . import helper

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_CACHED_ROWS = 1024
# Larger trees tell nearly all rows apart, so looking for twins would not pay.
_SMALL_TREE = 1024


@helper
def decide(node: Any, words: Array, values: Array, count: int, left: Array) -> None:
    """Sets ``left[i]`` to 1 where ``values[i]`` goes left, else to 0."""
    missing = node.missing_left != 0
    if node.word_count == 0:
        threshold = node.threshold
        for i in range(count):
            left[i] = (values[i] <= threshold) | (missing & (values[i] != values[i]))
    elif node.word_count == 1:
        word = words[node.first_word]
        for i in range(count):
            known = (values[i] >= 0) & (values[i] < 64)
            bit = (word >> np.uint64(np.int32(values[i] if known else 0.0))) & np.uint64(1)
            left[i] = (known & (bit != 0)) | (missing & (values[i] != values[i]))
    else:
        for i in range(count):
            if 0 <= values[i] < 64 * node.word_count:
                code = np.int64(values[i])
                left[i] = (words[node.first_word + (code >> 6)] >> np.uint64(code & 63)) & np.uint64(1)
            else:
                left[i] = missing & (values[i] != values[i])


@helper
def decide_rows(
    node: Any, words: Array, data: Array, rows: Array, count: int, spare: Array, left: Array
) -> None:
    column = data[node.column]
    for i in range(count):
        spare[i] = column[rows[i]]
    decide(node, words, spare, count, left)


@helper
def classify(keys: Array, count: int, most: int, table: Array, classes: Array, firsts: Array) -> int:
    """Numbers the distinct keys, of which there are at most `most`, in order of appearance.

    Returns their count. `table` needs room for four times `count`.
    """
    bits = 1
    while (1 << bits) < 2 * min(count, most):
        bits += 1
    for i in range(1 << bits):
        table[i] = 0
    shift, wrap = np.uint64(64 - bits), np.uint64((1 << bits) - 1)
    found = 0
    for i in range(count):
        key = keys[i]
        cell = (key * _GOLDEN) >> shift
        while table[cell] != 0 and keys[firsts[np.uint32(table[cell] - 1)]] != key:
            cell = (cell + np.uint64(1)) & wrap
        if table[cell] == 0:
            firsts[found] = i
            found += 1
            table[cell] = found
        classes[i] = table[cell] - 1
    return found


@helper
def distinct_rows(
    tree: Array,
    words: Array,
    data: Array,
    keys: Array,
    left: Array,
    table: Array,
    classes: Array,
    firsts: Array,
) -> int:
    """Classes of rows that go the same way at every split of the tree, and so get the same values.

    A row's key is a 64-bit hash of its decisions.
    """
    count = data.shape[1]
    if len(tree) > _SMALL_TREE or count == 1:
        for i in range(count):
            classes[i] = firsts[i] = i
        return int(count)
    for low in range(0, count, _CACHED_ROWS):
        size = min(_CACHED_ROWS, count - low)
        part = keys[low:]
        for i in range(size):
            part[i] = 0
        for n in range(len(tree)):
            node = tree[n]
            if node.right >= 0:
                decide(node, words, data[node.column][low:], size, left)
                salt = _scramble(np.uint64(n + 1))
                for i in range(size):
                    part[i] ^= salt if left[i] else np.uint64(0)
    return classify(keys, count, count, table, classes, firsts)


@helper
def _scramble(number: Any) -> Any:
    for _ in range(3):
        number *= _GOLDEN
        number ^= number >> np.uint64(31)
    return number


@helper
def spread(local: Array, touched: Array, distinct: int, classes: Array, out: Array) -> None:
    """Adds each class's values to its rows, and clears them for the next tree."""
    for cell in range(len(touched)):
        if touched[cell]:
            source, target = local[cell], out[cell]
            for i in range(len(target)):
                target[i] += source[classes[i]]
            for i in range(distinct):
                source[i] = 0.0
            touched[cell] = False
