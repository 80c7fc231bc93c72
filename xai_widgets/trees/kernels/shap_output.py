"""The array that the SHAP kernels add to, for Shapley values alone or with the interactions of pairs."""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Floats
from xai_widgets.trees.kernels import inline_helper


class ShapOutput(NamedTuple):
    cells: Floats
    """Players × rows. With `pairs`, a flattened players × players matrix × rows: Shapley values on the diagonal,
    and Shapley interaction indices above it."""
    players: int
    pairs: bool

    @staticmethod
    def zeros(players: int, rows: int, pairs: bool) -> "ShapOutput":
        cell_count = players * players if pairs else players
        return ShapOutput(np.zeros((cell_count, rows)), players, pairs)

    def finish(self) -> Floats:
        """Players × rows, or SHAP interaction values as players × players × rows. This uses up `cells`.

        As in Lundberg, Erion and Lee (2018), each player of a pair gets half of their interaction, and the diagonal
        holds what is left of a player's Shapley value.
        """
        if not self.pairs:
            return self.cells
        upper = self.cells.reshape(self.players, self.players, -1)
        diagonal = np.diag_indices(self.players)
        shapley_values = upper[diagonal]
        upper[diagonal] = 0
        matrix = (upper + upper.swapaxes(0, 1)) / 2
        matrix[diagonal] = shapley_values - matrix.sum(axis=1)
        return matrix


@inline_helper
def cell_of(output: ShapOutput, player: int, partner: int) -> int:
    """The cell of a pair's interaction, or of a player's Shapley value if the partner is the player itself."""
    if output.pairs:
        return min(player, partner) * output.players + max(player, partner)
    return player
