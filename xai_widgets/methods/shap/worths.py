"""The worths of designs' coalitions: from calls of the model, or from our own reading of its members."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.composite import Composite
from xai_widgets.data.table import recombine
from xai_widgets.methods.shap.designs import Design, Games
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import checkpoint, spans
from xai_widgets.trees.walks import Mixes

READ_AT_ONCE = 2**17
"""Coalitions, so that their worths stay in the processor's cache."""
_READ_CELLS = 20_000_000


class Pool(NamedTuple):
    """Some explained rows, and below them the background."""

    frame: pd.DataFrame
    n_explained: int
    feature_of_column: Ints


class _Tile(NamedTuple):
    """A part of a design's games × coalitions, and where their worths go."""

    design: Design
    games: slice
    coalitions: slice
    worths: Floats


def _tiles(design: Design, worths: Floats, most: int) -> Iterator[_Tile]:
    by_coalition = spans(design.n_coalitions, most)
    by_game = spans(len(design.games), most // max(min(design.n_coalitions, most), 1))
    for games, coalitions in product(by_game, by_coalition):
        yield _Tile(design, games, coalitions, worths[games, coalitions])


def called_worths(
    predict: Callable[[pd.DataFrame], Floats], batch_rows: int, pool: Pool, designs: Sequence[Design]
) -> list[Floats]:
    """For each design, games × coalitions. One call of the model may serve several designs, or a part of one."""
    worths = [np.empty((len(design.games), design.n_coalitions)) for design in designs]
    batches: list[list[_Tile]] = []
    room = 0
    for design, own in zip(designs, worths, strict=True):
        for tile in _tiles(design, own, batch_rows):
            if tile.worths.size > room:
                batches.append([])
                room = batch_rows
            batches[-1].append(tile)
            room -= tile.worths.size

    for tiles in batches:
        donors = np.hstack([_donors(pool, tile) for tile in tiles])
        answers = predict(recombine(pool.frame, donors[pool.feature_of_column]))
        ends = np.cumsum([tile.worths.size for tile in tiles])
        for tile, part in zip(tiles, np.split(answers, ends[:-1]), strict=True):
            tile.worths[:] = part.reshape(tile.worths.shape)
    return worths


def _donors(pool: Pool, tile: _Tile) -> Ints:
    """Features × the tile's coalitions: the row of the pool that gives the feature."""
    games = tile.design.games.take(tile.games)
    background = (pool.n_explained + games.background_row[:, None]).astype(np.int32)
    to_explained = games.row[:, None].astype(np.int32) - background
    donors = np.empty((pool.feature_of_column.max() + 1, *tile.worths.shape), np.int32)
    donors[:] = background
    members = tile.design.members(tile.games, tile.coalitions)
    donors[games.players, np.arange(len(games))[:, None]] = (
        background[:, None] + members * to_explained[:, None]
    )
    return donors.reshape(len(donors), -1)


class ReadWorths:
    def __init__(self, composite: Composite, pool: Pool, output: int, scale: Scale) -> None:
        self._composite = composite
        self._encoded = composite.encode(pool.frame)
        self._n_explained = pool.n_explained
        self._output = output
        self._scale: Scale = scale

    def of(self, design: Design) -> Floats:
        """Games × coalitions."""
        worths = np.empty((len(design.games), design.n_coalitions))
        for tile in _tiles(design, worths, min(READ_AT_ONCE, _READ_CELLS // design.games.size)):
            checkpoint()
            games = design.games.take(tile.games)
            tile.worths[:] = self._answer(games, design.members(tile.games, tile.coalitions))
        return worths

    def _answer(self, games: Games, members: Array) -> Floats:
        """A game that is listed several times in a row is asked about once, for all those coalitions together."""
        is_first = np.ones(len(games), bool)
        is_first[1:] = (np.diff(games.row) != 0) | (np.diff(games.background_row) != 0)
        if is_first.all():
            return self._answer_each(games, members)
        firsts = np.flatnonzero(is_first)
        game = is_first.cumsum() - 1
        turn = np.arange(len(games)) - firsts[game]
        places = games.players.argsort(axis=1).argsort(axis=1)
        together = np.zeros((len(firsts), games.size, turn.max() + 1, members.shape[2]), bool)
        together[game[:, None], places, turn[:, None]] = members
        distinct = Games(
            games.row[firsts], games.background_row[firsts], np.sort(games.players[firsts], axis=1)
        )
        worths = self._answer_each(distinct, together.reshape(len(firsts), games.size, -1))
        return np.asarray(worths.reshape(len(firsts), -1, members.shape[2])[game, turn])

    def _answer_each(self, games: Games, members: Array) -> Floats:
        players = np.ascontiguousarray(games.players)
        mixes = Mixes(games.row, self._n_explained + games.background_row, players, members)
        return self._composite.answer(self._encoded, mixes, self._output, self._scale)
