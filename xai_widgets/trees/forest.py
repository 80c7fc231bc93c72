"""One form for every library's trees: readers hand over a `Reading`, which `build_forests` lays out for kernels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import in_threads
from xai_widgets.trees.kernels.layout import NODE, SourceTrees, Trees, arrange, fill_expectations
from xai_widgets.trees.kernels.pieces import LEAF, cut_into_pieces

# Small trees are cut into pieces, and medium ones if they are shallow. In others the paths would be copied too often.
_SMALL_TREE_NODES = 128
_MEDIUM_TREE_NODES = 1_024
_SHALLOW_DEPTH = 14
_CACHED_NODES = 20_000


@dataclass(frozen=True)
class Tree:
    """A tree as a reader hands it over, with an entry per node. Node 0 is the root, and a leaf's children are -1."""

    left: Array
    right: Array
    column: Array
    threshold: Array
    """Values up to and including it go left."""
    missing_left: Array
    cover: Array
    """The number, or weight, of the training rows that reached the node."""
    value: Array
    """Per node; or nodes × outputs if `output` is None."""
    output: int | None
    """The raw output that the tree adds to, or None if it adds to all."""
    gain: Array | None = None
    """The library's own measure of what each split gained in training."""
    categories: dict[int, Array] = field(default_factory=dict)
    """For each categorical split, the codes that go left. All other codes go right."""


@dataclass(frozen=True)
class Reading:
    """All that a reader finds in a model."""

    trees: Sequence[Tree]
    intercepts: Array
    """One per raw output. Two classes may have a single one, which is the second class's."""
    encode: Callable[[Any, Ints], Floats]
    """Takes the final estimator's input and a list of the trees' columns, and returns those columns × rows."""
    inputs: Ints | None = None
    """The input column behind each of the trees' columns, where they are not the same."""
    single_precision: bool = False
    """Whether the library adds up its leaves in float32."""


@dataclass(frozen=True, eq=False)
class Forest:
    """The trees of one raw output, which is `intercept` plus a leaf of each. `kernels.layout` describes the arrays."""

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
        return self._max_per_tree(self.nodes["width"]).astype(np.intp)

    @cached_property
    def expectations(self) -> Floats:
        """Per node, the mean of the leaves below it, weighted by their training cover."""
        means = np.empty(len(self.nodes))
        fill_expectations(self.nodes, self.values, means)
        return means

    @property
    def expected_value(self) -> float:
        roots = self.starts[:-1]
        return self.intercept + float(self.expectations[roots].sum())

    @cached_property
    def reach(self) -> float:
        """An upper bound on the absolute sum of one leaf of each tree."""
        return float(self._max_per_tree(np.abs(self.values)).sum())

    @cached_property
    def pieces(self) -> "Forest":
        """The same function as a sum of smaller trees, on which the kernels are faster. See `kernels.pieces`."""
        sizes = np.diff(self.starts)
        is_shallow = self._max_per_tree(self.nodes["depth"]) <= _SHALLOW_DEPTH
        should_cut = (sizes <= _SMALL_TREE_NODES) | ((sizes <= _MEDIUM_TREE_NODES) & is_shallow)
        if not should_cut.any():
            return self
        pieces = cut_into_pieces(self.trees(slice(0, len(self))), should_cut)
        nodes = self.nodes.take(pieces.origins)
        nodes["right"] = np.maximum(pieces.right, LEAF)  # a stub becomes a leaf
        values = np.where(pieces.right == LEAF, self.values[pieces.origins], 0)
        return replace(self, nodes=nodes, starts=pieces.starts, values=values, gains=None)

    def negated(self) -> "Forest":
        return replace(self, values=-self.values, intercept=-self.intercept)

    def batches(self, most_nodes: float) -> Iterator[slice]:
        """Runs of trees with up to that many nodes each. A larger tree is a run of its own."""
        return _batches(self.starts, most_nodes)

    def trees(self, batch: slice) -> Trees:
        """A run of the trees, as kernels take it."""
        starts = self.starts[batch.start : batch.stop + 1]
        return Trees(self.nodes, self.words, self.values, starts, self.depth)

    def _max_per_tree(self, per_node: Array) -> Array:
        return np.maximum.reduceat(per_node, self.starts[:-1])


def joined_forests(forests: Sequence[Forest]) -> tuple[Forest, Ints]:
    """The trees of all of them, end to end and without intercepts, and the forest that each tree comes from."""
    origins = np.repeat(np.arange(len(forests)), list(map(len, forests)))
    if len(forests) == 1:
        return replace(forests[0], intercept=0.0), origins
    first_nodes = np.cumsum([0, *(len(forest.nodes) for forest in forests)])
    first_words = np.cumsum([0, *(len(forest.words) for forest in forests)])
    nodes = np.empty(first_nodes[-1], NODE)
    for i, forest in enumerate(forests):
        own = nodes[first_nodes[i] : first_nodes[i + 1]]
        own[:] = forest.nodes
        own["right"][own["right"] >= 0] += first_nodes[i]
        own["first_word"] += first_words[i]
    roots = [first + forest.starts[:-1] for first, forest in zip(first_nodes, forests, strict=False)]
    joined = Forest(
        nodes=nodes,
        words=np.concatenate([np.empty(0, np.uint64), *(forest.words for forest in forests)]),
        starts=np.concatenate([*roots, first_nodes[-1:]]),
        values=np.concatenate([np.empty(0), *(forest.values for forest in forests)]),
        intercept=0.0,
        gains=None,
    )
    return joined, origins


def used_columns(trees: Sequence[Tree]) -> Ints:
    """The columns that any split reads, in order."""
    split_columns = [tree.column.compress(tree.left >= 0) for tree in trees]
    return np.sort(pd.unique(np.concatenate(split_columns, dtype=np.int32, casting="unsafe"))).astype(np.intp)


def build_forests(reading: Reading, columns: Ints, players: Ints, threads: int) -> list[Forest]:
    """A forest per raw output. Its columns are the used `columns`, renumbered, and `players` has the player of each."""
    lay_out = partial(_lay_out, columns=columns, players=players, threads=threads)
    if reading.trees[0].output is None:
        return lay_out(reading.trees, reading.intercepts)
    forests = []
    for output in range(len(reading.intercepts)):
        trees = [tree for tree in reading.trees if tree.output == output]
        forests += lay_out(trees, reading.intercepts[output : output + 1])
    return forests


def _lay_out(
    trees: Sequence[Tree], intercepts: Array, columns: Ints, players: Ints, threads: int
) -> list[Forest]:
    """A forest per intercept. They share their nodes, and differ in the leaves' values."""
    offsets = np.cumsum([0, *(len(tree.left) for tree in trees)])
    # Pruning leaves nodes behind that nothing leads to, and all of those are leaves.
    starts = np.cumsum([0, *(2 * np.count_nonzero(tree.left >= 0) + 1 for tree in trees)])
    renumbered = np.zeros(columns.max(initial=0) + 1, np.int32)
    renumbered[columns] = np.arange(len(columns))
    bitsets = _pack_categories(trees, offsets)
    nodes = np.zeros(starts[-1], NODE)
    values = np.empty((len(intercepts), len(nodes)))
    gains = None if trees[0].gain is None else np.empty(len(nodes))

    def place(batch: slice) -> None:
        joined = partial(_joined, trees[batch])
        source = SourceTrees(
            offsets=offsets[batch.start : batch.stop + 1] - offsets[batch.start],
            left=joined("left", np.int32),
            right=joined("right", np.int32),
            column=joined("column", np.int32),
            threshold=joined("threshold", float),
            missing_left=joined("missing_left", bool),
            cover=joined("cover", float),
        )
        placed = slice(starts[batch.start], starts[batch.stop])
        origins = arrange(source, renumbered, np.array(players, np.int32), nodes, placed.start)
        by_output = joined("value", float).reshape(len(source.left), -1).take(origins, axis=0).T
        values[:, placed] = np.where(source.left[origins] < 0, by_output, 0.0)
        if gains is not None:
            gains[placed] = joined("gain", float)[origins]
        if len(bitsets.words):
            nodes["first_word"][placed] = bitsets.first_word[offsets[batch.start] + origins]
            nodes["word_count"][placed] = bitsets.word_count[offsets[batch.start] + origins]

    # A few trees at a time, so that their arrays stay in the processor's cache.
    list(in_threads(place, list(_batches(offsets, _CACHED_NODES)), threads, "Reading the trees"))
    return [
        Forest(nodes, bitsets.words, starts, values[output], float(intercept), gains)
        for output, intercept in enumerate(intercepts)
    ]


def _joined(trees: Sequence[Tree], name: str, dtype: type) -> Array:
    return np.concatenate([getattr(tree, name) for tree in trees], dtype=dtype, casting="unsafe")


def _batches(starts: Ints, most_nodes: float) -> Iterator[slice]:
    first = 0
    while first < len(starts) - 1:
        end = int(np.searchsorted(starts, starts[first] + most_nodes, side="right")) - 1
        end = max(end, first + 1)
        yield slice(first, end)
        first = end


class _Bitsets(NamedTuple):
    """The categories that go left at all splits, as 64-bit words, and each source node's run of those words."""

    words: Array
    first_word: Array
    word_count: Array


def _pack_categories(trees: Sequence[Tree], offsets: Ints) -> _Bitsets:
    first_word = np.zeros(offsets[-1], np.int32)
    word_count = np.zeros(offsets[-1], np.int32)
    splits = []
    code_lists = []
    for tree, offset in zip(trees, offsets[:-1], strict=True):
        for node, left_codes in tree.categories.items():
            splits.append(offset + node)
            code_lists.append(left_codes)
    if not splits:
        return _Bitsets(np.zeros(0, np.uint64), first_word, word_count)

    codes = np.concatenate(code_lists).astype(np.int64)
    split_of_code = np.repeat(splits, [len(left_codes) for left_codes in code_lists])
    word_of_code, bit_of_code = np.divmod(codes, 64)
    word_count[splits] = 1  # a split stays categorical even if no code goes left
    np.maximum.at(word_count, split_of_code, (word_of_code + 1).astype(np.int32))
    first_word[1:] = np.cumsum(word_count)[:-1]
    words = np.zeros(word_count.sum(), np.uint64)
    masks = np.uint64(1) << bit_of_code.astype(np.uint64)
    np.bitwise_or.at(words, first_word[split_of_code] + word_of_code, masks)
    return _Bitsets(words, first_word, word_count)


def set_bits(words: Array) -> Ints:
    """The codes in a library's bitset of 32-bit words."""
    as_bytes = np.ascontiguousarray(words, "<u4").view(np.uint8)
    return np.flatnonzero(np.unpackbits(as_bytes, bitorder="little"))
