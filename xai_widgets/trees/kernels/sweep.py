"""Predictions over a grid of one or two players, in one walk that forks only at their splits."""

import numpy as np

from xai_widgets.runtime.arrays import Array
from xai_widgets.trees.kernels import helper, kernel
from xai_widgets.trees.kernels.machine import lowest_bit
from xai_widgets.trees.kernels.rows import decide, decide_rows

GRID_BITS = 63
_ONE = np.uint64(1)


@kernel
def sweep(
    nodes: Array, words: Array, values: Array, starts: Array, depth: int, varied: Array, sizes: Array,
    grids: Array, data: Array, out: Array,
) -> None:  # fmt: skip
    """Adds to `out` (first grid × second grid × rows) the differences between neighbouring grid points.

    `varied` names two players, or -1 for none. ``grids[axis]`` is columns × points, of which `sizes` are used.
    """
    count = data.shape[1]
    # A node's rows are a run of `rows`. Splitting reorders a run in place, so both sides of a fork can share it.
    rows = np.empty(count, np.uint32)
    spill = np.empty(count, np.uint32)
    spare = np.empty(count)
    left = np.empty(max(count, GRID_BITS), np.uint8)
    runs = np.empty((depth + 2, 3), np.int64)
    alive = np.empty((depth + 2, 2), np.uint64)
    edges = np.empty((2, GRID_BITS + 1), np.int64)
    for tree in range(len(starts) - 1):
        for i in range(count):
            rows[i] = i
        runs[0, 0] = starts[tree]
        runs[0, 1] = 0
        runs[0, 2] = count
        for axis in range(2):
            alive[0, axis] = (_ONE << np.uint64(sizes[axis])) - _ONE
        _walk(
            nodes,
            words,
            values,
            varied,
            sizes,
            grids,
            data,
            rows,
            spill,
            spare,
            left,
            runs,
            alive,
            edges,
            out,
        )


@helper
def _walk(
    nodes: Array, words: Array, values: Array, varied: Array, sizes: Array, grids: Array, data: Array, rows: Array,
    spill: Array, spare: Array, left: Array, runs: Array, alive: Array, edges: Array, out: Array,
) -> None:  # fmt: skip
    top = 0
    while top >= 0:
        n = runs[top, 0]
        low = runs[top, 1]
        high = runs[top, 2]
        node = nodes[n]
        run = rows[low:]
        size = high - low
        if size == 0 or alive[top, 0] == 0 or alive[top, 1] == 0:
            top -= 1
        elif node.right < 0:
            across = _edges(alive[top, 0], sizes[0], edges[0])
            along = _edges(alive[top, 1], sizes[1], edges[1])
            for a in range(across):
                for b in range(along):
                    target = out[edges[0, a], edges[1, b]]
                    step = -values[n] if (a + b) & 1 else values[n]
                    for i in range(size):
                        target[run[i]] += step
            top -= 1
        else:
            runs[top, 0] = node.right
            runs[top + 1, 0] = n + 1
            runs[top + 1, 1] = low
            runs[top + 1, 2] = high
            alive[top + 1, 0], alive[top + 1, 1] = alive[top, 0], alive[top, 1]
            if node.player == varied[0] or node.player == varied[1]:
                axis = 0 if node.player == varied[0] else 1
                decide(node, words, grids[axis, node.column], sizes[axis], left)
                going = np.uint64(0)
                for i in range(sizes[axis]):
                    going |= np.uint64(left[i]) << np.uint64(i)
                alive[top + 1, axis] &= going
                alive[top, axis] &= ~going
            else:
                kept = spilt = np.uint64(0)
                if node.word_count == 0 and not node.missing_left:
                    column = data[node.column]
                    threshold = node.threshold
                    for i in range(size):
                        row = run[kept] = spill[spilt] = run[i]
                        goes = np.uint64(column[row] <= threshold)
                        kept = kept + goes
                        spilt = spilt + _ONE - goes
                else:
                    decide_rows(node, words, data, run, size, spare, left)
                    for i in range(size):
                        run[kept] = spill[spilt] = run[i]
                        kept = kept + np.uint64(left[i])
                        spilt = spilt + _ONE - np.uint64(left[i])
                rest = run[np.int64(kept) :]
                for i in range(np.int64(spilt)):
                    rest[i] = spill[i]
                runs[top + 1, 2] = runs[top, 1] = low + np.int64(kept)
            top += 1


@helper
def _edges(points: Array, size: int, edges: Array) -> int:
    """Lists where runs of grid points start and stop, in turn."""
    changes = (points ^ (points << _ONE)) & ((_ONE << np.uint64(size)) - _ONE)
    found = 0
    while changes:
        edges[found] = lowest_bit(changes)
        changes &= changes - _ONE
        found += 1
    return found
