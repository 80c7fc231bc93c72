"""Where the model's answers change most along each column: LIME's default conditions.

Each column is cut once, as a regression tree would cut it. Then each is cut again on what the other columns' cuts
leave unexplained (backfitting), which takes their noise out of the choice.
"""

import numpy as np

from xai_widgets.methods.lime.pool import Samples
from xai_widgets.methods.rules.conditions import CodedColumn, Condition
from xai_widgets.runtime.arrays import Floats

_ROUNDS = 2
_LEAST_SHARE = 0.02
"""Of the samples on either side. A condition that fewer meet would get a large weight by chance."""
_LEAST_GAIN = 12
"""In variances. The best of all cuts through mere noise seldom gains as much."""
_CATEGORY_COST = 0.002
"""The share of the variance that one more listed category must explain."""


def best_cuts(samples: Samples, output: int, fitted: int) -> list[Condition | None]:
    """For each feature, from the first `fitted` samples alone. None where no cut matters."""
    features = samples.pool.table.features
    columns = [
        CodedColumn(feature, donors[:fitted])
        for feature, donors in zip(features, samples.donors, strict=True)
    ]
    residuals = samples.responses[:fitted, output] - samples.responses[:fitted, output].mean()
    rounding = 1e-20 * float(residuals @ residuals)
    every = np.arange(fitted)
    effects = np.zeros((len(columns), fitted))
    cuts: list[Condition | None] = [None] * len(columns)

    def explained(counts: Floats, sums: Floats) -> Floats:
        """The fall in the sum of squares. The residuals sum to zero."""
        is_enough = np.minimum(counts, fitted - counts) >= _LEAST_SHARE * fitted
        return np.where(is_enough, sums**2 * fitted / (counts * (fitted - counts)), -np.inf)

    for _ in range(_ROUNDS):
        for i, column in enumerate(columns):
            residuals += effects[i]
            squares = float(residuals @ residuals)
            gain, cut = column.best(every, residuals, explained, _CATEGORY_COST * squares)
            effects[i] = 0
            cuts[i] = None
            if cut is not None and gain > max(_LEAST_GAIN * squares / fitted, rounding):
                holds = cut.holds(samples.donors[i, :fitted])
                effects[i] = np.where(holds, residuals[holds].mean(), residuals[~holds].mean())
                cuts[i] = cut
            residuals -= effects[i]
    return cuts
