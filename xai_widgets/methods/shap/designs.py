"""Which coalitions of a game the model is asked about, and what its answers say of the players.

`Subsets` is Shapley's (1953) formula in full, with the interaction values of Lundberg et al. (2020). `Walks` is
permutation sampling (Castro et al. 2009), with antithetic orderings where they can be paid for (Mitchell et al.
2022). `Checks` tests the walks' result on coalitions that they did not visit.

The worths of the empty and the full coalition are the two rows' own predictions, so no design needs them.
A design's `members` are games × players × coalitions, where one entry may serve all games.
"""

from collections.abc import Iterator
from dataclasses import dataclass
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

    def take(self, games: slice) -> "Games":
        return Games(self.row[games], self.background_row[games], self.players[games])


def games_by_size(differs: Array, repeats: Array, order: Floats | None = None) -> Iterator[Games]:
    """Lists each game `repeats` times, or once if that is a mask. Both begin with explained × background rows.

    `order` has a number for each listed game and each feature, by which the game's players are sorted.
    """
    rows, background_rows = np.nonzero(repeats)
    counts = repeats[rows, background_rows].astype(np.intp)
    rows = np.repeat(rows, counts)
    background_rows = np.repeat(background_rows, counts)
    is_player = differs[rows, background_rows]
    sizes = is_player.sum(axis=1)
    for size in np.unique(sizes[sizes > 0]):
        chosen = np.flatnonzero(sizes == size)
        if order is None:
            players = np.nonzero(is_player[chosen])[1].reshape(-1, size)
        else:
            players = np.where(is_player[chosen], order[chosen], np.inf).argsort(axis=1)[:, :size]
        yield Games(rows[chosen], background_rows[chosen], players)


@dataclass(frozen=True)
class Subsets:
    """Every coalition, in the order of binary counting."""

    games: Games
    with_ends: bool = False
    """Whether the empty and the full one are listed too, which makes whole words of bits."""

    @property
    def n_coalitions(self) -> int:
        return (1 << self.games.size) - (0 if self.with_ends else 2)

    def members(self, games: slice, coalitions: slice) -> Array:
        numbers = np.arange(coalitions.start, coalitions.stop) + (0 if self.with_ends else 1)
        return np.asarray(numbers & (1 << np.arange(self.games.size))[None, :, None] > 0)

    def credits(self, empty: Floats, worths: Floats, full: Floats) -> Floats:
        """Games × players: the exact Shapley values.

        A coalition's worth counts for its members and against all others. So it is taken from everyone, and given
        to its members twice over. Their sums come from halving the list of coalitions, the last player first.
        """
        size = self.games.size
        before = np.arange(size)
        weights = beta(before + 1, size - before)
        coalition_sizes = _coalition_sizes(size)
        against = np.append(weights, 0)[coalition_sizes]
        in_favour = np.append(0, weights)[coalition_sizes]

        gains = self._whole(empty, worths, full)
        gains -= empty[:, None]
        taken = np.einsum("ij,j->i", gains, against)
        gains *= in_favour + against
        credits = np.empty((len(gains), size))
        for player in reversed(range(size)):
            without, with_player = np.hsplit(gains, 2)
            credits[:, player] = with_player.sum(axis=1) - taken
            gains = without + with_player
        return credits

    def interactions(self, empty: Floats, worths: Floats, full: Floats) -> Floats:
        """Games × players × players, with the main effects on the diagonal."""
        size = self.games.size
        # An axis for each player, who is absent at 0 and present at 1. Player 0 has the last.
        cube = self._whole(empty, worths, full).reshape(-1, *[2] * size)
        matrix = np.zeros((len(cube), size, size))
        for first, second in combinations(range(size), 2):
            half = _joint_effect(cube, [first, second]) / 2
            matrix[:, first, second] = half
            matrix[:, second, first] = half
        diagonal = np.arange(size)
        matrix[:, diagonal, diagonal] = self.credits(empty, worths, full) - matrix.sum(axis=2)
        return matrix

    def _whole(self, empty: Floats, worths: Floats, full: Floats) -> Floats:
        return np.column_stack([empty, worths[:, 1:-1] if self.with_ends else worths, full])


def _coalition_sizes(players: int) -> Array:
    sizes = np.zeros(1, np.uint8)
    for _ in range(players):
        sizes = np.concatenate([sizes, sizes + 1])
    return sizes


def _joint_effect(cube: Floats, players: list[int]) -> Floats:
    """The difference that these players make together, averaged over the others' coalitions by Shapley's weights."""
    change = cube
    for player in players:
        change = np.diff(change, axis=-1 - player)
    others = cube.ndim - 1 - len(players)
    sizes = np.arange(others + 1)
    weights = beta(sizes + 1, others - sizes + 1)[_coalition_sizes(others)]
    return np.asarray((change.reshape(len(cube), -1) * weights).sum(axis=1))


@dataclass(frozen=True)
class Walks:
    """The players join one at a time, in the order of `games.players`. Each is credited with the change it makes."""

    games: Games
    both_ways: bool
    """Whether they also join in the reverse order. The mean of the two is exact if at most pairs interact."""

    @property
    def n_coalitions(self) -> int:
        steps = self.games.size - 1
        return 2 * steps if self.both_ways else steps

    def members(self, games: slice, coalitions: slice) -> Array:
        lap, step = np.divmod(np.arange(coalitions.start, coalitions.stop), self.games.size - 1)
        has_joined = np.arange(self.games.size)[None, :, None] <= step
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

    def members(self, games: slice, coalitions: slice) -> Array:
        return np.asarray(self.in_first_team[games, :, None] ^ np.array([False, True])[coalitions])

    def gaps(self, worths: Floats, credits: Floats) -> Floats:
        """For each split, by how much the credits (games × players) miss the difference between the teams."""
        expected = np.where(self.in_first_team, credits, -credits).sum(axis=1)
        return np.asarray(np.abs(worths[:, 0] - worths[:, 1] - expected))


Design = Subsets | Walks | Checks


def draw_walks(
    differs: Array, counts: Array, generators: list[np.random.Generator], *, both_ways: bool
) -> list[Walks]:
    """`counts` are explained × background rows, and each explained row has a generator of its own."""
    orders = _uniforms(differs, counts, generators)
    if not both_ways:
        for order in orders:
            # Games are much alike, so the next game's going backwards cancels a good part of the error.
            order[1::2] = -order[:-1:2]
    return [Walks(games, both_ways) for games in games_by_size(differs, counts, np.concatenate(orders))]


def draw_checks(differs: Array, counts: Array, generators: list[np.random.Generator]) -> list[Checks]:
    is_first = np.concatenate(_uniforms(differs, counts, generators)) < 0.5
    sizes = np.repeat(differs.sum(axis=2).ravel(), counts.ravel())
    return [
        Checks(games, np.take_along_axis(is_first[sizes == games.size], games.players, axis=1))
        for games in games_by_size(differs, counts)
    ]


def _uniforms(differs: Array, counts: Array, generators: list[np.random.Generator]) -> list[Floats]:
    """For each explained row, its listed games × features."""
    totals = counts.sum(axis=1)
    return [
        random.random((total, differs.shape[2])) for total, random in zip(totals, generators, strict=True)
    ]
