"""The parts of the engine. Each holds a model's members of one kind, and computes on their columns × rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from xai_widgets.data.table import MAX_COLUMNS, Table
from xai_widgets.errors import UnsupportedError
from xai_widgets.models.adapters import adapter_for
from xai_widgets.models.columns import MemberColumns, MemberInput
from xai_widgets.models.linear import LinearTerms, by_feature
from xai_widgets.models.members import Term, WeightedSum
from xai_widgets.models.model import Model
from xai_widgets.models.offset import Offset
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.locks import calling_model
from xai_widgets.trees.forest import Reading, Tree, build_forests, used_columns
from xai_widgets.trees.kernels.shap.output import ShapOutput
from xai_widgets.trees.kernels.shap.patterns import Background
from xai_widgets.trees.readers import READERS
from xai_widgets.trees.walks import BackgroundGame, Mixes, Varied, mixed_sums, sweep_grid


class Game(Protocol):
    def prepare(self, threads: int) -> None:
        """Does the work that all rows share."""

    def add_values(self, data: Floats, output: ShapOutput) -> None: ...


class Columns(Protocol):
    """As `MemberColumns`."""

    players: Ints
    is_constant: Array
    features: list[int]

    def encode(self, frame: pd.DataFrame) -> Floats: ...


class Part(Protocol):
    @property
    def columns(self) -> Columns: ...

    def sweep(self, data: Floats, output: int, varied: Sequence[Varied]) -> Floats:
        """Its share of the raw predictions, as first grid × second grid × rows."""

    def game(self, output: int, background: Background) -> Game: ...

    def mixed(self, data: Floats, mixes: Mixes, output: int) -> Floats:
        """Its share of the raw predictions, as games × coalitions."""

    def rounding(self, output: int, largest: float) -> float:
        """How far the members' own arithmetic may be off, for raw predictions of up to that size."""

    def steps_per_row(self, output: int) -> int:
        """The work for one row's SHAP values, in visits of a tree's node."""


class TreePart:
    def __init__(self, model: Model, table: Table, members: WeightedSum, threads: int) -> None:
        terms = members.of_kind("trees")
        with calling_model():
            readings = [_read(term) for term in terms]
        used = [used_columns(reading.trees) for reading in readings]
        inputs = [
            MemberInput(
                term, columns, reading.encode, None if reading.inputs is None else reading.inputs[columns]
            )
            for term, reading, columns in zip(terms, readings, used, strict=True)
        ]
        self.columns = MemberColumns(model, table, inputs)
        self._players = len(table.features)
        self._single_precision = any(reading.single_precision for reading in readings)
        players = self.columns.players
        if members.is_one_member:
            forests = build_forests(readings[0], used[0], players, threads)
            outputs = model.meaning.response.columns
            if outputs is not None and len(forests) > len(outputs):  # a label's absence is no output
                forests = [forests[output] for output in outputs]
        else:
            forests = build_forests(_merged(terms, readings, used), np.arange(len(players)), players, threads)
        if len(forests) == 1 and len(model.outputs.labels) == 2:
            forests.insert(0, forests[0].negated())
        if len(forests) != len(model.outputs.labels):
            raise UnsupportedError("the trees' outputs are not the model's")
        self.forests = [
            replace(forest, intercept=forest.intercept + constant)
            for forest, constant in zip(forests, members.constants("trees", model.outputs), strict=True)
        ]

    def sweep(self, data: Floats, output: int, varied: Sequence[Varied]) -> Floats:
        return sweep_grid(self.forests[output], data, varied)

    def game(self, output: int, background: Background) -> Game:
        return BackgroundGame(self.forests[output], background)

    def mixed(self, data: Floats, mixes: Mixes, output: int) -> Floats:
        return mixed_sums(self.forests[output], data, mixes, self._players)

    def rounding(self, output: int, largest: float) -> float:
        forest = self.forests[output]
        precision = 1.2e-7 if self._single_precision else 1e-12
        running_sum = abs(forest.intercept) + largest
        return float(precision * (2 * np.sqrt(len(forest) + 1) * running_sum + 2 * forest.reach))

    def steps_per_row(self, output: int) -> int:
        return len(self.forests[output].nodes)


def _read(term: Term) -> Reading:
    tree_format = adapter_for(term.estimator).tree_format()
    assert tree_format is not None
    return READERS[tree_format](term.estimator)


def _merged(terms: list[Term], readings: list[Reading], used: list[Ints]) -> Reading:
    """All members' trees, with weighted leaves, on the members' used columns laid end to end."""
    trees: list[Tree] = []
    intercepts = []
    first_column = 0
    for term, reading, columns in zip(terms, readings, used, strict=True):
        weights = term.weights_of(len(reading.intercepts))
        intercepts.append(reading.intercepts @ weights)
        for tree in reading.trees:
            column = first_column + np.searchsorted(columns, tree.column)
            own_weights = weights if tree.output is None else weights[[tree.output]]
            values = tree.value.reshape(len(column), -1) @ own_weights
            for output in np.flatnonzero(own_weights.any(axis=0)).tolist():
                # Libraries' gains are in units of their own, so the leaves' variance stands in for them.
                trees.append(replace(tree, column=column, value=values[:, output], output=output, gain=None))
        first_column += len(columns)
    return replace(readings[0], trees=trees, intercepts=np.sum(intercepts, axis=0))


class LinearPart:
    def __init__(
        self, columns: Columns, weights: Floats, intercepts: Floats, players: int, precision: float
    ) -> None:
        """`weights` are outputs × columns."""
        self.columns = columns
        self.weights = weights
        self.intercepts = intercepts
        self._players = players
        self._precision = precision

    @staticmethod
    def of_members(model: Model, table: Table, members: WeightedSum) -> "LinearPart":
        linear = LinearTerms(model, table, members)
        if linear.weights.shape[1] > MAX_COLUMNS:
            raise UnsupportedError("its weights are too many to hold a column for each")
        return LinearPart(
            linear.columns, linear.weights, linear.intercepts, len(table.features), linear.precision
        )

    @staticmethod
    def of_offset(model: Model, table: Table, offset: Offset) -> "LinearPart":
        weights = model.outputs.by_output(np.ones((1, 1)))
        return LinearPart(
            _OffsetColumn(table, offset), weights, np.zeros(len(weights)), len(table.features), 1e-12
        )

    def sweep(self, data: Floats, output: int, varied: Sequence[Varied]) -> Floats:
        weights = self.weights[output]
        players = self.columns.players
        is_fixed = ~np.isin(players, [each.player for each in varied])
        raw = (self.intercepts[output] + weights[is_fixed] @ data[is_fixed])[None, None]
        for axis, each in enumerate(varied):
            is_own = players == each.player
            raw = raw + np.expand_dims(weights[is_own] @ each.points[is_own], (1 - axis, 2))
        return np.asarray(raw)

    def game(self, output: int, background: Background) -> Game:
        return _LinearGame(by_feature(self.weights[output], self.columns.players, self._players), background)

    def mixed(self, data: Floats, mixes: Mixes, output: int) -> Floats:
        terms = by_feature(self.weights[output], self.columns.players, self._players) @ data
        gains = (
            terms[mixes.players, mixes.explained[:, None]] - terms[mixes.players, mixes.background[:, None]]
        )
        empty = self.intercepts[output] + terms.sum(axis=0)[mixes.background]
        return np.asarray(empty[:, None] + (gains[:, None] @ mixes.members)[:, 0])

    def rounding(self, output: int, largest: float) -> float:
        return float(self._precision * (abs(self.intercepts[output]) + largest))

    def steps_per_row(self, output: int) -> int:
        return len(self.columns.players)


class _OffsetColumn:
    def __init__(self, table: Table, offset: Offset) -> None:
        self._offset = offset
        self.players = table.feature_of_column[[offset.column]]
        self.is_constant = np.zeros(1, bool)
        self.features: list[int] = self.players.tolist()

    def encode(self, frame: pd.DataFrame) -> Floats:
        return self._offset.values(frame)[None]


class _LinearGame:
    def __init__(self, weights: sparse.csc_array, background: Background) -> None:
        """`weights` are players × columns."""
        self._by_feature = weights
        self._usual = (background.data @ background.shares)[:, None]

    def prepare(self, threads: int) -> None:
        pass

    def add_values(self, data: Floats, output: ShapOutput) -> None:
        output.add_main_effects(self._by_feature @ (data - self._usual))
