"""Counterfactuals of a model that can only be called: a beam search on a few values, which are then drawn in."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from xai_widgets.methods.decisions.choices import Change, Values
from xai_widgets.runtime.arrays import Array, Floats, Ints

_POINTS = 24
_FEWEST_POINTS = 4
_DRAWN_IN = 6
_DRAWING_POINTS = 32
_DRAWING_ROUNDS = 3


class BeamSearch:
    is_complete = False

    def __init__(
        self,
        values: Values,
        costs: Floats,
        most_changes: int,
        budget: int,
        shortfall: Callable[[Sequence[Change]], Floats],
        is_met: Callable[[Sequence[Change]], Array],
    ) -> None:
        """`shortfall` and `is_met` ask the model about some changes. `budget` is in its rows, for each search."""
        self._values = values
        self._costs = costs
        self._most_changes = most_changes
        self._budget = budget
        self._ask = shortfall
        self._is_met = is_met
        self._known: dict[Change, float] = {}
        movable = np.unique(values.features[np.isfinite(costs)])
        points = int(np.clip(budget // max(4 * len(movable), 1), _FEWEST_POINTS, _POINTS))
        self._steps = [value for feature in movable for value in self._spread(feature, points).tolist()]

    def cheapest(self, without: Collection[int], unlike: Sequence[frozenset[int]]) -> Change | None:
        """It changes none of the features `without`, and not all of any set in `unlike`."""
        features = self._values.features.tolist()
        steps = [step for step in self._steps if features[step] not in without]
        width = max(2, self._budget // max(len(steps) * (self._most_changes - 1), 1))
        beam: list[Change] = [()]
        best = None
        for _ in range(self._most_changes):
            # A change that costs somewhat more than the best may cost less once it is drawn in.
            limit = np.inf if best is None else 1.25 * self._cost(best)
            longer: dict[Change, None] = {}
            for change in beam:
                changed = {features[value] for value in change}
                barred = changed.union(*(each for each in unlike if len(each - changed) == 1))
                room = limit - self._cost(change)
                for step in steps:
                    if features[step] not in barred and self._costs[step] < room:
                        longer[tuple(sorted((*change, step)))] = None
            changes = list(longer)
            shortfalls = self._shortfalls(changes)
            reaching = sorted(
                (each for each, gap in zip(changes, shortfalls, strict=True) if gap <= 0), key=self._cost
            )
            by_set = {tuple(features[value] for value in each): each for each in reversed(reaching)}
            drawn = [self._drawn_in(each) for each in sorted(by_set.values(), key=self._cost)[:_DRAWN_IN]]
            pool = sorted({*drawn, *reaching[:_DRAWING_POINTS]}, key=lambda each: (self._cost(each), each))
            confirmed = (
                [each for each, is_met in zip(pool, self._is_met(pool), strict=True) if is_met]
                if pool
                else []
            )
            best = min([*([] if best is None else [best]), *confirmed[:1]], key=self._cost, default=None)
            beam = self._next_beam(changes, shortfalls, width)
        return best

    def _cost(self, change: Change) -> float:
        return float(sum(self._costs[value] for value in change))

    def _spread(self, feature: int, points: int) -> Ints:
        """Evenly by rank and by cost, with both ends. All categories are tried, up to four times that many."""
        allowed = self._allowed(feature)
        if np.isnan(self._values.spreads[feature]):
            return _evenly(allowed, 4 * points)
        by_cost = allowed[np.argsort(self._costs[allowed], kind="stable")]
        nearest = by_cost[np.geomspace(1, len(by_cost), points // 3).astype(np.intp) - 1]
        return np.unique(np.concatenate([_evenly(allowed, points - points // 3), nearest, allowed[-2:]]))

    def _allowed(self, feature: int) -> Ints:
        own = self._values.of(feature)
        return np.asarray(own.start + np.flatnonzero(np.isfinite(self._costs[own])))

    def _shortfalls(self, changes: list[Change]) -> Floats:
        new = [change for change in changes if change not in self._known]
        if new:
            self._known.update(zip(new, self._ask(new).tolist(), strict=True))
        return np.array([self._known[change] for change in changes])

    def _next_beam(self, changes: list[Change], shortfalls: Floats, width: int) -> list[Change]:
        """By turns, the change that gains most for its cost, and the one that comes nearest. Sets take turns too."""
        gains = self._shortfalls([()])[0] - shortfalls
        costs = np.array([self._cost(change) for change in changes])
        sets = [tuple(self._values.features[list(change)]) for change in changes]
        turns = np.full(len(changes), np.inf)
        for order in (np.lexsort((costs, -gains / costs)), np.lexsort((costs, shortfalls))):
            seen: dict[tuple[int, ...], int] = {}
            for index in order[shortfalls[order] > 0].tolist():
                repeats = seen.get(sets[index], 0)
                seen[sets[index]] = repeats + 1
                turns[index] = min(turns[index], len(seen) + repeats * max(width // 6, 1))
        return [changes[index] for index in np.argsort(turns, kind="stable")[:width] if turns[index] < np.inf]

    def _drawn_in(self, change: Change) -> Change:
        """Moves one value at a time to a cheaper one, or back to the row's own, while the goal still seems met."""
        for round_ in range(_DRAWING_ROUNDS * len(change)):
            nearer = [tuple(each for each in change if each != value) for value in change]
            for value in change:
                allowed = self._allowed(self._values.features[value])
                cheaper = allowed[self._costs[allowed] < self._costs[value]]
                # Each round looks closer to the value that is known to do.
                closest = np.argsort(np.abs(cheaper - value), kind="stable")
                cheaper = np.sort(
                    cheaper[closest[: max(_DRAWING_POINTS, len(cheaper) // 12 ** (round_ // len(change)))]]
                )
                others = [each for each in change if each != value]
                nearer += [
                    tuple(sorted((*others, each))) for each in _evenly(cheaper, _DRAWING_POINTS).tolist()
                ]
            reaching = [
                each for each, gap in zip(nearer, self._shortfalls(nearer), strict=True) if gap < 0 and each
            ]
            change = min([change, *reaching], key=self._cost)
        return change


def _evenly(values: Ints, most: int) -> Ints:
    return (
        values
        if len(values) <= most
        else values[np.linspace(0, len(values) - 1, most).round().astype(np.intp)]
    )
