"""Shapley values of any model, by calling it on mixes of an explained row and a background row.

Each background row is a game of its own, among only the features on which the two rows differ. A game is
enumerated if that is no dearer than sampling it. Otherwise it gets its own random orderings, each walked
forwards and backwards, so that errors average out over the background.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.special import beta, stdtrit

from xai_widgets.data.features import factorize
from xai_widgets.data.table import recombine, stack
from xai_widgets.models.model import Model
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import spans

LEAST_BUDGET_PER_FEATURE = 16


@dataclass(frozen=True, eq=False)
class Game:
    model: Model
    background: pd.DataFrame
    background_predictions: Floats
    feature_of_column: Ints
    output: int
    scale: Scale
    budget: int | None
    """None enumerates everything."""
    seed: int
    pairs: bool = False


@dataclass(frozen=True)
class _Plays:
    """Games of one size. `players` lists each one's features, in walking order if it is not enumerated."""

    enumerated: bool
    row: Ints
    other: Ints
    players: Ints

    @property
    def steps(self) -> int:
        """Model rows per game. The empty and the full coalition are known already."""
        size = int(self.players.shape[1])
        return (1 << size) - 2 if self.enumerated else 2 * (size - 1)

    def members(self, step: Ints) -> Array:
        size = self.players.shape[1]
        if self.enumerated:
            return np.asarray(((step[:, None] + 1) >> np.arange(size)) & 1, bool)
        members: Array = (np.arange(size) <= step[:, None] % (size - 1)) ^ (step[:, None] >= size - 1)
        return members


def play(game: Game, rows: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
    """Values (rows × features, or × features again for pairs), their standard errors, and predictions."""
    count = len(rows)
    features = int(game.feature_of_column.max()) + 1
    pool = stack(rows, game.background)
    predictions = game.model.predict(rows, game.scale)[:, game.output]
    codes = _cell_codes(pool)
    numeric = rows.select_dtypes("number", exclude="timedelta").astype(float).fillna(np.inf).to_numpy()
    plans = []
    for row in range(count):
        differs = np.zeros((features, len(game.background)), bool)
        np.logical_or.at(differs, game.feature_of_column, codes[:, count:] != codes[:, row, None])
        # Seeded by content, so a row gets the same values wherever it stands and whoever it is asked with.
        random = np.random.default_rng([game.seed, crc32(differs.tobytes()), crc32(numeric[row].tobytes())])
        plans.append(_plan(row, differs.T, game.budget, random))
    all_plays = _merged([plays for _, _, row_plays in plans for plays in row_plays])
    worth = _evaluate(game, pool, count, all_plays)

    cells = features * features if game.pairs else features
    chosen = np.concatenate([row * len(game.background) + others for row, (others, _, _) in enumerate(plans)])
    means, variances = np.zeros((2, len(chosen), cells))
    for plays, inner in zip(all_plays, worth, strict=True):
        ends = game.background_predictions[plays.other], predictions[plays.row]
        where = np.searchsorted(chosen, plays.row * len(game.background) + plays.other)[:, None]
        if plays.enumerated:
            credits = _enumerated_credits(np.column_stack([ends[0], inner, ends[1]]), game.pairs)
            pair_cells = (plays.players[:, :, None] * features + plays.players[:, None]).reshape(
                len(where), -1
            )
            means[where, pair_cells if game.pairs else plays.players] = credits.reshape(len(where), -1)
        else:
            walks = np.array([walks for _, walks, _ in plans])[plays.row, None]
            credits = _walked_credits(ends[0], inner, ends[1])
            np.add.at(means, (where, plays.players), credits / walks)
            np.add.at(
                variances,
                (where, plays.players),
                (credits - means[where, plays.players]) ** 2 / (walks * (walks - 1)),
            )

    values, errors = np.empty((2, count, cells))
    bounds = np.searchsorted(chosen, np.arange(count + 1) * len(game.background))
    for row in range(count):
        own = slice(bounds[row], bounds[row + 1])
        total = predictions[row] - game.background_predictions.mean()
        values[row], errors[row] = _average(
            means[own], variances[own], plans[row][1], len(game.background), total
        )
    return values, errors, predictions


def _cell_codes(pool: pd.DataFrame) -> Array:
    codes = np.array([factorize(column)[0] for _, column in pool.items()])
    for position in np.flatnonzero(pool.dtypes == np.dtype(object)):  # a model may tell None from NaN
        codes[position, np.equal(pool.iloc[:, position].to_numpy(), None) & (codes[position] < 0)] = -2  # type: ignore[call-overload]
    return codes


def _plan(
    row: int, differs: Array, budget: int | None, random: np.random.Generator
) -> tuple[Ints, int, list[_Plays]]:
    """The background rows that this row is played against, the walks for each, and the plays."""
    sizes = differs.sum(axis=1)
    walk_cost = 2 * np.maximum(sizes - 1, 0)
    whole_cost = np.maximum(2.0 ** np.minimum(sizes, 62) - 2, 0)
    others = np.arange(len(sizes))
    walks = 2**40
    if budget is not None:
        walks = bisect_right(
            range(1, budget + 1), budget, key=lambda n: np.minimum(n * walk_cost, whole_cost).sum()
        )
    if walks < 2:  # a standard error needs two walks, so play a random part of the background
        assert budget is not None
        walks = 2
        affordable = budget // (2 * walk_cost.max())
        others = np.sort(random.permutation(len(sizes))[:affordable])
    all_plays = []
    for size in np.unique(sizes[others][sizes[others] > 0]):
        other = others[sizes[others] == size]
        players = np.nonzero(differs[other])[1].reshape(-1, size)
        enumerated = bool(whole_cost[other[0]] <= walks * walk_cost[other[0]])
        if not enumerated:
            other = np.repeat(other, walks)
            players = random.permuted(np.repeat(players, walks, axis=0), axis=1)
        all_plays.append(_Plays(enumerated, np.full(len(other), row), other, players))
    return others, walks, all_plays


def _merged(all_plays: list[_Plays]) -> list[_Plays]:
    alike: dict[tuple[bool, int], list[_Plays]] = {}
    for plays in all_plays:
        alike.setdefault((plays.enumerated, plays.players.shape[1]), []).append(plays)
    return [
        _Plays(
            enumerated,
            *(np.concatenate([getattr(p, name) for p in group]) for name in ("row", "other", "players")),
        )
        for (enumerated, _), group in sorted(alike.items())
    ]


def _evaluate(game: Game, pool: pd.DataFrame, count: int, all_plays: list[_Plays]) -> Iterator[Floats]:
    """Per plays, games × steps. One batch of the model may serve several plays, or part of one."""
    offsets = np.cumsum([0, *(len(plays.row) * plays.steps for plays in all_plays)])
    worth = np.empty(offsets[-1])
    features = int(game.feature_of_column.max()) + 1
    for batch in spans(len(worth), game.model.batch_rows):
        donors = np.empty((features, batch.stop - batch.start), np.intp)
        for plays, start, stop in zip(all_plays, offsets, offsets[1:], strict=False):
            places = np.arange(max(start, batch.start), min(stop, batch.stop))
            if len(places):
                unit, step = np.divmod(places - start, plays.steps)
                own = plays.row[unit, None]
                other = count + plays.other[unit, None]
                part = donors[:, places[0] - batch.start : places[-1] + 1 - batch.start]
                part[:] = other.T
                np.put_along_axis(
                    part, plays.players[unit].T, np.where(plays.members(step), own, other).T, axis=0
                )
        mixed = recombine(pool, donors[game.feature_of_column])
        worth[batch] = game.model.predict(mixed, game.scale)[:, game.output]
    for plays, start, stop in zip(all_plays, offsets, offsets[1:], strict=False):
        yield worth[start:stop].reshape(len(plays.row), plays.steps)


def _enumerated_credits(worth: Floats, pairs: bool) -> Floats:
    size = worth.shape[1].bit_length() - 1
    cube = worth.reshape(len(worth), *[2] * size)  # player j is axis -1 - j

    def effect(*players: int) -> Floats:
        change = cube
        rest = size - len(players)
        for player in players:
            change = np.diff(change, axis=-1 - player)
        present = np.zeros(1)
        for _ in range(rest):
            present = np.concatenate([present, present + 1])
        return np.asarray(
            (change.reshape(len(worth), -1) * beta(present + 1, rest - present + 1)).sum(axis=1)
        )

    values = np.column_stack([effect(j) for j in range(size)])
    if not pairs:
        return values
    matrix = np.zeros((len(worth), size, size))
    for j, k in combinations(range(size), 2):
        matrix[:, j, k] = matrix[:, k, j] = effect(j, k) / 2
    matrix[:, range(size), range(size)] = values - matrix.sum(axis=2)
    return matrix


def _walked_credits(empty: Floats, inner: Floats, full: Floats) -> Floats:
    adding, removing = np.split(inner, 2, axis=1)
    forwards = np.diff(np.column_stack([empty, adding, full]))
    backwards = np.diff(np.column_stack([full, removing, empty]))
    return np.asarray((forwards - backwards) / 2)


def _average(
    means: Floats, variances: Floats, walks: int, population: int, total: float
) -> tuple[Floats, Floats]:
    """The mean over background rows and its standard error, as a two-stage sample."""
    played = len(means)
    values = means.mean(axis=0)
    variance = variances.mean(axis=0) / population
    # Welch's degrees of freedom: a few background rows, each walked a few times, may carry most of the variance.
    unevenness = ((variances / (played * population)) ** 2).sum(axis=0) / (walks - 1)
    if played < population:
        # The whole background's total is known, so regress on it. The values then add up to it.
        centred = means - values
        totals = centred.sum(axis=1)
        spread = totals @ totals
        slopes = (
            totals @ centred / spread
            if spread > 1e-20 * (means**2).sum()
            else np.full(len(values), 1 / len(values))
        )
        shortfall = total - values.sum()
        values = values + slopes * shortfall
        residual = ((centred - np.outer(totals, slopes)) ** 2).sum(axis=0) / (played - 2)
        variance += residual * (1 / played - 1 / population)
        unevenness += (residual * (1 / played - 1 / population)) ** 2 / (played - 2)
    freedom = np.divide(variance**2, unevenness, out=np.full(len(values), np.inf), where=unevenness > 0)
    # Widened by Student's t, so that 1.96 of these errors make a 95% interval.
    return values, np.sqrt(variance) * stdtrit(np.maximum(freedom, 1), 0.975) / 1.96
