"""A model's error and bias in each day, week, month or other period of the calendar."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.methods.evaluation.intervals import Estimate, mean_estimate
from xai_widgets.runtime.arrays import Floats, Ints

_MOST_PERIODS = 80
_ROWS_PER_PERIOD = 15
_DAY = 86_400
# pandas' name for each length of period, its length in seconds, and our name for it.
_PERIODS = [
    ("s", 1, "second"),
    ("min", 60, "minute"),
    ("10min", 600, "ten minutes"),
    ("h", 3_600, "hour"),
    ("6h", 21_600, "six hours"),
    ("D", _DAY, "day"),
    ("W-MON", 7 * _DAY, "week"),
    ("MS", 30.4 * _DAY, "month"),
    ("QS", 91.3 * _DAY, "quarter"),
    ("YS", 365.25 * _DAY, "year"),
    ("10YS", 3_652.5 * _DAY, "decade"),
]


class Periods(NamedTuple):
    name: str
    edges: Floats
    """In milliseconds. A period holds its start."""
    of_row: Ints
    """-1 for a row without a time."""
    errors: list[Estimate]
    biases: list[Estimate]
    counts: Ints


def by_period(times: Floats, errors: Floats, weights: Floats) -> Periods | None:
    """`errors` are predicted less actual. None unless the rows span some time."""
    is_known = np.isfinite(times) & np.isfinite(errors) & (weights > 0)
    if not is_known.any() or np.ptp(times[is_known]) == 0:
        return None
    most = np.clip(min(is_known.sum() // _ROWS_PER_PERIOD, len(np.unique(times[is_known]))), 4, _MOST_PERIODS)
    seconds = np.ptp(times[is_known]) / 1000
    frequency, _, name = next((each for each in _PERIODS if seconds / each[1] <= most), _PERIODS[-1])
    first, last = (
        pd.Timestamp(int(end // 1000), unit="s") for end in (times[is_known].min(), times[is_known].max())
    )
    step = pd.tseries.frequencies.to_offset(frequency)
    start = first.floor(frequency) if frequency[-1].islower() else step.rollback(first.normalize())
    edges = np.array(
        [edge.timestamp() * 1000 for edge in pd.date_range(start, last + step, freq=step, unit="s")]
    )
    of_row = np.where(
        (times >= edges[0]) & (times < edges[-1]), np.searchsorted(edges, times, side="right") - 1, -1
    )
    members = [np.flatnonzero(is_known & (of_row == period)) for period in range(len(edges) - 1)]

    def estimates(values: Floats) -> list[Estimate]:
        return [mean_estimate(values[own], weights[own]) if len(own) else Estimate() for own in members]

    return Periods(
        name, edges, of_row, estimates(np.abs(errors)), estimates(errors), np.array(list(map(len, members)))
    )
