"""Divides one explained row's budget of model rows among its games, one for each background row.

A game is enumerated if that costs no more than sampling it. Every other game is walked forwards before any is
walked backwards or in a second ordering, because background rows usually differ far more than orderings do. If even
that costs too much, a simple random sample of the games is played.
"""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from xai_widgets.runtime.arrays import Array, Ints

_CHECK_COST = 2
_PLAYERS_PER_CHECK = 14  # so a game's checks cost about a seventh of walking it one way
_CHECKS_SHARE = 0.1  # of the budget, at most


@dataclass(frozen=True)
class Allocation:
    """How each game is played. The arrays have an entry for each background row."""

    enumerated: Array
    one_way: Array
    """Whether the game gets one ordering, and that only forwards."""
    walks: Ints
    """How many orderings it gets, each forwards and backwards."""
    checks: Ints

    @property
    def orderings(self) -> Ints:
        return np.where(self.one_way, 1, self.walks)

    @property
    def played(self) -> Array:
        return np.asarray(self.enumerated | (self.orderings > 0))


def allocate(sizes: Ints, budget: int, random: np.random.Generator) -> Allocation:
    """`sizes` holds each game's number of players."""
    enumeration_cost = np.maximum(2.0 ** np.minimum(sizes, 62) - 2, 0)
    check_cost = _CHECK_COST * np.ceil(sizes / _PLAYERS_PER_CHECK)
    lap_cost = np.maximum(sizes - 1, 0)

    def total_cost(laps: int) -> int:
        return int(np.minimum(enumeration_cost, laps * lap_cost + check_cost).sum())

    affordable_laps = bisect_right(range(1, budget + 1), budget, key=total_cost)
    is_cheap = enumeration_cost <= affordable_laps * lap_cost + check_cost
    first_cost = np.where(is_cheap, enumeration_cost, lap_cost)
    allowance = budget if first_cost.sum() <= budget else (1 - _CHECKS_SHARE) * budget
    played = _random_part(allowance, first_cost, random)
    walked = played & ~is_cheap
    remaining = budget - first_cost[played].sum()

    checks = np.zeros_like(sizes)
    # Two orderings for every game, each both ways, show the variance better than checks can.
    spare = remaining - 3 * lap_cost[walked].sum()
    allowance = min(check_cost[walked].sum(), _CHECKS_SHARE * budget, spare if spare >= 0 else remaining)
    checks[walked] = _share_out(allowance, np.full(walked.sum(), _CHECK_COST), random)
    remaining -= _CHECK_COST * checks.sum()

    both_ways = np.zeros_like(walked)
    both_ways[walked] = _random_part(remaining, lap_cost[walked], random)
    remaining -= lap_cost[both_ways].sum()

    walks = np.zeros_like(sizes)
    walks[both_ways] = 1 + _share_out(remaining, 2 * lap_cost[both_ways], random)
    return Allocation(enumerated=played & is_cheap, one_way=walked & ~both_ways, walks=walks, checks=checks)


def _share_out(allowance: float, costs: Array, random: np.random.Generator) -> Ints:
    """As many turns for every game as the allowance pays for, and one more for a random part of them."""
    turns, remainder = divmod(int(allowance), int(costs.sum()) or 1)
    return np.where(_random_part(remainder, costs, random), turns + 1, turns)


def _random_part(allowance: float, costs: Array, random: np.random.Generator) -> Array:
    """Marks games in a random order for as long as the allowance lasts."""
    order = random.permutation(len(costs))
    is_chosen = np.empty(len(costs), bool)
    is_chosen[order] = np.cumsum(costs[order]) <= allowance
    return is_chosen
