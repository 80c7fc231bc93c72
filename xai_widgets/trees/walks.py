"""Runs the kernels over a forest, in batches of trees short enough to stop between."""

import threading
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import beta

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.runtime.work import checkpoint, in_threads, spans
from xai_widgets.trees.forest import Forest
from xai_widgets.trees.kernels.background import PATTERN_BITS, pairwise_values, pattern_values, summarise
from xai_widgets.trees.kernels.dependence import dependence
from xai_widgets.trees.kernels.importance import (
    SMALL_TREE,
    saabas,
    shuffle_changes,
    shuffle_changes_in_small_trees,
    variance_gains,
)
from xai_widgets.trees.kernels.path import path_values
from xai_widgets.trees.kernels.sweep import GRID_BITS, sweep

# Nodes × rows in one call of a kernel: a fraction of a second at worst.
_CALL_WORK = 30_000_000
_KEPT_SUMMARY_BYTES = 150_000_000
_SUMMARISED_ROWS = 32_768


class Varied(NamedTuple):
    player: int
    points: Floats
    """The trees' columns × grid points."""


def _batches(forest: Forest, cost_per_node: float) -> Iterator[slice]:
    for trees in forest.batches(_CALL_WORK / cost_per_node):
        checkpoint()
        yield trees


def sweep_grid(forest: Forest, data: Floats, varied: Sequence[Varied] = ()) -> Floats:
    """Raw predictions, first grid × second grid × rows. An axis that is not varied has length 1."""
    fixed = Varied(-1, np.zeros((len(data), 1)))
    axes = (*varied, fixed, fixed)[:2]
    players = np.array([axis.player for axis in axes])
    result = np.empty((*(axis.points.shape[1] for axis in axes), data.shape[1]))
    grids = np.zeros((2, len(data), GRID_BITS))
    for parts in product(*(spans(size, GRID_BITS) for size in result.shape[:2])):
        sizes = np.array([part.stop - part.start for part in parts])
        for i, part in enumerate(parts):
            grids[i, :, : sizes[i]] = axes[i].points[:, part]
        steps = np.zeros((*sizes, data.shape[1]))
        for trees in _batches(forest, data.shape[1] / 8):
            starts = forest.starts_of(trees)
            sweep(
                forest.nodes,
                forest.words,
                forest.values,
                starts,
                forest.depth,
                players,
                sizes,
                grids,
                data,
                steps,
            )
        for running in (steps, steps.swapaxes(0, 1)):  # whole planes at a time beat cumsum several times over
            for i in range(1, len(running)):
                running[i] += running[i - 1]
        np.add(steps, forest.intercept, out=result[parts])
    return result


@cache
def _quadrature_rules(most: int) -> Floats:
    rules = np.zeros((most + 1, 2, most))
    for order in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(order)
        rules[order, :, :order] = (points + 1) / 2, weights / 2
    return rules


def _blank(players: int, rows: int, pairs: bool) -> Floats:
    return np.zeros((players * players if pairs else players, rows))


def _finished(values: Floats, players: int, pairs: bool) -> Floats:
    """For pairs: each gets half of an interaction, and the diagonal keeps what is left of a player's value."""
    if not pairs:
        return values
    upper = values.reshape(players, players, -1)
    diagonal = np.diag_indices(players)
    totals = upper[diagonal]
    upper[diagonal] = 0
    matrix = (upper + upper.swapaxes(0, 1)) / 2
    matrix[diagonal] = totals - matrix.sum(axis=1)
    return matrix


class PathGame:
    """Absent players follow the training covers."""

    def __init__(self, forest: Forest, players: int) -> None:
        self.forest = forest.pieces
        self._players = players

    def values(self, data: Floats, pairs: bool = False) -> Floats:
        """Players × rows, or players × players × rows."""
        forest = self.forest
        players = self._players
        rules = _quadrature_rules((int(forest.widths.max()) + 1) // 2)
        out = _blank(players, data.shape[1], pairs)
        cost = data.shape[1] * max(rules.shape[2], 1) ** (2 if pairs else 1) / 8
        for trees in _batches(forest, cost):
            starts = forest.starts_of(trees)
            widths = forest.widths[trees]
            path_values(
                forest.nodes,
                forest.words,
                forest.values,
                starts,
                widths,
                forest.depth,
                rules,
                data,
                players,
                out,
            )
        return _finished(out, players, pairs)


class BackgroundGame:
    """Absent players come from the background, all of it."""

    def __init__(self, forest: Forest, players: int, background: Floats) -> None:
        forest = forest.pieces
        self.forest = forest
        self._players = players
        self._background = background
        widest = int(forest.widths.max())
        self._patterned = widest <= PATTERN_BITS
        counts = np.arange(1, widest + 2)
        self._beta = beta(counts[:, None], counts)
        patterns = min(background.shape[1], 2 ** min(widest, 30))
        # The batches are fixed, whatever the rows, so that their summaries can be kept.
        rows = min(background.shape[1], _SUMMARISED_ROWS)
        self._trees = list(forest.batches(_CALL_WORK / max(rows, 8192, 100 * min(patterns, rows))))
        self._locks = [threading.Lock() for _ in self._trees]
        self._summaries: dict[int, tuple[Array, Array, Array]] = {}
        self._kept_bytes = 0

    def values(self, data: Floats, pairs: bool = False) -> Floats:
        """Players × rows, or players × players × rows."""
        forest = self.forest
        players = self._players
        out = _blank(players, data.shape[1], pairs)
        for batch, trees in enumerate(self._trees):
            checkpoint()
            shape = (forest.nodes, forest.words, forest.values, forest.starts_of(trees), forest.depth)
            if self._patterned:
                pattern_values(*shape, *self._summary(batch), self._beta, data, players, out)
                continue
            for rows in spans(data.shape[1], 1 + 1000 // self._background.shape[1]):
                checkpoint()
                part = _blank(players, rows.stop - rows.start, pairs)
                pairwise_values(
                    *shape, self._background, self._beta, np.ascontiguousarray(data[:, rows]), players, part
                )
                out[:, rows] += part
        return _finished(out, players, pairs)

    def prepare(self, threads: int) -> None:
        """Summarises the background on all threads, which would otherwise wait for each other at every batch."""
        if self._patterned and not self._summaries and self._background.shape[1] > 1000:
            for _ in in_threads(self._summary, range(len(self._trees)), threads, "Reading the background"):
                if self._kept_bytes >= _KEPT_SUMMARY_BYTES:
                    break

    def _summary(self, batch: int) -> tuple[Array, Array, Array]:
        with self._locks[batch]:
            if batch in self._summaries:
                return self._summaries[batch]
            bounds, patterns, shares = self._summarised(self._trees[batch])
            if self._kept_bytes < _KEPT_SUMMARY_BYTES:
                self._summaries[batch] = (bounds, patterns.copy(), shares.copy())
                self._kept_bytes += bounds.nbytes + 2 * patterns.nbytes
            return bounds, patterns, shares

    def _summarised(self, trees: slice) -> tuple[Array, Array, Array]:
        """A large background is summarised in blocks that fit the processor's cache, and the blocks are merged."""
        forest = self.forest
        total = self._background.shape[1]
        parts = []
        for rows in spans(total, _SUMMARISED_ROWS):
            checkpoint()
            block = np.ascontiguousarray(self._background[:, rows])
            bounds, patterns, shares = summarise(
                forest.nodes, forest.words, forest.values, forest.starts_of(trees), forest.depth, block
            )
            if total <= _SUMMARISED_ROWS:
                return bounds, patterns, shares
            owners = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
            parts.append((owners, patterns.copy(), shares * (block.shape[1] / total)))
        owners, patterns, shares = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((patterns, owners))
        owners = owners[order]
        patterns = patterns[order]
        is_new = np.ones(len(order), bool)
        is_new[1:] = (owners[1:] != owners[:-1]) | (patterns[1:] != patterns[:-1])
        merged = np.bincount(np.cumsum(is_new) - 1, shares[order]).astype(float)
        return np.searchsorted(owners[is_new], np.arange(len(bounds))), patterns[is_new], merged


def dependence_batches(forest: Forest, rows: int) -> list[slice]:
    return list(forest.batches(min(_CALL_WORK / rows, len(forest.nodes) / 4)))


def dependence_at_rows(forest: Forest, trees: slice, cells: Array, data: Floats) -> Floats:
    """Cells × rows; see the kernel."""
    out = np.zeros((cells.max() + 1, data.shape[1]))
    dependence(
        forest.nodes, forest.words, forest.values, forest.starts_of(trees), forest.depth, cells, data, out
    )
    return out


def shuffled_sums(forest: Forest, group_of: Array, own: Floats, donated: Floats) -> Floats:
    """Rows × groups: how each row's raw prediction changes when that group's columns are donated."""
    if np.diff(forest.starts).max() <= SMALL_TREE:
        out = np.zeros((group_of.max() + 1, own.shape[1]))
        for trees in _batches(forest, own.shape[1] / 8):
            shuffle_changes_in_small_trees(
                forest.nodes,
                forest.words,
                forest.values,
                forest.starts_of(trees),
                group_of,
                own,
                donated,
                out,
            )
        return out.T
    out = np.zeros((own.shape[1], group_of.max() + 1))
    own = np.ascontiguousarray(own.T)
    donated = np.ascontiguousarray(donated.T)
    for trees in _batches(forest, len(own) / 8):
        starts = forest.starts_of(trees)
        shuffle_changes(
            forest.nodes, forest.words, forest.values, starts, forest.depth, group_of, own, donated, out
        )
    return out


def saabas_values(forest: Forest, players: int, data: Floats) -> Floats:
    out = np.zeros((players, data.shape[1]))
    for trees in _batches(forest, data.shape[1] / 8):
        saabas(forest.nodes, forest.words, forest.expectations, forest.starts_of(trees), data, out)
    return out


def split_totals(forests: Sequence[Forest], players: int) -> tuple[Floats, Array]:
    """Per player, the gain and the number of its splits. Outputs that share their trees count once."""
    gains = np.zeros(players)
    counts = np.zeros(players, int)
    for i, forest in enumerate(forests):
        is_new = i == 0 or forest.nodes is not forests[i - 1].nodes
        is_split = forest.nodes["right"] >= 0
        gain = forest.gains
        if gain is None:
            variance_gains(forest.nodes, forest.expectations, gain := np.zeros(len(is_split)))
        player = forest.nodes["player"][is_split]
        gains += np.bincount(player, gain[is_split], players) * (is_new or forest.gains is None)
        counts += np.bincount(player, minlength=players) * is_new
    return gains, counts
