"""The tree methods as Python functions: each runs a kernel over a forest, in batches short enough to stop between.

`data` is always the trees' columns × rows. Each kernel's module describes its method and names its source.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import checkpoint, spans
from xai_widgets.trees.background import BLOCK_ROWS, BackgroundSummaries
from xai_widgets.trees.forest import Forest
from xai_widgets.trees.kernels import is_compiled
from xai_widgets.trees.kernels.dependence import DependenceWorkspace, dependence
from xai_widgets.trees.kernels.importance import saabas, variance_gains
from xai_widgets.trees.kernels.machine import WORD_BITS, aligned_array
from xai_widgets.trees.kernels.permutation import (
    SMALL_TREE,
    LargeTreeWorkspace,
    Shuffle,
    SmallTreeWorkspace,
    changes_in_large_trees,
    changes_in_small_trees,
)
from xai_widgets.trees.kernels.shap.forks import ForkWorkspace, PackedGames, forked_sums
from xai_widgets.trees.kernels.shap.output import ShapOutput
from xai_widgets.trees.kernels.shap.pairwise import PairwiseWorkspace, pairwise_values
from xai_widgets.trees.kernels.shap.path import PathWorkspace, path_values
from xai_widgets.trees.kernels.shap.patterns import (
    PATTERN_BITS,
    Background,
    PatternWorkspace,
    beta_table,
    pattern_values,
)
from xai_widgets.trees.kernels.shap.reachable import (
    MOST_BACKGROUND_ROWS,
    ReachableWorkspace,
    reachable_values,
)
from xai_widgets.trees.kernels.sweep import GRID_BITS, Grid, SweepWorkspace, sweep

# The steps in one call of a kernel, which takes a fraction of a second at worst.
_STEPS_PER_CALL = 30_000_000
# A step is about the time in which a vectorised loop takes this many rows through one node.
_ROWS_PER_STEP = 8
_STEPS_PER_PATTERN = 100
_ASSUMED_ROWS = 8_192
_ROW_PAIRS_PER_CALL = 1_000
_LARGE_TREE_NODES = 500
_SMALL_BACKGROUND = 4 * MOST_BACKGROUND_ROWS
_CACHED_NODES = 10_000


class Varied(NamedTuple):
    """A player, and the values that it is set to."""

    player: int
    points: Floats
    """The trees' columns × grid points."""


class Mixes(NamedTuple):
    """Rows that take some players from an explained row, and all else from a background row.

    Two such rows make a *game*, and each of their mixes is one of its *coalitions*.
    """

    explained: Ints
    """Per game, its explained row in the data."""
    background: Ints
    players: Ints
    """Games × the players on which their two rows differ."""
    members: Array
    """Games × players × coalitions: whether the player comes from the explained row. All games may share one entry."""


def are_compiled() -> bool:
    """Whether the kernels of a dashboard's first tab are ready."""
    return is_compiled(sweep) and (
        is_compiled(path_values) or is_compiled(pattern_values) or is_compiled(reachable_values)
    )


def _batches(forest: Forest, rows: int) -> Iterator[slice]:
    """Batches of trees that take one call each for that many rows, with a chance to stop before each."""
    for batch in forest.batches(_STEPS_PER_CALL * _ROWS_PER_STEP / rows):
        checkpoint()
        yield batch


def sweep_grid(forest: Forest, data: Floats, varied: Sequence[Varied] = ()) -> Floats:
    """Raw predictions, first grid × second grid × rows. An axis that is not varied has length 1."""
    axes = list(varied)
    while len(axes) < 2:
        axes.append(Varied(player=-1, points=np.zeros((len(data), 1))))
    first, second = axes
    row_count = data.shape[1]
    result = np.empty((first.points.shape[1], second.points.shape[1], row_count))
    players = np.array([first.player, second.player])
    points = np.zeros((2, len(data), GRID_BITS))
    work = SweepWorkspace.allocate(data, forest.depth)
    for tile in product(spans(result.shape[0], GRID_BITS), spans(result.shape[1], GRID_BITS)):
        sizes = np.array([span.stop - span.start for span in tile])
        for axis, span in enumerate(tile):
            points[axis, :, : sizes[axis]] = axes[axis].points[:, span]
        sums = np.zeros((*sizes, row_count))
        for batch in _batches(forest, row_count):
            sweep(forest.trees(batch), Grid(players, sizes, points), work, sums)
        _accumulate(sums)
        _accumulate(sums.swapaxes(0, 1))
        np.add(sums, forest.intercept, out=result[tile])
    return result


def _accumulate(array: Floats) -> None:
    """Cumulative sums along the first axis, in place. Adding whole planes is several times faster than `cumsum`."""
    for i in range(1, len(array)):
        array[i] += array[i - 1]


class PathGame:
    """Path-dependent TreeSHAP: a split on an absent player goes both ways, weighted by the training cover."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest.pieces

    def add_values(self, data: Floats, output: ShapOutput) -> None:
        forest = self.forest
        point_counts = (forest.widths + 1) // 2
        most_points = int(point_counts.max())
        work = PathWorkspace.allocate(data, forest.depth, most_points, output)
        passes = most_points**2 if output.pairs else most_points
        for batch in _batches(forest, data.shape[1] * max(passes, 1)):
            path_values(forest.trees(batch), point_counts[batch], work, output)
        work.totals.finish(output.cells)


class BackgroundGame:
    """Interventional TreeSHAP: an absent player takes its value from each row of the background in turn."""

    def __init__(self, forest: Forest, background: Background) -> None:
        self.forest = forest.pieces
        self._background = background
        self._size = len(background.shares)
        width = int(self.forest.widths.max())
        self._fits_patterns = width <= PATTERN_BITS
        self._betas = beta_table(width)
        has_large_trees = len(self.forest.nodes) > _LARGE_TREE_NODES * len(self.forest)
        self._drops_rows = has_large_trees and self._size <= _SMALL_BACKGROUND

        # The batches do not depend on the explained rows, so that their summaries can be reused.
        most_patterns = min(self._size, BLOCK_ROWS, 2**width)
        steps_per_node = max(_ASSUMED_ROWS, _STEPS_PER_PATTERN * most_patterns)
        self._batches = list(self.forest.batches(_STEPS_PER_CALL / steps_per_node))
        self._summaries = BackgroundSummaries(self.forest, self._batches, background)

    def prepare(self, threads: int) -> None:
        """Summarises the background ahead of `add_values`, which otherwise does so as it goes."""
        if self._fits_patterns:
            self._summaries.fill_cache(threads)

    def add_values(self, data: Floats, output: ShapOutput) -> None:
        if not self._fits_patterns:
            self._add_pairwise(data, output)
        elif self._drops_rows and not output.pairs:
            self._add_by_reach(data, output)
        else:
            self._add_by_patterns(data, output)

    def _add_by_patterns(self, data: Floats, output: ShapOutput) -> None:
        work = PatternWorkspace.allocate(data, self.forest.depth, self._size, output)
        for position, batch in enumerate(self._batches):
            checkpoint()
            pattern_values(self.forest.trees(batch), self._summaries.get(position), self._betas, work, output)
        work.totals.finish(output.cells)

    def _add_by_reach(self, data: Floats, output: ShapOutput) -> None:
        for rows in spans(self._size, MOST_BACKGROUND_ROWS):
            work = ReachableWorkspace.allocate(
                data, self._background.take(rows), self._betas, self.forest.depth
            )
            for batch in _batches(self.forest, data.shape[1] * _ROWS_PER_STEP):
                reachable_values(self.forest.trees(batch), work, output)

    def _add_pairwise(self, data: Floats, output: ShapOutput) -> None:
        work = PairwiseWorkspace.allocate(self._background, self._betas, self.forest.depth)
        rows_per_call = 1 + _ROW_PAIRS_PER_CALL // self._size
        for batch, rows in product(self._batches, spans(data.shape[1], rows_per_call)):
            checkpoint()
            block = np.ascontiguousarray(data[:, rows])
            part = output._replace(cells=output.cells[:, rows].copy())
            pairwise_values(self.forest.trees(batch), block, work, part)
            output.cells[:, rows] = part.cells


def mixed_sums(forest: Forest, data: Floats, mixes: Mixes, players: int) -> Floats:
    """Raw predictions, as games × coalitions."""
    game_count, size, coalition_count = mixes.members.shape
    word_count = -(-coalition_count // WORD_BITS)
    members = np.zeros((game_count, size, 8 * word_count), np.uint8)
    members[:, :, : -(-coalition_count // 8)] = np.packbits(mixes.members, axis=2, bitorder="little")
    pool = np.ascontiguousarray(data.T)
    games = PackedGames(pool, mixes.explained, mixes.background, mixes.players, members.view(np.uint64))
    work = ForkWorkspace.allocate(players, forest.depth, word_count)
    sums = aligned_array((len(mixes.explained), word_count * WORD_BITS), forest.intercept)
    for batch in forest.batches(_CACHED_NODES):
        checkpoint()
        forked_sums(forest.trees(batch), games, work, sums)
    return sums[:, :coalition_count]


def dependence_batches(forest: Forest, rows: int) -> list[slice]:
    """Batches for `dependence_at_rows`: about four at least, so that threads can share them."""
    return list(forest.batches(min(_STEPS_PER_CALL / rows, len(forest.nodes) / 4)))


def dependence_at_rows(forest: Forest, batch: slice, cells: Array, data: Floats) -> Floats:
    """One batch's part of the terms of Friedman's H², as cells × rows.

    Cell ``cells[j, j]`` is the partial dependence on player j, and ``cells[j, k]`` is what the dependence on the pair
    adds to those on each. Both are right up to a constant. A cell of -1 is left out.
    """
    out = np.zeros((cells.max() + 1, data.shape[1]))
    work = DependenceWorkspace.allocate(data, forest.depth, len(out))
    dependence(forest.trees(batch), cells, work, out)
    work.totals.finish(out)
    return out


def shuffled_sums(forest: Forest, group_of: Array, original: Floats, shuffled: Floats) -> Floats:
    """Rows × groups: how each row's raw prediction changes when that group's columns come from `shuffled`."""
    group_count = group_of.max() + 1
    row_count = original.shape[1]
    if np.diff(forest.starts).max() <= SMALL_TREE:
        by_group = np.zeros((group_count, row_count))
        shuffle = Shuffle(original, shuffled, group_of)
        small_work = SmallTreeWorkspace.allocate(group_count)
        for batch in _batches(forest, row_count):
            changes_in_small_trees(forest.trees(batch), shuffle, small_work, by_group)
        return by_group.T
    by_row = np.zeros((row_count, group_count))
    shuffle = Shuffle(np.ascontiguousarray(original.T), np.ascontiguousarray(shuffled.T), group_of)
    large_work = LargeTreeWorkspace.allocate(forest.depth, group_count)
    for batch in _batches(forest, row_count):
        changes_in_large_trees(forest.trees(batch), shuffle, large_work, by_row)
    return by_row


def saabas_values(forest: Forest, players: int, data: Floats) -> Floats:
    """Saabas's contributions, players × rows."""
    out = np.zeros((players, data.shape[1]))
    for batch in _batches(forest, data.shape[1]):
        saabas(forest.trees(batch), forest.expectations, data, out)
    return out


def split_totals(forests: Sequence[Forest], players: int) -> tuple[Floats, Array]:
    """Per player, the total gain and the number of its splits. Splits that several outputs share count once."""
    gains = np.zeros(players)
    counts = np.zeros(players, int)
    for i, forest in enumerate(forests):
        shares_splits = i > 0 and forest.nodes is forests[i - 1].nodes
        is_split = forest.nodes["right"] >= 0
        split_players = forest.nodes["player"][is_split]
        if not shares_splits:
            counts += np.bincount(split_players, minlength=players)
        if forest.gains is None:  # these gains come from the leaves, which differ by output
            gains += np.bincount(split_players, _variance_gains(forest)[is_split], players)
        elif not shares_splits:
            gains += np.bincount(split_players, forest.gains[is_split], players)
    return gains, counts


def _variance_gains(forest: Forest) -> Floats:
    gains = np.zeros(len(forest.nodes))
    variance_gains(forest.nodes, forest.expectations, np.ones(len(forest.nodes)), gains)
    return gains
