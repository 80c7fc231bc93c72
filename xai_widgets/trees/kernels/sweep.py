"""Every row's prediction at every point of a grid of one or two players, in one walk of each tree.

These are the ICE curves of Goldstein and others, "Peeking inside the black box" (2015). Their mean is the partial
dependence of Friedman, "Greedy function approximation" (2001).

The walk is this project's own. A split on a varied player divides the grid points, which are the bits of a word, and
any other split divides the rows. A leaf then holds for some rows and for runs of neighbouring points. Its value is
added where a run starts and subtracted where it stops, so the predictions are the cumulative sums of the output.
"""

from typing import Any, NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.trees.kernels import helper, inline_helper, kernel
from xai_widgets.trees.kernels.layout import Trees
from xai_widgets.trees.kernels.machine import ONE, ZERO, lowest_bit
from xai_widgets.trees.kernels.splits import RowSubset, decide, decide_rows

GRID_BITS = 63
"""The most points that a grid may have along one axis."""


class Grid(NamedTuple):
    """Two axes of points."""

    players: Ints
    """Per axis, the player that it varies, or -1 for none."""
    sizes: Ints
    points: Floats
    """Axes × the trees' columns × `GRID_BITS`, of which the first `sizes` are used."""


class _Stack(NamedTuple):
    """The nodes that are yet to be visited, each with the rows and the grid points that reach it."""

    nodes: Array
    row_starts: Array
    row_ends: Array
    point_sets: Array
    """Entries × axes."""


class SweepWorkspace(NamedTuple):
    data: Floats
    stack: _Stack
    row_order: Array
    """A node's rows are a run of this. A split reorders its run in place, so nodes can share a run."""
    right_rows: Array
    gathered: Floats
    goes_left: Array
    boundaries: Array
    """Per axis, the points at which the current leaf's runs start and stop, in turn."""

    @staticmethod
    def allocate(data: Floats, depth: int) -> "SweepWorkspace":
        row_count = data.shape[1]
        stack = _Stack(
            nodes=np.empty(depth + 2, np.int64),
            row_starts=np.empty(depth + 2, np.int64),
            row_ends=np.empty(depth + 2, np.int64),
            point_sets=np.empty((depth + 2, 2), np.uint64),
        )
        return SweepWorkspace(
            data=data,
            stack=stack,
            row_order=np.empty(row_count, np.uint32),
            right_rows=np.empty(row_count, np.uint32),
            gathered=np.empty(row_count),
            goes_left=np.empty(max(row_count, GRID_BITS), np.uint8),
            boundaries=np.empty((2, GRID_BITS + 1), np.int64),
        )


@kernel
def sweep(trees: Trees, grid: Grid, work: SweepWorkspace, out: Floats) -> None:
    """Adds to `out` (first axis × second axis × rows) the differences between neighbouring points' predictions."""
    stack = work.stack
    row_count = len(work.row_order)
    for tree in range(len(trees.starts) - 1):
        for i in range(row_count):
            work.row_order[i] = i
        top = 0
        stack.nodes[top] = trees.starts[tree]
        stack.row_starts[top] = 0
        stack.row_ends[top] = row_count
        for axis in range(2):
            stack.point_sets[top, axis] = _all_points(grid.sizes[axis])
        while top >= 0:
            n = stack.nodes[top]
            node = trees.nodes[n]
            rows = work.row_order[stack.row_starts[top] : stack.row_ends[top]]
            if len(rows) == 0 or stack.point_sets[top, 0] == 0 or stack.point_sets[top, 1] == 0:
                top -= 1
            elif node.right < 0:
                _add_leaf(trees.values[n], rows, stack.point_sets[top], grid, work, out)
                top -= 1
            else:
                # The right child takes the split's place, and the left child goes on top of it.
                right = top
                left = top + 1
                stack.nodes[right] = node.right
                stack.nodes[left] = n + 1
                stack.row_starts[left] = stack.row_starts[right]
                stack.row_ends[left] = stack.row_ends[right]
                for axis in range(2):
                    stack.point_sets[left, axis] = stack.point_sets[right, axis]
                if node.player == grid.players[0] or node.player == grid.players[1]:
                    axis = 0 if node.player == grid.players[0] else 1
                    left_points = _points_going_left(node, trees.words, grid, axis, work.goes_left)
                    stack.point_sets[left, axis] &= left_points
                    stack.point_sets[right, axis] &= ~left_points
                else:
                    middle = stack.row_starts[left] + _partition_rows(node, trees.words, rows, work)
                    stack.row_ends[left] = middle
                    stack.row_starts[right] = middle
                top = left


@inline_helper
def _all_points(size: int) -> Any:
    return (ONE << np.uint64(size)) - ONE


@inline_helper
def _points_going_left(node: Any, words: Array, grid: Grid, axis: int, goes_left: Array) -> Any:
    decide(node, words, grid.points[axis, node.column], grid.sizes[axis], goes_left)
    points = ZERO
    for i in range(grid.sizes[axis]):
        points |= np.uint64(goes_left[i]) << np.uint64(i)
    return points


@inline_helper
def _partition_rows(node: Any, words: Array, rows: Array, work: SweepWorkspace) -> Any:
    """Moves the rows that go left to the front, and returns their number.

    Each row is written to both sides, and only its own side advances. A branch would often be mispredicted.
    """
    left_count = ZERO
    right_count = ZERO
    if node.word_count == 0 and not node.missing_left:  # the usual case needs only one pass
        column = work.data[node.column]
        threshold = node.threshold
        for i in range(len(rows)):
            row = rows[i]
            rows[left_count] = row
            work.right_rows[right_count] = row
            left_step = np.uint64(column[row] <= threshold)
            left_count += left_step
            right_count += ONE - left_step
    else:
        decide_rows(node, words, RowSubset(work.data, rows, work.gathered), work.goes_left)
        for i in range(len(rows)):
            row = rows[i]
            rows[left_count] = row
            work.right_rows[right_count] = row
            left_step = np.uint64(work.goes_left[i])
            left_count += left_step
            right_count += ONE - left_step
    back = rows[np.int64(left_count) :]
    for i in range(np.int64(right_count)):
        back[i] = work.right_rows[i]
    return np.int64(left_count)


@inline_helper
def _add_leaf(
    value: float, rows: Array, point_sets: Array, grid: Grid, work: SweepWorkspace, out: Floats
) -> None:
    """Adds the value at the corners of each rectangle of grid points, with alternating signs."""
    first_count = _list_boundaries(point_sets[0], grid.sizes[0], work.boundaries[0])
    second_count = _list_boundaries(point_sets[1], grid.sizes[1], work.boundaries[1])
    for a in range(first_count):
        for b in range(second_count):
            differences = out[work.boundaries[0, a], work.boundaries[1, b]]
            step = value if (a + b) % 2 == 0 else -value
            for i in range(len(rows)):
                differences[rows[i]] += step


@helper
def _list_boundaries(points: Any, size: int, boundaries: Array) -> int:
    """Lists the points whose bit differs from that of the point before, and returns their number."""
    changes = (points ^ (points << ONE)) & _all_points(size)
    count = 0
    while changes:
        boundaries[count] = lowest_bit(changes)
        changes &= changes - ONE  # clears the lowest bit
        count += 1
    return count
