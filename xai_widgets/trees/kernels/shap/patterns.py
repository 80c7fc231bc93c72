"""Interventional TreeSHAP, at a cost of rows plus background rows rather than their product.

In this game an absent player takes its value from a background row: Lundberg and others, "From local explanations to
global understanding with explainable AI for trees" (2020). Summarising the background by a pattern per leaf is the idea
of Woodelf (Nadel and Wettenstein, arXiv:2511.09376). Here only the patterns that occur are stored and compared.

At a leaf, a row matters only through its *pattern*: the set of players on whose splits it strays from the leaf's path,
with a bit per slot. Take an explained row and a background row. A player in the background row's pattern is *required*:
it must be present for their mix to reach the leaf. A player in the explained row's pattern is *forbidden*. If the two
patterns overlap, no mix reaches the leaf. Otherwise, with r required and f forbidden players and a leaf value of 1,

    a required player gets B[r - 1, f], and a forbidden one gets -B[r, f - 1],

where B[a, b] is the integral of t^a (1 - t)^b over [0, 1], a beta function.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import beta

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.trees.kernels import helper, inline_helper, kernel
from xai_widgets.trees.kernels.classes import Partition, Rows, classify, classify_rows, weigh_classes
from xai_widgets.trees.kernels.layout import Trees, is_right_child
from xai_widgets.trees.kernels.machine import ONE, ZERO, bit_count, lowest_bit
from xai_widgets.trees.kernels.shap.output import ShapOutput, cell_of
from xai_widgets.trees.kernels.splits import RowSubset, decide_rows
from xai_widgets.trees.kernels.totals import ClassTotals, add_to_rows

PATTERN_BITS = 62
"""The most players that a path may have. Beyond it, see `pairwise`."""


class Background(NamedTuple):
    data: Floats
    """Columns × rows."""
    shares: Floats
    """Each row's share of the background's weight."""

    def take(self, rows: slice) -> "Background":
        return Background(np.ascontiguousarray(self.data[:, rows]), self.shares[rows].copy())


class Summary(NamedTuple):
    """The background's distinct patterns at each leaf of a batch of trees."""

    bounds: Array
    """Per node of the batch, where its patterns start; and then where the last ones end."""
    patterns: Array
    shares: Floats
    """Per pattern, the share of the background that has it."""


class Descent(NamedTuple):
    """The state of a depth-first walk that finds the representatives' patterns. The first axis is the depth."""

    path: Array
    goes_left: Array
    patterns: Array
    leaf_classes: Partition
    """The representatives, sorted by their pattern at the current leaf."""

    @staticmethod
    def allocate(depth: int, row_count: int) -> "Descent":
        return Descent(
            path=np.zeros(depth + 1, np.int64),
            goes_left=np.empty((depth + 1, row_count), np.uint8),
            patterns=np.zeros((depth + 1, row_count), np.uint64),
            leaf_classes=Partition.allocate(row_count),
        )


class _Leaf(NamedTuple):
    """One leaf's part of a summary."""

    patterns: Array
    shares: Floats
    width: int


class PatternWorkspace(NamedTuple):
    rows: Rows
    descent: Descent
    totals: ClassTotals
    player_of_slot: Array
    credits: Floats
    """The current leaf's distinct patterns × slots, or × a flattened matrix of pairs of slots."""
    compatible: Array
    """Room for the positions of the background's patterns that do not overlap a given one."""

    @staticmethod
    def allocate(data: Floats, depth: int, background_rows: int, output: ShapOutput) -> "PatternWorkspace":
        row_count = data.shape[1]
        width = min(depth, len(output.places), PATTERN_BITS)
        entries = width * width if output.pairs else width
        return PatternWorkspace(
            rows=Rows.allocate(data),
            descent=Descent.allocate(depth, row_count),
            totals=ClassTotals.allocate(*output.cells.shape),
            player_of_slot=np.empty(width, np.int64),
            credits=np.empty((min(row_count, 1 << width), entries)),
            compatible=np.empty(background_rows + 1, np.uint32),
        )


def beta_table(width: int) -> Floats:
    """B, for paths of up to `width` players."""
    arguments = np.arange(1, width + 2)
    table: Floats = beta(arguments[:, None], arguments)
    return table


@inline_helper
def interaction_weight(betas: Floats, required: int, forbidden: int, required_in_pair: int) -> float:
    """The Shapley interaction index of two players, of which 0, 1 or 2 are required and the rest forbidden."""
    forbidden_in_pair = 2 - required_in_pair
    weight: float = betas[required - required_in_pair, forbidden - forbidden_in_pair]
    return -weight if forbidden_in_pair == 1 else weight


def summarise(trees: Trees, background: Background) -> Summary:
    """Counts the background's patterns. The arrays returned are views of larger ones."""
    row_count = len(background.shares)
    capacity = _most_patterns(trees, row_count)
    summary = Summary(
        bounds=np.zeros(trees.starts[-1] - trees.starts[0] + 1, np.int64),
        patterns=np.empty(capacity, np.uint64),
        shares=np.zeros(capacity),
    )
    descent = Descent.allocate(trees.depth, row_count)
    _count_patterns(
        trees, Rows.allocate(background.data), background.shares, descent, np.empty(row_count), summary
    )
    used = summary.bounds[-1]
    return Summary(summary.bounds, summary.patterns[:used], summary.shares[:used])


@kernel
def _most_patterns(trees: Trees, row_count: int) -> int:
    """An upper bound on the size of a summary."""
    total = 0
    for n in range(trees.starts[0], trees.starts[-1]):
        if trees.values[n] != 0:
            total += min(row_count, 1 << trees.nodes[n].width)
    return total


@kernel
def _count_patterns(
    trees: Trees, rows: Rows, shares: Floats, descent: Descent, class_sizes: Floats, summary: Summary
) -> None:
    """Fills the summary: per leaf with a value, the distinct patterns and their shares of the rows."""
    leaf_classes = descent.leaf_classes
    used = 0
    for tree in range(len(trees.starts) - 1):
        class_count = classify_rows(trees, tree, rows)
        weigh_classes(rows.classes.class_of, shares, class_count, class_sizes)
        representatives = RowSubset(rows.data, rows.classes.representatives[:class_count], rows.gathered)
        for n in range(trees.starts[tree], trees.starts[tree + 1]):
            descend(trees, n, representatives, descent)
            if trees.values[n] != 0:
                node = trees.nodes[n]
                patterns = descent.patterns[node.depth]
                pattern_count = classify(patterns, class_count, 1 << node.width, leaf_classes)
                for i in range(class_count):
                    summary.shares[used + leaf_classes.class_of[i]] += class_sizes[i]
                for i in range(pattern_count):
                    summary.patterns[used + i] = patterns[leaf_classes.representatives[i]]
                used += pattern_count
            summary.bounds[n - trees.starts[0] + 1] = used


@inline_helper
def descend(trees: Trees, n: int, rows: RowSubset, descent: Descent) -> None:
    """Brings the rows' patterns down to node n, and decides the rows there if it is a split."""
    node = trees.nodes[n]
    depth = node.depth
    descent.path[depth] = n
    if depth > 0:
        parent = trees.nodes[descent.path[depth - 1]]
        bit = ONE << np.uint64(parent.slot)
        straying_flag = np.uint8(is_right_child(descent.path, depth))  # a row strays if its flag is this
        parent_patterns = descent.patterns[depth - 1]
        patterns = descent.patterns[depth]
        went_left = descent.goes_left[depth - 1]
        for i in range(len(rows.indices)):
            patterns[i] = parent_patterns[i] | (bit if went_left[i] == straying_flag else ZERO)
    if node.right >= 0:
        decide_rows(node, trees.words, rows, descent.goes_left[depth])


@kernel
def pattern_values(
    trees: Trees, summary: Summary, betas: Floats, work: PatternWorkspace, output: ShapOutput
) -> None:
    """Adds the trees' interventional values to `output`, against the background that `summary` describes."""
    rows = work.rows
    leaf_classes = work.descent.leaf_classes
    for tree in range(len(trees.starts) - 1):
        class_count = classify_rows(trees, tree, rows)
        representatives = RowSubset(rows.data, rows.classes.representatives[:class_count], rows.gathered)
        for n in range(trees.starts[tree], trees.starts[tree + 1]):
            node = trees.nodes[n]
            descend(trees, n, representatives, work.descent)
            if node.right >= 0:
                work.player_of_slot[node.slot] = node.player
            elif trees.values[n] != 0:
                first = summary.bounds[n - trees.starts[0]]
                end = summary.bounds[n - trees.starts[0] + 1]
                leaf = _Leaf(summary.patterns[first:end], summary.shares[first:end], int(node.width))
                patterns = work.descent.patterns[node.depth]
                pattern_count = classify(patterns, class_count, 1 << leaf.width, leaf_classes)
                for i in range(pattern_count):
                    pattern = patterns[leaf_classes.representatives[i]]
                    _credit_pattern(pattern, leaf, betas, output.pairs, work.compatible, work.credits[i])
                _add_credits(trees.values[n], leaf.width, class_count, work, output)
        is_last = tree == len(trees.starts) - 2
        add_to_rows(work.totals, class_count, rows.classes.class_of, is_last, output.cells)


@helper
def _credit_pattern(
    pattern: Array, leaf: _Leaf, betas: Floats, pairs: bool, compatible: Array, credit: Floats
) -> None:
    """Sets `credit`, per slot or pair of slots, for explained rows with this pattern and a leaf value of 1."""
    width = leaf.width
    for i in range(width * width if pairs else width):
        credit[i] = 0.0
    diagonal_stride = width + 1 if pairs else 1
    compatible_count = np.uint32(0)
    for i in range(len(leaf.patterns)):
        # Write always and advance by 0 or 1, since a branch here would often be mispredicted.
        compatible[compatible_count] = i
        compatible_count += np.uint32((leaf.patterns[i] & pattern) == 0)
    forbidden = bit_count(pattern)
    forbidden_credit = 0.0
    for i in range(compatible_count):
        background_pattern = leaf.patterns[compatible[i]]
        share = leaf.shares[compatible[i]]
        required = bit_count(background_pattern)
        if forbidden > 0:
            forbidden_credit -= share * betas[required, forbidden - 1]
        if required > 0:
            required_credit = share * betas[required - 1, forbidden]
            remaining = background_pattern
            while remaining:
                credit[np.uint64(lowest_bit(remaining) * diagonal_stride)] += required_credit
                remaining &= remaining - ONE  # clears the lowest bit
        if pairs:
            involved = pattern | background_pattern
            for a in range(width):
                bit_a = ONE << np.uint64(a)
                if not involved & bit_a:
                    continue
                for b in range(a + 1, width):
                    bit_b = ONE << np.uint64(b)
                    if involved & bit_b:
                        required_in_pair = bit_count(background_pattern & (bit_a | bit_b))
                        weight = interaction_weight(betas, required, forbidden, required_in_pair)
                        credit[a * width + b] += share * weight
    for a in range(width):
        if (pattern >> np.uint64(a)) & ONE:
            credit[a * diagonal_stride] = forbidden_credit


@inline_helper
def _add_credits(
    leaf_value: float, width: int, class_count: int, work: PatternWorkspace, output: ShapOutput
) -> None:
    """Adds to each class's totals the credits of its pattern, times the leaf's value."""
    pattern_of = work.descent.leaf_classes.class_of
    for a in range(width):
        partners_end = width if output.pairs else a + 1
        for b in range(a, partners_end):
            cell = cell_of(output, work.player_of_slot[a], work.player_of_slot[b])
            work.totals.is_touched[cell] = True
            total = work.totals.values[cell]
            entry = np.uint64(a * width + b if output.pairs else a)
            for i in range(class_count):
                total[i] += leaf_value * work.credits[pattern_of[i], entry]
