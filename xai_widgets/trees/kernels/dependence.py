"""Partial dependence of every player and pair, at every real row, in one walk (for Friedman's H²).

A leaf adds to the dependence on a set of players where a row follows those players' splits, by its value
times the share of rows that follow all the other splits. Leaves without both players of a pair cancel
out of the pair's residual, PD(j, k) - PD(j) - PD(k), up to a constant.
"""

import numpy as np

from xai_widgets.runtime.arrays import Array
from xai_widgets.trees.kernels import helper, kernel
from xai_widgets.trees.kernels.rows import count_classes, decide_rows, distinct_rows, spread


@kernel
def dependence(
    nodes: Array,
    words: Array,
    values: Array,
    starts: Array,
    depth: int,
    cells: Array,
    data: Array,
    out: Array,
) -> None:
    """Adds to row ``cells[j, j]`` of `out` the dependence on j, and to ``cells[j, k]`` the pair's residual.

    A cell of -1 is not wanted.
    """
    count = data.shape[1]
    keys = np.empty(count, np.uint64)
    table = np.empty(4 * count, np.uint32)
    classes = np.empty(count, np.uint32)
    rows = np.empty(count, np.uint32)
    local = np.zeros(out.shape)
    touched = np.zeros(len(out), np.bool_)
    follows = np.ones((depth + 1, count), np.uint8)
    left = np.empty((depth + 1, count), np.uint8)
    # Per row: how many players it has strayed on, and the sums of their slots and of their squares.
    strays = np.zeros((depth + 1, 3, count), np.uint32)
    path = np.zeros(depth + 1, np.int64)
    slots = np.empty((2, depth + 1), np.int64)
    spare = np.empty(count)
    weights = np.empty(count)
    near = np.empty(count + 1, np.uint32)
    shares = np.empty((depth + 1, depth + 1))
    for tree in range(len(starts) - 1):
        root = starts[tree]
        end = starts[tree + 1]
        distinct = distinct_rows(nodes[root:end], words, data, keys, left[0], table, classes, rows)
        count_classes(classes, distinct, weights)
        for n in range(root, end):
            node = nodes[n]
            k = node.depth
            path[k] = n
            if k > 0:
                parent = nodes[path[k - 1]]
                flip = np.uint8(n != path[k - 1] + 1)
                _step(
                    follows[parent.repeat],
                    left[k - 1],
                    flip,
                    parent.slot,
                    distinct,
                    strays[k - 1],
                    strays[k],
                    follows[k],
                )
            if node.right >= 0:
                decide_rows(node, words, data, rows, distinct, spare, left[k])
            if values[n] == 0:  # a split, or a leaf that adds nothing
                continue
            for j in range(1, k + 1):
                parent = nodes[path[j - 1]]
                slots[0, parent.slot] = parent.player
                slots[1, parent.slot] = j
            _count(strays[k], weights, distinct, node.width, near, shares)
            _add(values[n] / count, shares, node.width, slots, follows, distinct, cells, local, touched)
        spread(local, touched, distinct, classes, out)


@helper
def _step(
    before: Array, went: Array, flip: np.uint8, slot: int, count: int, above: Array, here: Array, now: Array
) -> None:
    for i in range(count):
        now[i] = before[i] & (went[i] ^ flip)
    for power in range(3):
        source = above[power]
        target = here[power]
        step = np.uint32(1 if power == 0 else slot if power == 1 else slot * slot)
        for i in range(count):
            target[i] = source[i] + (step if before[i] != now[i] else np.uint32(0))


@helper
def _count(strays: Array, weights: Array, count: int, width: int, near: Array, shares: Array) -> None:
    """Counts rows by the slots that they stray on: [a, b] for two, [a, a] for one, [width, width] for none."""
    for a in range(width + 1):
        for b in range(width + 1):
            shares[a, b] = 0.0
    times = strays[0]
    found = np.uint64(0)
    for i in range(count):
        near[found] = i
        found += np.uint64(times[i] <= 2)
    for hit in range(found):
        i = near[hit]
        total = np.int64(strays[1, i])
        if times[i] == 2:
            gap = np.int64(np.sqrt(2.0 * strays[2, i] - total * total))
            shares[(total - gap) >> 1, (total + gap) >> 1] += weights[i]
        else:
            slot = total if times[i] else width
            shares[slot, slot] += weights[i]


@helper
def _add(
    value: float, shares: Array, width: int, slots: Array, follows: Array, count: int, cells: Array, local: Array,
    touched: Array,
) -> None:  # fmt: skip
    always = shares[width, width]
    for a in range(width):
        for b in range(a, width):
            cell = cells[slots[0, a], slots[0, b]]
            first = value * (always + shares[a, a])
            second = value * (always + shares[b, b])
            both = first if a == b else value * (shares[a, b] - always)
            if cell >= 0 and (first != 0 or second != 0 or both != 0):
                touched[cell] = True
                target = local[cell]
                one = follows[slots[1, a]]
                other = follows[slots[1, b]]
                for i in range(count):
                    target[i] += (both if other[i] else -first) if one[i] else (-second if other[i] else 0.0)
