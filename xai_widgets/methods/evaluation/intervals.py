"""Shares, means and their ratios, with 95% intervals. js/src/stats/intervals.ts has the same for the views."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from xai_widgets.data.weights import effective_rows
from xai_widgets.runtime.arrays import Array, Floats

Z = float(ndtri(0.975))


class Estimate(NamedTuple):
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


def share_estimate(is_hit: Array, weights: Floats) -> Estimate:
    """With the score interval of Wilson (1927)."""
    if len(weights) == 0:
        return Estimate()
    share = float(np.average(is_hit, weights=weights))
    count = effective_rows(weights)
    centre = count * share + Z**2 / 2
    reach = Z * np.sqrt(count * share * (1 - share) + Z**2 / 4)
    return Estimate(
        share, *np.clip(np.array([centre - reach, centre + reach]) / (count + Z**2), [0, share], [share, 1])
    )


def mean_estimate(values: Floats, weights: Floats) -> Estimate:
    """With Student's t interval."""
    mean = float(np.average(values, weights=weights))
    degrees = effective_rows(weights) - 1
    if degrees < 0.5:
        return Estimate(mean)
    reach = stdtrit(degrees, 0.975) * np.sqrt(np.average((values - mean) ** 2, weights=weights) / degrees)
    return Estimate(mean, mean - reach, mean + reach)


def ratio_estimate(above: Estimate, below: Estimate) -> Estimate:
    """Of two independent figures that cannot be negative. The interval is that of Donner and Zou (2012)."""
    if not below.value > 0:
        return Estimate()
    product = above.value * below.value

    def squares(estimate: Estimate, end: float) -> float:
        """The figure's square, less that of its distance from this end."""
        return max(end, 0) * (2 * estimate.value - max(end, 0))

    def root(first: float, second: float) -> float:
        return product + float(np.sqrt(np.maximum(product**2 - first * second, 0)))

    least = squares(above, above.low)
    divisor = squares(below, below.low)
    low = least / root(least, squares(below, below.high)) if least else 0.0
    high = root(squares(above, above.high), divisor) / divisor if divisor else np.inf
    return Estimate(above.value / below.value, low, high)
