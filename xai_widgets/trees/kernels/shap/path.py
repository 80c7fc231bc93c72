"""Path-dependent TreeSHAP, by Gauss-Legendre quadrature.

In this game a split on an absent player sends a row both ways, weighted by the training cover: Lundberg and others,
"From local explanations to global understanding with explainable AI for trees" (2020). The integral form is that of
Wettenstein, Mitchell and Yu, "Quadrature-TreeSHAP" (2026, arXiv:2605.04497).

For one leaf and one player, let z be the product of the cover shares of the path's edges on that player. Let o be 1 if
the row *follows* all those edges, and 0 if it *strays* from any. With

    F(t) = the product over the path's players of z + t (o - z), and
    a(t) = (o - z) / (z + t (o - z)),

a player gets the leaf's value × ∫ a F dt over [0, 1], and a pair interacts by the value × ∫ a a' F dt. These are
polynomials of a degree below the path's number of players, so half that many quadrature points are exact.

One depth-first walk serves all leaves. F is built on the way down, and value × F is summed on the way up. Each edge
credits its player with that sum times the change that the edge makes to a, so the changes add up to the final a.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.trees.kernels import inline_helper, kernel
from xai_widgets.trees.kernels.classes import Rows, classify_rows
from xai_widgets.trees.kernels.layout import Trees, is_right_child
from xai_widgets.trees.kernels.machine import VECTOR_SIZE, aligned_array, broadcast, load, select, store
from xai_widgets.trees.kernels.shap.output import ShapOutput, cell_of
from xai_widgets.trees.kernels.splits import RowSubset, decide_rows
from xai_widgets.trees.kernels.totals import ClassTotals, add_to_rows

# Not a power of two, at which the arrays of different depths would compete for the same cache lines.
_BLOCK_ROWS = 33 * VECTOR_SIZE

# What `_Stack.polynomials` holds for a node: F there, and the sums of value × F below each child.
_PRODUCT = 0
_LEFT_SUM = 1
_RIGHT_SUM = 2


class _Stack(NamedTuple):
    """The state of the walk, for one block of rows. The first axis is the depth, unless stated."""

    path: Array
    polynomials: Floats
    """Depth × 3 × quadrature points × rows."""
    goes_left: Array
    follows: Array
    """Per row, o for the player of the edge into this depth. At depth 0 it is 1."""
    cover_shares: Floats
    """z for the same player. At depth 0 it is 1."""
    last_edges: Array
    """Per slot, the path's last edge on that player."""
    credit: Floats
    """Per row, what the current split credits its player with at the current quadrature point."""


class _Block(NamedTuple):
    """Representatives that are walked through one tree together, and that tree's quadrature rule."""

    rows: RowSubset
    first_class: int
    points: Floats
    weights: Floats


class _ChildFactors(NamedTuple):
    """What multiplies a child's sum, by whether a row follows the edge to it, strays there or strayed earlier."""

    follows: float
    strays: float
    strayed_earlier: float
    credit_if_follows: float
    credit_if_strays: float


class PathWorkspace(NamedTuple):
    rules: Floats
    rows: Rows
    stack: _Stack
    totals: ClassTotals

    @staticmethod
    def allocate(data: Floats, depth: int, point_count: int, output: ShapOutput) -> "PathWorkspace":
        vector_count = data.shape[1] // VECTOR_SIZE + 1  # the last vector runs past the last row
        padded_rows = vector_count * VECTOR_SIZE
        block_rows = min(padded_rows, _BLOCK_ROWS)
        stack = _Stack(
            path=np.zeros(depth + 1, np.int64),
            polynomials=aligned_array((depth + 1, 3, point_count, block_rows), 1.0),
            goes_left=np.zeros((depth + 1, block_rows), np.uint8),
            follows=np.ones((depth + 1, block_rows), np.uint8),
            cover_shares=np.ones(depth + 1),
            last_edges=np.zeros(depth + 1, np.int64),
            credit=aligned_array((block_rows,), 0.0),
        )
        totals = ClassTotals.allocate(*output.cells.shape)
        return PathWorkspace(quadrature_rules(point_count), Rows.allocate(data), stack, totals)


@cache
def quadrature_rules(most_points: int) -> Floats:
    """Entry q holds the points and the weights of the q-point Gauss-Legendre rule on [0, 1]."""
    rules = np.zeros((most_points + 1, 2, most_points))
    for count in range(1, most_points + 1):
        points, weights = np.polynomial.legendre.leggauss(count)
        rules[count, 0, :count] = (points + 1) / 2
        rules[count, 1, :count] = weights / 2
    return rules


@kernel
def path_values(trees: Trees, point_counts: Ints, work: PathWorkspace, output: ShapOutput) -> None:
    """Adds the trees' path-dependent values to `output`, with ``point_counts[tree]`` quadrature points."""
    rows = work.rows
    path = work.stack.path
    for tree in range(len(point_counts)):
        class_count = classify_rows(trees, tree, rows)
        point_count = point_counts[tree]
        points = work.rules[point_count, 0, :point_count]
        weights = work.rules[point_count, 1, :point_count]
        for first_class in range(0, class_count, _BLOCK_ROWS):
            indices = rows.classes.representatives[first_class : min(first_class + _BLOCK_ROWS, class_count)]
            block = _Block(RowSubset(rows.data, indices, rows.gathered), first_class, points, weights)
            for n in range(trees.starts[tree], trees.starts[tree + 1]):
                node = trees.nodes[n]
                depth = np.int64(node.depth)
                path[depth] = n
                if node.right >= 0:
                    if depth > 0:
                        _enter_split(trees.nodes, depth, block, work.stack)
                    decide_rows(node, trees.words, block.rows, work.stack.goes_left[depth])
                else:
                    # A split is complete once its right child is.
                    while depth > 0 and is_right_child(path, depth):
                        depth -= 1
                        _leave_split(trees, depth, block, work, output)
        is_last = tree == len(point_counts) - 1
        add_to_rows(work.totals, class_count, rows.classes.class_of, is_last, output.cells)


@inline_helper
def _enter_split(nodes: Array, depth: Any, block: _Block, stack: _Stack) -> None:
    """Extends F along the edge into a split: the factor of the edge's player is replaced by its new one."""
    size = len(block.rows.indices)
    node = nodes[stack.path[depth]]
    parent = nodes[stack.path[depth - 1]]
    stack.last_edges[parent.slot] = depth
    follows = stack.follows[depth]
    followed = stack.follows[parent.previous_edge]
    went_left = stack.goes_left[depth - 1]
    invert = np.uint8(is_right_child(stack.path, depth))  # as a number, so that the loop has no branch
    for i in range(size):
        follows[i] = followed[i] & (went_left[i] ^ invert)
    old_z = stack.cover_shares[parent.previous_edge]
    z = old_z * node.share
    stack.cover_shares[depth] = z
    for q in range(len(block.points)):
        t = block.points[q]
        undo_old_factor = 1 / (old_z + t * (1 - old_z))
        if_follows = broadcast(undo_old_factor * (z + t * (1 - z)))
        if_strays = broadcast(undo_old_factor * z * (1 - t))
        if_strayed_earlier = broadcast(node.share)
        parent_product = stack.polynomials[depth - 1, _PRODUCT, q]
        product = stack.polynomials[depth, _PRODUCT, q]
        for i in range(0, size, VECTOR_SIZE):
            if_not_following = select(followed, i, if_strays, if_strayed_earlier)
            factor = select(follows, i, if_follows, if_not_following)
            store(product, i, load(parent_product, i) * factor)


@inline_helper
def _leave_split(trees: Trees, depth: Any, block: _Block, work: PathWorkspace, output: ShapOutput) -> None:
    """Credits a split's player for both of its edges, and hands the sum of both children to its parent."""
    stack = work.stack
    size = len(block.rows.indices)
    node = trees.nodes[stack.path[depth]]
    left = stack.path[depth] + 1
    right = stack.path[depth + 1]
    stack.last_edges[node.slot] = node.previous_edge
    followed = stack.follows[node.previous_edge]
    went_left = stack.goes_left[depth]
    old_z = stack.cover_shares[node.previous_edge]
    cell = cell_of(output, node.player, node.player)
    work.totals.is_touched[cell] = True
    total = work.totals.values[cell][block.first_class :]
    # A leaf has no sum of its own. Its factors turn this split's F into one.
    left_source = _PRODUCT if trees.nodes[left].right < 0 else _LEFT_SUM
    right_source = _PRODUCT if trees.nodes[right].right < 0 else _RIGHT_SUM
    # The root's sum is not needed, so it may overwrite its left child's.
    destination = _RIGHT_SUM if depth > 0 and is_right_child(stack.path, depth) else _LEFT_SUM
    for q in range(len(block.points)):
        t = block.points[q]
        to_left = _child_factors(trees.nodes[left], trees.values[left], old_z, t, block.weights[q])
        to_right = _child_factors(trees.nodes[right], trees.values[right], old_z, t, block.weights[q])
        left_sums = stack.polynomials[depth, left_source, q]
        right_sums = stack.polynomials[depth, right_source, q]
        sums = stack.polynomials[max(depth - 1, 0), destination, q]
        for i in range(0, size, VECTOR_SIZE):
            left_sum = load(left_sums, i)
            right_sum = load(right_sums, i)
            old_total = load(total, i)

            left_credit = _pick(went_left, i, to_left.credit_if_follows, to_left.credit_if_strays)
            right_credit = _pick(went_left, i, to_right.credit_if_strays, to_right.credit_if_follows)
            credit = left_sum * left_credit + right_sum * right_credit
            # Once a row has strayed, its a(t) no longer changes.
            credit = select(followed, i, credit, broadcast(0.0))

            left_factor = _pick(went_left, i, to_left.follows, to_left.strays)
            left_factor = select(followed, i, left_factor, broadcast(to_left.strayed_earlier))
            right_factor = _pick(went_left, i, to_right.strays, to_right.follows)
            right_factor = select(followed, i, right_factor, broadcast(to_right.strayed_earlier))

            store(sums, i, left_sum * left_factor + right_sum * right_factor)
            store(total, i, old_total + credit)
            if output.pairs:
                store(stack.credit, i, credit)
        if not output.pairs:
            continue
        # The split's player interacts with each other player above it: by its credit, times that player's a.
        for slot in range(node.width):
            if slot == node.slot:
                continue
            edge = stack.last_edges[slot]
            partner = trees.nodes[stack.path[edge - 1]].player
            pair_cell = cell_of(output, node.player, partner)
            work.totals.is_touched[pair_cell] = True
            pair_total = work.totals.values[pair_cell][block.first_class :]
            follows_partner = stack.follows[edge]
            z = stack.cover_shares[edge]
            a_if_follows = (1 - z) / (z + t * (1 - z))
            a_if_strays = -1 / (1 - t)
            for i in range(0, size, VECTOR_SIZE):
                a = _pick(follows_partner, i, a_if_follows, a_if_strays)
                store(pair_total, i, load(pair_total, i) + load(stack.credit, i) * a)


@inline_helper
def _pick(flags: Array, start: int, if_set: float, if_clear: float) -> Any:
    """A vector that holds, for each of eight flags, one of two numbers."""
    return select(flags, start, broadcast(if_set), broadcast(if_clear))


@inline_helper
def _child_factors(child: Any, value: float, old_z: float, t: float, weight: float) -> _ChildFactors:
    undo_old_factor = 1 / (old_z + t * (1 - old_z))
    z = old_z * child.share
    if child.right < 0:
        follows = value * undo_old_factor * (z + t * (1 - z))
        strays = value * undo_old_factor * z * (1 - t)
        strayed_earlier = value * child.share
    else:  # the sum below a split includes the edge into it
        follows = 1.0
        strays = 1.0
        strayed_earlier = 1.0
    old_a = (1 - old_z) * undo_old_factor
    a_if_follows = (1 - z) / (z + t * (1 - z))
    a_if_strays = -1 / (1 - t)
    credit_if_follows = follows * weight * (a_if_follows - old_a)
    credit_if_strays = strays * weight * (a_if_strays - old_a)
    return _ChildFactors(follows, strays, strayed_earlier, credit_if_follows, credit_if_strays)
