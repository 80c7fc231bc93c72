"""Path-dependent Shapley values, by Gauss-Legendre quadrature (Quadrature-TreeSHAP).

For a leaf, let z be a player's share of the cover along the path, and o be 1 if the row follows all of
that player's splits. With F(t) the product over players of z + t(o - z), and a = (o - z) / (z + t(o - z)),
a player gets value × ∫ a F dt over [0, 1], and a pair interacts by value × ∫ a a' F dt. F is built on
the way down and summed on the way up; each edge is credited with the change that it makes to a.
"""

from typing import Any

import numpy as np

from xai_widgets.runtime.arrays import Array
from xai_widgets.trees.kernels import helper, kernel
from xai_widgets.trees.kernels.machine import WIDTH, choose, load, splat, store
from xai_widgets.trees.kernels.rows import decide_rows, distinct_rows, spread

_LANES = 33 * WIDTH  # not a power of two, at which a depth's arrays would compete for the same cache lines


@kernel
def path_values(
    nodes: Array, words: Array, values: Array, starts: Array, widths: Array, depth: int, rules: Array, data: Array,
    players: int, out: Array,
) -> None:  # fmt: skip
    """Adds to `out`: players × rows, or players² × rows for pairs, of which half is filled.

    ``rules[q]`` holds the points and the weights of the q-point rule.
    """
    count = data.shape[1]
    lanes = min(count + WIDTH, _LANES)  # the last vector may run past the last row
    keys = np.empty(count, np.uint64)
    table = np.empty(4 * count, np.uint32)
    classes = np.empty(count, np.uint32)
    firsts = np.empty(count, np.uint32)
    local = np.zeros((len(out), count + WIDTH))
    touched = np.zeros(len(out), np.bool_)
    # Per depth: F on the way down, then the sums that come up from the left and from the right.
    products = np.ones((depth + 1, 3, rules.shape[2], lanes))
    follows = np.ones((depth + 1, lanes), np.uint8)
    left = np.zeros((depth + 1, lanes), np.uint8)
    shares = np.ones(depth + 1)
    trail = np.zeros((2, depth + 1), np.int64)
    spare = np.zeros(lanes)
    flags = np.empty(count, np.uint8)
    for tree in range(len(widths)):
        root = starts[tree]
        end = starts[tree + 1]
        distinct = distinct_rows(nodes[root:end], words, data, keys, flags, table, classes, firsts)
        order = (widths[tree] + 1) // 2
        points = rules[order, 0, :order]
        weights = rules[order, 1, :order]
        for low in range(0, distinct, _LANES):
            rows = firsts[low : min(low + _LANES, distinct)]
            _walk(nodes, words, values, root, end, data, rows, points, weights, products, follows, left,
                  shares, trail, spare, players, local, low, touched)  # fmt: skip
        spread(local, touched, distinct + WIDTH, classes, out)


@helper
def _walk(
    nodes: Array, words: Array, values: Array, root: int, end: int, data: Array, rows: Array, points: Array,
    weights: Array, products: Array, follows: Array, left: Array, shares: Array, trail: Array, spare: Array,
    players: int, local: Array, low: int, touched: Array,
) -> None:  # fmt: skip
    """At a split, a row has strayed on its player before, or follows one child and strays from the other."""
    size = len(rows)
    pairs = len(local) > players
    nothing = splat(0.0)
    # by depth, the node; by slot, the depth of its last edge
    path = trail[0]
    latest = trail[1]
    for n in range(root, end):
        node = nodes[n]
        k = int(node.depth)
        path[k] = n
        if node.right >= 0:
            if k > 0:
                parent = nodes[path[k - 1]]
                latest[parent.slot] = k
                now = follows[k]
                before = follows[parent.repeat]
                went = left[k - 1]
                flip = np.uint8(n != path[k - 1] + 1)
                for i in range(size):
                    now[i] = before[i] & (went[i] ^ flip)
                was = shares[parent.repeat]
                z = shares[k] = was * node.share
                for q in range(len(points)):
                    t = points[q]
                    undo = 1 / (was + t * (1 - was))
                    stays = splat(undo * (z + t * (1 - z)))
                    strays = splat(undo * z * (1 - t))
                    gone = splat(node.share)
                    source = products[k - 1, 0, q]
                    target = products[k, 0, q]
                    for i in range(0, size, WIDTH):
                        store(
                            target,
                            i,
                            load(source, i) * choose(now, i, stays, choose(before, i, strays, gone)),
                        )
            decide_rows(node, words, data, rows, size, spare, left[k])
            continue
        # A split is summed once both of its children are done. A leaf's own step down is folded in here.
        while k > 0 and path[k] != path[k - 1] + 1:
            k -= 1
            node = nodes[path[k]]
            first = path[k] + 1
            second = path[k + 1]
            latest[node.slot] = node.repeat
            before = follows[node.repeat]
            went = left[k]
            was = shares[node.repeat]
            cell = node.player * (players + 1) if pairs else node.player
            credit = local[cell][low:]
            touched[cell] = True
            for q in range(len(points)):
                t = points[q]
                weight = weights[q]
                l_on, l_off, l_gone, l_gain, l_loss = _factors(nodes[first], values[first], was, t, weight)
                r_on, r_off, r_gone, r_gain, r_loss = _factors(nodes[second], values[second], was, t, weight)
                lefts = products[k, 0 if nodes[first].right < 0 else 1, q]
                rights = products[k, 0 if nodes[second].right < 0 else 2, q]
                # The root's sum is not needed; it goes where its left child's was.
                sums = products[max(k - 1, 0), 2 if k > 0 and path[k] != path[k - 1] + 1 else 1, q]
                for i in range(0, size, WIDTH):
                    a = load(lefts, i)
                    b = load(rights, i)
                    so_far = load(credit, i)
                    change = a * choose(went, i, splat(l_gain), splat(l_loss)) + b * choose(
                        went, i, splat(r_loss), splat(r_gain)
                    )
                    change = choose(before, i, change, nothing)
                    a = a * choose(before, i, choose(went, i, splat(l_on), splat(l_off)), splat(l_gone))
                    b = b * choose(before, i, choose(went, i, splat(r_off), splat(r_on)), splat(r_gone))
                    store(sums, i, a + b)
                    store(credit, i, so_far + change)
                    if pairs:
                        store(spare, i, change)
                for slot in range(node.width if pairs else 0):
                    if slot != node.slot:
                        j = latest[slot]
                        other = nodes[path[j - 1]].player
                        cell = min(node.player, other) * players + max(node.player, other)
                        touched[cell] = True
                        joint = local[cell][low:]
                        present = follows[j]
                        z = shares[j]
                        inside = splat((1 - z) / (z + t * (1 - z)))
                        outside = splat(-1 / (1 - t))
                        for i in range(0, size, WIDTH):
                            store(
                                joint,
                                i,
                                load(joint, i) + load(spare, i) * choose(present, i, inside, outside),
                            )


@helper
def _factors(child: Any, value: float, was: float, t: float, weight: float) -> tuple[float, ...]:
    """What scales a child's sum for rows that follow it, stray, or strayed before; and credits the first two."""
    share = child.share
    undo = 1 / (was + t * (1 - was))
    z = was * share
    on = off = gone = 1.0
    if child.right < 0:
        on = value * undo * (z + t * (1 - z))
        off = value * undo * z * (1 - t)
        gone = value * share
    old = (1 - was) * undo
    gain = on * weight * ((1 - z) / (z + t * (1 - z)) - old)
    loss = off * weight * (-1 / (1 - t) - old)
    return on, off, gone, gain, loss
