"""Wide models whose exact SHAP values are cheap: sums of terms that each read a few columns."""

from math import factorial

import numpy as np

import xai_widgets as xw


class SumOfTerms:
    """Each part is a function of the last axis, and the columns (terms × players) that its terms read."""

    def __init__(self, *parts):
        self.parts = parts

    def __call__(self, X):
        cells = np.asarray(X, float)
        return sum(term(cells[:, columns]).sum(axis=1, dtype=float) for term, columns in self.parts)

    def shapley(self, X, background):
        """Shapley's formula for each term, since the values of a sum are the sums of the values."""
        values = np.zeros(X.shape)
        for term, columns in self.parts:
            players = columns.shape[1]
            for present in map(np.array, np.ndindex((2,) * players)):
                mixed = np.where(present, X[:, None, columns], background[:, columns])
                worth = term(mixed).mean(axis=1)
                for player, is_present in enumerate(present):
                    others = present.sum() - is_present
                    weight = factorial(others) * factorial(players - others - 1) / factorial(players)
                    values[:, columns[:, player]] += weight * worth if is_present else -weight * worth
        return values


def runs(stop, length):
    """The columns up to `stop`, in runs of this length."""
    return np.arange(stop - stop % length).reshape(-1, length)


def product(cells):
    return cells.prod(axis=-1)


def maximum(cells):
    return cells.max(axis=-1)


def all_positive(cells):
    return (cells > 0).all(axis=-1)


def normal(columns):
    return lambda random, rows: random.normal(size=(rows, columns))


def lognormal(columns, sigma=1.0):
    return lambda random, rows: random.lognormal(sigma=sigma, size=(rows, columns))


def rare_dummies(columns):
    """Every third column is 1 in 2% of the rows, and the others are normal."""

    def draw(random, rows):
        cells = random.normal(size=(rows, columns))
        cells[:, ::3] = random.random(cells[:, ::3].shape) < 0.02
        return cells

    return draw


def sampled_against_exact(model, draw, *, budget=None, seeds=4, rows=2):
    """The absolute errors and the standard errors, each seeds × rows × columns. Each seed has its own data."""
    errors = []
    stderr = []
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        background = draw(random, 100)
        X = draw(random, rows)
        result = xw.explain(model, X, background=background, seed=seed).shap(method="sampling", budget=budget)
        errors.append(np.abs(result.values - model.shapley(X, background)))
        stderr.append(result.stderr)
    return np.array(errors), np.array(stderr)
