"""How a model's trees and weights see every value of each feature. It is read once, for all rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.methods.decisions.choices import Values, rows_from_donors
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.free_memory import require_memory
from xai_widgets.runtime.work import spans
from xai_widgets.trees.engine import Summands
from xai_widgets.trees.forest import Forest, joined_forests
from xai_widgets.trees.kernels.boxes import Scores


@dataclass(frozen=True, eq=False)
class Landscape:
    summands: Summands
    scores: Scores
    depth: int
    reach: float
    """No sum of leaves, and no change of the linear part, is larger."""
    terms: Floats
    """Values × scores, or × 0 for a model with no linear part."""
    cell_starts: Ints
    """The values at which the scores may differ from those at the value before."""


def landscape_of(context: Context, values: Values, outputs: tuple[int, ...]) -> Landscape:
    return context.remember(("landscape", values, outputs), partial(_read, context, values, outputs))


def _read(context: Context, values: Values, outputs: tuple[int, ...]) -> Landscape:
    summands = context.structure.engine().summands(outputs)
    forest, score_of_tree = joined_forests(summands.forests)
    players = summands.players[: summands.tree_columns]
    counts = np.diff(values.starts)[players]
    require_memory(int(counts.sum()), "These columns' values", "Explain a sample of X's rows.")
    ends = np.cumsum(counts)
    encoded = np.empty(counts.sum())
    by_column = np.split(encoded, ends)[:-1]
    terms = np.zeros((len(values.rows), len(outputs) if summands.weights.size else 0))
    for block, data in _encoded_values(context, values):
        for seen, cells in zip(by_column, data, strict=False):
            seen[block] = cells[: len(seen[block])]
        linear = zip(summands.players[len(players) :], data[len(players) :], summands.weights.T, strict=True)
        for player, cells, weights in linear:
            own = terms[values.of(player)][block]
            own += np.outer(cells[: len(own)], weights)

    is_new = np.diff(values.features, prepend=-1) != 0
    is_new[1:] |= np.diff(terms, axis=0).any(axis=1)
    for player, steps in zip(players, _steps(forest, by_column), strict=True):
        is_new[values.of(player)][1:] |= steps

    columns = np.argsort(players, kind="stable")
    scores = Scores(
        nodes=forest.nodes,
        words=forest.words,
        values=forest.values,
        roots=forest.starts[:-1],
        score_of_tree=score_of_tree,
        columns=columns,
        column_starts=np.searchsorted(players[columns], np.arange(len(values.starts))),
        encoded=encoded,
        offsets=ends - counts - values.starts[players],
    )
    linear_reach = sum(
        2 * np.abs(terms[values.of(each)]).max(initial=0) for each in range(len(values.spreads))
    )
    return Landscape(
        summands=summands,
        scores=scores,
        depth=forest.depth if len(forest) else 0,
        reach=(forest.reach if len(forest) else 0) + linear_reach,
        terms=terms,
        cell_starts=np.flatnonzero(is_new),
    )


def _steps(forest: Forest, by_column: list[Floats]) -> Iterator[Array]:
    """For each column, whether some split parts each of its values from the next."""
    splits = np.flatnonzero(forest.nodes["right"] >= 0)
    splits = splits[np.argsort(forest.nodes["column"][splits], kind="stable")]
    starts = np.searchsorted(forest.nodes["column"][splits], np.arange(len(by_column) + 1))
    for column, seen in enumerate(by_column):
        own = forest.nodes[splits[starts[column] : starts[column + 1]]]
        if not own["word_count"].any():
            seen = np.where(np.isnan(seen), -1, np.searchsorted(np.unique(own["threshold"]), seen))
        yield seen[1:] != seen[:-1]


def _encoded_values(context: Context, values: Values) -> Iterator[tuple[slice, Floats]]:
    """Columns × rows, where row i holds the i-th value of every feature that has so many."""
    engine = context.structure.engine()
    counts = np.diff(values.starts)
    for block in spans(int(counts.max()), engine.block_rows):
        ranks = np.minimum(np.arange(block.start, block.stop), counts[:, None] - 1)
        donors = np.where(ranks < 0, 0, values.rows.take(values.starts[:-1, None] + ranks, mode="clip"))
        yield block, engine.encode(rows_from_donors(context, donors))
