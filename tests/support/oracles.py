"""Slow answers, straight from the definitions."""

from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd


def coalitions(players):
    return [frozenset(c) for size in range(players + 1) for c in combinations(range(players), size)]


def shapley(worth, players):
    values = np.zeros(players)
    for coalition, value in worth.items():
        for i in set(range(players)) - coalition:
            weight = factorial(len(coalition)) * factorial(players - len(coalition) - 1) / factorial(players)
            values[i] += weight * (worth[coalition | {i}] - value)
    return values


def shapley_interactions(worth, players):
    matrix = np.zeros((players, players))
    for i, j in combinations(range(players), 2):
        for s in worth:
            if not s & {i, j}:
                weight = factorial(len(s)) * factorial(players - len(s) - 2) / (2 * factorial(players - 1))
                matrix[i, j] += weight * (worth[s | {i, j}] - worth[s | {i}] - worth[s | {j}] + worth[s])
    matrix += matrix.T
    return matrix + np.diag(shapley(worth, players) - matrix.sum(axis=1))


def with_value(frame, source, row, columns):
    """The frame with some columns set to those of one row of the source, in the source's dtypes."""
    frame = frame.reset_index(drop=True).copy()
    for name in columns:
        frame[name] = source[name].iloc[[row] * len(frame)].reset_index(drop=True)
    return frame


def background_worth(predict, X, row, background, groups=None):
    groups = groups or [[name] for name in X.columns]
    every = coalitions(len(groups))
    mixes = [with_value(background, X, row, [name for i in s for name in groups[i]]) for s in every]
    means = (
        np.asarray(predict(pd.concat(mixes, ignore_index=True)), float).reshape(len(every), -1).mean(axis=1)
    )
    return dict(zip(every, means, strict=True))


def path_worth(forest, row, players):
    """Expected predictions with absent players following the covers. `row` is one encoded row."""
    nodes = [dict(zip(forest.nodes.dtype.names, node, strict=True)) for node in forest.nodes.tolist()]

    def goes_left(node):
        value = row[node["column"]]
        if np.isnan(value):
            return node["missing_left"]
        if not node["word_count"]:
            return value <= node["threshold"]
        words = forest.words[node["first_word"] :][: node["word_count"]]
        return value >= 0 and sum(int(word) << 64 * i for i, word in enumerate(words)) >> int(value) & 1

    def expected(n, present):
        node = nodes[n]
        if node["right"] < 0:
            return forest.values[n]
        if node["player"] in present:
            return expected(n + 1 if goes_left(node) else node["right"], present)
        return sum(nodes[child]["share"] * expected(child, present) for child in (n + 1, node["right"]))

    return {
        s: forest.intercept + sum(expected(n, s) for n in forest.starts[:-1]) for s in coalitions(players)
    }


def ice(predict, X, column, grid, source=None):
    """Each grid value must occur in the source, which lends it its dtype."""
    source = X if source is None else source
    values = source[column]
    rows = [np.argmax(values.isna() if pd.isna(v) else (values == v).fillna(False)) for v in grid]
    return np.column_stack([predict(with_value(X, source, row, [column])) for row in rows])


def friedman(predict, X, first, second):
    """The root mean square of H²'s numerator, and H²."""

    def dependence(*columns):
        values = np.array([np.mean(predict(with_value(X, X, row, columns))) for row in range(len(X))])
        return values - values.mean()

    joint = dependence(first, second)
    power = np.mean((joint - dependence(first) - dependence(second)) ** 2)
    return np.sqrt(power), power / np.mean(joint**2)
