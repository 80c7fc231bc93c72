"""Puts the nodes of any library's trees into the one order that the other kernels walk."""

import numpy as np

from xai_widgets.runtime.arrays import Array
from xai_widgets.trees.kernels import kernel

# Nodes are in preorder, so a left child follows its parent and a walk is a plain loop.
NODE = np.dtype(
    [
        ("threshold", "f8"),  # values up to and including it go left
        ("share", "f8"),  # this node's part of its parent's training cover
        ("right", "i4"),  # -1 at a leaf
        ("column", "i4"),
        ("player", "i4"),  # the feature that the column comes from
        ("depth", "i4"),
        ("width", "i4"),  # distinct players on the path to this node
        ("slot", "i4"),  # the rank of `player` among the path's distinct players
        ("repeat", "i4"),  # depth just below the path's last split on `player`; 0 if there is none
        ("first_word", "i4"),  # categories that go left are set bits in the forest's `words`
        ("word_count", "i4"),  # 0 for a numeric split
        ("missing_left", "u1"),
    ],
    align=True,
)
_PIECE_SPLITS = 12


@kernel
def arrange(
    offsets: Array,
    left: Array,
    right: Array,
    player: Array,
    cover: Array,
    nodes: Array,
    origin: Array,
    starts: Array,
) -> None:
    """Fills the nodes' shape, and `origin` with where each came from. Unreachable nodes are left out."""
    pending = np.empty((len(left) + 1, 2), np.int64)  # a node, and its parent's new position
    path = np.empty(len(left) + 1, np.int64)
    placed = 0
    for tree in range(len(offsets) - 1):
        offset = offsets[tree]
        starts[tree] = placed
        pending[0, 0] = offset
        pending[0, 1] = -1
        waiting = 1
        while waiting:
            waiting -= 1
            old = pending[waiting, 0]
            parent = pending[waiting, 1]
            node = nodes[placed]
            origin[placed] = old
            node.right = -1
            node.share = 1.0
            if parent >= 0:
                above = nodes[parent]
                if placed != parent + 1:
                    above.right = placed
                node.depth = above.depth + 1
                node.width = above.width + (above.repeat == 0)
                total = cover[offset + left[origin[parent]]] + cover[offset + right[origin[parent]]]
                node.share = cover[old] / total if total > 0 else 0.5
            path[node.depth] = placed
            if left[old] >= 0:
                node.player = player[old]
                node.slot = node.width
                for depth in range(node.depth, 0, -1):
                    if nodes[path[depth - 1]].player == node.player:
                        node.repeat = depth
                        node.slot = nodes[path[depth - 1]].slot
                        break
                pending[waiting, 0] = offset + right[old]
                pending[waiting, 1] = placed
                pending[waiting + 1, 0] = offset + left[old]
                pending[waiting + 1, 1] = placed
                waiting += 2
            placed += 1
    starts[len(offsets) - 1] = placed


@kernel
def expectations(nodes: Array, values: Array, out: Array) -> None:
    """Each node's cover-weighted mean of the leaves below it."""
    for n in range(len(nodes) - 1, -1, -1):
        right = nodes[n].right
        out[n] = values[n] if right < 0 else nodes[n + 1].share * out[n + 1] + nodes[right].share * out[right]


@kernel
def cut_into_pieces(
    nodes: Array, starts: Array, cuts: Array, origin: Array, right: Array, bounds: Array
) -> tuple[int, int]:
    """Rewrites each tree that `cuts` marks as a sum of small trees: a run of its leaves, and the paths to them.

    Fills, per new node, its `origin` and its `right` child: -1 at a leaf, and -2 at a stub that stands for
    a branch of another piece. Returns the counts of nodes and of pieces. With empty arrays it only counts.
    """
    ends = np.empty(len(nodes), np.int64)
    path = np.empty(len(nodes) + 1, np.int64)
    for n in range(len(nodes) - 1, -1, -1):
        ends[n] = n + 1 if nodes[n].right < 0 else ends[nodes[n].right]
    placed = pieces = 0
    for tree in range(len(cuts)):
        first = starts[tree]
        while first < starts[tree + 1]:
            last = first
            splits = nodes[first].depth
            most = max(_PIECE_SPLITS, splits + 5) if cuts[tree] else len(nodes)
            for n in range(first, starts[tree + 1]):
                splits += nodes[n].right >= 0
                if splits > most and last > first:
                    break
                if nodes[n].right < 0:
                    last = n + 1
            n = starts[tree]
            while n < starts[tree + 1]:
                is_stub = ends[n] <= first or n >= last
                depth = nodes[n].depth
                if len(origin):
                    origin[placed] = n
                    right[placed] = -2 if is_stub else -1
                    path[depth] = placed
                    if depth > 0:
                        right[path[depth - 1]] = placed  # the right child comes last
                    bounds[pieces + 1] = placed + 1
                placed += 1
                n = ends[n] if is_stub else n + 1
            first = last
            pieces = pieces + 1
    return placed, pieces
