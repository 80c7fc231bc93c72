"""Kernels that follow single rows: what shuffling a player does, and Saabas's credit along the path."""

from typing import Any

import numpy as np

from ...arrays import Array
from . import helper, kernel


@helper
def _goes_left(node: Any, words: Array, value: float) -> bool:
    if node.word_count == 0 or value != value:
        return bool((value <= node.threshold) | ((value != value) & (node.missing_left != 0)))
    if not 0 <= value < 64 * node.word_count:
        return False
    return bool((words[node.first_word + (int(value) >> 6)] >> np.uint64(int(value) & 63)) & np.uint64(1))


@kernel
def shuffle_changes(
    nodes: Array, words: Array, values: Array, starts: Array, depth: int, group_of: Array, own: Array,
    donated: Array, out: Array,
) -> None:  # fmt: skip
    """Adds to `out` (rows × groups) the change in each row's sum when one group of players is donated.

    `own` and `donated` are rows × columns. A row is walked once; only where a donated value turns off that
    path is the rest of the tree walked again. `group_of` is -1 for players that are left alone.
    """
    turned = np.full(out.shape[1] + 1, -1, np.int64)  # per group, the last walk in which it turned off
    turns = np.empty((depth + 1, 2), np.int64)
    walk = 0
    for tree in range(len(starts) - 1):
        for row in range(len(own)):
            walk += 1
            n, found = starts[tree], 0
            while nodes[n].right >= 0:
                node = nodes[n]
                group, left = group_of[node.player], _goes_left(node, words, own[row, node.column])
                differs = left != _goes_left(node, words, donated[row, node.column])
                turns[found, 0], turns[found, 1] = group, node.right if left else n + 1
                is_first = differs & (group >= 0) & (turned[group + 1] != walk)
                turned[group + 1] = walk if is_first else turned[group + 1]
                found += is_first
                n = n + 1 if left else node.right
            for turn in range(found):
                group, m = turns[turn, 0], turns[turn, 1]
                while nodes[m].right >= 0:
                    node = nodes[m]
                    mine, theirs = own[row, node.column], donated[row, node.column]
                    left = _goes_left(node, words, theirs if group_of[node.player] == group else mine)
                    m = m + 1 if left else node.right
                out[row, group] += values[m] - values[n]


@kernel
def saabas(nodes: Array, words: Array, means: Array, starts: Array, data: Array, out: Array) -> None:
    """Adds to `out` (players × rows) each split's change to the expected value, along each row's own path."""
    for tree in range(len(starts) - 1):
        for row in range(data.shape[1]):
            n = starts[tree]
            while nodes[n].right >= 0:
                child = n + 1 if _goes_left(nodes[n], words, data[nodes[n].column, row]) else nodes[n].right
                out[nodes[n].player, row] += means[child] - means[n]
                n = child


@kernel
def variance_gains(nodes: Array, means: Array, out: Array) -> None:
    """Each split's part of its tree's variance, for libraries that store no gain."""
    reach = np.ones(len(nodes))
    for n in range(len(nodes)):
        right = nodes[n].right
        if right >= 0:
            reach[n + 1], reach[right] = reach[n] * nodes[n + 1].share, reach[n] * nodes[right].share
            out[n] = (
                reach[n + 1] * (means[n + 1] - means[n]) ** 2 + reach[right] * (means[right] - means[n]) ** 2
            )
