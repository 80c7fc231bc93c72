"""How each row's prediction changes when one group of players is shuffled, for all groups at once.

This serves the permutation importance of Breiman, "Random forests" (2001). The two walks are this project's own. Both
send the original rows through a tree once, and repeat for a group only the part that its shuffled values can change.
"""

from typing import Any, NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.trees.kernels import helper, inline_helper, kernel
from xai_widgets.trees.kernels.layout import Trees
from xai_widgets.trees.kernels.splits import decide, value_goes_left

SMALL_TREE = 256
"""The most nodes of a tree whose leaves can be numbered in a byte."""
_BLOCK_ROWS = 576

# The two versions of a row.
_ORIGINAL = 0
_SHUFFLED = 1


class Shuffle(NamedTuple):
    original: Floats
    shuffled: Floats
    """Like `original`, with every column shuffled. A group takes only its own columns from here."""
    group_of: Array
    """Per player; -1 for one that is never shuffled."""


class LargeTreeWorkspace(NamedTuple):
    """The detours of the current row: each group's first split at which its shuffled value goes the other way."""

    detour_groups: Array
    detour_nodes: Array
    """The child that the shuffled value goes to."""
    last_walk: Array
    """At group + 1, the number of the last walk in which the group had a detour."""

    @staticmethod
    def allocate(depth: int, group_count: int) -> "LargeTreeWorkspace":
        return LargeTreeWorkspace(
            detour_groups=np.empty(depth + 1, np.int64),
            detour_nodes=np.empty(depth + 1, np.int64),
            last_walk=np.empty(group_count + 1, np.int64),
        )


class SmallTreeWorkspace(NamedTuple):
    """The state of one tree and one block of rows. Nodes are numbered from the tree's root."""

    goes_left: Array
    """Versions × nodes × rows."""
    leaves: Array
    """Versions × nodes × rows: the leaf that the row would reach from that node."""
    versions: Array
    """Per node, the version of `leaves` that holds for the current group."""
    original_values: Floats
    is_pending: Array
    """At group + 1, whether the tree splits on the group and its changes are still to be added."""

    @staticmethod
    def allocate(group_count: int) -> "SmallTreeWorkspace":
        return SmallTreeWorkspace(
            goes_left=np.empty((2, SMALL_TREE, _BLOCK_ROWS), np.uint8),
            leaves=np.empty((2, SMALL_TREE, _BLOCK_ROWS), np.uint8),
            versions=np.empty(SMALL_TREE, np.uint8),
            original_values=np.empty(_BLOCK_ROWS),
            is_pending=np.zeros(group_count + 1, bool),
        )


@kernel
def changes_in_large_trees(trees: Trees, shuffle: Shuffle, work: LargeTreeWorkspace, out: Floats) -> None:
    """Adds the changes to `out`, rows × groups. Here the data are rows × columns, as rows go one at a time.

    A row follows its original path and notes the detours. Each detour is then followed to its own leaf. Indices are
    made unsigned, which spares numba's check for negative ones.
    """
    nodes = trees.nodes
    for i in range(len(work.last_walk)):
        work.last_walk[i] = 0
    walk = 0
    for tree in range(len(trees.starts) - 1):
        for row in range(len(shuffle.original)):
            walk += 1
            detour_count = 0
            original_row = shuffle.original[row]
            shuffled_row = shuffle.shuffled[row]
            n = trees.starts[tree]
            while nodes[np.uint64(n)].right >= 0:
                node = nodes[np.uint64(n)]
                column = np.uint32(node.column)
                group = shuffle.group_of[np.uint32(node.player)]
                goes_left = value_goes_left(node, trees.words, original_row[column])
                shuffled_goes_left = value_goes_left(node, trees.words, shuffled_row[column])
                last_walk = work.last_walk[np.uint64(group + 1)]
                is_detour = (goes_left != shuffled_goes_left) & (group >= 0) & (last_walk != walk)
                # Write always and advance by 0 or 1, since a branch here would often be mispredicted.
                work.detour_groups[np.uint64(detour_count)] = group
                work.detour_nodes[np.uint64(detour_count)] = node.right if goes_left else n + 1
                detour_count += int(is_detour)
                work.last_walk[np.uint64(group + 1)] = walk if is_detour else last_walk
                n = n + 1 if goes_left else node.right
            original_value = trees.values[n]
            for detour in range(detour_count):
                group = work.detour_groups[detour]
                leaf = _follow_detour(trees, shuffle, row, group, work.detour_nodes[detour])
                out[row, group] += trees.values[leaf] - original_value


@inline_helper
def _follow_detour(trees: Trees, shuffle: Shuffle, row: int, group: int, start: int) -> int:
    """The leaf that the row reaches from there."""
    original_row = shuffle.original[row]
    shuffled_row = shuffle.shuffled[row]
    n = np.uint64(start)
    while trees.nodes[n].right >= 0:
        node = trees.nodes[n]
        column = np.uint32(node.column)
        original = original_row[column]
        shuffled = shuffled_row[column]
        value = shuffled if shuffle.group_of[np.uint32(node.player)] == group else original
        n = n + np.uint64(1) if value_goes_left(node, trees.words, value) else np.uint64(node.right)
    return int(n)


@kernel
def changes_in_small_trees(trees: Trees, shuffle: Shuffle, work: SmallTreeWorkspace, out: Floats) -> None:
    """Adds the changes to `out`, groups × rows, for trees of at most `SMALL_TREE` nodes.

    Every split is decided for every row of a block. The leaves' numbers then flow up the tree as bytes, in loops
    that have no branch and are vectorised.
    """
    row_count = shuffle.original.shape[1]
    for first_row in range(0, row_count, _BLOCK_ROWS):
        block = slice(first_row, min(first_row + _BLOCK_ROWS, row_count))
        size = block.stop - block.start
        for tree in range(len(trees.starts) - 1):
            root = trees.starts[tree]
            end = trees.starts[tree + 1]
            values = trees.values[root:end]
            _route_original(trees, tree, shuffle, block, work)
            original_leaves = work.leaves[_ORIGINAL, 0]
            shuffled_leaves = work.leaves[_SHUFFLED, 0]
            for i in range(size):
                work.original_values[i] = values[original_leaves[i]]
            for n in range(root, end):
                group = shuffle.group_of[trees.nodes[n].player]
                if work.is_pending[group + 1]:
                    work.is_pending[group + 1] = False
                    _route_shuffled(trees, tree, shuffle.group_of, group, size, work)
                    changes = out[group][first_row:]
                    for i in range(size):
                        changes[i] += values[shuffled_leaves[i]] - work.original_values[i]


@helper
def _route_original(trees: Trees, tree: int, shuffle: Shuffle, block: Any, work: SmallTreeWorkspace) -> None:
    """Decides both versions at every split, and finds the original rows' leaves from the bottom up."""
    root = trees.starts[tree]
    size = block.stop - block.start
    leaves = work.leaves[_ORIGINAL]
    for n in range(trees.starts[tree + 1] - root - 1, -1, -1):
        node = trees.nodes[root + n]
        reached = leaves[n]
        work.versions[n] = _ORIGINAL
        if node.right >= 0:
            group = shuffle.group_of[node.player]
            work.is_pending[group + 1] = group >= 0
            original = shuffle.original[node.column][block.start :]
            shuffled = shuffle.shuffled[node.column][block.start :]
            decide(node, trees.words, original, size, work.goes_left[_ORIGINAL, n])
            decide(node, trees.words, shuffled, size, work.goes_left[_SHUFFLED, n])
            _select_leaves(
                work.goes_left[_ORIGINAL, n], leaves[n + 1], leaves[node.right - root], size, reached
            )
        else:
            for i in range(size):
                reached[i] = n


@helper
def _route_shuffled(
    trees: Trees, tree: int, group_of: Array, group: int, size: int, work: SmallTreeWorkspace
) -> None:
    """Finds the leaves with one group shuffled. Only the group's splits and their ancestors are worked again."""
    root = trees.starts[tree]
    for n in range(trees.starts[tree + 1] - root - 1, -1, -1):
        node = trees.nodes[root + n]
        if node.right < 0:
            continue
        left = n + 1
        right = node.right - root
        split_version = _SHUFFLED if group_of[node.player] == group else _ORIGINAL
        work.versions[n] = split_version | work.versions[left] | work.versions[right]
        if work.versions[n] == _SHUFFLED:
            left_leaves = work.leaves[work.versions[left], left]
            right_leaves = work.leaves[work.versions[right], right]
            goes_left = work.goes_left[split_version, n]
            _select_leaves(goes_left, left_leaves, right_leaves, size, work.leaves[_SHUFFLED, n])


@helper
def _select_leaves(goes_left: Array, left_leaves: Array, right_leaves: Array, size: int, out: Array) -> None:
    for i in range(size):
        # Both are read first, so that the choice compiles to a vector select.
        left_leaf = left_leaves[i]
        right_leaf = right_leaves[i]
        out[i] = left_leaf if goes_left[i] else right_leaf
