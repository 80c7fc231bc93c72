"""Puts the nodes of any library's trees into the one order that the other kernels walk."""

import numpy as np

from ...arrays import Array
from . import kernel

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
        pending[0, 0], pending[0, 1] = offset, -1
        waiting = 1
        while waiting:
            waiting -= 1
            old, parent = pending[waiting, 0], pending[waiting, 1]
            node = nodes[placed]
            origin[placed] = old
            node.right, node.share = -1, 1.0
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
                node.player, node.slot = player[old], node.width
                for depth in range(node.depth, 0, -1):
                    if nodes[path[depth - 1]].player == node.player:
                        node.repeat, node.slot = depth, nodes[path[depth - 1]].slot
                        break
                pending[waiting, 0], pending[waiting, 1] = offset + right[old], placed
                pending[waiting + 1, 0], pending[waiting + 1, 1] = offset + left[old], placed
                waiting += 2
            placed += 1
    starts[len(offsets) - 1] = placed


@kernel
def expectations(nodes: Array, values: Array, out: Array) -> None:
    """Each node's cover-weighted mean of the leaves below it."""
    for n in range(len(nodes) - 1, -1, -1):
        right = nodes[n].right
        out[n] = values[n] if right < 0 else nodes[n + 1].share * out[n + 1] + nodes[right].share * out[right]
