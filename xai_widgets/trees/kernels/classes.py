"""Sorts rows into equivalence classes: rows that go the same way at every split of a tree.

Such rows get the same result from that tree, so a kernel computes it for one representative of each class and then
copies it to the others (see `totals`). A row's key has a bit per split, and equal keys are found with a hash table
(Knuth's multiplicative hashing, with linear probing).
"""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.trees.kernels import helper, inline_helper
from xai_widgets.trees.kernels.decisions import Decisions, entry_of, make_room
from xai_widgets.trees.kernels.layout import Trees
from xai_widgets.trees.kernels.machine import GOLDEN_RATIO, ONE, WORD_BITS, add_where, store_keys, zero_keys

_KEY_BITS = 32


class Partition(NamedTuple):
    """Items sorted into classes of equal keys."""

    class_of: Array
    representatives: Array
    """Per class, its first item. Classes are numbered in the order of these."""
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
    decisions: Decisions
    entries: Array
    """Per split of the current tree, its entry in `decisions`."""
    keys: Array
    gathered: Floats

    @staticmethod
    def allocate(data: Floats) -> "Rows":
        count = data.shape[1]
        return Rows(
            data=np.require(data, float, ["C", "W"]),
            classes=Partition.allocate(count),
            decisions=Decisions.allocate(count),
            entries=np.empty(_KEY_BITS, np.uint64),
            keys=np.empty(count + WORD_BITS, np.uint32),  # the last word may run past the last row
            gathered=np.empty(count),
        )


@helper
def classify(keys: Array, count: int, key_limit: int, partition: Partition) -> int:
    """Partitions the first `count` keys, which are all below `key_limit`. Returns the number of classes."""
    class_of = partition.class_of
    representatives = partition.representatives
    table = partition.table
    class_count = 0
    # A bucket holds its class plus one, or 0 while it is empty.
    if key_limit <= 4 * count:  # small keys index the table directly
        for key in range(key_limit):
            table[key] = 0
        for i in range(count):
            key = keys[i]
            if table[key] == 0:
                representatives[class_count] = i
                class_count += 1
                table[key] = class_count
            class_of[i] = table[key] - 1
        return class_count
    # The table is at most half full.
    table_bits = 1
    while (1 << table_bits) < 2 * count:
        table_bits += 1
    for i in range(1 << table_bits):
        table[i] = 0
    shift = np.uint64(64 - table_bits)
    bucket_mask = np.uint64((1 << table_bits) - 1)
    for i in range(count):
        key = keys[i]
        bucket = (key * GOLDEN_RATIO) >> shift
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
    count: int = rows.data.shape[1]
    split_count = (trees.starts[tree + 1] - trees.starts[tree]) // 2
    if split_count <= _KEY_BITS and count > 1:  # a larger tree tells nearly all rows apart anyway
        _find_keys(trees, tree, split_count, rows)
        return classify(rows.keys, count, 1 << split_count, rows.classes)
    for i in range(count):
        rows.classes.class_of[i] = i
        rows.classes.representatives[i] = i
    return count


@inline_helper
def _find_keys(trees: Trees, tree: int, split_count: int, rows: Rows) -> None:
    make_room(rows.decisions, split_count)
    split = 0
    for n in range(trees.starts[tree], trees.starts[tree + 1]):
        if trees.nodes[n].right >= 0:
            rows.entries[split] = entry_of(trees, n, rows.data, rows.decisions)
            split += 1
    bits = rows.decisions.bits
    for word in range(bits.shape[1]):
        keys = zero_keys()
        for split in range(split_count):
            keys = add_where(keys, bits[rows.entries[split], word], np.uint32(1 << split))
        store_keys(rows.keys, word * WORD_BITS, keys)


@helper
def weigh_classes(class_of: Array, weights: Floats, class_count: int, class_weights: Floats) -> None:
    for i in range(class_count):
        class_weights[i] = 0.0
    for i in range(len(class_of)):
        class_weights[class_of[i]] += weights[i]
