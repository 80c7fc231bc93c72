"""How wrong the model is on each row."""

from typing import NamedTuple

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.methods.evaluation.calibration import log_losses
from xai_widgets.methods.evaluation.metrics import Outcomes, outcomes
from xai_widgets.runtime.arrays import Floats, Ints

MOST_ROWS = 200_000


class Losses(NamedTuple):
    """For the rows that have a y and some weight, in a random order."""

    rows: Ints
    weights: Floats
    losses: Floats
    errors: Floats
    """Predicted less actual."""
    name: str
    scores: Floats
    truth: Floats
    expected: Floats | None
    """The losses that the model's own probabilities lead one to expect, if it gives any."""


def row_errors(judged: Outcomes) -> Floats:
    """Predicted less actual. A decision score is in other units than y, so its decision stands in for it."""
    if judged.decided is not None and judged.probabilities is None:
        return np.asarray((judged.decided == judged.positive) - judged.truth)
    return judged.scores - judged.truth


def losses_of(context: Context, output: int, most_rows: int = MOST_ROWS) -> Losses:
    rows = context.rows.shuffled[:most_rows]
    judged = outcomes(context, output, rows)
    errors = row_errors(judged)
    expected = None
    if judged.actual is None:
        name = "absolute error"
        losses = np.abs(errors)
    elif judged.probabilities is None:
        name = "error rate"
        losses = np.asarray(judged.decided != judged.actual, float)
    else:
        name = "log loss"
        losses = log_losses(judged.probabilities[np.arange(len(rows)), judged.actual])
        expected = (judged.probabilities * log_losses(judged.probabilities)).sum(axis=1)
    weights = context.rows.weights_of(rows)
    known = np.isfinite(judged.truth) & (weights > 0)
    if not known.any():
        raise ValueError("None of these rows has a known y. Pass the observed outcomes.")
    return Losses(
        rows=rows[known],
        weights=weights[known],
        losses=losses[known],
        errors=errors[known],
        name=name,
        scores=judged.scores[known],
        truth=judged.truth[known],
        expected=None if expected is None else expected[known],
    )
