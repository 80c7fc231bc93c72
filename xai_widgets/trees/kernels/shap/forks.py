"""A forest's raw prediction for many mixes of two rows, in one walk of each tree.

An explained row and a background row make a game, and each of its coalitions is a mix of the two. All coalitions go
down a tree together, as the bits of a few words. They part only at a split where the two rows do: those that hold its
player follow the explained row, and the others follow the background row. The walk is this project's own.
"""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.trees.kernels import inline_helper, kernel
from xai_widgets.trees.kernels.layout import Trees
from xai_widgets.trees.kernels.machine import (
    VECTOR_SIZE,
    WORD_BITS,
    ZERO,
    broadcast,
    load,
    select_by_bits,
    store,
)
from xai_widgets.trees.kernels.splits import value_goes_left


class PackedGames(NamedTuple):
    pool: Floats
    """Rows × the trees' columns."""
    explained: Ints
    """Per game, its explained row in the pool."""
    background: Ints
    players: Ints
    """Games × the players on which their two rows differ."""
    members: Array
    """Games × players × words: a bit for each coalition that holds the player. All games may share one entry."""


class ForkWorkspace(NamedTuple):
    place_of_player: Array
    """Among the current game's players."""
    nodes: Array
    """A stack of the branches that are yet to be walked."""
    coalitions: Array
    """Those that reach each of them."""

    @staticmethod
    def allocate(player_count: int, depth: int, word_count: int) -> "ForkWorkspace":
        return ForkWorkspace(
            place_of_player=np.zeros(player_count, np.uint32),
            nodes=np.empty(depth + 2, np.uint64),
            coalitions=np.empty((depth + 2, word_count), np.uint64),
        )


@kernel
def forked_sums(trees: Trees, games: PackedGames, work: ForkWorkspace, out: Floats) -> None:
    """Adds to `out`, which is games × whole words of coalitions."""
    for game in range(len(out)):
        for place in range(games.players.shape[1]):
            work.place_of_player[games.players[game, place]] = place
        members = games.members[min(game, len(games.members) - 1)]
        explained = games.pool[games.explained[game]]
        background = games.pool[games.background[game]]
        for tree in range(len(trees.starts) - 1):
            _walk(trees, np.uint64(trees.starts[tree]), explained, background, members, work, out[game])


@inline_helper
def _walk(
    trees: Trees,
    root: np.uint64,
    explained: Floats,
    background: Floats,
    members: Array,
    work: ForkWorkspace,
    sums: Floats,
) -> None:
    """Indices are unsigned, which spares numba's check for negative ones."""
    one = np.uint64(1)
    word_count = members.shape[1]
    for word in range(word_count):
        work.coalitions[0, word] = ~ZERO
    top = ZERO
    n = root
    while True:
        node = trees.nodes[n]
        if node.right < 0:
            _add_leaf(trees.values[n], work.coalitions[top], sums)
            if top == 0:
                return
            top -= one
            n = work.nodes[top]
            continue
        column = np.uint32(node.column)
        goes_left = value_goes_left(node, trees.words, explained[column])
        other = np.uint64(node.right) if goes_left else n + one
        n = n + one if goes_left else np.uint64(node.right)
        if goes_left == value_goes_left(node, trees.words, background[column]):
            continue

        present = members[work.place_of_player[np.uint32(node.player)]]
        here = work.coalitions[top]
        any_present = ZERO
        any_absent = ZERO
        for word in range(word_count):
            any_present |= here[word] & present[word]
            any_absent |= here[word] & ~present[word]
        if not any_present:
            n = other
        elif any_absent:
            work.nodes[top] = other
            top += one
            ahead = work.coalitions[top]
            for word in range(word_count):
                ahead[word] = here[word] & present[word]
                here[word] &= ~present[word]


@inline_helper
def _add_leaf(value: float, coalitions: Array, sums: Floats) -> None:
    if value == 0:
        return
    values = broadcast(value)
    for word in range(len(coalitions)):
        bits = coalitions[word]
        if bits:
            for lane in range(0, WORD_BITS, VECTOR_SIZE):
                before = load(sums, word * WORD_BITS + lane)
                after = select_by_bits(bits >> np.uint64(lane), before + values, before)
                store(sums, word * WORD_BITS + lane, after)
