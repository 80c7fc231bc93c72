"""The array that the SHAP kernels add to, for Shapley values alone or with the interactions of pairs."""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.trees.kernels import inline_helper


class ShapOutput(NamedTuple):
    cells: Floats
    """Places × rows. With `pairs`, a flattened places × places matrix × rows: Shapley values on the diagonal, and
    Shapley interaction indices above it. One more cell takes the interactions within a place, which cancel."""
    places: Ints
    """Per player. Players that share a place get the sum of their values."""
    size: int
    """The number of places."""
    pairs: bool

    @staticmethod
    def zeros(places: Ints, rows: int, pairs: bool = False) -> "ShapOutput":
        size = int(places.max()) + 1
        return ShapOutput(np.zeros((size * size + 1 if pairs else size, rows)), places, size, pairs)

    def add_main_effects(self, values: Floats) -> None:
        """Takes players × rows."""
        np.add.at(self.cells, self.places * (self.size + 1 if self.pairs else 1), values)

    def finish(self) -> Floats:
        """Places × rows, or SHAP interaction values as places × places × rows. This uses up `cells`.

        As in Lundberg, Erion and Lee (2018), each player of a pair gets half of their interaction, and the diagonal
        holds what is left of a player's Shapley value.
        """
        if not self.pairs:
            return self.cells
        upper = self.cells[:-1].reshape(self.size, self.size, -1)
        diagonal = np.diag_indices(self.size)
        shapley_values = upper[diagonal]
        upper[diagonal] = 0
        matrix = (upper + upper.swapaxes(0, 1)) / 2
        matrix[diagonal] = shapley_values - matrix.sum(axis=1)
        return matrix


@inline_helper
def cell_of(output: ShapOutput, player: int, partner: int) -> int:
    """The cell of a pair's interaction, or of a player's Shapley value if the partner is the player itself."""
    first: int = output.places[player]
    if not output.pairs:
        return first
    second: int = output.places[partner]
    if first == second and player != partner:
        return output.size * output.size
    return min(first, second) * output.size + max(first, second)
