"""How closely columns go together. Where they do, changing one alone makes rows that cannot exist."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.methods.importance.screening import ranked_features
from xai_widgets.runtime.arrays import Floats, Ints

TIED = 0.5
"""The share of a column's variation that another tells. For two numbers that is a correlation of about 0.7."""
_JOINTLY_TIED = 0.8
_MOST_FEATURES = 200
_MOST_NAMED = 3
_ROWS = 3_000
_FEWEST_ROWS = 30
_BINS = 20


@dataclass(frozen=True)
class Ties:
    features: list[int]
    shares: Floats
    """Entry (i, j) is the share of the j-th feature's variation that the i-th tells."""
    partners: dict[int, list[int]]
    """For each feature that others tell much of: those, the closest first."""


def ties_among(context: Context, features: Collection[int]) -> Ties:
    """Of many features, only the most influential are compared."""
    listed = sorted(set(features) - {context.table.other_columns})
    if len(listed) > _MOST_FEATURES:
        ranked = ranked_features(context, context.output_position())
        listed = sorted(ranked[np.isin(ranked, listed)][:_MOST_FEATURES].tolist())
    return context.remember(("ties", *listed), partial(_find, context, listed))


def _find(context: Context, positions: list[int]) -> Ties:
    rows = context.rows.draw(_ROWS)
    shares = np.zeros((len(positions), len(positions)))
    count = len(np.unique(rows))
    if count < _FEWEST_ROWS or len(positions) < 2:
        return Ties(positions, shares, {})
    features = [context.table.features[position] for position in positions]
    bins = [_bins(feature, rows, min(_BINS, count // 5)) for feature in features]
    # A number is told by its rank, and a category by its dummies.
    targets = [
        np.eye(codes.max() + 1)[codes] if feature.kind == "category" else _ranks(feature, rows)
        for feature, codes in zip(features, bins, strict=True)
    ]
    starts = np.cumsum([0, *(target.shape[1] for target in targets)])[:-1]
    centred = np.hstack(targets)
    centred -= centred.mean(axis=0)
    totals = np.add.reduceat((centred**2).sum(axis=0), starts)
    for i, codes in enumerate(bins):
        sums = sparse.csr_array((np.ones(len(rows)), (codes, np.arange(len(rows))))) @ centred
        between = np.add.reduceat((sums**2 / np.bincount(codes)[:, None]).sum(axis=0), starts)
        unexplained = 1 - between / np.where(totals > 1e-9, totals, np.inf)
        shares[i] = 1 - unexplained * (count - 1) / (count - len(sums))  # less what chance would tell
    np.fill_diagonal(shares, 0)

    partners = {
        j: np.argsort(-shares[:, j], kind="stable")[: (shares[:, j] >= TIED).sum()] for j in range(len(bins))
    }
    numeric = np.flatnonzero(
        [each.kind != "category" and total > 1e-9 for each, total in zip(features, totals, strict=True)]
    )
    if 2 < len(numeric) < count // 5:
        for j, others in _jointly_told(centred[:, starts[numeric]]).items():
            if len(partners[numeric[j]]) == 0:
                partners[numeric[j]] = numeric[others]
    named = {
        positions[j]: [positions[i] for i in own[:_MOST_NAMED]] for j, own in partners.items() if len(own)
    }
    return Ties(positions, shares, named)


def _bins(feature: Feature, rows: Ints, most: int) -> Ints:
    """From 0 up, without gaps. Rare categories share one, and missing has its own."""
    distinct, codes, counts = np.unique(feature.numbers(rows), return_inverse=True, return_counts=True)
    if len(distinct) <= most:
        return codes
    if feature.kind == "category":
        bins = np.minimum(rankdata(-counts, "ordinal"), most)
    else:
        below = np.cumsum(np.minimum(counts, len(rows) / most))
        bins = np.where(np.isnan(distinct), -1, np.ceil(most * below / below[-1]))
    return np.unique(bins, return_inverse=True)[1][codes]


def _ranks(feature: Feature, rows: Ints) -> Floats:
    ranks = rankdata(feature.numbers(rows), nan_policy="omit")
    is_missing = np.isnan(ranks)
    return np.asarray(np.where(is_missing, ((~is_missing).sum() + 1) / 2, ranks)[:, None])


def _jointly_told(ranks: Floats) -> dict[int, Ints]:
    """The columns that a line through the others tells most of, as a sum is told by its parts."""
    precision = np.linalg.inv(np.corrcoef(ranks.T) + 1e-6 * np.eye(ranks.shape[1]))
    told = {}
    for j in np.flatnonzero(1 - 1 / precision.diagonal() >= _JOINTLY_TIED).tolist():
        slopes = np.abs(precision[j])
        slopes[j] = 0
        told[j] = np.argsort(-slopes, kind="stable")[: (slopes > slopes.max() / 3).sum()]
    return told
