"""Faults of the predictions: weak spots, and poor calibration."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import chi2

from xai_widgets.context.context import Context
from xai_widgets.methods.findings.finding import Finding, percent, share_of_rows
from xai_widgets.methods.findings.losses import Losses
from xai_widgets.methods.findings.weak_spots import find_spots, mean_where

_SPOTS = 2
_LEAST_RATIO = 1.5
_EXPECTED_RATIO = 1.2
_BINS = 10
_FEWEST_PER_BIN = 15
_CHANCE = 1e-3
_LEAST_GAP = 0.03
_LEAST_GAP_IN_DEVIATIONS = 0.1


def weak_spot_findings(context: Context, found: Losses, features: Sequence[int] | None) -> Iterator[Finding]:
    for spot in find_spots(context, found, _SPOTS, features=features):
        inside, rest = (mean_where(found, found.losses, side) for side in (spot.mask, ~spot.mask))
        if inside < _LEAST_RATIO * rest:
            continue
        rule = " and ".join(condition.text(context.table.wording) for condition in spot.rule)
        text = (
            f"The model does worse where {rule}. In these {share_of_rows(spot.mask)} its {found.name} is "
            f"{inside:.3g}, against {rest:.3g} in the rest."
        )
        if found.expected is not None:
            is_known = inside < _EXPECTED_RATIO * mean_where(found, found.expected, spot.mask)
            text += (
                " Its probabilities there admit the doubt."
                if is_known
                else " It is surer there than it should be."
            )
        named = {condition.column.feature.name: condition.column.feature for condition in spot.rule}
        yield Finding("weak_spot", list(named.values()), text, spot.mask, spot.rule, inside)


def miscalibration(context: Context, found: Losses) -> Iterator[Finding]:
    """In tenths of the rows by prediction, as in the test of Hosmer and Lemeshow (1980). The gap must be large too."""
    is_probability = found.expected is not None
    shares = np.linspace(0, 1, min(_BINS, max(len(found.rows) // _FEWEST_PER_BIN, 1)) + 1)[1:-1]
    bins = np.unique(np.searchsorted(np.quantile(found.scores, shares), found.scores), return_inverse=True)[1]
    weights = found.weights
    sizes = np.bincount(bins, weights)
    gaps = np.bincount(bins, weights * found.errors) / sizes
    spreads = (found.errors - gaps[bins]) ** 2
    if is_probability:
        spreads = np.maximum(
            found.scores * (1 - found.scores), np.bincount(bins, spreads)[bins] / np.bincount(bins)[bins]
        )
    variances = np.bincount(bins, weights**2 * spreads) / sizes**2
    least = (
        _LEAST_GAP
        if is_probability
        else _LEAST_GAP_IN_DEVIATIONS * np.sqrt(np.cov(found.truth, aweights=weights))
    )
    mean_gap = np.average(np.abs(gaps), weights=sizes)
    statistic = np.sum(gaps**2 / np.maximum(variances, 1e-12 * least**2 + 1e-300))
    if len(found.rows) < 2 * _FEWEST_PER_BIN or not (
        mean_gap > least and chi2.sf(statistic, len(gaps)) < _CHANCE
    ):
        return
    mask = np.zeros(len(context.table), bool)
    mask[found.rows[bins == np.abs(gaps).argmax()]] = True
    said, happened = (mean_where(found, values, mask) for values in (found.scores, found.truth))
    if is_probability:
        text = (
            f"The probabilities are off by {100 * mean_gap:.1f} points on average. Where the model says about "
            f"{percent(said)}, "
            f"it happens in {percent(happened)} of {mask.sum():,} rows. Calibrate it, or read them only as a ranking."
        )
    else:
        text = (
            f"Rows with like predictions are off by {mean_gap:.3g} together, on average. Where the model says "
            f"about {said:.4g}, "
            f"the outcome averages {happened:.4g} in {mask.sum():,} rows."
        )
    yield Finding("miscalibrated", [], text, mask, size=float(mean_gap))
