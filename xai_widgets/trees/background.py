"""Summarises a background for interventional TreeSHAP, per batch of trees, and keeps the summaries for reuse."""

import threading

import numpy as np

from xai_widgets.runtime.work import checkpoint, in_threads, spans
from xai_widgets.trees.forest import Forest
from xai_widgets.trees.kernels.shap.patterns import Background, Summary, summarise

BLOCK_ROWS = 32_768
"""The most background rows that are summarised at once, so that the work fits the processor's cache."""
_CACHE_BYTES = 150_000_000
_LEAST_ROWS_FOR_THREADS = 1_000


class BackgroundSummaries:
    """Builds each batch's summary on first use. Several threads may share it."""

    def __init__(self, forest: Forest, batches: list[slice], background: Background) -> None:
        self._forest = forest
        self._batches = batches
        self._background = background
        self._locks = [threading.Lock() for _ in batches]
        self._cache: dict[int, Summary] = {}
        self._cached_bytes = 0

    def get(self, batch: int) -> Summary:
        with self._locks[batch]:
            if batch in self._cache:
                return self._cache[batch]
            summary = self._summarise(self._batches[batch])
            if self._cached_bytes < _CACHE_BYTES:
                # The copies let go of the kernel's larger buffers.
                self._cache[batch] = Summary(summary.bounds, summary.patterns.copy(), summary.shares.copy())
                self._cached_bytes += sum(array.nbytes for array in summary)
            return summary

    def fill_cache(self, threads: int) -> None:
        """Summarises a large background on all threads, which would otherwise wait for each other at every batch."""
        if self._cache or len(self._background.shares) <= _LEAST_ROWS_FOR_THREADS:
            return
        for _ in in_threads(self.get, range(len(self._batches)), threads, "Reading the background"):
            if self._cached_bytes >= _CACHE_BYTES:
                break

    def _summarise(self, batch: slice) -> Summary:
        trees = self._forest.trees(batch)
        row_count = len(self._background.shares)
        parts = []
        for rows in spans(row_count, BLOCK_ROWS):
            checkpoint()
            summary = summarise(trees, self._background.take(rows))
            if row_count <= BLOCK_ROWS:
                return summary
            parts.append(Summary(summary.bounds, summary.patterns.copy(), summary.shares.copy()))
        return _merge(parts)


def _merge(parts: list[Summary]) -> Summary:
    """Joins summaries of the same trees, adding up the shares of equal patterns at the same node."""
    node_count = len(parts[0].bounds) - 1
    nodes = np.concatenate([np.repeat(np.arange(node_count), np.diff(part.bounds)) for part in parts])
    patterns = np.concatenate([part.patterns for part in parts])
    shares = np.concatenate([part.shares for part in parts])
    order = np.lexsort((patterns, nodes))
    nodes = nodes[order]
    patterns = patterns[order]
    starts_group = np.ones(len(order), bool)
    starts_group[1:] = (nodes[1:] != nodes[:-1]) | (patterns[1:] != patterns[:-1])
    group_of = np.cumsum(starts_group) - 1
    return Summary(
        bounds=np.searchsorted(nodes[starts_group], np.arange(node_count + 1)),
        patterns=patterns[starts_group],
        shares=np.bincount(group_of, shares[order]).astype(float),
    )
