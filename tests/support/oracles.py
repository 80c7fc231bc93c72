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
    size = len(background)
    mixes = {}
    for name in background.columns:
        # The background's values, and then the row's. Each coalition takes either the former or the last.
        values = pd.concat([background[name], X[name].iloc[[row]]], ignore_index=True)
        is_present = [any(name in groups[player] for player in coalition) for coalition in every]
        positions = np.where(np.array(is_present)[:, None], size, np.arange(size))
        mixes[name] = values.iloc[positions.ravel()].reset_index(drop=True)
    predictions = np.asarray(predict(pd.DataFrame(mixes)), float)
    means = predictions.reshape(len(every), -1).mean(axis=1)
    return dict(zip(every, means, strict=True))


def ice(predict, X, column, grid, source=None):
    """Each grid value must occur in the source, which lends it its dtype."""
    source = X if source is None else source
    values = source[column]
    rows = [np.argmax(values.isna() if pd.isna(v) else (values == v).fillna(False)) for v in grid]
    edited = X.iloc[np.tile(np.arange(len(X)), len(rows))].reset_index(drop=True)
    edited[column] = values.iloc[np.repeat(rows, len(X))].reset_index(drop=True)
    return np.asarray(predict(edited)).reshape(len(rows), len(X)).T


def friedman(predict, X, first, second):
    """The root mean square of H²'s numerator, and H²."""

    def dependence(*columns):
        values = np.array([np.mean(predict(with_value(X, X, row, columns))) for row in range(len(X))])
        return values - values.mean()

    joint = dependence(first, second)
    power = np.mean((joint - dependence(first) - dependence(second)) ** 2)
    return np.sqrt(power), power / np.mean(joint**2)
