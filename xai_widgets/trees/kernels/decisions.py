"""Which way all rows go at a split, as a bit per row. Boosted trees repeat their splits, so the bits are remembered.

Equal splits are found with a hash table (Knuth's multiplicative hashing, with linear probing).
"""

from typing import Any, NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.trees.kernels import helper, inline_helper
from xai_widgets.trees.kernels.layout import Trees
from xai_widgets.trees.kernels.machine import GOLDEN_RATIO, ONE, WORD_BITS, pack_flags
from xai_widgets.trees.kernels.splits import decide

_MOST_SPLITS = 1_024
_TABLE_BITS = 11  # so the table is at most half full


class Decisions(NamedTuple):
    """For one forest and one table of rows."""

    bits: Array
    """Entries × words: set for the rows that go left."""
    splits: Array
    """Per entry, the index of a node with its split."""
    table: Array
    """A bucket holds its entry plus one, or 0 while it is empty."""
    filled: Array
    """The number of entries, as an array of one."""
    goes_left: Array

    @staticmethod
    def allocate(row_count: int) -> "Decisions":
        word_count = -(-row_count // WORD_BITS)
        return Decisions(
            bits=np.empty((_MOST_SPLITS, word_count), np.uint64),
            splits=np.empty(_MOST_SPLITS, np.int64),
            table=np.zeros(1 << _TABLE_BITS, np.uint32),
            filled=np.zeros(1, np.int64),
            goes_left=np.zeros(word_count * WORD_BITS, np.uint8),
        )


@inline_helper
def make_room(decisions: Decisions, split_count: int) -> None:
    """Forgets all entries, unless that many more fit."""
    if decisions.filled[0] + split_count > _MOST_SPLITS:
        decisions.filled[0] = 0
        for bucket in range(len(decisions.table)):
            decisions.table[bucket] = 0


@helper
def entry_of(trees: Trees, n: int, data: Floats, decisions: Decisions) -> int:
    """The entry for the split at node n. A new split is decided first."""
    node = trees.nodes[n]
    categories = node.first_word if node.word_count else 0
    digest = np.float64(node.threshold).view(np.uint64) ^ np.uint64(node.column + categories)
    bucket = (digest * GOLDEN_RATIO) >> np.uint64(WORD_BITS - _TABLE_BITS)
    while decisions.table[bucket] != 0:
        known = int(decisions.table[bucket] - 1)
        if _is_same_split(trees.nodes[decisions.splits[known]], node):
            return known
        bucket = (bucket + ONE) & np.uint64(len(decisions.table) - 1)
    entry: int = decisions.filled[0]
    decisions.filled[0] += 1
    decisions.table[bucket] = entry + 1
    decisions.splits[entry] = n
    decide(node, trees.words, data[node.column], data.shape[1], decisions.goes_left)
    words = decisions.bits[entry]
    for word in range(len(words)):
        words[word] = pack_flags(decisions.goes_left, word * WORD_BITS)
    return entry


@inline_helper
def _is_same_split(first: Any, second: Any) -> bool:
    return bool(
        first.column == second.column
        and first.threshold == second.threshold
        and first.missing_left == second.missing_left
        and first.word_count == second.word_count
        and (first.word_count == 0 or first.first_word == second.first_word)
    )
