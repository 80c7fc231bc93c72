"""The cheapest change of a row that brings its raw scores to a goal, by branch and bound (Land and Doig, 1960).

Each player that may change has a list of *choices*: new values, each with a cost. A *box* gives some players a run of
their choices, and leaves the others as they are. One walk of the trees bounds the scores in a box. A box is dropped if
it cannot reach the goal, or cannot be cheaper than the best so far, and is otherwise cut in two.
"""

from typing import Any, NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.trees.kernels import helper, inline_helper, kernel
from xai_widgets.trees.kernels.splits import value_goes_left

_LEFT = 1
_RIGHT = 2
_BOTH = 3
_MOST_HALVINGS = 32
_TIE = 1e-12


class Scores(NamedTuple):
    """Some raw scores of a model, and how its trees see each value of each player."""

    nodes: Array
    words: Array
    values: Floats
    roots: Ints
    score_of_tree: Ints
    columns: Ints
    """The trees' columns, ordered by player."""
    column_starts: Ints
    """Where each player's columns begin, and then the end."""
    encoded: Floats
    offsets: Ints
    """Value v of a column's player is ``encoded[offsets[column] + v]`` in that column."""


class Choices(NamedTuple):
    """One row, and the values that it may take."""

    own: Floats
    """By column."""
    constants: Floats
    """By score: the row's own, less its leaves."""
    starts: Ints
    """Where each player's choices begin, and then the end."""
    values: Ints
    costs: Floats
    terms: Floats
    """Choices × scores: what each adds to a linear part."""


class Goal(NamedTuple):
    """It is met where ``weights @ scores >= bounds``. Within `slack` of that, only the model itself can tell."""

    weights: Floats
    bounds: Floats
    slack: float


class Found(NamedTuple):
    """Changes, each a list of choices that is filled up with -1. The first is the cheapest that is beyond doubt."""

    changes: Ints
    costs: Floats
    counters: Ints
    """How many of the changes are filled, and how many steps are left. Both may overrun."""


class Work(NamedTuple):
    slot_of: Ints
    """By player: its place in the box, or -1."""
    runs: Ints
    """The stack of boxes, as levels × slots × (start, stop)."""
    entries: Ints
    """Levels × trees: the node from which the box's rows may part."""
    hull: Floats
    """By column: the least and greatest value in the box, and whether one is missing."""
    cheapest: Ints
    spreads: Floats
    """By slot: how far its linear terms range."""
    forks: Ints
    """By slot: how many splits part the box."""
    ranges: Floats
    """By score: its least and greatest in the box."""
    stack: Ints


def work_for(scores: Scores, choices: Choices, most_changes: int, depth: int) -> Work:
    levels = _MOST_HALVINGS * most_changes + 2
    return Work(
        slot_of=np.full(len(choices.starts) - 1, -1),
        runs=np.zeros((levels, most_changes, 2), np.intp),
        entries=np.empty((levels, len(scores.roots)), np.intp),
        hull=np.empty((len(choices.own), 3)),
        cheapest=np.empty(most_changes, np.intp),
        spreads=np.empty(most_changes),
        forks=np.empty(most_changes, np.intp),
        ranges=np.empty((len(choices.constants), 2)),
        stack=np.empty((depth + 2, 3), np.intp),
    )


@helper
def _fill_hull(
    scores: Scores, choices: Choices, player: int, run: Ints, allowed: float, hull: Floats
) -> None:
    for place in range(scores.column_starts[player], scores.column_starts[player + 1]):
        column = scores.columns[place]
        low = np.inf
        high = -np.inf
        has_missing = 0.0
        for choice in range(run[0], run[1]):
            if choices.costs[choice] < allowed:
                value = scores.encoded[scores.offsets[column] + choices.values[choice]]
                low = value if value < low else low
                high = value if value > high else high
                has_missing = 1.0 if value != value else has_missing
        hull[column, 0] = low
        hull[column, 1] = high
        hull[column, 2] = has_missing


@inline_helper
def _sides(node: Any, scores: Scores, choices: Choices, start: int, stop: int, hull: Floats) -> int:
    """Which ways a run of choices goes at a split."""
    sides = 0
    if node.word_count:
        for choice in range(start, stop):
            value = scores.encoded[scores.offsets[node.column] + choices.values[choice]]
            sides |= _LEFT if value_goes_left(node, scores.words, value) else _RIGHT
            if sides == _BOTH:
                break
        return sides
    low = hull[node.column, 0]
    high = hull[node.column, 1]
    if low <= high:
        sides = _LEFT * (low <= node.threshold) + _RIGHT * (high > node.threshold)
    if hull[node.column, 2]:
        sides |= _LEFT if node.missing_left else _RIGHT
    return sides


@kernel
def add_reaches(
    scores: Scores, choices: Choices, most_changes: int, work: Work, path: Ints, best: Floats, out: Floats
) -> None:
    """Adds to `out`, as scores × (fall, rise) × players, bounds whose sum over any changed players bounds their effect.

    The walk leaves the row's own path for at most `most_changes` players, and so meets every leaf that matters. Those
    players share the leaf's difference equally. `path` and `best`, which is 2 × players, are scratch.
    """
    nodes = scores.nodes
    stack = work.stack
    for player in range(len(choices.starts) - 1):
        _fill_hull(scores, choices, player, choices.starts[player : player + 2], np.inf, work.hull)
    for tree in range(len(scores.roots)):
        best[:] = 0
        own_value = 0.0
        size = 1
        stack[0, 0] = scores.roots[tree]
        stack[0, 1] = 0
        while size:
            size -= 1
            at = stack[size, 0]
            count = stack[size, 1]
            if count:
                path[count - 1] = stack[size, 2]
            while nodes[at].right >= 0:
                node = nodes[at]
                player = node.player
                is_left = value_goes_left(node, scores.words, choices.own[node.column])
                has_left_path = False
                for i in range(count):
                    has_left_path |= path[i] == player
                if has_left_path or count < most_changes:
                    start = choices.starts[player]
                    sides = _sides(node, scores, choices, start, choices.starts[player + 1], work.hull)
                    if sides & (_RIGHT if is_left else _LEFT):
                        stack[size, 0] = node.right if is_left else at + 1
                        stack[size, 1] = count if has_left_path else count + 1
                        stack[size, 2] = path[count - 1] if has_left_path else player
                        size += 1
                at = at + 1 if is_left else node.right
            if count == 0:  # the row's own leaf, which comes first
                own_value = scores.values[at]
            for i in range(count):
                share = (scores.values[at] - own_value) / count
                best[0, path[i]] = max(best[0, path[i]], -share)
                best[1, path[i]] = max(best[1, path[i]], share)
        for side in range(2):
            for player in range(best.shape[1]):
                out[scores.score_of_tree[tree], side, player] += best[side, player]


@helper
def _narrow(scores: Scores, choices: Choices, players: Ints, runs: Ints, limit: float, work: Work) -> float:
    """Returns the box's least cost. If that is under the limit, cuts off what is not, and bounds the linear part."""
    least = 0.0
    for slot in range(len(players)):
        cheapest = runs[slot, 0]
        for choice in range(runs[slot, 0], runs[slot, 1]):
            if choices.costs[choice] < choices.costs[cheapest]:
                cheapest = choice
        work.cheapest[slot] = cheapest
        least += choices.costs[cheapest]
    if least >= limit * (1 - _TIE):
        return np.inf
    for score in range(len(choices.constants)):
        work.ranges[score, :] = choices.constants[score]
    for slot in range(len(players)):
        allowed = choices.costs[work.cheapest[slot]] + (limit - least)
        while choices.costs[runs[slot, 0]] >= allowed:
            runs[slot, 0] += 1
        while choices.costs[runs[slot, 1] - 1] >= allowed:
            runs[slot, 1] -= 1
        _fill_hull(scores, choices, players[slot], runs[slot], allowed, work.hull)
        work.spreads[slot] = 0
        for score in range(choices.terms.shape[1]):
            low = np.inf
            high = -np.inf
            for choice in range(runs[slot, 0], runs[slot, 1]):
                low = min(low, choices.terms[choice, score])
                high = max(high, choices.terms[choice, score])
            work.ranges[score, 0] += low
            work.ranges[score, 1] += high
            work.spreads[slot] += high - low
    return least


@helper
def _add_leaves(scores: Scores, choices: Choices, runs: Ints, entries: Ints, work: Work) -> int:
    """Adds each tree's least and greatest leaf in the box to the ranges. Returns the nodes visited."""
    nodes = scores.nodes
    stack = work.stack
    visited = 0
    work.forks[:] = 0
    for tree in range(len(entries)):
        low = np.inf
        high = -np.inf
        size = 0
        has_parted = False
        at = entries[tree]
        while True:
            visited += 1
            node = nodes[at]
            if not has_parted:
                entries[tree] = at
            if node.right < 0:
                low = min(low, scores.values[at])
                high = max(high, scores.values[at])
                if size == 0:
                    break
                size -= 1
                at = stack[size, 0]
                continue
            slot = work.slot_of[node.player]
            if slot < 0:
                sides = _LEFT if value_goes_left(node, scores.words, choices.own[node.column]) else _RIGHT
            else:
                sides = _sides(node, scores, choices, runs[slot, 0], runs[slot, 1], work.hull)
            if sides == _BOTH:
                has_parted = True
                work.forks[slot] += 1
                stack[size, 0] = node.right
                size += 1
            at = at + 1 if sides & _LEFT else node.right
        work.ranges[scores.score_of_tree[tree], 0] += low
        work.ranges[scores.score_of_tree[tree], 1] += high
    return visited


@helper
def _margin(goal: Goal, ranges: Floats, is_hopeful: bool) -> float:
    """By how much the box meets the goal: at best, or at worst."""
    least = np.inf
    for condition in range(len(goal.bounds)):
        margin = -goal.bounds[condition]
        for score in range(len(ranges)):
            weight = goal.weights[condition, score]
            margin += weight * ranges[score, 1 if (weight > 0) == is_hopeful else 0]
        least = min(least, margin)
    return least


@helper
def _slot_to_cut(count: int, work: Work) -> int:
    """-1 if the scores are the same in all of the box."""
    most_forked = 0
    widest = 0
    for slot in range(count):
        if work.forks[slot] > work.forks[most_forked]:
            most_forked = slot
        if work.spreads[slot] > work.spreads[widest]:
            widest = slot
    if work.forks[most_forked] > 0:
        return most_forked
    return widest if work.spreads[widest] > 0 else -1


@helper
def _cut(level: int, slot: int, work: Work) -> None:
    """Puts the half with the cheapest choice on top. A run on both sides of the row's own value is first cut there."""
    start = work.runs[level, slot, 0]
    stop = work.runs[level, slot, 1]
    cheapest = work.cheapest[slot]
    middle = cheapest if start + 1 < cheapest < stop - 2 else (start + stop) // 2
    for each in range(work.runs.shape[1]):
        work.runs[level + 1, each, 0] = work.runs[level, each, 0]
        work.runs[level + 1, each, 1] = work.runs[level, each, 1]
    for tree in range(work.entries.shape[1]):
        work.entries[level + 1, tree] = work.entries[level, tree]
    is_lower = cheapest < middle
    work.runs[level + 1, slot, 1 if is_lower else 0] = middle
    work.runs[level, slot, 0 if is_lower else 1] = middle


@helper
def _record(found: Found, place: int, cost: float, count: int, work: Work) -> None:
    if place < len(found.costs):
        found.costs[place] = cost
        for slot in range(found.changes.shape[1]):
            found.changes[place, slot] = work.cheapest[slot] if slot < count else -1


@kernel
def search_boxes(scores: Scores, choices: Choices, goal: Goal, sets: Ints, work: Work, found: Found) -> None:
    """Looks for a cheaper change of exactly the players of each set, until the steps are used up."""
    count = sets.shape[1]
    for index in range(len(sets)):
        players = sets[index]
        for slot in range(count):
            work.slot_of[players[slot]] = slot
            work.runs[0, slot, 0] = choices.starts[players[slot]]
            work.runs[0, slot, 1] = choices.starts[players[slot] + 1]
        for tree in range(len(scores.roots)):
            work.entries[0, tree] = scores.roots[tree]
        level = 0
        while level >= 0 and found.counters[1] > 0:
            runs = work.runs[level]
            for slot in range(count):
                found.counters[1] -= 1 + (runs[slot, 1] - runs[slot, 0]) // 4
            cost = _narrow(scores, choices, players, runs, found.costs[0], work)
            if cost < np.inf:
                found.counters[1] -= _add_leaves(scores, choices, runs, work.entries[level], work)
            if cost == np.inf or _margin(goal, work.ranges, True) < -goal.slack:
                level -= 1
            elif _margin(goal, work.ranges, False) > goal.slack:
                _record(found, 0, cost, count, work)
                level -= 1
            elif _slot_to_cut(count, work) < 0:
                _record(found, found.counters[0], cost, count, work)
                found.counters[0] += 1
                level -= 1
            else:
                _cut(level, _slot_to_cut(count, work), work)
                level += 1
        for slot in range(count):
            work.slot_of[players[slot]] = -1
