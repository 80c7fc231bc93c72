"""Rewrites a tree as a sum of smaller trees, its *pieces*. This is the project's own device.

A piece holds a run of the tree's leaves and the paths to them. Each branch that leads only to other pieces' leaves is
replaced by a *stub*, a leaf of value 0. A piece with a dozen splits sorts any number of rows into a few hundred
classes (see `classes`), and the kernels then work once per class.
"""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Ints
from xai_widgets.trees.kernels import inline_helper, kernel
from xai_widgets.trees.kernels.layout import Trees

LEAF = -1
STUB = -2
_SPLITS_PER_PIECE = 12
_LEAST_SPLITS_BEYOND_PATH = 5
_SPARE_SPLITS = 2
"""A piece may have so many more if that finishes its tree."""


class Pieces(NamedTuple):
    origins: Ints
    """Per node of the pieces, the node that it copies."""
    right: Ints
    """Per node, its right child, or `LEAF` or `STUB`."""
    starts: Ints


def cut_into_pieces(trees: Trees, should_cut: Array) -> Pieces:
    """Cuts the trees that `should_cut` marks. Each of the others becomes a single piece."""
    subtree_ends = np.empty(len(trees.nodes), np.int64)
    path = np.empty(trees.depth + 1, np.int64)
    empty = np.empty(0, np.intp)
    node_count, piece_count = _cut(trees, should_cut, Pieces(empty, empty, empty), subtree_ends, path)
    pieces = Pieces(
        origins=np.empty(node_count, np.intp),
        right=np.empty(node_count, np.intp),
        starts=np.zeros(piece_count + 1, np.intp),
    )
    _cut(trees, should_cut, pieces, subtree_ends, path)
    return pieces


@kernel
def _cut(
    trees: Trees, should_cut: Array, pieces: Pieces, subtree_ends: Array, path: Array
) -> tuple[int, int]:
    """Fills `pieces`, unless its arrays are empty, and returns the numbers of nodes and of pieces."""
    nodes = trees.nodes
    for n in range(len(nodes) - 1, -1, -1):
        subtree_ends[n] = n + 1 if nodes[n].right < 0 else subtree_ends[nodes[n].right]
    node_count = 0
    piece_count = 0
    for tree in range(len(should_cut)):
        root = trees.starts[tree]
        end = trees.starts[tree + 1]
        run_start = root
        while run_start < end:
            run_end = _end_of_run(nodes, run_start, end) if should_cut[tree] else end
            n = root
            while n < end:
                is_stub = subtree_ends[n] <= run_start or n >= run_end
                depth = nodes[n].depth
                if len(pieces.origins):
                    pieces.origins[node_count] = n
                    pieces.right[node_count] = STUB if is_stub else LEAF
                    path[depth] = node_count
                    if depth > 0:  # both children write this, and the right one writes last
                        pieces.right[path[depth - 1]] = node_count
                    pieces.starts[piece_count + 1] = node_count + 1
                node_count += 1
                n = subtree_ends[n] if is_stub else n + 1
            run_start = run_end
            piece_count += 1
    return node_count, piece_count


@inline_helper
def _end_of_run(nodes: Array, run_start: int, tree_end: int) -> int:
    """The index after the last leaf that fits into the piece. A piece has at least one leaf."""
    run_end = run_start
    splits = nodes[run_start].depth
    most_splits = max(_SPLITS_PER_PIECE, splits + _LEAST_SPLITS_BEYOND_PATH)
    splits_left = 0
    for n in range(run_start, tree_end):
        splits_left += nodes[n].right >= 0
    if splits + splits_left <= most_splits + _SPARE_SPLITS:
        return tree_end
    for n in range(run_start, tree_end):
        if nodes[n].right >= 0:
            splits += 1
        if splits > most_splits and run_end > run_start:
            break
        if nodes[n].right < 0:
            run_end = n + 1
    return run_end
