"""Columns that alone give the outcome away: by their values, or by being missing."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.methods.findings.finding import Finding, holding, percent, share_of_rows
from xai_widgets.models.target import actual_classes, observed
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import checkpoint

_ROWS = 4_000
_FEWEST_ROWS = 40
_FOLDS = 3
_MOST_CLASSES = 20
_SURE = 0.96
_SUSPECT_FOR_CLASSES = 0.7
_SUSPECT_FOR_AMOUNTS = 0.85
_BY_MISSING = 0.3
_ROWS_FOR_SEVERAL = 500
_MOST_TOGETHER = 3


class Outcome:
    """What happened in a sample of the rows, as rows × numbers: an amount, or a dummy for each class."""

    def __init__(self, context: Context, output: int) -> None:
        target = context.outcomes("Looking for leaks")
        truth = observed(target, context.outputs, output)
        assert truth is not None
        self.truth = truth
        rows = context.rows.shuffled
        rows = rows[np.isfinite(truth[rows]) & (context.rows.weights_of(rows) > 0)]
        column = context.outputs.target_of(output)
        self.is_amount = column is None
        if column is None:
            self.rows = rows[:_ROWS]
            amounts = truth[self.rows]
            self.values = np.clip(amounts, *np.quantile(amounts, [0.002, 0.998]))[:, None]
            return
        classes = np.asarray(actual_classes(target, context.outputs))[rows, column]
        # A rare class would hardly occur in a plain sample, so every class gives its first hundred rows.
        codes = pd.factorize(classes)[0]
        is_kept = pd.Series(codes).groupby(codes).cumcount().to_numpy() < _ROWS // 40
        is_kept[:_ROWS] = True
        self.rows = rows[is_kept]
        leading = pd.Series(codes[is_kept]).value_counts().index[:_MOST_CLASSES].to_numpy()
        self.values = (codes[is_kept, None] == leading).astype(float)

    @property
    def can_be_told(self) -> bool:
        return len(self.rows) >= _FEWEST_ROWS and bool(np.ptp(self.values, axis=0).any())

    def told_by(self, numbers: Floats, is_category: bool) -> float:
        """The share of the variance that one column tells, on rows that its rule was not fitted on."""
        checkpoint()
        folds = np.arange(len(numbers)) % _FOLDS
        guesses = np.empty_like(self.values)
        codes = np.unique(numbers, return_inverse=True)[1]
        for fold in range(_FOLDS):
            is_fitted = folds != fold
            guess = _by_category if is_category else _by_steps
            guesses[~is_fitted] = guess(codes[is_fitted], self.values[is_fitted], codes[~is_fitted])
        return float(1 - ((guesses - self.values) ** 2).mean() / self.values.var(axis=0).mean())


def _by_category(codes: Ints, values: Floats, asked: Ints) -> Floats:
    means = pd.DataFrame(values).groupby(codes).mean()
    return np.asarray(means.reindex(asked).fillna(pd.Series(values.mean(axis=0))))


def _by_steps(codes: Ints, values: Floats, asked: Ints) -> Floats:
    tree = DecisionTreeRegressor(
        max_leaf_nodes=24, min_samples_leaf=max(3, len(codes) // 300), random_state=0
    )
    return np.reshape(tree.fit(codes[:, None], values).predict(asked[:, None]), (len(asked), -1))


def leaks(context: Context, outcome: Outcome, features: Sequence[Feature], output: int) -> Iterator[Finding]:
    """A strong column is a leak if it tells nearly all, or leaves at most half of what the next best leaves."""
    if not outcome.can_be_told:
        return
    numbers = [feature.numbers(outcome.rows) for feature in features]
    shares = np.array(
        [outcome.told_by(own, each.kind == "category") for own, each in zip(numbers, features, strict=True)]
    )
    ranked = np.append(np.sort(shares)[::-1], 0)
    least = _SURE
    suspect = _SUSPECT_FOR_AMOUNTS if outcome.is_amount else _SUSPECT_FOR_CLASSES
    first = int((ranked >= _SURE).sum())
    several = _MOST_TOGETHER if len(outcome.rows) >= _ROWS_FOR_SEVERAL else 1
    for last in range(first, min(first + several, len(shares))):
        if ranked[last] >= suspect and 1 - ranked[last] <= (1 - ranked[last + 1]) / 2:
            least = ranked[last]
    others = shares[shares < least].max(initial=0)
    for feature, own, share in zip(features, numbers, shares.tolist(), strict=True):
        is_missing = np.isnan(own)
        by_missing = outcome.told_by(is_missing.astype(float), True) if is_missing.any() else 0
        if by_missing >= _BY_MISSING and (share < least or by_missing > 0.8 * share):
            yield _by_missing(context, outcome, feature, by_missing, output)
        elif share >= least:
            text = (
                f"{feature.label} alone tells {percent(share)} of the outcome's variation, where the best ordinary "
                "column "
                f"tells {percent(others)}. Check that it is known before the outcome is."
            )
            yield Finding("leak", [feature], text, size=share)


def _by_missing(context: Context, outcome: Outcome, feature: Feature, share: float, output: int) -> Finding:
    mask = np.isnan(feature.numbers())
    means = [float(np.nanmean(outcome.truth[side])) for side in (mask, ~mask)]
    if outcome.is_amount:
        evidence = f"the outcome averages {means[0]:.4g} there, and {means[1]:.4g} elsewhere"
    else:
        name = context.table.wording.output(context.outputs.labels[output])
        evidence = (
            f"the outcome is {name} in {percent(means[0])} of them, and in {percent(means[1])} of the others"
        )
    text = (
        f"{feature.label} gives the outcome away by being missing. It is missing in {share_of_rows(mask)}: {evidence}. "
        "Check that it is filled in before the outcome is known."
    )
    return Finding("leak", [feature], text, mask, holding(feature, mask), share)
