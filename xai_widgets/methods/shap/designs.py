"""Which coalitions of a game the model is asked about, and what its answers say of the players.

`Subsets` is Shapley's (1953) formula in full, with the interaction values of Lundberg et al. (2020). `Walks` is
permutation sampling (Castro et al. 2009), with antithetic orderings where they can be paid for (Mitchell et al.
2022). `Checks` tests the walks' result on coalitions that they did not visit.

The empty and the full coalition are in no design: their worths are the two rows' own predictions.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import beta

from xai_widgets.runtime.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class Games:
    """Games with the same number of players. A game that is played several times is listed as often, in one run."""

    row: Ints
    background_row: Ints
    players: Ints
    """Games × players: the features on which the two rows differ."""

    def __len__(self) -> int:
        return len(self.row)

    @property
    def size(self) -> int:
        return int(self.players.shape[1])

    @property
    def cells(self) -> tuple[Ints, Ints, Ints]:
        """The players' index in an array of explained rows × background rows × features."""
        return self.row[:, None], self.background_row[:, None], self.players


def games_by_size(differs: Array, repeats: Array, first_row: int = 0) -> Iterator[Games]:
    """Lists each game `repeats` times, or once if that is a mask. Both begin with explained × background rows."""
    rows, background_rows = np.nonzero(repeats)
    is_player = differs[rows, background_rows]
    counts = repeats[rows, background_rows].astype(np.intp)
    sizes = is_player.sum(axis=1)
    for size in np.unique(sizes[sizes > 0]):
        chosen = sizes == size
        players = np.nonzero(is_player[chosen])[1].reshape(-1, size)
        yield Games(
            row=first_row + np.repeat(rows[chosen], counts[chosen]),
            background_row=np.repeat(background_rows[chosen], counts[chosen]),
            players=np.repeat(players, counts[chosen], axis=0),
        )


@dataclass(frozen=True)
class Subsets:
    """Every coalition, in the order of binary counting."""

    games: Games

    @property
    def n_coalitions(self) -> int:
        return (1 << self.games.size) - 2

    def members(self, game: Ints, coalition: Ints) -> Array:
        bits = ((coalition[:, None] + 1) >> np.arange(self.games.size)) & 1
        return np.asarray(bits, bool)

    def credits(self, empty: Floats, worths: Floats, full: Floats) -> Floats:
        """Games × players: the exact Shapley values."""
        cube = self._cube(empty, worths, full)
        return np.column_stack([_joint_effect(cube, [player]) for player in range(self.games.size)])

    def interactions(self, empty: Floats, worths: Floats, full: Floats) -> Floats:
        """Games × players × players, with the main effects on the diagonal."""
        size = self.games.size
        cube = self._cube(empty, worths, full)
        matrix = np.zeros((len(cube), size, size))
        for first, second in combinations(range(size), 2):
            half = _joint_effect(cube, [first, second]) / 2
            matrix[:, first, second] = half
            matrix[:, second, first] = half
        diagonal = np.arange(size)
        matrix[:, diagonal, diagonal] = self.credits(empty, worths, full) - matrix.sum(axis=2)
        return matrix

    def _cube(self, empty: Floats, worths: Floats, full: Floats) -> Floats:
        """The worths with an axis for each player, who is absent at 0 and present at 1. Player 0 has the last."""
        shape = (len(self.games),) + (2,) * self.games.size
        return np.column_stack([empty, worths, full]).reshape(shape)


def _joint_effect(cube: Floats, players: list[int]) -> Floats:
    """The difference that these players make together, averaged over the others' coalitions by Shapley's weights."""
    change = cube
    for player in players:
        change = np.diff(change, axis=-1 - player)
    others = cube.ndim - 1 - len(players)
    coalition_sizes = np.zeros(1)
    for _ in range(others):
        coalition_sizes = np.concatenate([coalition_sizes, coalition_sizes + 1])
    weights = beta(coalition_sizes + 1, others - coalition_sizes + 1)
    return np.asarray((change.reshape(len(cube), -1) * weights).sum(axis=1))


@dataclass(frozen=True)
class Walks:
    """The players join one at a time, in the order of `games.players`. Each is credited with the change it makes."""

    games: Games
    both_ways: bool
    """Whether they also join in the reverse order. The mean of the two is exact if at most pairs interact."""

    @classmethod
    def draw(cls, games: Games, random: np.random.Generator, *, both_ways: bool) -> "Walks":
        orderings = random.random(games.players.shape).argsort(axis=1)
        if not both_ways:
            # Games are much alike, so the next game's going backwards cancels a good part of the error.
            orderings[1::2] = orderings[:-1:2, ::-1]
        players = np.take_along_axis(games.players, orderings, axis=1)
        return cls(replace(games, players=players), both_ways)

    @property
    def n_coalitions(self) -> int:
        steps = self.games.size - 1
        return 2 * steps if self.both_ways else steps

    def members(self, game: Ints, coalition: Ints) -> Array:
        lap, step = np.divmod(coalition[:, None], self.games.size - 1)
        has_joined = np.arange(self.games.size) <= step
        # The second lap takes the complements, which are the coalitions of the reverse order.
        return np.asarray(has_joined ^ (lap == 1))

    def credits(self, empty: Floats, worths: Floats, full: Floats) -> Floats:
        """Games × players: unbiased estimates of the Shapley values."""
        steps = self.games.size - 1
        on_joining = np.diff(np.column_stack([empty, worths[:, :steps], full]))
        if not self.both_ways:
            return on_joining
        on_leaving = np.diff(np.column_stack([full, worths[:, steps:], empty]))
        return np.asarray((on_joining - on_leaving) / 2)


@dataclass(frozen=True)
class Checks:
    """The players split at random into two teams, and each team is a coalition.

    If at most pairs interact, the teams' worths differ by as much as their Shapley values do, so a gap shows that the
    walks may be wrong. A step of a walk changes one player and a split changes half of them, so for each call of the
    model a split is far likelier to meet a rare interaction.
    """

    games: Games
    in_first_team: Array
    """Games × players."""

    n_coalitions = 2

    @classmethod
    def draw(cls, games: Games, random: np.random.Generator) -> "Checks":
        return cls(games, random.integers(2, size=games.players.shape, dtype=bool))

    def members(self, game: Ints, coalition: Ints) -> Array:
        return np.asarray(self.in_first_team[game] ^ (coalition[:, None] == 1))

    def gaps(self, worths: Floats, credits: Floats) -> Floats:
        """For each split, by how much the credits (games × players) miss the difference between the teams."""
        expected = np.where(self.in_first_team, credits, -credits).sum(axis=1)
        return np.asarray(np.abs(worths[:, 0] - worths[:, 1] - expected))


Design = Subsets | Walks | Checks
