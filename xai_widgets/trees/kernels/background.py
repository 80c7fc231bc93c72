"""Shapley values against a background, at a cost of rows + background rather than their product.

At a leaf, a row matters only through its pattern: the set of players on whose splits it strays from the
path. A mix of an explained row and a background row reaches the leaf if their patterns are disjoint and
each player comes from the row that does not stray on it. With a players that must come from the explained
row and b that must not, the Shapley weights are integrals ``beta[a, b]`` of t^a (1 - t)^b over [0, 1].
"""

import numpy as np

from xai_widgets.runtime.arrays import Array
from xai_widgets.trees.kernels import helper, kernel
from xai_widgets.trees.kernels.machine import bit_count, lowest_bit
from xai_widgets.trees.kernels.rows import classify, count_classes, decide, decide_rows, distinct_rows, spread

PATTERN_BITS = 62
_ONE = np.uint64(1)


@kernel
def summarise(
    nodes: Array, words: Array, values: Array, starts: Array, depth: int, data: Array
) -> tuple[Array, Array, Array]:
    """Per node of these trees: where its patterns start, then the patterns, and their shares of the rows."""
    count = data.shape[1]
    keys = np.empty(count, np.uint64)
    table = np.empty(4 * count, np.uint32)
    classes = np.empty(count, np.uint32)
    firsts = np.empty(count, np.uint32)
    rows = np.empty(count, np.uint32)
    strays = np.zeros((depth + 1, count), np.uint64)
    left = np.empty((depth + 1, count), np.uint8)
    path = np.zeros(depth + 1, np.int64)
    spare = np.empty(count)
    weights = np.empty(count)
    bounds = np.zeros(starts[-1] - starts[0] + 1, np.int64)
    room = 0
    for n in range(starts[0], starts[-1]):
        if nodes[n].right < 0 and values[n] != 0:
            room += min(count, 1 << nodes[n].width)
    patterns = np.empty(room, np.uint64)
    shares = np.zeros(room)
    used = 0
    for tree in range(len(starts) - 1):
        root = starts[tree]
        end = starts[tree + 1]
        distinct = distinct_rows(nodes[root:end], words, data, keys, left[0], table, classes, rows)
        count_classes(classes, distinct, weights)
        for n in range(root, end):
            if _descend(nodes, words, n, data, rows, distinct, path, strays, left, spare) and values[n] != 0:
                seen = strays[nodes[n].depth]
                found = classify(seen, distinct, 1 << nodes[n].width, table, classes, firsts)
                for i in range(distinct):
                    shares[used + classes[i]] += weights[i]
                for i in range(found):
                    patterns[used + i] = seen[firsts[i]]
                    shares[used + i] /= count
                used += found
            bounds[n - starts[0] + 1] = used
    return bounds, patterns[:used], shares[:used]


@helper
def _descend(
    nodes: Array, words: Array, n: int, data: Array, rows: Array, count: int, path: Array, strays: Array,
    left: Array, spare: Array,
) -> bool:  # fmt: skip
    """Brings the rows' patterns down to node n, and tells whether it is a leaf."""
    node = nodes[n]
    k = node.depth
    path[k] = n
    if k > 0:
        bit = _ONE << np.uint64(nodes[path[k - 1]].slot)
        side = np.uint8(n == path[k - 1] + 1)
        above = strays[k - 1]
        here = strays[k]
        went = left[k - 1]
        for i in range(count):
            here[i] = above[i] | (bit if went[i] != side else np.uint64(0))
    if node.right >= 0:
        decide_rows(node, words, data, rows, count, spare, left[k])
    return bool(node.right < 0)


@helper
def _weight(beta: Array, inside: int, outside: int, given: int, withheld: int) -> float:
    """For one or two players, of which `given` must come from the explained row and `withheld` must not."""
    weight: float = beta[inside - given, outside - withheld]
    return -weight if withheld == 1 else weight


@kernel
def pattern_values(
    nodes: Array, words: Array, values: Array, starts: Array, depth: int, bounds: Array, patterns: Array,
    shares: Array, beta: Array, data: Array, players: int, out: Array,
) -> None:  # fmt: skip
    """Adds to `out`: players × rows, or players² × rows for pairs, of which half is filled."""
    count = data.shape[1]
    pairs = len(out) > players
    keys = np.empty(count, np.uint64)
    table = np.empty(4 * count, np.uint32)
    twins = np.empty(count, np.uint32)
    rows = np.empty(count, np.uint32)
    classes = np.empty(count, np.uint32)
    firsts = np.empty(count, np.uint32)
    strays = np.zeros((depth + 1, count), np.uint64)
    left = np.empty((depth + 1, count), np.uint8)
    path = np.zeros(depth + 1, np.int64)
    spare = np.empty(count)
    local = np.zeros(out.shape)
    touched = np.zeros(len(out), np.bool_)
    widest = min(depth, players, PATTERN_BITS)
    credit = np.empty((min(count, 1 << widest), widest * widest if pairs else widest))
    player_of = np.empty(widest, np.int64)
    hits = np.empty(len(patterns) + 1, np.uint32)
    for tree in range(len(starts) - 1):
        root = starts[tree]
        end = starts[tree + 1]
        distinct = distinct_rows(nodes[root:end], words, data, keys, left[0], table, twins, rows)
        for n in range(root, end):
            if not _descend(nodes, words, n, data, rows, distinct, path, strays, left, spare):
                player_of[nodes[n].slot] = nodes[n].player
            elif values[n] != 0:
                width = int(nodes[n].width)
                seen = strays[nodes[n].depth]
                found = classify(seen, distinct, 1 << width, table, classes, firsts)
                low = bounds[n - starts[0]]
                high = bounds[n - starts[0] + 1]
                for i in range(found):
                    _credit(
                        seen[firsts[i]],
                        patterns[low:high],
                        shares[low:high],
                        width,
                        pairs,
                        beta,
                        hits,
                        credit[i],
                    )
                for a in range(width):
                    for b in range(a, width if pairs else a + 1):
                        first = min(player_of[a], player_of[b])
                        second = max(player_of[a], player_of[b])
                        cell = first * players + second if pairs else first
                        touched[cell] = True
                        _look_up(
                            credit, a * width + b if pairs else a, values[n], classes, distinct, local[cell]
                        )
        spread(local, touched, distinct, twins, out)


@helper
def _look_up(credit: Array, entry: int, value: float, classes: Array, count: int, target: Array) -> None:
    column = np.uint64(entry)
    for i in range(count):
        target[i] += value * credit[classes[i], column]


@helper
def _credit(
    own: Array,
    patterns: Array,
    shares: Array,
    width: int,
    pairs: bool,
    beta: Array,
    hits: Array,
    credit: Array,
) -> None:
    """What one pattern of the explained rows earns, per slot or pair of slots, for a leaf value of 1."""
    for i in range(width * width if pairs else width):
        credit[i] = 0.0
    found = np.uint32(0)
    for i in range(len(patterns)):
        hits[found] = i
        found += np.uint32((patterns[i] & own) == 0)
    outside = bit_count(own)
    stride = width + 1 if pairs else 1
    withheld = 0.0
    for hit in range(found):
        other = patterns[hits[hit]]
        share = shares[hits[hit]]
        inside = bit_count(other)
        if outside:
            withheld -= share * beta[inside, outside - 1]
        if inside:
            given = share * beta[inside - 1, outside]
            rest = other
            while rest:
                credit[np.uint64(lowest_bit(rest) * stride)] += given
                rest &= rest - _ONE
        if pairs:
            either = own | other
            for a in range(width):
                for b in range(a + 1, width if (either >> np.uint64(a)) & _ONE else 0):
                    if (either >> np.uint64(b)) & _ONE:
                        both = bit_count(other & ((_ONE << np.uint64(a)) | (_ONE << np.uint64(b))))
                        credit[a * width + b] += share * _weight(beta, inside, outside, both, 2 - both)
    for a in range(width):
        if (own >> np.uint64(a)) & _ONE:
            credit[a * stride] = withheld


@kernel
def pairwise_values(
    nodes: Array, words: Array, values: Array, starts: Array, depth: int, background: Array, beta: Array,
    data: Array, players: int, out: Array,
) -> None:  # fmt: skip
    """The same values, a row and a background row at a time, for paths with too many players for a pattern."""
    pairs = len(out) > players
    others = background.shape[1]
    path = np.zeros(depth + 1, np.int64)
    went = np.empty((depth + 1, 2), np.uint8)
    strays = np.zeros(depth + 1, np.int64)  # on this edge's player so far: 1 the row, 2 the background row
    both = np.empty(2)
    reached = np.empty((depth + 1, 2), np.int64)
    for row in range(data.shape[1]):
        for other in range(others):
            for tree in range(len(starts) - 1):
                n = starts[tree]
                while n < starts[tree + 1]:
                    node = nodes[n]
                    k = node.depth
                    path[k] = n
                    if k > 0:
                        side = n == path[k - 1] + 1
                        fresh = (went[k - 1, 0] != side) + 2 * (went[k - 1, 1] != side)
                        strays[k] = strays[nodes[path[k - 1]].repeat] | fresh
                    if strays[k] == 3:  # no mix of the two rows gets here
                        while nodes[n].right >= 0:
                            n = nodes[n].right
                    elif node.right >= 0:
                        both[0] = data[node.column, row]
                        both[1] = background[node.column, other]
                        decide(node, words, both, 2, went[k])
                    else:
                        found = inside = 0
                        for j in range(1, k + 1):
                            parent = nodes[path[j - 1]]
                            if strays[j] != strays[parent.repeat]:
                                reached[found, 0] = parent.player
                                reached[found, 1] = strays[j] - 1
                                inside += strays[j] - 1
                                found += 1
                        for a in range(found):
                            for b in range(a, found if pairs else a + 1):
                                first = min(reached[a, 0], reached[b, 0])
                                second = max(reached[a, 0], reached[b, 0])
                                given = reached[a, 1] + (reached[b, 1] if b != a else 0)
                                weight = _weight(beta, inside, found - inside, given, 1 + (b != a) - given)
                                out[first * players + second if pairs else first, row] += (
                                    values[n] * weight / others
                                )
                    n += 1
