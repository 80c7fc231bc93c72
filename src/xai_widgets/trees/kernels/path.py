"""Path-dependent Shapley values, by Gauss-Legendre quadrature (Quadrature-TreeSHAP).

For a leaf, let z be a player's share of the cover along the path, and o be 1 if the row follows all of
that player's splits. With F(t) the product over players of z + t(o - z), and a = (o - z) / (z + t(o - z)),
a player gets value × ∫ a F dt over [0, 1], and a pair interacts by value × ∫ a a' F dt. F is built on
the way down and summed on the way up; each edge is credited with the change that it makes to a.
"""

import numpy as np

from ...arrays import Array
from . import helper, kernel
from .rows import decide_rows, distinct_rows, spread

_LANES = 256


@kernel
def path_values(
    nodes: Array,
    words: Array,
    values: Array,
    starts: Array,
    widths: Array,
    depth: int,
    rules: Array,
    data: Array,
    players: int,
    out: Array,
) -> None:
    """Adds to `out`: players × rows, or players² × rows for pairs, of which half is filled.

    ``rules[q]`` holds the points and the weights of the q-point rule.
    """
    count = data.shape[1]
    lanes = min(count, _LANES)
    keys, table = np.empty(count, np.uint64), np.empty(4 * count, np.uint32)
    classes, firsts = np.empty(count, np.uint32), np.empty(count, np.uint32)
    local, touched = np.zeros(out.shape), np.zeros(len(out), np.bool_)
    down = np.ones((depth + 1, rules.shape[2], lanes))
    up = np.empty((depth + 1, rules.shape[2], lanes))
    follows, left = np.ones((depth + 1, lanes), np.uint8), np.empty((depth + 1, lanes), np.uint8)
    shares, trail = np.ones(depth + 1), np.zeros((2, depth + 1), np.int64)
    spare, flags = np.empty((2, lanes)), np.empty(count, np.uint8)
    for tree in range(len(widths)):
        root, end = starts[tree], starts[tree + 1]
        distinct = distinct_rows(nodes[root:end], words, data, keys, flags, table, classes, firsts)
        order = (widths[tree] + 1) // 2
        points, weights = rules[order, 0, :order], rules[order, 1, :order]
        for low in range(0, distinct, lanes):
            rows = firsts[low : min(low + lanes, distinct)]
            _walk(nodes, words, values, root, end, data, rows, points, weights, down, up, follows, left,
                  shares, trail, spare, players, local, low, touched)  # fmt: skip
        spread(local, touched, distinct, classes, out)


@helper
def _walk(
    nodes: Array, words: Array, values: Array, root: int, end: int, data: Array, rows: Array, points: Array,
    weights: Array, down: Array, up: Array, follows: Array, left: Array, shares: Array, trail: Array,
    spare: Array, players: int, local: Array, low: int, touched: Array,
) -> None:  # fmt: skip
    size, pairs = len(rows), len(local) > players
    path, latest = trail[0], trail[1]  # by depth, the node; by slot, the depth of its last edge
    for n in range(root, end):
        node = nodes[n]
        k = np.int64(node.depth)
        path[k] = n
        if k > 0:
            parent = nodes[path[k - 1]]
            latest[parent.slot] = k
            now, before, went = follows[k], follows[parent.repeat], left[k - 1]
            flip = np.uint8(n != path[k - 1] + 1)
            for i in range(size):
                now[i] = before[i] & (went[i] ^ flip)
            was = shares[parent.repeat]
            share = shares[k] = was * node.share
            scale = values[n] if node.right < 0 else 1.0
            for q in range(len(points)):
                t = points[q]
                ratio = scale / (was + t * (1 - was))
                stays, leaves, gone = (
                    ratio * (share + t * (1 - share)),
                    ratio * share * (1 - t),
                    scale * node.share,
                )
                source, target = down[k - 1, q], up[k, q] if node.right < 0 else down[k, q]
                for i in range(size):
                    target[i] = source[i] * (stays if now[i] else leaves if before[i] else gone)
        if node.right >= 0:
            decide_rows(node, words, data, rows, size, spare[0], left[k])
            continue
        while k > 0:
            parent = nodes[path[k - 1]]
            is_left = path[k] == path[k - 1] + 1
            now, before = follows[k], follows[parent.repeat]
            share, was = shares[k], shares[parent.repeat]
            cell = parent.player * (players + 1) if pairs else parent.player
            credit = local[cell][low:]
            touched[cell] = True
            for q in range(len(points)):
                t = points[q]
                old = (1 - was) / (was + t * (1 - was))
                stays = weights[q] * ((1 - share) / (share + t * (1 - share)) - old)
                leaves = weights[q] * (-1 / (1 - t) - old)
                below, above = up[k, q], up[k - 1, q]
                for i in range(size):
                    credit[i] += below[i] * (stays if now[i] else leaves if before[i] else 0.0)
                    above[i] = below[i] if is_left else above[i] + below[i]
                if pairs:
                    change = spare[1]
                    for i in range(size):
                        change[i] = below[i] * (stays if now[i] else leaves if before[i] else 0.0)
                    for slot in range(nodes[path[k]].width):
                        if slot != parent.slot:
                            j = latest[slot]
                            other = nodes[path[j - 1]].player
                            cell = min(parent.player, other) * players + max(parent.player, other)
                            touched[cell] = True
                            joint, present = local[cell][low:], follows[j]
                            inside, outside = (
                                (1 - shares[j]) / (shares[j] + t * (1 - shares[j])),
                                -1 / (1 - t),
                            )
                            for i in range(size):
                                joint[i] += change[i] * (inside if present[i] else outside)
            latest[parent.slot] = parent.repeat
            if is_left:
                break
            k -= 1
