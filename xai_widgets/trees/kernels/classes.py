"""Sorts rows into equivalence classes: rows that go the same way at every split of a tree.

Such rows get the same result from that tree, so a kernel computes it for one representative of each class and then
copies it to the others (see `totals`). A row's key has a bit per split, and equal keys are found with a hash table
(Knuth's multiplicative hashing, with linear probing).
"""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.trees.kernels import helper, inline_helper
from xai_widgets.trees.kernels.layout import Trees
from xai_widgets.trees.kernels.machine import (
    ONE,
    VECTOR_SIZE,
    aligned_array,
    broadcast,
    load,
    select_if_above,
    select_if_at_most,
    store,
)
from xai_widgets.trees.kernels.splits import decide

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
_CACHED_ROWS = 1_024
_KEY_BITS = 53  # as many as a float holds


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
    """Padded, so that each column is made of whole, aligned vectors."""
    classes: Partition
    keys: Array
    goes_left: Array
    gathered: Floats

    @staticmethod
    def allocate(data: Floats) -> "Rows":
        count = data.shape[1]
        padded_count = (count // VECTOR_SIZE + 1) * VECTOR_SIZE
        padded = aligned_array((len(data), padded_count), 0.0)
        padded[:, :count] = data
        return Rows(
            data=padded,
            classes=Partition.allocate(count),
            keys=np.empty(count, np.uint64),
            goes_left=np.empty(count, np.uint8),
            gathered=aligned_array((padded_count,), 0.0),
        )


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
    count = len(rows.keys)
    split_count = (end - root) // 2
    if split_count > _KEY_BITS or count == 1:  # so large a tree tells nearly all rows apart anyway
        for i in range(count):
            rows.classes.class_of[i] = i
            rows.classes.representatives[i] = i
        return count

    for first_row in range(0, count, _CACHED_ROWS):
        _find_keys(trees, tree, first_row, min(_CACHED_ROWS, count - first_row), rows)
    return classify(rows.keys, count, 1 << split_count, rows.classes)


@inline_helper
def _find_keys(trees: Trees, tree: int, first_row: int, size: int, rows: Rows) -> None:
    """The keys are added up as floats, for which there are vectors."""
    sums = rows.gathered
    for i in range(size):
        sums[i] = 0.0
    bit = 1.0
    for n in range(trees.starts[tree], trees.starts[tree + 1]):
        node = trees.nodes[n]
        if node.right < 0:
            continue
        values = rows.data[node.column][first_row:]
        threshold = broadcast(node.threshold)
        # The bit may stand for either side. NaN fails every comparison, so it marks the side that NaN avoids.
        if node.word_count:
            decide(node, trees.words, values, size, rows.goes_left)
            for i in range(size):
                sums[i] += bit * rows.goes_left[i]
        elif node.missing_left:
            for i in range(0, size, VECTOR_SIZE):
                key = load(sums, i)
                store(sums, i, select_if_above(load(values, i), threshold, key + broadcast(bit), key))
        else:
            for i in range(0, size, VECTOR_SIZE):
                key = load(sums, i)
                store(sums, i, select_if_at_most(load(values, i), threshold, key + broadcast(bit), key))
        bit *= 2
    keys = rows.keys[first_row:]
    for i in range(size):
        keys[i] = np.int64(sums[i])


@helper
def weigh_classes(class_of: Array, weights: Floats, class_count: int, class_weights: Floats) -> None:
    for i in range(class_count):
        class_weights[i] = 0.0
    for i in range(len(class_of)):
        class_weights[class_of[i]] += weights[i]
