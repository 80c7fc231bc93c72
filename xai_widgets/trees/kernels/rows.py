"""Sends rows through splits, and finds the rows that a tree cannot tell apart."""

from typing import Any

import numpy as np

from xai_widgets.runtime.arrays import Array
from xai_widgets.trees.kernels import helper

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_CACHED_ROWS = 512
_KEY_BITS = 62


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
    """Numbers the distinct keys, all below `most`, and lists a place of each.

    Returns their count. `table` needs room for four times `count`.
    """
    if most <= count:  # small keys index the table themselves, with no hash and no branch
        for key in range(most):
            table[key] = count
        for i in range(count):
            table[keys[i]] = i
        found = 0
        for key in range(most):
            if table[key] < count:
                firsts[found] = table[key]
                table[key] = found
                found += 1
        for i in range(count):
            classes[i] = table[keys[i]]
        return found
    bits = 1
    while (1 << bits) < 2 * count:
        bits += 1
    for i in range(1 << bits):
        table[i] = 0
    shift = np.uint64(64 - bits)
    wrap = np.uint64((1 << bits) - 1)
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

    A row's key has a bit per split. Trees with more splits than that tell nearly all rows apart.
    """
    count = data.shape[1]
    splits = len(tree) // 2
    if splits > _KEY_BITS or count == 1:
        for i in range(count):
            classes[i] = firsts[i] = i
        return int(count)
    for low in range(0, count, _CACHED_ROWS):
        size = min(_CACHED_ROWS, count - low)
        part = keys[low:]
        for i in range(size):
            part[i] = 0
        bit = np.uint64(1)
        for n in range(len(tree)):
            node = tree[n]
            if node.right >= 0:
                values = data[node.column][low:]
                threshold = node.threshold
                if node.word_count:
                    decide(node, words, values, size, left)
                    for i in range(size):
                        part[i] |= bit if left[i] else np.uint64(0)
                elif node.missing_left:
                    for i in range(size):
                        part[i] |= bit if values[i] > threshold else np.uint64(0)
                else:
                    for i in range(size):
                        part[i] |= bit if values[i] <= threshold else np.uint64(0)
                bit += bit
    return classify(keys, count, 1 << splits, table, classes, firsts)


@helper
def count_classes(classes: Array, distinct: int, counts: Array) -> None:
    for i in range(distinct):
        counts[i] = 0.0
    for i in range(len(classes)):
        counts[classes[i]] += 1.0


@helper
def spread(local: Array, touched: Array, distinct: int, classes: Array, out: Array) -> None:
    """Adds each class's values to its rows, and clears them for the next tree."""
    for cell in range(len(touched)):
        if touched[cell]:
            source = local[cell]
            target = out[cell]
            for i in range(len(target)):
                target[i] += source[classes[i]]
            for i in range(distinct):
                source[i] = 0.0
            touched[cell] = False
