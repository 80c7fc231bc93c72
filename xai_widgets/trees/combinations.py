"""CatBoost's trees with splits on combinations of columns, as a part of the engine."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from xai_widgets.data.table import Table
from xai_widgets.errors import UnsupportedError
from xai_widgets.models.columns import MemberColumns, MemberInput
from xai_widgets.models.members import WeightedSum
from xai_widgets.models.model import Model
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.locks import calling_model
from xai_widgets.runtime.work import checkpoint, spans
from xai_widgets.trees.kernels.shap.combinations import (
    MOST_LEVELS,
    MOST_PLAYERS,
    SLOTS,
    Combinations,
    CombinationWorkspace,
    SymmetricTrees,
    combination_sums,
    combination_values,
)
from xai_widgets.trees.kernels.shap.output import ShapOutput
from xai_widgets.trees.kernels.shap.patterns import Background, beta_table
from xai_widgets.trees.readers.catboost_counters import CounterReading, Element
from xai_widgets.trees.walks import Mixes, Varied

COMBINED = "some splits combine several columns"
_TREE_GAMES_PER_CALL = 1_000_000
_STEPS_PER_TREE = 10_000


class _Member(NamedTuple):
    columns: slice
    combinations: Combinations
    trees: list[SymmetricTrees]
    """By output. They differ only in their leaves."""

    def codes(self, data: Floats) -> Array:
        """Rows × elements, as CatBoost hashes them."""
        return np.ascontiguousarray(data[self.columns].T, np.int64).view(np.uint64)

    def workspace(self) -> CombinationWorkspace:
        return CombinationWorkspace.allocate(len(self.combinations.split_borders))


class CombinationsPart:
    def __init__(self, model: Model, table: Table, members: WeightedSum) -> None:
        terms = members.of_kind("combinations")
        with calling_model():
            readings = [CounterReading(term.estimator) for term in terms]
        inputs = []
        for term, reading in zip(terms, readings, strict=True):
            sources = np.array([element.input for element in reading.elements])
            inputs.append(MemberInput(term, np.arange(len(sources)), reading.encode, sources))
        self.columns = MemberColumns(model, table, inputs)
        self._intercepts = members.constants("combinations", model.outputs)
        self._members = []
        start = 0
        for term, reading in zip(terms, readings, strict=True):
            shares = model.outputs.by_output(members.shares(term, len(reading.intercepts)).T)
            columns = slice(start, start + len(reading.elements))
            self._members.append(_Member(columns, *_lay_out(reading, self.columns.players[columns], shares)))
            self._intercepts += shares @ reading.intercepts
            start = columns.stop

    def sweep(self, data: Floats, output: int, varied: Sequence[Varied]) -> Floats:
        sizes = [*(each.points.shape[1] for each in varied), 1, 1]
        raw = np.full((*sizes[:2], data.shape[1]), self._intercepts[output])
        for cell, member in product(np.ndindex(*sizes[:2]), self._members):
            checkpoint()
            changed = data.copy()
            for each, point in zip(varied, cell, strict=False):
                is_own = self.columns.players == each.player
                changed[is_own] = each.points[is_own, point, None]
            rows = member.codes(changed)
            combination_sums(member.combinations, member.trees[output], rows, member.workspace(), raw[cell])
        return raw

    def game(self, output: int, background: Background) -> "_Game":
        return _Game(self._members, output, background)

    def mixed(self, data: Floats, mixes: Mixes, output: int) -> Floats:
        raise UnsupportedError(COMBINED)  # CatBoost itself is quicker at single mixes

    def rounding(self, output: int, largest: float) -> float:
        reach = sum(np.abs(member.trees[output].leaves).max(axis=1).sum() for member in self._members)
        return float(1e-11 * (reach + abs(self._intercepts[output])))

    def steps_per_row(self, output: int) -> int:
        return _STEPS_PER_TREE * sum(len(member.trees[output].splits) for member in self._members)


class _Game:
    def __init__(self, members: list[_Member], output: int, background: Background) -> None:
        self._members = members
        self._output = output
        self._background = background

    def prepare(self, threads: int) -> None:
        pass

    def add_values(self, data: Floats, output: ShapOutput) -> None:
        betas = beta_table(MOST_PLAYERS)
        for member in self._members:
            trees = member.trees[self._output]
            rows = member.codes(data)
            work = member.workspace()
            for others in spans(len(self._background.shares), _TREE_GAMES_PER_CALL // len(trees.splits)):
                background, shares = self._background.take(others)
                codes = member.codes(background)
                for row in range(len(rows)):
                    checkpoint()
                    part = output._replace(cells=output.cells[:, [row]].copy())
                    combination_values(
                        member.combinations, trees, rows[[row]], codes, shares, betas, work, part
                    )
                    output.cells[:, row] = part.cells[:, 0]


def _lay_out(
    reading: CounterReading, players: Ints, shares: Floats
) -> tuple[Combinations, list[SymmetricTrees]]:
    """`players` are by element, and `shares` are the model's outputs × the member's."""
    player_of = dict(zip(reading.elements, players.tolist(), strict=True))
    by_combination: dict[tuple[Element, ...], list[tuple[int, float]]] = defaultdict(list)
    for split in dict.fromkeys(split for tree in reading.trees for split in tree.splits):
        by_combination[reading.counters[split[0]].elements].append(split)
    slots = {
        elements: list(dict.fromkeys(player_of[each] for each in elements)) for elements in by_combination
    }
    numbers = {
        split: i for i, split in enumerate(split for splits in by_combination.values() for split in splits)
    }

    flips: list[dict[int, int]] = []
    for tree in reading.trees:
        flips.append(defaultdict(int))
        for level, (counter, _) in enumerate(tree.splits):
            for slot, player in enumerate(slots[reading.counters[counter].elements]):
                flips[-1][player] |= 1 << (SLOTS * level + slot)
    levels = max(len(tree.splits) for tree in reading.trees)
    width = max(map(len, flips))
    if levels > MOST_LEVELS or width > MOST_PLAYERS or max(map(len, slots.values())) > SLOTS:
        raise UnsupportedError("its trees combine too many columns to try every set of them")

    def padded(lists: list[list[int]], length: int, fill: int, dtype: type) -> Array:
        return np.array([[*each, *[fill] * (length - len(each))] for each in lists], dtype)

    leaves = np.zeros((len(shares), len(reading.trees), 1 << levels))
    for position, tree in enumerate(reading.trees):
        leaves[:, position, : len(tree.leaves)] = shares @ tree.leaves.T
    splits = [[numbers[split] for split in tree.splits] for tree in reading.trees]
    trees = SymmetricTrees(
        splits=padded(splits, levels, len(numbers), np.uint32),
        leaves=leaves[0],
        player_counts=np.array([len(each) for each in flips]),
        players=padded([list(each) for each in flips], width, 0, np.uint32),
        flips=padded([list(each.values()) for each in flips], width, 0, np.uint64),
    )
    combinations = _pack(reading, by_combination, slots, player_of)
    return combinations, [trees._replace(leaves=each) for each in leaves]


def _pack(
    reading: CounterReading,
    by_combination: dict[tuple[Element, ...], list[tuple[int, float]]],
    slots: dict[tuple[Element, ...], list[int]],
    player_of: dict[Element, int],
) -> Combinations:
    hashes = []
    counters = []
    counter_starts = {}
    size = 0
    for splits in by_combination.values():
        own = {number: reading.counters[number] for number, _ in splits}
        hashes.append(np.unique(np.concatenate([counter.hashes for counter in own.values()])))
        for number, counter in own.items():
            values = np.full(len(hashes[-1]) + 1, counter.values[-1])
            values[np.searchsorted(hashes[-1], counter.hashes)] = counter.values[:-1]
            counters.append(values)
            counter_starts[number] = size
            size += len(values)

    def starts(lists: Sequence[Sequence[object] | Array]) -> Array:
        return np.cumsum([0, *map(len, lists)]).astype(np.uint32)

    column_of = {element: column for column, element in enumerate(reading.elements)}
    elements = [(combination, each) for combination in by_combination for each in combination]
    splits = [split for each in by_combination.values() for split in each]
    return Combinations(
        element_starts=starts(list(by_combination)),
        element_columns=np.array([column_of[each] for _, each in elements], np.uint32),
        element_slots=np.array([slots[combination].index(player_of[each]) for combination, each in elements]),
        hash_starts=starts(hashes),
        hashes=np.concatenate(hashes),
        split_starts=starts(list(by_combination.values())),
        split_counters=np.array([counter_starts[number] for number, _ in splits], np.uint64),
        split_borders=np.array([border for _, border in splits], np.float32),
        counters=np.concatenate(counters),
    )
