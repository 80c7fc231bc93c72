"""Shapley values of any model, from its answers for mixes of an explained row and a background row.

The explained row and one background row make a game whose players are the features on which the two differ. A
coalition's worth is the prediction when its members come from the explained row and all else from the background
row. The SHAP values are the mean of these games' Shapley values (baseline Shapley; Sundararajan and Najmi 2020).

`allocation` divides the budget among the games, `designs` says which coalitions each game is asked about and what
the answers mean, `worths` gets the answers, and `estimation` makes values and standard errors of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
import pandas as pd

from xai_widgets.context.composite import Composite
from xai_widgets.data.cells import identity_codes
from xai_widgets.data.table import stack
from xai_widgets.methods.shap.allocation import Allocation, allocate
from xai_widgets.methods.shap.designs import (
    Checks,
    Design,
    Games,
    Subsets,
    Walks,
    draw_checks,
    draw_walks,
    games_by_size,
)
from xai_widgets.methods.shap.estimation import Background, Evidence, estimate
from xai_widgets.methods.shap.worths import READ_AT_ONCE, Pool, ReadWorths, called_worths
from xai_widgets.models.model import Model
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import spans

LEAST_BUDGET_PER_FEATURE = 16


@dataclass(frozen=True, eq=False)
class Game:
    """What all explained rows share. It is sent to other processes, so it holds nothing else."""

    model: Model
    background: pd.DataFrame
    background_weights: Floats
    """Their mean is 1. A game's worths are multiplied by its weight, and so its values are too."""
    background_predictions: Floats
    feature_of_column: Ints
    output: int
    scale: Scale
    budget: int | None
    """The most model rows for each explained row. None enumerates everything."""
    seed: int
    pairs: bool = False
    """Whether to split the values into interactions, which needs enumeration."""
    composite: Composite | None = None
    """Answers in the model's place."""

    @property
    def n_features(self) -> int:
        return int(self.feature_of_column.max()) + 1

    def predict(self, rows: pd.DataFrame) -> Floats:
        return self.model.predict(rows, self.scale)[:, self.output]


def play(game: Game, rows: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
    """Values (rows × features, or rows × features² for pairs), their standard errors, and predictions."""
    block = _Block(game, rows)
    if game.budget is None:
        values = _enumerated_values(block)
        return values, np.zeros_like(values), block.predictions
    values, stderr = _sampled_values(block, game.budget)
    return values, stderr, block.predictions


class _Block:
    """Some explained rows, set against the background."""

    def __init__(self, game: Game, rows: pd.DataFrame) -> None:
        self.game = game
        self.rows = rows
        self.predictions = game.predict(rows)
        self._pool = Pool(stack(rows, game.background), len(rows), game.feature_of_column)
        self.differs = differences(self._pool)
        """Explained rows × background rows × features."""
        self._reading = None
        if game.composite is not None:
            self._reading = ReadWorths(game.composite, self._pool, game.output, game.scale)
            self._check(game.composite, self._reading)

    def subsets(self, is_enumerated: Array) -> list[Subsets]:
        return [
            Subsets(games.take(part), with_ends=self._reading is not None)
            for games in games_by_size(self.differs, is_enumerated)
            for part in spans(len(games), READ_AT_ONCE >> games.size)
        ]

    def worths(self, designs: Sequence[Design]) -> Iterator[Floats]:
        """For each design, games × coalitions."""
        unweighted = self._called(designs) if self._reading is None else map(self._reading.of, designs)
        for design, worths in zip(designs, unweighted, strict=True):
            worths *= self.game.background_weights[design.games.background_row, None]
            yield worths

    def end_worths(self, games: Games) -> tuple[Floats, Floats]:
        """The worths of the empty and the full coalitions, which need no call."""
        weights = self.game.background_weights[games.background_row]
        empty = self.game.background_predictions[games.background_row]
        return weights * empty, weights * self.predictions[games.row]

    def _called(self, designs: Sequence[Design]) -> list[Floats]:
        return called_worths(self.game.predict, self.game.model.batch_rows, self._pool, designs)

    def _check(self, composite: Composite, reading: ReadWorths) -> None:
        """Compares the reading with the model on every row of both kinds, and on two mixes of each."""
        n_rows, n_background, n_features = self.differs.shape
        turns = np.tile(np.arange(max(n_rows, n_background)), 2)
        games = Games(turns % n_rows, turns % n_background, np.tile(np.arange(n_features), (len(turns), 1)))
        in_first_team = np.random.default_rng(0).integers(2, size=games.players.shape, dtype=bool)
        in_first_team[: len(turns) // 2] = True
        checks = Checks(games, in_first_team)
        composite.check(reading.of(checks), self._called([checks])[0], self.game.scale)


def differences(pool: Pool) -> Array:
    """Explained rows × background rows × features: the players of each game."""
    frame, n_explained, feature_of_column = pool
    codes = np.column_stack([identity_codes(column) for _, column in frame.items()])
    by_column = codes[:n_explained, None] != codes[n_explained:]
    order = np.argsort(feature_of_column, kind="stable")
    starts = np.flatnonzero(np.diff(feature_of_column[order], prepend=-1))
    if len(starts) == len(order):
        return np.asarray(by_column[:, :, order])
    return np.logical_or.reduceat(by_column[:, :, order], starts, axis=2)


def _enumerated_values(block: _Block) -> Floats:
    n_rows, n_background, n_features = block.differs.shape
    every_game = np.ones((n_rows, n_background), bool)
    designs = block.subsets(every_game)
    cells = n_features**2 if block.game.pairs else n_features
    credits = np.zeros((n_rows, n_background, cells))
    for design, worths in zip(designs, block.worths(designs), strict=True):
        games = design.games
        empty, full = block.end_worths(games)
        if block.game.pairs:
            pair_cells = games.players[:, :, None] * n_features + games.players[:, None]
            places = (games.row[:, None, None], games.background_row[:, None, None], pair_cells)
            credits[places] = design.interactions(empty, worths, full)
        else:
            credits[games.cells] = design.credits(empty, worths, full)
    return np.asarray(credits.mean(axis=1))


def _sampled_values(block: _Block, budget: int) -> tuple[Floats, Floats]:
    generators = _generators(block)
    allocations = [
        allocate(differs.sum(axis=1), budget, random)
        for differs, random in zip(block.differs, generators, strict=True)
    ]
    evidence = _gather_evidence(block, _draw_designs(block, allocations, generators))

    positions = _positions(block.game)
    usual = block.game.background_predictions
    weights = block.game.background_weights
    values = np.empty((len(block.rows), block.game.n_features))
    stderr = np.empty_like(values)
    for row, prediction in enumerate(block.predictions):
        background = Background(block.differs[row], positions, totals=weights * (prediction - usual))
        largest = max(abs(prediction), np.abs(usual).max())
        values[row], stderr[row] = estimate(evidence.take(row), allocations[row], background, largest)
    return values, stderr


def _draw_designs(
    block: _Block, allocations: list[Allocation], generators: list[np.random.Generator]
) -> list[Design]:
    """A game's checks come after its walks."""

    def allotted(name: str) -> Array:
        return np.array([getattr(allocation, name) for allocation in allocations])

    return [
        *block.subsets(allotted("enumerated")),
        *draw_walks(block.differs, allotted("one_way"), generators, both_ways=False),
        *draw_walks(block.differs, allotted("walks"), generators, both_ways=True),
        *draw_checks(block.differs, allotted("checks"), generators),
    ]


def _gather_evidence(block: _Block, designs: list[Design]) -> Evidence:
    evidence = Evidence.empty(block.differs.shape)
    for design, worths in zip(designs, block.worths(designs), strict=True):
        empty, full = block.end_worths(design.games)
        if isinstance(design, Checks):
            evidence.add_checks(design, worths)
        elif isinstance(design, Walks):
            evidence.add_walks(design.games, design.credits(empty, worths, full))
        else:
            evidence.add_exact(design.games, design.credits(empty, worths, full))
    return evidence


def _positions(game: Game) -> Floats:
    """Background rows × features: a feature's first column, scaled to at most 1. What is no finite number is 0."""
    positions = np.zeros((len(game.background), game.n_features))
    for feature, column in zip(*np.unique(game.feature_of_column, return_index=True), strict=True):
        cells = game.background.iloc[:, column]
        if cells.dtype.kind in "fiub":
            numbers = np.nan_to_num(cells.to_numpy(float, na_value=np.nan), posinf=0, neginf=0)
            positions[:, feature] = numbers / (np.abs(numbers).max() or 1)
    return positions


def _generators(block: _Block) -> list[np.random.Generator]:
    """Seeded by content, so that a row gets the same values wherever it stands and whoever it is asked with."""
    numeric = block.rows.select_dtypes("number", exclude=["timedelta", "complex"])
    numbers = numeric.astype(float).fillna(np.inf).to_numpy()
    return [
        np.random.default_rng([block.game.seed, crc32(differs.tobytes()), crc32(cells.tobytes())])
        for differs, cells in zip(block.differs, numbers, strict=True)
    ]
