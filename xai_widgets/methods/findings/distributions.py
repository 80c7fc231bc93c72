"""One column's distribution in the explained rows and in the reference, beside its effect on the prediction."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature, value_text
from xai_widgets.data.grid import grid_of_rows
from xai_widgets.data.table import stack
from xai_widgets.methods.effects.dependence import pdp
from xai_widgets.runtime.arrays import Floats, Ints

_BINS = 10
_EFFECT_ROWS = 200


class Distributions(NamedTuple):
    labels: list[str]
    shares: Floats
    reference_shares: Floats
    effects: Floats
    """The mean prediction if the explained rows had each bin's middle value."""


def remembered_distributions(
    context: Context, reference: pd.DataFrame, position: int, output: int
) -> Distributions:
    """For the explainer's own reference."""
    both = context.remember(
        "with the reference", lambda: context.about(stack(context.table.frame, reference))
    )
    weights = context.rows.weights_of(np.arange(len(context.table)))
    return context.remember(
        ("distributions", position, output), partial(_distributions, both, weights, position, output)
    )


def _distributions(both: Context, weights: Floats, position: int, output: int) -> Distributions:
    """`both` has the explained rows, whose `weights` are given, above the reference's."""
    feature = both.table.features[position]
    count = len(weights)
    numbers = feature.numbers()
    shares = np.concatenate(
        [weights / weights.sum(), np.full(len(numbers) - count, 1 / (len(numbers) - count))]
    )
    is_few = feature.kind == "category" or len(pd.unique(numbers)) <= _BINS
    bins, labels = (
        _by_value(feature, numbers, shares[:count]) if is_few else _by_range(feature, numbers, shares)
    )
    bins = np.where(np.isnan(numbers), len(labels), bins)
    labels.append("missing")
    occupied, bins = np.unique(bins, return_inverse=True)

    order = np.lexsort((numbers, bins))
    sizes = np.bincount(bins)
    grid = grid_of_rows(feature, order[np.cumsum(sizes) - sizes + sizes // 2])
    rows = np.random.default_rng(0).choice(
        count, both.affordable(_EFFECT_ROWS, len(grid), 0.05), p=shares[:count]
    )
    effects = pdp(both, [grid], rows, output, both.structure.default_scale).values.to_numpy()
    own, theirs = (
        np.bincount(bins[side], shares[side], len(occupied)) for side in (slice(count), slice(count, None))
    )
    return Distributions(
        [labels[each] for each in occupied], own.astype(float), theirs.astype(float), effects
    )


def _by_value(feature: Feature, numbers: Floats, shares: Floats) -> tuple[Ints, list[str]]:
    """Only values of the explained rows are named, since the reference's stay in Python. Those that changed most "
    "come."""
    distinct, firsts, codes = np.unique(numbers, return_index=True, return_inverse=True)
    own = np.bincount(codes[: len(shares)], shares, len(distinct))
    theirs = np.bincount(codes[len(shares) :], minlength=len(distinct)) / (len(codes) - len(shares))
    order = np.argsort(-np.abs(own - theirs) - own / 10, kind="stable")
    named = np.sort(order[(own[order] > 0) & ~np.isnan(distinct[order])][:_BINS])
    bins = np.where(np.isin(codes, named), np.searchsorted(named, codes), len(named))
    return bins, [*(feature.text(row) for row in firsts[named]), "other"]


def _by_range(feature: Feature, numbers: Floats, shares: Floats) -> tuple[Ints, list[str]]:
    """Cut at round numbers near the tenths of both tables together."""
    order = np.argsort(numbers)[: np.count_nonzero(numbers < np.inf)]
    places, firsts = np.unique(numbers[order], return_index=True)
    # Capped, so that a column that is mostly one value does not spend its bins there.
    below = np.cumsum(np.minimum(np.add.reduceat(shares[order], firsts), 2 / _BINS))
    cuts = np.unique(places[np.maximum(np.searchsorted(below, below[-1] * np.arange(1, _BINS) / _BINS), 1)])
    gaps = np.diff(np.concatenate([cuts[:1] - max(np.ptp(cuts), abs(cuts[0]) / 10) / _BINS, cuts]))
    unit = 86_400_000 if feature.kind == "date" and np.ptp(places) > 864_000_000 else 1
    steps = np.maximum(
        unit * 10.0 ** np.floor(np.log10(np.maximum(gaps, 1e-300) / unit)), unit if unit > 1 else 0
    )
    cuts = np.unique([float(f"{each:.14g}") for each in np.ceil(cuts / steps - 1e-9) * steps])
    kinds = {
        "date": lambda cut: pd.Timestamp(cut, unit="ms"),
        "duration": lambda cut: pd.Timedelta(seconds=cut),
    }
    texts = [value_text(kinds.get(feature.kind, float)(cut)) for cut in cuts]
    labels = [f"< {texts[0]}", *(f"{low} to < {high}" for low, high in pairwise(texts)), f"≥ {texts[-1]}"]
    return np.searchsorted(cuts, numbers, side="right"), labels
