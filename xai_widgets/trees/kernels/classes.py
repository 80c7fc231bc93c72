"""Sorts rows into equivalence classes: rows that go the same way at every split of a tree.

Such rows get the same result from that tree, so a kernel computes it for one representative of each class and then
copies it to the others. A row's key has a bit per split, and equal keys are found with a hash table (Knuth's
multiplicative hashing, with linear probing).
"""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.trees.kernels import helper
from xai_widgets.trees.kernels.layout import Trees
from xai_widgets.trees.kernels.machine import ONE, ZERO
from xai_widgets.trees.kernels.splits import decide

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
_CACHED_ROWS = 512
_KEY_BITS = 62


class Partition(NamedTuple):
    """Items sorted into classes of equal keys."""

    class_of: Array
    representatives: Array
    """Per class, one of its items."""
    table: Array
    """Room for the hash table."""

    @staticmethod
    def allocate(count: int) -> "Partition":
        return Partition(
            np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(4 * count, np.uint32)
        )


class Rows(NamedTuple):
    """The rows that a kernel works on, their classes under the current tree, and room to find those."""

    data: Floats
    classes: Partition
    keys: Array
    goes_left: Array
    gathered: Floats

    @staticmethod
    def allocate(data: Floats) -> "Rows":
        count = data.shape[1]
        return Rows(
            data=data,
            classes=Partition.allocate(count),
            keys=np.empty(count, np.uint64),
            goes_left=np.empty(count, np.uint8),
            gathered=np.empty(count),
        )


class ClassTotals(NamedTuple):
    """One tree's results, before they are copied to the rows."""

    values: Floats
    """The output's cells × classes."""
    is_touched: Array
    """Per cell, whether this tree has added to it."""


@helper
def classify(keys: Array, count: int, key_limit: int, partition: Partition) -> int:
    """Partitions the first `count` keys, which are all below `key_limit`. Returns the number of classes."""
    class_of = partition.class_of
    representatives = partition.representatives
    table = partition.table
    class_count = 0
    if key_limit <= count:  # small keys index the table directly
        for key in range(key_limit):
            table[key] = count  # no item has this key
        for i in range(count):
            table[keys[i]] = i
        for key in range(key_limit):
            if table[key] < count:
                representatives[class_count] = table[key]
                table[key] = class_count
                class_count += 1
        for i in range(count):
            class_of[i] = table[keys[i]]
        return class_count
    # The table is at most half full. A bucket holds its class plus one, or 0 while it is empty.
    table_bits = 1
    while (1 << table_bits) < 2 * count:
        table_bits += 1
    for i in range(1 << table_bits):
        table[i] = 0
    shift = np.uint64(64 - table_bits)
    bucket_mask = np.uint64((1 << table_bits) - 1)
    for i in range(count):
        key = keys[i]
        bucket = (key * _GOLDEN_RATIO) >> shift
        while table[bucket] != 0 and keys[representatives[np.uint32(table[bucket] - 1)]] != key:
            bucket = (bucket + ONE) & bucket_mask
        if table[bucket] == 0:
            representatives[class_count] = i
            class_count += 1
            table[bucket] = class_count
        class_of[i] = table[bucket] - 1
    return class_count


@helper
def classify_rows(trees: Trees, tree: int, rows: Rows) -> int:
    """Sets `rows.classes` for one tree, and returns the number of classes."""
    root = trees.starts[tree]
    end = trees.starts[tree + 1]
    count: int = rows.data.shape[1]
    split_count = (end - root) // 2
    if split_count > _KEY_BITS or count == 1:  # so large a tree tells nearly all rows apart anyway
        for i in range(count):
            rows.classes.class_of[i] = i
            rows.classes.representatives[i] = i
        return count
    for first_row in range(0, count, _CACHED_ROWS):
        size = min(_CACHED_ROWS, count - first_row)
        keys = rows.keys[first_row:]
        for i in range(size):
            keys[i] = 0
        bit = ONE
        for n in range(root, end):
            node = trees.nodes[n]
            if node.right < 0:
                continue
            values = rows.data[node.column][first_row:]
            threshold = node.threshold
            # The bit may stand for either side. NaN fails every comparison, so it marks the side that NaN avoids.
            if node.word_count:
                decide(node, trees.words, values, size, rows.goes_left)
                for i in range(size):
                    keys[i] |= bit if rows.goes_left[i] else ZERO
            elif node.missing_left:
                for i in range(size):
                    keys[i] |= bit if values[i] > threshold else ZERO
            else:
                for i in range(size):
                    keys[i] |= bit if values[i] <= threshold else ZERO
            bit <<= ONE
    return classify(rows.keys, count, 1 << split_count, rows.classes)


@helper
def count_members(class_of: Array, class_count: int, class_sizes: Floats) -> None:
    for i in range(class_count):
        class_sizes[i] = 0.0
    for i in range(len(class_of)):
        class_sizes[class_of[i]] += 1.0


@helper
def add_to_rows(totals: ClassTotals, class_count: int, class_of: Array, out: Floats) -> None:
    """Adds each class's totals to its rows in `out` (cells × rows), and clears the totals for the next tree."""
    for cell in range(len(totals.is_touched)):
        if totals.is_touched[cell]:
            by_class = totals.values[cell]
            by_row = out[cell]
            for i in range(len(by_row)):
                by_row[i] += by_class[class_of[i]]
            for i in range(class_count):
                by_class[i] = 0.0
            totals.is_touched[cell] = False
