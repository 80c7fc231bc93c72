"""RBF kernel machines as a part of the engine. Their kernel is a product with one factor per player."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from xai_widgets.data.table import Table
from xai_widgets.models.adapters import adapter_for
from xai_widgets.models.columns import MemberColumns, MemberInput
from xai_widgets.models.lineage import numeric_columns
from xai_widgets.models.members import WeightedSum
from xai_widgets.models.model import Model
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import checkpoint, spans
from xai_widgets.trees.kernels.shap.output import ShapOutput
from xai_widgets.trees.kernels.shap.patterns import Background
from xai_widgets.trees.kernels.shap.products import ProductWorkspace, product_values
from xai_widgets.trees.walks import Mixes, Varied

_TILE_CENTRES = 128
"""Support vectors at a time, so that one game's factors stay in the processor's cache."""
_TILE_CELLS = 2_000_000
_STEPS_PER_CALL = 300_000_000
_USUAL_BACKGROUND = 100


class _Machine(NamedTuple):
    columns: slice
    players: Ints
    centres: Floats
    """The support vectors × columns."""
    coefficients: Floats
    """Outputs × centres."""
    gamma: float

    def factor(self, data: Floats, is_chosen: Array, centres: slice) -> Floats:
        """Rows × centres: the kernel on the chosen ones of its columns."""
        rows = data[self.columns][is_chosen].T
        return np.asarray(np.exp(-self.gamma * cdist(rows, self.centres[centres, is_chosen], "sqeuclidean")))


class RbfPart:
    def __init__(self, model: Model, table: Table, members: WeightedSum) -> None:
        terms = members.of_kind("rbf")
        expansions = [adapter_for(term.estimator).rbf_expansion() for term in terms]
        encode = partial(numeric_columns, dtype=np.float64)
        inputs = [
            MemberInput(term, np.arange(expansion.centres.shape[1]), encode)
            for term, expansion in zip(terms, expansions, strict=True)
        ]
        self.columns = MemberColumns(model, table, inputs)
        self._players = len(table.features)
        self._precision = 1e-5 if model.single_precision else 1e-11
        self._intercepts = members.constants("rbf", model.outputs)
        self._machines = []
        start = 0
        for term, (centres, coefficients, intercepts, gamma) in zip(terms, expansions, strict=True):
            shares = members.shares(term, len(coefficients))
            columns = slice(start, start + centres.shape[1])
            weighted = model.outputs.by_output(shares.T @ coefficients)
            self._machines.append(_Machine(columns, self.columns.players[columns], centres, weighted, gamma))
            self._intercepts += model.outputs.by_output(intercepts @ shares)
            start = columns.stop

    def sweep(self, data: Floats, output: int, varied: Sequence[Varied]) -> Floats:
        sizes = [*(each.points.shape[1] for each in varied), 1, 1]
        raw = np.full((*sizes[:2], data.shape[1]), self._intercepts[output])
        for machine in self._machines:
            is_fixed = ~np.isin(machine.players, [each.player for each in varied])
            for tile in spans(len(machine.centres), _TILE_CELLS // max(data.shape[1], *sizes)):
                checkpoint()
                fixed = machine.coefficients[output, tile] * machine.factor(data, is_fixed, tile)
                factors = [
                    machine.factor(each.points, machine.players == each.player, tile) for each in varied
                ]
                first, second, *_ = [*factors, *np.ones((2, 1, fixed.shape[1]))]
                for point, factor in enumerate(second):
                    raw[:, point] += (first * factor) @ fixed.T
        return raw

    def game(self, output: int, background: Background) -> "RbfGame":
        machines = [machine for machine in self._machines if machine.coefficients[output].any()]
        return RbfGame(machines, output, background)

    def mixed(self, data: Floats, mixes: Mixes, output: int) -> Floats:
        """The kernel's exponent is a sum over the players."""
        members = np.broadcast_to(mixes.members, (*mixes.players.shape, mixes.members.shape[2]))
        sums = np.full((len(members), members.shape[2]), self._intercepts[output])
        for machine in self._machines:
            own = data[machine.columns]
            for game, tile in product(
                range(len(sums)), spans(len(machine.centres), _TILE_CELLS // sums.shape[1])
            ):
                checkpoint()
                present, absent = (
                    -machine.gamma * (machine.centres[tile] - own[:, rows[game]]).T ** 2
                    for rows in (mixes.explained, mixes.background)
                )
                gains = (mixes.players[game, :, None] == machine.players) @ (present - absent)
                exponents = members[game].T.astype(float) @ gains
                exponents += absent.sum(axis=0)
                sums[game] += np.exp(exponents, out=exponents) @ machine.coefficients[output, tile]
        return sums

    def rounding(self, output: int, largest: float) -> float:
        reach = sum(np.abs(machine.coefficients[output]).sum() for machine in self._machines)
        return float(self._precision * (reach + abs(self._intercepts[output])))

    def steps_per_row(self, output: int) -> int:
        centres = sum(len(machine.centres) for machine in self._machines)
        return centres * self._players**2 * _USUAL_BACKGROUND


class RbfGame:
    """An absent player takes its value from each row of the background in turn."""

    def __init__(self, machines: list[_Machine], output: int, background: Background) -> None:
        self._machines = machines
        self._output = output
        self._background = background

    def prepare(self, threads: int) -> None:
        pass

    def add_values(self, data: Floats, output: ShapOutput) -> None:
        for machine in self._machines:
            self._add(machine, data, output)

    def _add(self, machine: _Machine, data: Floats, output: ShapOutput) -> None:
        players = np.unique(machine.players)
        background, shares = self._background
        tile_size = int(np.clip(_TILE_CELLS // len(output.cells), 1, _TILE_CENTRES))
        work = ProductWorkspace.allocate(players, len(output.cells), tile_size)
        most_rows = _TILE_CELLS // (len(players) * tile_size)

        def factors(rows: Floats, tile: slice) -> Floats:
            by_player = [machine.factor(rows, machine.players == player, tile) for player in players]
            return np.stack(by_player, axis=1)

        for tile, others in product(
            spans(len(machine.centres), tile_size), spans(background.shape[1], most_rows)
        ):
            absent = factors(background[:, others], tile)
            coefficients = shares[others, None] * machine.coefficients[self._output, tile]
            steps_per_row = absent.size * len(players)
            for rows in spans(data.shape[1], min(most_rows, _STEPS_PER_CALL // steps_per_row)):
                checkpoint()
                product_values(factors(data[:, rows], tile), absent, coefficients, rows.start, work, output)
