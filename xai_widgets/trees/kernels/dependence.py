"""The partial dependence on every player and pair, at every row of the data, in one walk of each tree.

These are the terms of the H² statistic of Friedman and Popescu, "Predictive learning via rule ensembles" (2008). The
walk is this project's own, and averages over the rows themselves rather than over the training cover.

A row *strays* on a player if it leaves a leaf's path at any of that player's splits. The leaf adds to the dependence on
a set of players at the rows that stray on none of them. It adds its value times the fraction of rows that stray on no
other player. So it is enough to count the rows that stray on at most two players. A leaf whose path lacks either player
of a pair cancels out of the pair's residual, PD(j, k) - PD(j) - PD(k), up to a constant.
"""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.trees.kernels import inline_helper, kernel
from xai_widgets.trees.kernels.classes import Rows, classify_rows, weigh_classes
from xai_widgets.trees.kernels.layout import Trees, is_right_child
from xai_widgets.trees.kernels.splits import RowSubset, decide_rows
from xai_widgets.trees.kernels.totals import ClassTotals, add_to_rows


class _Stack(NamedTuple):
    """The state of the walk. The first axis is the depth, and the last is the representatives."""

    path: Array
    goes_left: Array
    follows: Array
    """Whether the row has not strayed on the player of the edge into this depth. At depth 0 it is 1."""
    power_sums: Array
    """Over the slots that the row has strayed on: their number, their sum and the sum of their squares. These
    identify up to two slots, on a path of any width."""


class _Leaf(NamedTuple):
    """What is known of the current leaf."""

    players: Array
    """Per slot."""
    last_edges: Array
    """Per slot."""
    row_counts: Floats
    """The rows by the slots that they stray on: at [a, b] for a < b, [a, a] for one and [width, width] for none."""
    near_classes: Array
    """Room for the classes that stray on at most two players."""


class DependenceWorkspace(NamedTuple):
    rows: Rows
    row_weights: Floats
    class_sizes: Floats
    stack: _Stack
    leaf: _Leaf
    totals: ClassTotals

    @staticmethod
    def allocate(data: Floats, depth: int, cell_count: int) -> "DependenceWorkspace":
        row_count = data.shape[1]
        stack = _Stack(
            path=np.zeros(depth + 1, np.int64),
            goes_left=np.empty((depth + 1, row_count), np.uint8),
            follows=np.ones((depth + 1, row_count), np.uint8),
            power_sums=np.zeros((depth + 1, 3, row_count), np.uint32),
        )
        leaf = _Leaf(
            players=np.empty(depth + 1, np.int64),
            last_edges=np.empty(depth + 1, np.int64),
            row_counts=np.empty((depth + 1, depth + 1)),
            near_classes=np.empty(row_count + 1, np.uint32),
        )
        totals = ClassTotals.allocate(cell_count, row_count)
        return DependenceWorkspace(
            Rows.allocate(data), np.ones(row_count), np.empty(row_count), stack, leaf, totals
        )


@kernel
def dependence(trees: Trees, cells: Array, work: DependenceWorkspace, out: Floats) -> None:
    """Adds the dependence on player j to ``out[cells[j, j]]``, and a pair's residual to ``out[cells[j, k]]``.

    A cell of -1 is left out.
    """
    rows = work.rows
    stack = work.stack
    row_count = rows.data.shape[1]
    for tree in range(len(trees.starts) - 1):
        class_count = classify_rows(trees, tree, rows)
        weigh_classes(rows.classes.class_of, work.row_weights, class_count, work.class_sizes)
        representatives = RowSubset(rows.data, rows.classes.representatives[:class_count], rows.gathered)
        for n in range(trees.starts[tree], trees.starts[tree + 1]):
            node = trees.nodes[n]
            depth = node.depth
            stack.path[depth] = n
            if depth > 0:
                _descend(trees.nodes, depth, class_count, stack)
            if node.right >= 0:
                decide_rows(node, trees.words, representatives, stack.goes_left[depth])
            elif trees.values[n] != 0:
                for edge in range(1, depth + 1):
                    parent = trees.nodes[stack.path[edge - 1]]
                    work.leaf.players[parent.slot] = parent.player
                    work.leaf.last_edges[parent.slot] = edge
                _count_rows(stack.power_sums[depth], work.class_sizes[:class_count], node.width, work.leaf)
                _add_leaf(trees.values[n] / row_count, node.width, class_count, cells, work)
        add_to_rows(work.totals, class_count, rows.classes.class_of, tree == len(trees.starts) - 2, out)


@inline_helper
def _descend(nodes: Array, depth: int, class_count: int, stack: _Stack) -> None:
    """Brings `follows` and `power_sums` down the edge into this depth."""
    parent = nodes[stack.path[depth - 1]]
    followed = stack.follows[parent.previous_edge]
    follows = stack.follows[depth]
    went_left = stack.goes_left[depth - 1]
    invert = np.uint8(is_right_child(stack.path, depth))  # as a number, so that the loop has no branch
    for i in range(class_count):
        follows[i] = followed[i] & (went_left[i] ^ invert)
    term = np.uint32(1)
    for power in range(3):
        parent_sums = stack.power_sums[depth - 1, power]
        sums = stack.power_sums[depth, power]
        for i in range(class_count):
            strays_here = followed[i] != follows[i]
            sums[i] = parent_sums[i] + (term if strays_here else np.uint32(0))
        term = np.uint32(term * parent.slot)


@inline_helper
def _count_rows(power_sums: Array, class_sizes: Floats, width: int, leaf: _Leaf) -> None:
    """Sets `leaf.row_counts`."""
    for a in range(width + 1):
        for b in range(width + 1):
            leaf.row_counts[a, b] = 0.0
    stray_counts = power_sums[0]
    near_count = np.uint64(0)
    for i in range(len(class_sizes)):
        # Write always and advance by 0 or 1, since a branch here would often be mispredicted.
        leaf.near_classes[near_count] = i
        near_count += np.uint64(stray_counts[i] <= 2)
    for position in range(near_count):
        i = leaf.near_classes[position]
        slot_sum = np.int64(power_sums[1, i])
        if stray_counts[i] == 2:
            # For slots a and b, (b - a)² = 2(a² + b²) - (a + b)².
            slot_gap = np.int64(np.sqrt(2.0 * power_sums[2, i] - slot_sum * slot_sum))
            leaf.row_counts[(slot_sum - slot_gap) // 2, (slot_sum + slot_gap) // 2] += class_sizes[i]
        else:
            slot = slot_sum if stray_counts[i] == 1 else width
            leaf.row_counts[slot, slot] += class_sizes[i]


@inline_helper
def _add_leaf(
    value_per_row: float, width: int, class_count: int, cells: Array, work: DependenceWorkspace
) -> None:
    """Adds the leaf's terms for each player on its path (where a is b) and for each pair."""
    leaf = work.leaf
    rows_in_leaf = leaf.row_counts[width, width]
    for a in range(width):
        for b in range(a, width):
            cell = cells[leaf.players[a], leaf.players[b]]
            dependence_a = value_per_row * (rows_in_leaf + leaf.row_counts[a, a])
            dependence_b = value_per_row * (rows_in_leaf + leaf.row_counts[b, b])
            residual = value_per_row * (leaf.row_counts[a, b] - rows_in_leaf)
            if_follows_both = dependence_a if a == b else residual
            if cell < 0 or (dependence_a == 0 and dependence_b == 0 and if_follows_both == 0):
                continue
            work.totals.is_touched[cell] = True
            total = work.totals.values[cell]
            follows_a = work.stack.follows[leaf.last_edges[a]]
            follows_b = work.stack.follows[leaf.last_edges[b]]
            for i in range(class_count):
                if_follows_a = if_follows_both if follows_b[i] else -dependence_a
                if_strays_on_a = -dependence_b if follows_b[i] else 0.0
                total[i] += if_follows_a if follows_a[i] else if_strays_on_a
