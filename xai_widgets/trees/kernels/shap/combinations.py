"""Interventional SHAP for symmetric trees whose splits may each depend on several players, as CatBoost's do.

For an explained row and a background row, each split gets a *truth table*: a bit for each set of its players, which
says whether the mix that takes those from the explained row passes the split. Few of a tree's players then matter, so
Shapley's formula is applied to each tree in full. `readers.catboost_counters` defines combinations and counters.
"""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.trees.kernels import helper, inline_helper, kernel
from xai_widgets.trees.kernels.machine import ONE, ZERO, bit_count, lowest_bit
from xai_widgets.trees.kernels.shap.output import ShapOutput, cell_of
from xai_widgets.trees.kernels.shap.patterns import interaction_weight

MULTIPLIER = np.uint64(0x4906BA494954CB65)
"""Of CatBoost's hash."""
SLOTS = 6
"""The most players of one split, whose truth table then fills a word."""
MOST_LEVELS = 64 // SLOTS
MOST_PLAYERS = 24
"""Of one tree."""

_FIELD = np.uint64((1 << SLOTS) - 1)
# For each slot, the bits of a truth table whose sets lack it.
_LACKS_SLOT = np.array(
    [sum(1 << subset for subset in range(64) if not subset >> slot & 1) for slot in range(SLOTS)], np.uint64
)


class Combinations(NamedTuple):
    """Each array of starts has an entry per combination, and then the end of the last."""

    element_starts: Array
    element_columns: Array
    element_slots: Array
    """The rank of the element's player among the combination's."""
    hash_starts: Array
    hashes: Array
    """Sorted within each combination."""
    split_starts: Array
    split_counters: Array
    """Where the split's counter starts in `counters`: a value for each hash, and then one for any other."""
    split_borders: Array
    counters: Array


class SymmetricTrees(NamedTuple):
    splits: Array
    """Trees × levels. A tree with fewer levels is filled up with a split that no row passes."""
    leaves: Floats
    """Trees × leaves."""
    player_counts: Array
    players: Array
    """Trees × their players."""
    flips: Array
    """Like `players`: a field of `SLOTS` bits for each level, in which the player's slot is set."""


class CombinationWorkspace(NamedTuple):
    buckets: Array
    truth_tables: Array
    relevant_slots: Array
    """Per split, the slots on which its truth table depends."""
    tables_of_tree: Array
    players: Array
    flips: Array
    """Of the current tree's players that matter."""
    credits: Floats

    @staticmethod
    def allocate(split_count: int) -> "CombinationWorkspace":
        return CombinationWorkspace(
            buckets=np.zeros(1 << SLOTS, np.uint32),
            truth_tables=np.zeros(split_count + 1, np.uint64),
            relevant_slots=np.zeros(split_count + 1, np.uint64),
            tables_of_tree=np.zeros(MOST_LEVELS, np.uint64),
            players=np.zeros(MOST_PLAYERS + 1, np.uint32),
            flips=np.zeros(MOST_PLAYERS + 1, np.uint64),
            credits=np.zeros(MOST_PLAYERS),
        )


@kernel
def combination_sums(
    combinations: Combinations, trees: SymmetricTrees, rows: Array, work: CombinationWorkspace, out: Floats
) -> None:
    """Adds the trees' predictions to `out`. `rows` are rows × elements, as integers."""
    for row in range(len(rows)):
        _fill_truth_tables(combinations, rows[row], rows[row], work)
        for tree in range(len(trees.splits)):
            _find_players(trees, tree, work)
            out[row] += trees.leaves[tree, _leaf(work.tables_of_tree, trees.splits.shape[1], ZERO)]


@kernel
def combination_values(
    combinations: Combinations,
    trees: SymmetricTrees,
    rows: Array,
    background: Array,
    shares: Floats,
    betas: Floats,
    work: CombinationWorkspace,
    output: ShapOutput,
) -> None:
    """Adds the trees' values to `output`. Both kinds of rows are rows × elements, as integers."""
    for row in range(len(rows)):
        for other in range(len(background)):
            _fill_truth_tables(combinations, rows[row], background[other], work)
            for tree in range(len(trees.splits)):
                count = _find_players(trees, tree, work)
                if count == 0:
                    continue
                _find_credits(trees.leaves[tree], trees.splits.shape[1], count, betas, work)
                for i in range(count):
                    cell = cell_of(output, work.players[i], work.players[i])
                    output.cells[np.uint64(cell), row] += shares[other] * work.credits[i]
                if output.pairs:
                    _add_pairs(trees, tree, count, shares[other], betas, row, work, output)


@helper
def _fill_truth_tables(
    combinations: Combinations, row: Array, background: Array, work: CombinationWorkspace
) -> None:
    for combination in range(len(combinations.split_starts) - 1):
        first = combinations.element_starts[combination]
        end = combinations.element_starts[combination + 1]
        differing = 0
        for element in range(first, end):
            column = combinations.element_columns[element]
            differing |= np.int64(row[column] != background[column]) << combinations.element_slots[element]

        hashes = combinations.hashes[
            combinations.hash_starts[combination] : combinations.hash_starts[combination + 1]
        ]
        subset_count = 1
        while subset_count <= differing:
            subset_count *= 2
        for subset in range(subset_count):
            if subset & ~differing:
                work.buckets[subset] = work.buckets[subset & differing]
                continue
            code = ZERO
            for element in range(first, end):
                source = row if (subset >> combinations.element_slots[element]) & 1 else background
                code = MULTIPLIER * (code + MULTIPLIER * source[combinations.element_columns[element]])
            work.buckets[subset] = _find(hashes, code)

        for split in range(
            combinations.split_starts[combination], combinations.split_starts[combination + 1]
        ):
            counter = combinations.counters[combinations.split_counters[split] :]
            border = combinations.split_borders[split]
            table = ZERO
            for subset in range(subset_count):
                table |= np.uint64(counter[work.buckets[subset]] > border) << np.uint64(subset)
            relevant = ZERO
            for slot in range(SLOTS):
                changes = (table ^ (table >> np.uint64(1 << slot))) & _LACKS_SLOT[slot]
                relevant |= np.uint64(changes != 0) << np.uint64(slot)
            work.truth_tables[split] = table
            work.relevant_slots[split] = relevant & np.uint64(differing)


@inline_helper
def _find(hashes: Array, code: np.uint64) -> np.uint64:
    """Its position by binary search, without a branch; or else the number of hashes."""
    position = ZERO
    remaining = np.uint64(len(hashes))
    while remaining > 1:
        half = remaining >> ONE
        position += half * np.uint64(hashes[position + half] <= code)
        remaining -= half
    return position if hashes[position] == code else np.uint64(len(hashes))


@inline_helper
def _find_players(trees: SymmetricTrees, tree: int, work: CombinationWorkspace) -> int:
    """Gathers the tree's truth tables and the players that matter, and returns the number of those."""
    relevant = ZERO
    for level in range(trees.splits.shape[1]):
        split = trees.splits[tree, level]
        work.tables_of_tree[level] = work.truth_tables[split]
        relevant |= work.relevant_slots[split] << np.uint64(SLOTS * level)
    count = ZERO
    for i in range(trees.player_counts[tree]):
        # Write always and advance by 0 or 1, since a branch here would often be mispredicted.
        flips = trees.flips[tree, i] & relevant
        work.players[count] = trees.players[tree, i]
        work.flips[count] = flips
        count += np.uint64(flips != 0)
    return int(np.int64(count))


@inline_helper
def _leaf(tables: Array, levels: int, subsets: np.uint64) -> np.uint64:
    """`subsets` has a field for each level: the set of that split's players that are present."""
    leaf = ZERO
    for level in range(levels):
        leaf |= ((tables[level] >> (subsets & _FIELD)) & ONE) << np.uint64(level)
        subsets >>= np.uint64(SLOTS)
    return leaf


@inline_helper
def _find_credits(leaves: Floats, levels: int, count: int, betas: Floats, work: CombinationWorkspace) -> None:
    """Goes through the coalitions in Gray's order, in which one player joins or leaves at each step.

    A coalition's worth is taken from every player, and given twice over to its members. So a player gets the running
    sum's growth while it is a member.
    """
    for i in range(count):
        work.credits[i] = 0.0
    empty = leaves[_leaf(work.tables_of_tree, levels, ZERO)]
    coalition = ZERO
    subsets = ZERO
    given = 0.0
    taken = 0.0
    for step in range(1, 1 << count):
        player = np.uint64(lowest_bit(np.uint64(step)))
        coalition ^= ONE << player
        subsets ^= work.flips[player]
        work.credits[player] += given * (1.0 - 2.0 * ((coalition >> player) & ONE))
        size = bit_count(coalition)
        gain = leaves[_leaf(work.tables_of_tree, levels, subsets)] - empty
        against = betas[np.uint64(size), np.uint64(max(count - size - 1, 0))] * (size < count)
        given += gain * (betas[np.uint64(size - 1), np.uint64(count - size)] + against)
        taken += gain * against
    work.credits[count - 1] += given  # the last coalition holds the last player alone
    for i in range(count):
        work.credits[i] -= taken


@helper
def _add_pairs(
    trees: SymmetricTrees,
    tree: int,
    count: int,
    share: float,
    betas: Floats,
    row: int,
    work: CombinationWorkspace,
    output: ShapOutput,
) -> None:
    for coalition in range(1 << count):
        subsets = ZERO
        for i in range(count):
            subsets |= work.flips[i] if (coalition >> i) & 1 else ZERO
        worth = share * trees.leaves[tree, _leaf(work.tables_of_tree, trees.splits.shape[1], subsets)]
        size = bit_count(np.uint64(coalition))
        for a in range(count):
            for b in range(a):
                present = ((coalition >> a) & 1) + ((coalition >> b) & 1)
                cell = cell_of(output, work.players[a], work.players[b])
                output.cells[cell, row] += worth * interaction_weight(betas, size, count - size, present)
