"""The cheapest counterfactual of a model that is read as trees and weights. `trees.kernels.boxes` has the method."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.methods.decisions.choices import Change, Values
from xai_widgets.methods.decisions.goal import Goal, Region
from xai_widgets.methods.decisions.landscape import landscape_of
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import checkpoint, spans
from xai_widgets.trees.kernels import boxes

MOST_STEPS = 4_000_000_000
"""Visits of a node, at a few nanoseconds each, after which the search gives up its proof."""
_STEPS_FOR_ANOTHER = 100_000_000
_MOST_SETS = 5_000_000
_SETS_AT_ONCE = 512
_MOST_DOUBTS = 20_000


class ExactSearch:
    def __init__(
        self,
        context: Context,
        values: Values,
        costs: Floats,
        cells: Floats,
        goal: Goal,
        most_changes: int,
        is_met: Callable[[Sequence[Change]], Array],
    ) -> None:
        """`cells` are the row as the engine encodes it. `is_met` asks the model about some changes."""
        self._landscape = landscape_of(context, values, goal.outputs)
        self._values = values
        self._costs = costs
        self._most_changes = most_changes
        self._is_met = is_met
        self.is_complete = True
        """Whether the latest search went through every possibility."""

        engine = context.structure.engine()
        data = np.ascontiguousarray(cells[:, None])
        self._raw = np.array([engine.respond(data, output, "raw").item() for output in goal.outputs])
        self._regions = goal.raw_regions(context, np.abs(self._raw).max() + 2 * self._landscape.reach)

        edge = max((np.abs(bounds).min() for _, bounds in self._regions), default=0)
        largest = np.abs(self._raw).max() + edge
        self._slack = 4 * max(engine.rounding(output, largest) for output in goal.outputs)
        if context.outputs.link.name != "identity":
            self._slack += 2e-6 * max(largest, 1)  # the link may be in single precision
        self._picked = _cheapest_of_each_cell(costs, self._landscape.cell_starts)
        self._read_row(cells)

    def _read_row(self, cells: Floats) -> None:
        summands = self._landscape.summands
        self._own = np.ascontiguousarray(cells[: summands.tree_columns])
        by_column = cells[summands.tree_columns :] * summands.weights
        self._constants = summands.intercepts + by_column.sum(axis=1)
        self._terms = self._landscape.terms[self._picked]
        if self._terms.size:
            by_feature = np.zeros((len(self._values.spreads), len(by_column)))
            np.add.at(by_feature, summands.players[summands.tree_columns :], by_column.T)
            self._terms -= by_feature[self._values.features[self._picked]]

    def cheapest(self, without: Collection[int], unlike: Sequence[frozenset[int]]) -> Change | None:
        """It changes none of the features `without`, and not all of any set in `unlike`."""
        found = boxes.Found(
            changes=np.full((_MOST_DOUBTS, self._most_changes), -1),
            costs=np.full(_MOST_DOUBTS, np.inf),
            counters=np.array([1, _STEPS_FOR_ANOTHER if unlike else MOST_STEPS]),
        )
        self.is_complete = True
        is_allowed = ~np.isin(self._values.features[self._picked], list(without))
        best = None
        for size in range(1, self._most_changes + 1):
            is_affordable = is_allowed & (self._costs[self._picked] < found.costs[0])
            choices = self._choices(is_affordable)
            work = boxes.work_for(self._landscape.scores, choices, size, self._landscape.depth)
            reaches = self._reaches(choices, size, work)
            for region in self._regions:
                sets = self._promising_sets(choices, reaches, region, size, found.costs[0])
                for earlier in unlike:
                    sets = sets[np.isin(sets, list(earlier)).sum(axis=1) < len(earlier)]
                for batch in spans(len(sets), _SETS_AT_ONCE):
                    checkpoint()
                    before = found.costs[0]
                    goal = boxes.Goal(*region, self._slack)
                    boxes.search_boxes(self._landscape.scores, choices, goal, sets[batch], work, found)
                    self._settle_doubts(choices, found)
                    if found.costs[0] < before:
                        best = _change_of(choices, found.changes[0])
            if found.counters[1] <= 0 or not self.is_complete:
                self.is_complete = False
                break
        return best

    def _choices(self, is_kept: Array) -> boxes.Choices:
        kept = self._picked[is_kept]
        return boxes.Choices(
            own=self._own,
            constants=self._constants,
            starts=np.searchsorted(kept, self._values.starts),
            values=kept,
            costs=self._costs[kept],
            terms=self._terms[is_kept],
        )

    def _reaches(self, choices: boxes.Choices, size: int, work: boxes.Work) -> Floats:
        """Scores × (fall, rise) × features."""
        features = len(choices.starts) - 1
        reaches = np.zeros((len(self._raw), 2, features))
        path = np.empty(size, np.intp)
        boxes.add_reaches(self._landscape.scores, choices, size, work, path, np.empty((2, features)), reaches)
        movable = np.flatnonzero(np.diff(choices.starts))
        if choices.terms.size:
            reaches[:, 0, movable] -= np.minimum.reduceat(choices.terms, choices.starts[movable]).T
            reaches[:, 1, movable] += np.maximum.reduceat(choices.terms, choices.starts[movable]).T
        return reaches

    def _promising_sets(
        self, choices: boxes.Choices, reaches: Floats, region: Region, size: int, limit: float
    ) -> Ints:
        """The sets of that many features that might reach the region for less than the limit, the likeliest first."""
        weights, bounds = region
        movable = np.flatnonzero(np.diff(choices.starts))
        if len(movable) < size:
            return np.empty((0, size), np.intp)
        needs = bounds - weights @ self._raw - self._slack
        hardest = needs.argmax()
        gains = (
            np.maximum(-weights[hardest], 0) @ reaches[:, 0] + np.maximum(weights[hardest], 0) @ reaches[:, 1]
        )
        order = np.argsort(-gains[movable], kind="stable")
        least = np.minimum.reduceat(choices.costs, choices.starts[movable])[order]
        movable = movable[order]
        gains = gains[movable]
        # The next few features of the order are the most that a set can still gain.
        totals = np.concatenate([[0], gains.cumsum(), np.full(size, -np.inf)])

        sets = np.empty((1, 0), np.intp)
        for left in range(size, 0, -1):
            if len(sets) * len(movable) > 8 * _MOST_SETS:
                self.is_complete = False
                sets = sets[: 8 * _MOST_SETS // len(movable)]
            hopes = totals[left : left + len(movable)] - totals[: len(movable)]
            is_promising = np.arange(len(movable)) > sets.max(axis=1, initial=-1)[:, None]
            is_promising &= hopes >= (needs[hardest] - gains[sets].sum(axis=1))[:, None]
            is_promising &= least < (limit - least[sets].sum(axis=1))[:, None]
            shorter, added = np.nonzero(is_promising)
            self.is_complete &= len(added) <= _MOST_SETS
            sets = np.column_stack([sets[shorter[:_MOST_SETS]], added[:_MOST_SETS]])
        return np.ascontiguousarray(movable[sets])

    def _settle_doubts(self, choices: boxes.Choices, found: boxes.Found) -> None:
        """Asks the model about changes that land within rounding of the goal's edge, as a forest's ties do."""
        self.is_complete &= bool(found.counters[0] <= _MOST_DOUBTS)
        doubts = 1 + np.flatnonzero(found.costs[1 : found.counters[0]] < found.costs[0])
        found.counters[0] = 1
        if len(doubts):
            confirmed = doubts[self._is_met([_change_of(choices, each) for each in found.changes[doubts]])]
            if len(confirmed):
                cheapest = confirmed[found.costs[confirmed].argmin()]
                found.costs[0] = found.costs[cheapest]
                found.changes[0] = found.changes[cheapest]


def _cheapest_of_each_cell(costs: Floats, cell_starts: Ints) -> Ints:
    """Of the values that the model cannot tell apart, only the cheapest matters."""
    cells = np.repeat(np.arange(len(cell_starts)), np.diff(cell_starts, append=len(costs)))
    picked = np.flatnonzero((costs == np.minimum.reduceat(costs, cell_starts)[cells]) & np.isfinite(costs))
    return np.asarray(picked[np.diff(cells[picked], prepend=-1) != 0])


def _change_of(choices: boxes.Choices, picked: Ints) -> Change:
    return tuple(sorted(choices.values[picked[picked >= 0]].tolist()))
