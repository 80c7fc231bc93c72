"""Which of a table's rows a method takes, and how much each counts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.data.cells import identity_codes
from xai_widgets.data.table import Table
from xai_widgets.data.weights import weighted_draw
from xai_widgets.runtime.arrays import Floats, Ints

BACKGROUND_ROWS = 100
_GLANCED_ROWS = 1_000


class Reference(NamedTuple):
    """Where absent features come from."""

    rows: pd.DataFrame
    weights: Floats


class Rows:
    def __init__(self, count: int, weights: Floats | None, seed: int) -> None:
        self.weights = weights
        self._seed = seed
        order = np.random.default_rng(seed).permutation(count)
        if weights is not None:
            order = order[np.argsort(weights[order] == 0, kind="stable")]
        self.shuffled: Ints = order
        """All rows in a seeded order, so that any start of it is a fair sample. Those of no weight come last."""

    def sample(self, count: int) -> Ints:
        """Distinct rows, in the table's order. Take their weights into account."""
        return np.sort(self.shuffled[:count])

    def draw(self, count: int, among: Ints | None = None) -> Ints:
        """Rows that all count the same, in a random order. A weighty one may come up several times."""
        if self.weights is None:
            return self.shuffled[:count] if among is None else among[:count]
        if among is None:
            return weighted_draw(self.weights, count, self._seed)
        among = np.sort(among)
        return among[weighted_draw(self.weights_of(among), count, self._seed)]

    def weights_of(self, rows: Ints, *, may_be_zero: bool = False) -> Floats:
        if self.weights is None:
            return np.ones(len(rows))
        if not (may_be_zero or self.weights[rows].any()):
            raise ValueError("All of these rows have a sample_weight of 0. Choose other rows.")
        return np.asarray(self.weights[rows])

    def reference(self, table: Table, background: pd.DataFrame | None) -> Reference:
        """The background; or else the table's distinct rows if they are few, and otherwise a sample."""
        if background is not None:
            if self.weights is None or not background.equals(table.frame.reset_index(drop=True)):
                return Reference(background, np.ones(len(background)))
            return Reference(background[self.weights > 0], self.weights[self.weights > 0])

        rows = np.arange(len(table)) if self.weights is None else np.flatnonzero(self.weights)
        if len(rows) <= BACKGROUND_ROWS:
            return Reference(table.take(rows), self.weights_of(rows))
        has_few = _few_kinds(table.take(self.shuffled[: min(len(rows), _GLANCED_ROWS)])) is not None
        kinds = _few_kinds(table.take(rows)) if has_few else None
        if kinds is not None:
            firsts = np.unique(kinds, return_index=True)[1]
            return Reference(
                table.take(rows[firsts]), np.bincount(kinds, self.weights_of(rows)).astype(float)
            )
        sample = np.sort(self.draw(BACKGROUND_ROWS))
        return Reference(table.take(sample), np.ones(len(sample)))


def _few_kinds(frame: pd.DataFrame) -> Ints | None:
    """A number for each row, the same for equal ones. None if there are more than a background holds."""
    kinds = np.zeros(len(frame), np.intp)
    for _, column in frame.items():
        kinds, distinct = pd.factorize((identity_codes(column) + 1) * BACKGROUND_ROWS + kinds)
        if len(distinct) > BACKGROUND_ROWS:
            return None
    return kinds
