"""Shapley values of an item's parts, against the item with all of them hidden."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from xai_widgets.errors import TooLargeError
from xai_widgets.methods.shap.designs import Games, Subsets, Walks
from xai_widgets.runtime.arrays import Array, Floats

_MOST_CELLS = 500_000_000
_FEWEST_ORDERS = 2
_ROUNDING = 1e-9


class Credits(NamedTuple):
    """The arrays have a last axis of outputs."""

    values: Floats
    stderr: Floats | None
    """None if every coalition was tried."""
    empty: Floats
    full: Floats
    calls: int

    @property
    def adds_up(self) -> bool:
        """Whether every order gave the same values."""
        return self.stderr is None or self.stderr.max() <= _ROUNDING * max(1, np.abs(self.values).max())


def calls_for(parts: int, orders: int = _FEWEST_ORDERS) -> int:
    """What that many orders take, each forwards and backwards."""
    return min(2 ** min(parts, 62), 2 + 2 * (parts - 1) * orders)


def shapley_values(respond: Callable[[Array], Floats], parts: int, budget: int, seed: int) -> Credits:
    """`respond` takes variants × parts, and is asked about at most `budget` variants."""
    if budget < calls_for(parts):
        raise ValueError(f"{parts:,} words need n_samples={calls_for(parts):,} or more, not {budget:,}.")
    if min(budget, 2**parts) * parts > _MOST_CELLS:
        raise TooLargeError(
            f"{budget:,} variants of {parts:,} words are too many. Explain a part of the text, or use .lime(i)."
        )
    is_enumerated = 2**parts <= budget
    players = np.arange(parts)[None]
    if not is_enumerated:
        orders = (budget - 2) // (2 * (parts - 1))
        players = np.random.default_rng(seed).permuted(players.repeat(orders, axis=0), axis=1)
    only_game = np.zeros(len(players), np.intp)
    games = Games(only_game, only_game, players)
    design = Subsets(games) if is_enumerated else Walks(games, both_ways=True)
    members = design.members(slice(None), slice(0, design.n_coalitions))[0]
    places = players.argsort(axis=1)
    shown = np.concatenate(
        [np.array([[False] * parts, [True] * parts]), *(members[place].T for place in places)]
    )
    answers = respond(shown)

    by_order = np.empty((*players.shape, answers.shape[1]))
    for output, worths in enumerate(answers.T):
        empty, full = worths[:2, None].repeat(len(players), axis=1)
        credits = design.credits(empty, worths[2:].reshape(len(players), -1), full)
        by_order[:, :, output] = np.take_along_axis(credits, places, axis=1)
    stderr = None if is_enumerated else _standard_errors(by_order)
    return Credits(by_order.mean(axis=0), stderr, answers[0], answers[1], len(shown))


def _standard_errors(by_order: Floats) -> Floats:
    """Widened by Student's t, so that ±1.96 of them is a 95% interval.

    A few orders may all miss a rare interaction, so each part gets one more deviation, of the size of the mean one.
    """
    orders = len(by_order)
    variances = by_order.var(axis=0, ddof=1)
    variances = variances + variances.mean(axis=0) / (orders - 1)
    return np.asarray(np.sqrt(variances / orders) * stdtrit(orders, 0.975) / 1.96)
