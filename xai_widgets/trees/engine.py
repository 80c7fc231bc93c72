"""A model read into forests, weights and RBF kernels, and the check of that reading against the model itself."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.data.table import Table, recombine
from xai_widgets.errors import ModelError, UnsupportedError
from xai_widgets.models.columns import REFUSES_MIXES, MemberColumns
from xai_widgets.models.linear import mismatch
from xai_widgets.models.members import Kind, WeightedSum
from xai_widgets.models.model import Model
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.trees.combinations import CombinationsPart
from xai_widgets.trees.forest import Forest
from xai_widgets.trees.kernels.shap.output import ShapOutput
from xai_widgets.trees.kernels.shap.patterns import Background
from xai_widgets.trees.parts import Game, LinearPart, Part, TreePart
from xai_widgets.trees.rbf import RbfPart
from xai_widgets.trees.walks import Mixes, Varied

_MIXED_ROWS = 64
_BLOCK_ROWS = 32_768
_BLOCK_CELLS = 2_000_000


class Summands(NamedTuple):
    """Some raw scores, each the sum of an intercept, a forest's leaves if there are trees, and weighted columns."""

    players: Ints
    """By column. The trees' columns come first."""
    tree_columns: int
    forests: list[Forest]
    weights: Floats
    """Scores × the other columns."""
    intercepts: Floats


class Engine:
    """`data` is always columns × rows, with the parts' columns one after another."""

    def __init__(self, model: Model, table: Table, members: WeightedSum, threads: int) -> None:
        self._model = model
        self._is_one_member = members.is_one_member
        readers: dict[Kind, Callable[[Model, Table, WeightedSum], Part]] = {
            "trees": partial(TreePart, threads=threads),
            "linear": LinearPart.of_members,
            "rbf": RbfPart,
            "combinations": CombinationsPart,
        }
        self._parts = [read(model, table, members) for kind, read in readers.items() if kind in members.kinds]
        if model.offset is not None:
            self._parts.append(LinearPart.of_offset(model, table, model.offset))
        self.players = len(table.features)
        self.features = sorted({feature for part in self._parts for feature in part.columns.features})
        """Those that some member reads."""
        self.knows_paths = not any(part.columns.is_constant.any() for part in self._parts)
        """Whether every split's player is known. If not, only methods that stay within the data are exact."""
        self._player_of = np.concatenate([part.columns.players for part in self._parts])
        bounds = np.cumsum([0, *(len(part.columns.players) for part in self._parts)])
        self._slices = [slice(start, stop) for start, stop in pairwise(bounds)]
        self.block_rows = int(np.clip(_BLOCK_CELLS // max(len(self._player_of), 1), 64, _BLOCK_ROWS))
        self._check_mixed_rows(table)

    @property
    def forests(self) -> list[Forest]:
        """One per output, for a model whose members are all trees."""
        [part] = self._parts
        assert isinstance(part, TreePart)
        return part.forests

    def summands(self, outputs: Sequence[int]) -> Summands:
        """For a model whose members are trees and linear ones."""
        trees = [part for part in self._parts if isinstance(part, TreePart)]
        linear = [part for part in self._parts if isinstance(part, LinearPart)]
        forests = [part.forests[output] for part in trees for output in outputs]
        intercepts = sum((part.intercepts[list(outputs)] for part in linear), np.zeros(len(outputs)))
        return Summands(
            players=self._player_of,
            tree_columns=sum(len(part.columns.players) for part in trees),
            forests=forests,
            weights=np.hstack(
                [np.empty((len(outputs), 0)), *(part.weights[list(outputs)] for part in linear)]
            ),
            intercepts=intercepts + ([forest.intercept for forest in forests] or 0),
        )

    def input_columns(self) -> Ints:
        """The positions, in what the model is given, of the columns that its members are known to read."""
        columns = [part.columns for part in self._parts]
        return np.unique(
            np.concatenate([each.input_columns() for each in columns if isinstance(each, MemberColumns)])
        )

    def encode(self, frame: pd.DataFrame) -> Floats:
        by_part = [part.columns.encode(frame) for part in self._parts]
        return by_part[0] if len(by_part) == 1 else np.vstack(by_part)

    def respond(self, data: Floats, output: int, scale: Scale, varied: Sequence[Varied] = ()) -> Floats:
        """Predictions with up to two players set to each point of their grids: first × second × rows."""
        outputs = self._model.outputs
        link = outputs.link
        if scale == "raw" or link.name == "identity":
            return self._sweep(data, output, varied)
        if not link.known:
            raise UnsupportedError("its response is not a known function of its raw score")
        if link.elementwise:
            return link.for_many(output)(self._sweep(data, output, varied))
        raw = np.stack([self._sweep(data, each, varied) for each in range(len(outputs.labels))], axis=-1)
        return link(raw)[..., output]

    def background_game(self, output: int, background: Background) -> Game:
        """SHAP values against a background add up over the members, so each part plays on its own."""
        games = [
            part.game(output, background._replace(data=background.data[own]))
            for part, own in zip(self._parts, self._slices, strict=True)
        ]
        return _SumOfGames(games, self._slices)

    def mixed(self, data: Floats, mixes: Mixes, output: int) -> Floats:
        """Raw predictions, as games × coalitions."""
        first, *others = (
            part.mixed(data[own], mixes, output) for part, own in zip(self._parts, self._slices, strict=True)
        )
        return sum(others, first)

    def steps_per_row(self, output: int) -> int:
        return sum(part.steps_per_row(output) for part in self._parts)

    def check(self, ours: Floats, theirs: Floats, output: int, scale: Scale = "raw") -> None:
        """Declines unless the numbers agree to within the rounding of the model's own arithmetic."""
        outputs = self._model.outputs
        allowed: float | Floats
        if scale == "response" and outputs.link.name != "identity":
            rounding = max(self.rounding(each, 0) for each in range(len(outputs.labels)))
            allowed = (4 * rounding + outputs.link.precision) * np.maximum(np.abs(theirs), 1)
        else:
            allowed = self.rounding(output, np.abs(theirs).max())
        if not (np.abs(ours - theirs) <= allowed).all():
            what = "support vectors" if isinstance(self._parts[0], RbfPart) else "trees"
            raise mismatch(what, np.abs(ours - theirs).max(), self._is_one_member)

    def _sweep(self, data: Floats, output: int, varied: Sequence[Varied]) -> Floats:
        first, *others = (
            part.sweep(data[own], output, [Varied(each.player, each.points[own]) for each in varied])
            for part, own in zip(self._parts, self._slices, strict=True)
        )
        return sum(others, first)

    def rounding(self, output: int, largest: float) -> float:
        return sum(part.rounding(output, largest) for part in self._parts)

    def _check_mixed_rows(self, table: Table) -> None:
        """Tests the columns' lineage too: mixing rows must give the same before and after the Pipeline."""
        pool = table.take(np.linspace(0, len(table) - 1, _MIXED_ROWS).astype(np.intp))
        donors = np.random.default_rng(0).integers(_MIXED_ROWS, size=(self.players, _MIXED_ROWS))
        data = np.take_along_axis(self.encode(pool), donors[self._player_of], axis=1)
        try:
            theirs = self._model.predict(recombine(pool, donors[table.feature_of_column]), "raw")
        except ModelError as error:
            raise UnsupportedError(REFUSES_MIXES) from error
        for output in range(theirs.shape[1]):
            self.check(self.respond(data, output, "raw")[0, 0], theirs[:, output], output)


class _SumOfGames:
    def __init__(self, games: list[Game], slices: list[slice]) -> None:
        self._games = games
        self._slices = slices

    def prepare(self, threads: int) -> None:
        for game in self._games:
            game.prepare(threads)

    def add_values(self, data: Floats, output: ShapOutput) -> None:
        for game, own in zip(self._games, self._slices, strict=True):
            game.add_values(data[own], output)
