"""Whether a made-up row is unlike the data: it holds two values that no row has together, though many should."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.methods.decisions.choices import Change, Values
from xai_widgets.runtime.arrays import Floats

NEAR = 0.25
"""In standard deviations."""
_LEAST_EXPECTED = 5
_MOST_CELLS = 20_000_000


def unusual_pair(context: Context, values: Values, row: int, change: Change) -> tuple[int, int] | None:
    """A changed feature and another, if no row is near both values, and five would be if they were independent."""
    features = np.flatnonzero(np.diff(values.starts)).tolist()
    places = context.remember(("all places", values), partial(_places, context, features))
    own = context.places(row)
    changed = values.features[list(change)]
    own[changed] = values.places[list(change)]
    own = own[features, None]
    reach = NEAR * np.nan_to_num(values.spreads[features, None])
    with np.errstate(invalid="ignore"):
        is_near = (np.abs(places - own) <= reach) | (np.isnan(places) & np.isnan(own))
    counts = is_near.sum(axis=1)
    pair = None
    most_expected = float(_LEAST_EXPECTED)
    for feature in changed.tolist():
        near = is_near[features.index(feature)]
        expected = np.where(is_near[:, near].any(axis=1), 0, counts * near.mean())
        if expected.max() >= most_expected:
            pair = (feature, features[expected.argmax()])
            most_expected = expected.max()
    return pair


def _places(context: Context, features: Sequence[int]) -> Floats:
    rows = context.rows.sample(_MOST_CELLS // len(features))
    rows = rows[context.rows.weights_of(rows) > 0]
    return np.array([context.table.features[feature].numbers(rows) for feature in features])
