"""Copies each tree's results from its classes of rows (see `classes`) to the rows themselves.

For many rows this is the largest part of a kernel's work. Where the output has few cells, a class's results are
therefore laid side by side as vectors, and those of several trees are added in one pass over the rows. Either way a row
gets its trees' results in their order, so its sum does not depend on the other rows.
"""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.trees.kernels import helper
from xai_widgets.trees.kernels.machine import VECTOR_SIZE, WIDEST_SIZE, aligned_array, load, store

_FEW_CELLS = 4 * VECTOR_SIZE
_WAITING_TREES = 16
_WAITING_NUMBERS = 50_000  # so that they stay in the processor's cache


class ClassTotals(NamedTuple):
    values: Floats
    """The current tree's results, as the output's cells × classes."""
    is_touched: Array
    """Per cell, whether this tree has added to it."""
    by_row: Floats
    """Rows × whole vectors of cells: the sums so far. It has no cells if the output has many."""
    waiting: Floats
    """The vectors of the trees that are yet to be added to `by_row`."""
    places: Array
    """Those trees × rows: where the row's vectors start in `waiting`."""
    counts: Array
    """How many trees are waiting, and how many numbers."""

    @staticmethod
    def allocate(cell_count: int, row_count: int) -> "ClassTotals":
        width = -(-cell_count // VECTOR_SIZE) * VECTOR_SIZE if cell_count <= _FEW_CELLS else 0
        # A kernel's last vector of classes may run past the last row.
        padded_rows = (row_count // WIDEST_SIZE + 2) * WIDEST_SIZE
        return ClassTotals(
            values=aligned_array((cell_count, padded_rows), 0.0),
            is_touched=np.zeros(cell_count, bool),
            by_row=aligned_array((row_count, width), 0.0),
            waiting=aligned_array((_WAITING_NUMBERS + padded_rows * width,), 0.0),
            places=np.empty((_WAITING_TREES, row_count), np.uint32),
            counts=np.zeros(2, np.int64),
        )

    def finish(self, out: Floats) -> None:
        """After the last call of a kernel: completes `out`, which is cells × rows."""
        if self.by_row.size:
            out += self.by_row[:, : len(out)].T


@helper
def add_to_rows(totals: ClassTotals, class_count: int, class_of: Array, is_last: bool, out: Floats) -> None:
    """Hands on the current tree's totals, and clears them. `is_last` says that it ends the kernel's batch."""
    width = totals.by_row.shape[1]
    start = totals.counts[1]
    vectors = totals.waiting[start:]
    for i in range(class_count * width):
        vectors[i] = 0.0
    for cell in range(len(totals.is_touched)):
        if not totals.is_touched[cell]:
            continue
        by_class = totals.values[cell]
        if width:
            for i in range(class_count):
                vectors[np.uint64(i * width + cell)] = by_class[i]
        else:
            by_row = out[cell]
            for i in range(len(by_row)):
                by_row[i] += by_class[class_of[i]]
        for i in range(class_count + WIDEST_SIZE):
            by_class[i] = 0.0
        totals.is_touched[cell] = False
    if width:
        places = totals.places[totals.counts[0]]
        for i in range(len(places)):
            places[i] = start + class_of[i] * width
        totals.counts[0] += 1
        totals.counts[1] += class_count * width
        if is_last or totals.counts[0] == _WAITING_TREES or totals.counts[1] > _WAITING_NUMBERS:
            _add_waiting(totals)


@helper
def _add_waiting(totals: ClassTotals) -> None:
    tree_count = totals.counts[0]
    for row in range(len(totals.by_row)):
        sums = totals.by_row[row]
        for cell in range(0, len(sums), VECTOR_SIZE):
            total = load(sums, cell)
            for tree in range(tree_count):
                total = total + load(totals.waiting, totals.places[tree, row] + cell)
            store(sums, cell, total)
    totals.counts[0] = 0
    totals.counts[1] = 0
