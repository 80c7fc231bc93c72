"""One form for every library's trees."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.trees.kernels.layout import NODE, arrange, cut_into_pieces, expectations


@dataclass(frozen=True)
class Tree:
    """A tree as a reader hands it over: node 0 is the root, and a leaf's children are -1."""

    left: Array
    right: Array
    column: Array
    threshold: Array
    """Values up to and including it go left."""
    missing_left: Array
    cover: Array
    value: Array
    """Per node; or nodes × outputs if `output` is None."""
    output: int | None
    gain: Array | None = None
    """The library's own measure of what each split gained in training."""
    categories: dict[int, Array] = field(default_factory=dict)
    """For each categorical split, the codes that go left. All other codes go right."""


@dataclass(frozen=True)
class Reading:
    trees: Sequence[Tree]
    intercepts: Array
    """One per raw output. Two classes may have a single one, which is the second class's."""
    encode: Callable[[Any, Ints], Floats]
    """Turns the final estimator's input into those of the trees' columns, columns × rows."""
    inputs: Ints | None = None
    """The input column behind each of the trees' columns, where they are not the same."""
    single_precision: bool = False


@dataclass(frozen=True, eq=False)
class Forest:
    """The trees of one raw output, which is `intercept` plus a leaf of each."""

    nodes: Array
    words: Array
    starts: Ints
    values: Floats
    intercept: float
    gains: Floats | None

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def depth(self) -> int:
        return int(self.nodes["depth"].max())

    @cached_property
    def widths(self) -> Ints:
        """Per tree, the most distinct players on one path."""
        return np.maximum.reduceat(self.nodes["width"], self.starts[:-1]).astype(np.intp)

    @cached_property
    def expectations(self) -> Floats:
        means = np.empty(len(self.nodes))
        expectations(self.nodes, self.values, means)
        return means

    @property
    def expected_value(self) -> float:
        return self.intercept + float(self.expectations[self.starts[:-1]].sum())

    @cached_property
    def reach(self) -> float:
        """The most that the leaves could add up to."""
        return float(np.maximum.reduceat(np.abs(self.values), self.starts[:-1]).sum())

    @cached_property
    def pieces(self) -> "Forest":
        """The same sum in smaller trees, each of which tells only a few hundred kinds of row apart.

        Kernels work once per kind of row. Large, deep trees stay whole: their paths would be copied too often.
        """
        sizes = np.diff(self.starts)
        depths = np.maximum.reduceat(self.nodes["depth"], self.starts[:-1])
        cuts = (sizes <= 128) | ((sizes <= 1024) & (depths <= 14))
        if not cuts.any():
            return self
        nothing = np.empty(0, np.intp)
        count, pieces = cut_into_pieces(self.nodes, self.starts, cuts, nothing, nothing, nothing)
        origin = np.empty(count, np.intp)
        right = np.empty(count, np.intp)
        starts = np.zeros(pieces + 1, np.intp)
        cut_into_pieces(self.nodes, self.starts, cuts, origin, right, starts)
        nodes = self.nodes.take(origin)
        nodes["right"] = np.maximum(right, -1)
        return Forest(
            nodes, self.words, starts, np.where(right == -1, self.values[origin], 0), self.intercept, None
        )

    def negated(self) -> "Forest":
        return replace(self, values=-self.values, intercept=-self.intercept)

    def batches(self, nodes: float) -> Iterator[slice]:
        """Runs of trees with about that many nodes each."""
        first = 0
        while first < len(self):
            last = int(np.searchsorted(self.starts, self.starts[first] + nodes, side="right")) - 1
            last = max(last, first + 1)
            yield slice(first, last)
            first = last

    def starts_of(self, trees: slice) -> Ints:
        return self.starts[trees.start : trees.stop + 1]


def used_columns(trees: Sequence[Tree]) -> Ints:
    splits = np.concatenate([tree.column[tree.left >= 0] for tree in trees])
    return np.flatnonzero(np.bincount(splits.astype(np.intp)))


def build_forests(reading: Reading, columns: Ints, players: Ints) -> list[Forest]:
    """A forest per raw output, over the used `columns`, each of which belongs to one of `players`."""
    outputs = range(len(reading.intercepts))
    if reading.trees[0].output is None:
        return _forests(reading.trees, reading.intercepts, columns, players)
    by_output = [[tree for tree in reading.trees if tree.output == output] for output in outputs]
    return [_forests(by_output[k], reading.intercepts[k : k + 1], columns, players)[0] for k in outputs]


def _forests(trees: Sequence[Tree], intercepts: Array, columns: Ints, players: Ints) -> list[Forest]:
    def joined(name: str, dtype: type) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees], dtype=dtype, casting="unsafe")

    offsets = np.cumsum([0, *(len(tree.left) for tree in trees)])
    left = joined("left", np.int32)
    renumbered = np.zeros(columns.max(initial=0) + 1, np.int32)
    renumbered[columns] = np.arange(len(columns))
    column = renumbered[np.where(left < 0, 0, joined("column", np.int32))]
    player = np.append(players, 0)[column]  # a forest of bare leaves has no columns
    nodes = np.zeros(len(left), NODE)
    origin = np.empty(len(left), np.intp)
    starts = np.empty_like(offsets)
    arrange(offsets, left, joined("right", np.int32), player, joined("cover", float), nodes, origin, starts)
    nodes = nodes[: starts[-1]]
    origin = origin[: starts[-1]]
    nodes["column"] = column[origin]
    nodes["threshold"] = joined("threshold", float)[origin]
    nodes["missing_left"] = joined("missing_left", bool)[origin]
    words, first_word, word_count = _pack_categories(trees, offsets)
    if len(words):
        nodes["first_word"] = first_word[origin]
        nodes["word_count"] = word_count[origin]
    is_leaf = left[origin] < 0
    values = joined("value", float).reshape(len(left), -1)
    gains = None if trees[0].gain is None else joined("gain", float)[origin]
    return [
        Forest(nodes, words, starts, np.where(is_leaf, values[origin, k], 0.0), float(intercept), gains)
        for k, intercept in enumerate(intercepts)
    ]


def _pack_categories(trees: Sequence[Tree], offsets: Ints) -> tuple[Array, Array, Array]:
    splits = [
        (offset + n, codes)
        for tree, offset in zip(trees, offsets, strict=False)
        for n, codes in tree.categories.items()
    ]
    first_word, word_count = np.zeros((2, offsets[-1]), np.int32)
    if not splits:
        return np.zeros(0, np.uint64), first_word, word_count
    codes = np.concatenate([codes for _, codes in splits]).astype(np.int64)
    node_of = np.repeat([n for n, _ in splits], [len(codes) for _, codes in splits])
    word_count[[n for n, _ in splits]] = 1
    np.maximum.at(word_count, node_of, (codes // 64 + 1).astype(np.int32))
    first_word[1:] = np.cumsum(word_count)[:-1]
    words = np.zeros(word_count.sum(), np.uint64)
    np.bitwise_or.at(words, first_word[node_of] + codes // 64, np.uint64(1) << (codes % 64).astype(np.uint64))
    return words, first_word, word_count


def set_bits(words: Array) -> Ints:
    """The codes in a library's bitset of 32-bit words."""
    return np.flatnonzero(np.unpackbits(np.ascontiguousarray(words, "<u4").view(np.uint8), bitorder="little"))
