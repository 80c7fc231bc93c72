"""Interventional TreeSHAP, for one explained row and one background row at a time.

This is the walk of Lundberg and others, "From local explanations to global understanding with explainable AI for trees"
(2020), which visits the leaves that some mix of the two rows reaches. It gives the same values as `patterns`, where the
terms and the weights are defined, and serves trees whose paths have more players than a pattern has bits.
"""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.trees.kernels import helper, kernel
from xai_widgets.trees.kernels.layout import Trees, is_right_child
from xai_widgets.trees.kernels.shap.output import ShapOutput, cell_of
from xai_widgets.trees.kernels.shap.patterns import Background, interaction_weight
from xai_widgets.trees.kernels.splits import value_goes_left

# Flags for a player: the explained row has strayed on it, the background row has, or both have.
_FORBIDDEN = 1
_REQUIRED = 2
_UNREACHABLE = _FORBIDDEN | _REQUIRED


class PairwiseWorkspace(NamedTuple):
    background: Background
    betas: Floats
    path: Array
    row_goes_left: Array
    background_goes_left: Array
    flags: Array
    """Per depth, the flags of the player of the edge into it."""
    leaf_players: Array
    """The players that are required or forbidden at the current leaf."""
    is_required: Array

    @staticmethod
    def allocate(background: Background, betas: Floats, depth: int) -> "PairwiseWorkspace":
        return PairwiseWorkspace(
            background=background,
            betas=betas,
            path=np.zeros(depth + 1, np.int64),
            row_goes_left=np.empty(depth + 1, bool),
            background_goes_left=np.empty(depth + 1, bool),
            flags=np.zeros(depth + 1, np.int64),
            leaf_players=np.empty(depth + 1, np.int64),
            is_required=np.empty(depth + 1, bool),
        )


@kernel
def pairwise_values(trees: Trees, data: Floats, work: PairwiseWorkspace, output: ShapOutput) -> None:
    """Adds the trees' interventional values to `output`, averaged over the background's rows."""
    nodes = trees.nodes
    for row in range(data.shape[1]):
        for background_row in range(len(work.background.shares)):
            n = trees.starts[0]
            while n < trees.starts[-1]:
                node = nodes[n]
                depth = node.depth
                work.path[depth] = n
                if depth > 0:
                    parent = nodes[work.path[depth - 1]]
                    is_left = not is_right_child(work.path, depth)
                    flags = work.flags[parent.previous_edge]
                    if work.row_goes_left[depth - 1] != is_left:
                        flags |= _FORBIDDEN
                    if work.background_goes_left[depth - 1] != is_left:
                        flags |= _REQUIRED
                    work.flags[depth] = flags
                if work.flags[depth] == _UNREACHABLE:
                    while nodes[n].right >= 0:  # skip to the subtree's last node
                        n = nodes[n].right
                elif node.right >= 0:
                    background_value = work.background.data[node.column, background_row]
                    work.row_goes_left[depth] = value_goes_left(node, trees.words, data[node.column, row])
                    work.background_goes_left[depth] = value_goes_left(node, trees.words, background_value)
                else:
                    _credit_leaf(trees, n, row, work.background.shares[background_row], work, output)
                n += 1


@helper
def _credit_leaf(
    trees: Trees, leaf: int, row: int, share: float, work: PairwiseWorkspace, output: ShapOutput
) -> None:
    player_count = 0
    required = 0
    for edge in range(1, trees.nodes[leaf].depth + 1):
        parent = trees.nodes[work.path[edge - 1]]
        if work.flags[edge] != work.flags[parent.previous_edge]:  # a row first strays on the player here
            work.leaf_players[player_count] = parent.player
            work.is_required[player_count] = work.flags[edge] == _REQUIRED
            if work.is_required[player_count]:
                required += 1
            player_count += 1
    forbidden = player_count - required
    betas = work.betas
    value = trees.values[leaf] * share
    for a in range(player_count):
        player = work.leaf_players[a]
        weight = betas[required - 1, forbidden] if work.is_required[a] else -betas[required, forbidden - 1]
        output.cells[cell_of(output, player, player), row] += value * weight
        if not output.pairs:
            continue
        for b in range(a + 1, player_count):
            required_in_pair = 0
            if work.is_required[a]:
                required_in_pair += 1
            if work.is_required[b]:
                required_in_pair += 1
            weight = interaction_weight(betas, required, forbidden, required_in_pair)
            cell = cell_of(output, player, work.leaf_players[b])
            output.cells[cell, row] += value * weight
