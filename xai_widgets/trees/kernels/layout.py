"""The node layout that all kernels read, and the kernel that puts any library's trees into it.

Nodes are in preorder: a left child directly follows its parent, so a depth-first walk is a plain loop over the nodes.
Such a loop keeps `path`, the index of the node at each depth above the current one. *Edge k* of a path leads from depth
k - 1 to depth k.

The fields `width`, `slot` and `previous_edge` are this project's own device. They let a kernel treat all of a path's
splits on one player as one, without searching the path.
"""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.trees.kernels import inline_helper, kernel

NODE = np.dtype(
    [
        ("threshold", "f8"),  # values up to and including it go left
        ("share", "f8"),  # this node's fraction of its parent's training cover
        ("right", "i4"),  # the right child's index; -1 at a leaf
        ("column", "i4"),
        ("player", "i4"),  # the player that the column belongs to
        ("depth", "i4"),
        ("width", "i4"),  # the number of distinct players on the path above this node
        ("slot", "i4"),  # the rank of `player` among the path's distinct players, by first appearance
        ("previous_edge", "i4"),  # the last edge above that leaves a split on `player`; 0 if there is none
        ("first_word", "i4"),  # the categories that go left are set bits in the forest's `words`, from here
        ("word_count", "i4"),  # 0 for a numeric split
        ("missing_left", "u1"),
    ],
    align=True,
)


class Trees(NamedTuple):
    """A batch of a forest's trees, as kernels take it. Only `starts` is cut to the batch."""

    nodes: Array
    words: Array
    """The bitsets of the categorical splits."""
    values: Floats
    """Per node: a leaf's value, and 0 at a split."""
    starts: Ints
    """Each tree's root, and then the end of the last tree."""
    depth: int
    """The greatest depth of a node in the forest."""


class SourceTrees(NamedTuple):
    """Trees in their library's node order, joined end to end. Children are numbered within their tree."""

    offsets: Ints
    left: Array
    right: Array
    column: Array
    threshold: Floats
    missing_left: Array
    cover: Floats


class _Arranged(NamedTuple):
    nodes: Array
    first: int
    origins: Ints


@inline_helper
def is_right_child(path: Array, depth: int | np.int64) -> bool:
    """Whether the path's node at this depth is its parent's right child."""
    return bool(path[depth] != path[depth - 1] + 1)


def arrange(source: SourceTrees, renumbered: Array, players: Array, nodes: Array, first: int) -> Ints:
    """Puts the reachable nodes into `nodes` in preorder, from `first` on. The caller fills in the categories.

    `renumbered` has each source column's new number, and `players` the player of each new number. Returns each placed
    node's index in the source.
    """
    count = len(source.left)
    result = _Arranged(nodes, first, np.empty(count, np.intp))
    stack = np.empty((count + 1, 2), np.int64)
    end = _arrange(source, renumbered, players, result, stack, np.empty(count + 1, np.int64))
    return result.origins[: end - first]


@kernel
def _arrange(
    source: SourceTrees, renumbered: Array, players: Array, result: _Arranged, stack: Array, path: Array
) -> int:
    """A depth-first search, which returns where the last tree ends.

    Each entry of `stack` is a source node and its parent's index in the result.
    """
    nodes = result.nodes
    tree_count = len(source.offsets) - 1
    placed = result.first
    for tree in range(tree_count):
        offset = source.offsets[tree]
        stack[0, 0] = offset
        stack[0, 1] = -1
        stack_size = 1
        while stack_size:
            stack_size -= 1
            origin = stack[stack_size, 0]
            parent_index = stack[stack_size, 1]
            node = nodes[placed]
            result.origins[placed - result.first] = origin
            node.right = -1
            node.share = 1.0
            if parent_index >= 0:
                parent = nodes[parent_index]
                if placed != parent_index + 1:
                    parent.right = placed
                node.depth = parent.depth + 1
                node.width = parent.width + 1 if parent.previous_edge == 0 else parent.width
                parent_origin = result.origins[parent_index - result.first]
                left_cover = source.cover[offset + source.left[parent_origin]]
                right_cover = source.cover[offset + source.right[parent_origin]]
                total_cover = left_cover + right_cover
                node.share = source.cover[origin] / total_cover if total_cover > 0 else 0.5
            path[node.depth] = placed
            if source.left[origin] >= 0:
                node.column = renumbered[source.column[origin]]
                node.player = players[node.column]
                node.threshold = source.threshold[origin]
                node.missing_left = source.missing_left[origin]
                node.slot = node.width
                for edge in range(node.depth, 0, -1):
                    ancestor = nodes[path[edge - 1]]
                    if ancestor.player == node.player:
                        node.previous_edge = edge
                        node.slot = ancestor.slot
                        break
                stack[stack_size, 0] = offset + source.right[origin]
                stack[stack_size, 1] = placed
                stack[stack_size + 1, 0] = offset + source.left[origin]
                stack[stack_size + 1, 1] = placed
                stack_size += 2
            placed += 1
    return placed


@kernel
def fill_expectations(nodes: Array, values: Floats, out: Floats) -> None:
    """Sets each node's expected value: the mean of the leaves below it, weighted by their training cover."""
    for n in range(len(nodes) - 1, -1, -1):
        left = n + 1
        right = nodes[n].right
        if right < 0:
            out[n] = values[n]
        else:
            out[n] = nodes[left].share * out[left] + nodes[right].share * out[right]
