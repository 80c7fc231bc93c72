"""Kernels that follow single rows: what shuffling a player does, and Saabas's credit along the path."""

from typing import Any

import numpy as np

from xai_widgets.runtime.arrays import Array
from xai_widgets.trees.kernels import helper, kernel
from xai_widgets.trees.kernels.rows import decide

SMALL_TREE = 256
_LANES = 576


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
            n = starts[tree]
            found = 0
            while nodes[n].right >= 0:
                node = nodes[n]
                group = group_of[node.player]
                left = _goes_left(node, words, own[row, node.column])
                differs = left != _goes_left(node, words, donated[row, node.column])
                turns[found, 0] = group
                turns[found, 1] = node.right if left else n + 1
                is_first = differs & (group >= 0) & (turned[group + 1] != walk)
                turned[group + 1] = walk if is_first else turned[group + 1]
                found += is_first
                n = n + 1 if left else node.right
            for turn in range(found):
                group = turns[turn, 0]
                m = turns[turn, 1]
                while nodes[m].right >= 0:
                    node = nodes[m]
                    mine = own[row, node.column]
                    theirs = donated[row, node.column]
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


@kernel
def shuffle_changes_in_small_trees(
    nodes: Array, words: Array, values: Array, starts: Array, group_of: Array, own: Array, donated: Array, out: Array
) -> None:  # fmt: skip
    """The same for trees of at most 256 nodes, with rows as the last axis of everything.

    Every split is decided for every row. Leaves' numbers then flow up the tree as bytes, without a branch.
    """
    went = np.empty((2, SMALL_TREE, _LANES), np.uint8)
    reached = np.empty((2, SMALL_TREE, _LANES), np.uint8)
    before = np.empty(_LANES)
    marks = np.empty((2, max(SMALL_TREE, len(out) + 1)), np.uint8)
    for low in range(0, own.shape[1], _LANES):
        size = min(_LANES, own.shape[1] - low)
        for tree in range(len(starts) - 1):
            root = starts[tree]
            end = starts[tree + 1]
            _one_tree(
                nodes[root:end],
                words,
                values[root:end],
                root,
                group_of,
                own,
                donated,
                low,
                size,
                went,
                reached,
                before,
                marks,
                out,
            )


@helper
def _one_tree(
    tree: Array, words: Array, values: Array, root: int, group_of: Array, own: Array, donated: Array, low: int,
    size: int, went: Array, reached: Array, before: Array, marks: Array, out: Array,
) -> None:  # fmt: skip
    # per group; and per node, whether the group's splits lie at or below it
    done = marks[0]
    moved = marks[1]
    for n in range(len(tree) - 1, -1, -1):
        node = tree[n]
        here = reached[0, n]
        moved[n] = 0
        if node.right >= 0:
            done[group_of[node.player] + 1] = group_of[node.player] < 0
            decide(node, words, own[node.column][low:], size, went[0, n])
            decide(node, words, donated[node.column][low:], size, went[1, n])
            _choose(went[0, n], reached[0, n + 1], reached[0, node.right - root], size, here)
        else:
            for i in range(size):
                here[i] = n
    usual = reached[0, 0]
    leaves = reached[1, 0]
    for i in range(size):
        before[i] = values[usual[i]]
    for turn in range(len(tree)):
        group = group_of[tree[turn].player]
        if tree[turn].right < 0 or done[group + 1]:
            continue
        done[group + 1] = 1
        changes = out[group][low:]
        for n in range(len(tree) - 1, -1, -1):
            if tree[n].right >= 0:
                is_own = int(group_of[tree[n].player] == group)
                right = tree[n].right - root
                moved[n] = is_own | moved[n + 1] | moved[right]
                if moved[n]:
                    _choose(
                        went[is_own, n],
                        reached[moved[n + 1], n + 1],
                        reached[moved[right], right],
                        size,
                        reached[1, n],
                    )
        for i in range(size):
            changes[i] += values[leaves[i]] - before[i]


@helper
def _choose(left: Array, first: Array, second: Array, size: int, out: Array) -> None:
    for i in range(size):
        a = first[i]
        b = second[i]
        out[i] = a if left[i] else b
