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

One depth-first walk serves all leaves, in a form that is this project's own. Take a split, with z and o for its player
on the path above it, and s for its left child's share of the cover. A row *leans* left by

    d = o × (1 - s) if it goes left, and d = -o × s if it goes right.

With u(t) = 1 / (z + t (1 - z)), the left edge multiplies F by s + d t u, and the right edge by 1 less that. So F is
built on the way down. On the way up, the same two factors average the children's values into the split's own, G(t).
The changes that the split makes to a, over all leaves below it, credit its player with

    z d ∫ u² F (G_left - G_right) dt.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.trees.kernels import inline_helper, kernel
from xai_widgets.trees.kernels.classes import Rows, classify_rows
from xai_widgets.trees.kernels.layout import Trees, is_right_child
from xai_widgets.trees.kernels.machine import (
    WIDE_SIZE,
    WIDEST_SIZE,
    aligned_array,
    broadcast_wide,
    load_wide,
    multiply_add,
    select,
    store,
)
from xai_widgets.trees.kernels.shap.output import ShapOutput, cell_of
from xai_widgets.trees.kernels.splits import RowSubset, decide, decide_rows
from xai_widgets.trees.kernels.totals import ClassTotals, add_to_rows

# So few that the polynomials of neighbouring depths stay in the processor's first cache.
_BLOCK_ROWS = 8 * WIDEST_SIZE


class _Stack(NamedTuple):
    """The state of the walk, for one block of rows. The first axis is the depth, unless stated."""

    path: Array
    polynomials: Floats
    """A stack of its own. A split's entry holds its F, and then its G, until its parent is complete.

    For each vector of rows in turn, an entry has a vector per quadrature point. The first entry stays 1."""
    entries: Array
    """The path's entries in `polynomials`."""
    credits: Floats
    """Like such an entry: what the split that is being completed credits its player with."""
    leaves: Floats
    """For that split, a vector of each child's value."""
    goes_left: Array
    follows: Array
    """Per row, o for the player of the edge into this depth. At depth 0 it is 1."""
    cover_shares: Floats
    """z for the same player. At depth 0 it is 1."""
    slopes: Floats
    """Per quadrature point, t u."""
    weights: Floats
    """Per quadrature point, its weight × z u²."""
    last_edges: Array
    """Per slot, the path's last edge on that player."""


class _Block(NamedTuple):
    """Representatives that are walked through one tree together, and that tree's quadrature rule."""

    rows: RowSubset
    first_class: int
    is_in_order: bool
    """Whether each row is its own class, so that there is nothing to gather."""
    points: Floats
    weights: Floats


class PathWorkspace(NamedTuple):
    rules: Floats
    rows: Rows
    stack: _Stack
    totals: ClassTotals

    @staticmethod
    def allocate(data: Floats, depth: int, point_count: int, output: ShapOutput) -> "PathWorkspace":
        vector_count = data.shape[1] // WIDEST_SIZE + 1  # the last vector runs past the last row
        padded_rows = vector_count * WIDEST_SIZE
        block_rows = min(padded_rows, _BLOCK_ROWS)
        stack = _Stack(
            path=np.zeros(depth + 1, np.int64),
            polynomials=aligned_array((2 * depth + 3, point_count * block_rows), 1.0),
            entries=np.zeros(depth + 1, np.int64),
            credits=aligned_array((point_count * block_rows,), 0.0),
            leaves=aligned_array((2, WIDEST_SIZE), 0.0),
            goes_left=np.zeros((depth + 1, block_rows), np.uint8),
            follows=np.ones((depth + 1, block_rows), np.uint8),
            cover_shares=np.ones(depth + 1),
            slopes=np.empty((depth + 1, point_count)),
            weights=np.empty((depth + 1, point_count)),
            last_edges=np.zeros(depth + 1, np.int64),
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
            subset = RowSubset(rows.data, indices, rows.gathered)
            block = _Block(subset, first_class, class_count == rows.data.shape[1], points, weights)
            for n in range(trees.starts[tree], trees.starts[tree + 1]):
                node = trees.nodes[n]
                depth = np.int64(node.depth)
                path[depth] = n
                if node.right >= 0:
                    if depth > 0:
                        _enter_split(trees.nodes, depth, block, work.stack)
                    _decide_split(trees, depth, block, work.stack)
                else:
                    # A split is complete once its right child is.
                    while depth > 0 and is_right_child(path, depth):
                        depth -= 1
                        _leave_split(trees, depth, block, work, output)
        is_last = tree == len(point_counts) - 1
        add_to_rows(work.totals, class_count, rows.classes.class_of, is_last, output.cells)


@inline_helper
def _enter_split(nodes: Array, depth: Any, block: _Block, stack: _Stack) -> None:
    """Extends F along the edge into a split."""
    node = nodes[stack.path[depth]]
    parent = nodes[stack.path[depth - 1]]
    stack.last_edges[parent.slot] = depth
    stack.cover_shares[depth] = stack.cover_shares[parent.previous_edge] * node.share
    invert = np.uint8(is_right_child(stack.path, depth))  # as a number, so that the loop has no branch
    went_left = stack.goes_left[depth - 1]
    followed = stack.follows[parent.previous_edge]
    follows = stack.follows[depth]
    for i in range(len(block.rows.indices)):
        follows[i] = followed[i] & (went_left[i] ^ invert)
    # Toward this child, whichever side it is on.
    if_left = -node.share if invert else 1 - node.share
    if_right = 1 - node.share if invert else -node.share
    share = broadcast_wide(node.share)
    slopes = stack.slopes[depth - 1]
    waiting = 1 if invert and nodes[stack.path[depth - 1] + 1].right >= 0 else 0  # the left sibling's G
    stack.entries[depth] = stack.entries[depth - 1] + waiting + 1
    parent_products = stack.polynomials[stack.entries[depth - 1]]
    products = stack.polynomials[stack.entries[depth]]
    place = 0
    for i in range(0, len(block.rows.indices), WIDE_SIZE):
        lean = select(followed, i, _pick(went_left, i, if_left, if_right), broadcast_wide(0.0))
        for q in range(len(block.points)):
            factor = multiply_add(lean, broadcast_wide(slopes[q]), share)
            store(products, place, load_wide(parent_products, place) * factor)
            place += WIDE_SIZE


@inline_helper
def _decide_split(trees: Trees, depth: Any, block: _Block, stack: _Stack) -> None:
    """Decides the rows at a split, and finds the terms with u."""
    node = trees.nodes[stack.path[depth]]
    goes_left = stack.goes_left[depth]
    if block.is_in_order:
        values = block.rows.data[node.column][block.first_class :]
        decide(node, trees.words, values, len(block.rows.indices), goes_left)
    else:
        decide_rows(node, trees.words, block.rows, goes_left)
    z = stack.cover_shares[node.previous_edge]
    slopes = stack.slopes[depth]
    weights = stack.weights[depth]
    for q in range(len(block.points)):
        t = block.points[q]
        u = 1 / (z + t * (1 - z))
        slopes[q] = t * u
        weights[q] = block.weights[q] * z * u * u


@inline_helper
def _leave_split(trees: Trees, depth: Any, block: _Block, work: PathWorkspace, output: ShapOutput) -> None:
    """Credits a split's player, and hands G to its parent."""
    stack = work.stack
    node = trees.nodes[stack.path[depth]]
    left = stack.path[depth] + 1
    right = stack.path[depth + 1]
    stack.last_edges[node.slot] = node.previous_edge
    cell = cell_of(output, node.player, node.player)
    work.totals.is_touched[cell] = True
    total = work.totals.values[cell][block.first_class :]
    entry = stack.entries[depth]
    products = stack.polynomials[entry]
    # G overwrites F, which keeps both in the first cache. The root's is not needed, and goes to a spare entry.
    values = stack.polynomials[entry if depth > 0 else -1]
    # A leaf's G is its value. It is stored once, and a mask of 0 turns every place into that one.
    left_mask = -1 if trees.nodes[left].right >= 0 else 0
    right_mask = -1 if trees.nodes[right].right >= 0 else 0
    store(stack.leaves[0], 0, broadcast_wide(trees.values[left]))
    store(stack.leaves[1], 0, broadcast_wide(trees.values[right]))
    left_values = stack.polynomials[entry + 1] if left_mask else stack.leaves[0]
    right_values = stack.polynomials[entry + (2 if left_mask else 1)] if right_mask else stack.leaves[1]
    credits = stack.credits
    left_share = trees.nodes[left].share
    share = broadcast_wide(left_share)
    slopes = stack.slopes[depth]
    weights = stack.weights[depth]
    went_left = stack.goes_left[depth]
    followed = stack.follows[node.previous_edge]
    place = 0
    for i in range(0, len(block.rows.indices), WIDE_SIZE):
        lean = select(followed, i, _pick(went_left, i, 1 - left_share, -left_share), broadcast_wide(0.0))
        integral = broadcast_wide(0.0)
        for q in range(len(block.points)):
            right_value = load_wide(right_values, place & right_mask)
            difference = load_wide(left_values, place & left_mask) - right_value
            factor = multiply_add(lean, broadcast_wide(slopes[q]), share)
            weighted_product = load_wide(products, place) * broadcast_wide(weights[q])
            store(values, place, multiply_add(factor, difference, right_value))
            integral = multiply_add(weighted_product, difference, integral)
            if output.pairs:
                store(credits, place, lean * weighted_product * difference)
            place += WIDE_SIZE
        store(total, i, multiply_add(lean, integral, load_wide(total, i)))
    if output.pairs:
        _credit_pairs(trees.nodes, depth, block, work, output)


@inline_helper
def _credit_pairs(nodes: Array, depth: Any, block: _Block, work: PathWorkspace, output: ShapOutput) -> None:
    """A split's player interacts with each other player above it: by its credit, times that player's a."""
    stack = work.stack
    node = nodes[stack.path[depth]]
    credits = stack.credits
    for slot in range(node.width):
        if slot == node.slot:
            continue
        edge = stack.last_edges[slot]
        cell = cell_of(output, node.player, nodes[stack.path[edge - 1]].player)
        work.totals.is_touched[cell] = True
        total = work.totals.values[cell][block.first_class :]
        follows = stack.follows[edge]
        z = stack.cover_shares[edge]
        for q in range(len(block.points)):
            t = block.points[q]
            a_if_follows = (1 - z) / (z + t * (1 - z))
            a_if_strays = -1 / (1 - t)
            for i in range(0, len(block.rows.indices), WIDE_SIZE):
                a = _pick(follows, i, a_if_follows, a_if_strays)
                credit = load_wide(credits, i * len(block.points) + q * WIDE_SIZE)
                store(total, i, multiply_add(credit, a, load_wide(total, i)))


@inline_helper
def _pick(flags: Array, start: int, if_set: float, if_clear: float) -> Any:
    """A vector that holds, for each of its flags, one of two numbers."""
    return select(flags, start, broadcast_wide(if_set), broadcast_wide(if_clear))
