"""Interventional TreeSHAP for large trees and a small background. It gives the same values as `patterns`.

Deep in a large tree, most explained rows have strayed on so many players that no background row can make up for it.
So each row carries down the set of background rows with which it can still reach the node, as bits, and is dropped once
that set is empty. This walk is the project's own; `patterns` defines its terms and weights.
"""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.trees.kernels import inline_helper, kernel
from xai_widgets.trees.kernels.layout import Trees, is_right_child
from xai_widgets.trees.kernels.machine import (
    ONE,
    VECTOR_SIZE,
    WORD_BITS,
    ZERO,
    aligned_array,
    bit_count,
    broadcast,
    lowest_bit,
    select_by_bits,
    store,
)
from xai_widgets.trees.kernels.shap.output import ShapOutput, cell_of
from xai_widgets.trees.kernels.shap.patterns import Background, Descent, descend
from xai_widgets.trees.kernels.splits import RowSubset, decide_rows

MOST_BACKGROUND_ROWS = 2 * WORD_BITS

_ALL = ~ZERO


class _Survivors(NamedTuple):
    """The explained rows that some mix brings to each depth of the path. The last axis is their position."""

    counts: Array
    rows: Array
    patterns: Array
    partners: Array
    """Depth × two words × rows: a bit for each background row that such a mix can be made with."""
    goes_left: Array


class ReachableWorkspace(NamedTuple):
    data: Floats
    gathered: Floats
    survivors: _Survivors
    background: RowSubset
    shares: Floats
    descent: Descent
    betas: Floats
    cell_of_slot: Array
    credits: Floats

    @staticmethod
    def allocate(data: Floats, background: Background, betas: Floats, depth: int) -> "ReachableWorkspace":
        row_count = data.shape[1]
        partner_count = len(background.shares)
        shape = (depth + 1, row_count + 1)  # a row that is dropped is written too
        survivors = _Survivors(
            counts=np.full(depth + 1, row_count),
            rows=np.zeros(shape, np.uint32),
            patterns=np.zeros(shape, np.uint64),
            partners=np.zeros((depth + 1, 2, row_count + 1), np.uint64),
            goes_left=np.empty(shape, np.uint8),
        )
        survivors.rows[0] = np.arange(row_count + 1)
        is_partner = np.arange(MOST_BACKGROUND_ROWS) < partner_count
        survivors.partners[0] = np.packbits(is_partner, bitorder="little").view(np.uint64)[:, None]
        return ReachableWorkspace(
            data=data,
            gathered=np.empty(row_count),
            survivors=survivors,
            background=RowSubset(
                background.data, np.arange(partner_count, dtype=np.uint32), np.empty(partner_count)
            ),
            shares=background.shares,
            descent=Descent.allocate(depth, MOST_BACKGROUND_ROWS),
            betas=betas,
            cell_of_slot=np.empty(WORD_BITS, np.uint32),
            credits=aligned_array((2 * VECTOR_SIZE,), 0.0),
        )


@kernel
def reachable_values(trees: Trees, work: ReachableWorkspace, output: ShapOutput) -> None:
    """Adds the trees' interventional values to `output`, which has no pairs."""
    survivors = work.survivors
    n = trees.starts[0]
    while n < trees.starts[-1]:
        node = trees.nodes[n]
        depth = node.depth
        if node.right >= 0 or trees.values[n] != 0:
            descend(trees, n, work.background, work.descent)
            if depth > 0:
                _narrow(trees.nodes, depth, work.descent, survivors)
            count = survivors.counts[depth]
            if count == 0:
                while trees.nodes[n].right >= 0:  # skip to the subtree's last node
                    n = trees.nodes[n].right
            elif node.right >= 0:
                work.cell_of_slot[node.slot] = cell_of(output, node.player, node.player)
                rows = RowSubset(work.data, survivors.rows[depth, :count], work.gathered)
                decide_rows(node, trees.words, rows, survivors.goes_left[depth])
            else:
                _credit_leaf(trees.values[n], node.width, depth, work, output.cells)
        n += 1


@inline_helper
def _narrow(nodes: Array, depth: int, descent: Descent, survivors: _Survivors) -> None:
    """Brings the rows down the edge into this depth."""
    slot = np.uint64(nodes[descent.path[depth - 1]].slot)
    background_patterns = descent.patterns[depth]
    low_strays = ZERO
    high_strays = ZERO
    for i in range(WORD_BITS):
        low_strays |= ((background_patterns[i] >> slot) & ONE) << np.uint64(i)
        high_strays |= ((background_patterns[WORD_BITS + i] >> slot) & ONE) << np.uint64(i)

    straying_flag = np.uint8(is_right_child(descent.path, depth))
    above = np.uint64(depth - 1)
    here = np.uint64(depth)
    count = ZERO
    for i in range(survivors.counts[above]):
        strays = np.uint64(survivors.goes_left[above, i] == straying_flag)
        pattern = survivors.patterns[above, i] | (strays << slot)
        # A row that has strayed on the player loses the partners that have too.
        if_strayed = ((pattern >> slot) & ONE) * _ALL
        low = survivors.partners[above, 0, i] & ~(low_strays & if_strayed)
        high = survivors.partners[above, 1, i] & ~(high_strays & if_strayed)
        # Write always and advance by 0 or 1, since a branch here would often be mispredicted.
        survivors.rows[here, count] = survivors.rows[above, i]
        survivors.patterns[here, count] = pattern
        survivors.partners[here, 0, count] = low
        survivors.partners[here, 1, count] = high
        count += np.uint64((low | high) != 0)
    survivors.counts[here] = count


@inline_helper
def _credit_leaf(value: float, width: int, depth: int, work: ReachableWorkspace, cells: Floats) -> None:
    """Works on two vectors of slots at a time."""
    survivors = work.survivors
    background_patterns = work.descent.patterns[depth]
    nothing = broadcast(0.0)
    next_vector = np.uint64(VECTOR_SIZE)
    for first_slot in range(0, width, 2 * VECTOR_SIZE):
        shift = np.uint64(first_slot)
        for i in range(survivors.counts[depth]):
            pattern = survivors.patterns[depth, i]
            forbidden = bit_count(pattern)
            # B is symmetric. Where a count is 0, no slot takes the weight.
            required_weights = work.betas[np.uint64(forbidden)]
            forbidden_weights = work.betas[np.uint64(max(forbidden - 1, 0))]
            low = nothing
            high = nothing
            forbidden_credit = 0.0
            for word in range(2):
                partners = survivors.partners[depth, word, i]
                while partners:
                    partner = np.uint64(word * WORD_BITS + lowest_bit(partners))
                    partners &= partners - ONE  # clears the lowest bit
                    theirs = background_patterns[partner]
                    required = bit_count(theirs)
                    share = work.shares[partner]
                    forbidden_credit -= share * forbidden_weights[np.uint64(required)]
                    credit = broadcast(share * required_weights[np.uint64(max(required - 1, 0))])
                    low = select_by_bits(theirs >> shift, low + credit, low)
                    high = select_by_bits(theirs >> shift >> next_vector, high + credit, high)
            low = select_by_bits(pattern >> shift, broadcast(forbidden_credit), low)
            high = select_by_bits(pattern >> shift >> next_vector, broadcast(forbidden_credit), high)
            store(work.credits, 0, low * broadcast(value))
            store(work.credits, VECTOR_SIZE, high * broadcast(value))
            row = survivors.rows[depth, i]
            for slot in range(min(width - first_slot, 2 * VECTOR_SIZE)):
                cells[work.cell_of_slot[np.uint64(first_slot + slot)], row] += work.credits[slot]
