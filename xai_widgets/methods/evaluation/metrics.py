"""How good the model is. A figure that the rows cannot define, such as precision with no positives, is NaN."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.methods.result import Result, counted, described
from xai_widgets.models.target import observed
from xai_widgets.runtime.arrays import Array, Floats, Ints


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Result):
    n_rows: int

    def _details(self) -> list[str]:
        return [counted(self.n_rows, "row")]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassEvaluation(Evaluation):
    """The figures are for `output` against the rest."""

    cutoff: float
    confusion: pd.DataFrame
    """Actual × predicted. Two classes part at the cutoff, which counts as positive; of more, the likeliest wins."""
    accuracy: float
    precision: float
    recall: float
    specificity: float
    lift: float
    auc: float
    average_precision: float
    ks: float
    ks_cutoff: float
    curves: pd.DataFrame
    """A row per distinct score, highest first: what taking it as the ``cutoff`` gives."""

    def cheapest_cutoff(self, false_positive: float, false_negative: float) -> float:
        """The cutoff at which the mistakes cost least, given the cost of one of each kind."""
        if not (false_positive >= 0 and false_negative >= 0):
            raise ValueError("Costs must be numbers of at least 0.")
        curves = self.curves
        return float(curves.cutoff[(false_positive * curves.fp + false_negative * curves.fn).idxmin()])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NumberEvaluation(Evaluation):
    mae: float
    rmse: float
    r2: float
    bias: float
    """The mean of predicted minus actual."""
    residuals: pd.Series
    """Actual minus predicted."""


class Outcomes(NamedTuple):
    """Scores beside what happened. Without `labels` the outcome is a number."""

    scores: Floats
    truth: Floats
    """NaN where y is missing. For classes, 1 for the positive one."""
    labels: tuple[Hashable, ...] = ()
    positive: int = 0
    actual: Array | None = None
    likeliest: Array | None = None
    """Positions in `labels`, where there are more than two."""


def outcomes(context: Context, output: int, rows: Ints) -> Outcomes:
    target = context.outcomes("Judging the model")
    outputs = context.outputs
    truth = observed(target, outputs, output)
    if truth is None:
        raise ValueError(
            "y cannot be compared with the model's output. For a classifier, pass the classifier itself or its "
            "predict_proba; else give y as numbers, with a column per output."
        )
    responses = context.model.predict(context.table.take(rows), "response")
    scores = responses[:, output]
    is_yes_no = np.isin(truth[~np.isnan(truth)], (0, 1)).all()
    if outputs.classes and len(outputs.labels) > 2:
        actual = pd.Index(outputs.labels, dtype=object).get_indexer(target.iloc[rows, 0].astype(object))
        return Outcomes(scores, truth[rows], outputs.labels, output, actual, responses.argmax(axis=1))
    if outputs.classes:
        return Outcomes(scores, truth[rows], outputs.labels, output)
    # A function that returns one probability is a classifier too.
    is_probability = is_yes_no and scores.min() >= 0 and scores.max() <= 1
    return Outcomes(scores, truth[rows], (0, 1) if is_probability else (), 1)


def evaluate(
    context: Context, output: int, rows: Ints, cutoff: float | None
) -> ClassEvaluation | NumberEvaluation:
    cutoff = context.cutoff(output) if cutoff is None else float(cutoff)
    if np.isnan(cutoff):
        raise ValueError("cutoff must be a number, such as 0.5.")
    found = outcomes(context, output, rows)
    known = ~np.isnan(found.truth)
    if not known.any():
        raise ValueError("None of these rows has a known y. Choose other rows.")
    scores = found.scores[known]
    truth = found.truth[known]
    note = "" if known.all() else f"{counted(int((~known).sum()), 'row')} without y left out"
    fields: dict[str, Any] = described(context, output, "response") | {
        "method": "counted",
        "n_rows": len(scores),
        "note": note,
    }
    if not found.labels:
        residuals = truth - scores
        return NumberEvaluation(
            mae=float(np.abs(residuals).mean()),
            rmse=float(np.sqrt((residuals**2).mean())),
            r2=1 - _ratio((residuals**2).mean(), truth.var() if np.ptp(truth) else 0),
            bias=float(-residuals.mean()),
            residuals=pd.Series(residuals, index=context.table.labels(rows[known])),
            **fields,
        )
    size = len(found.labels)
    positive = found.positive
    if found.actual is None or found.likeliest is None:
        actual, predicted = (
            np.where(side, positive, 1 - positive) for side in (truth == 1, scores >= cutoff)
        )
    else:
        actual = found.actual[known]
        predicted = found.likeliest[known]
    counts = np.bincount(actual * size + predicted, minlength=size * size).reshape(size, size)
    hits = counts[positive, positive]
    positives = counts[positive].sum()
    flagged = counts[:, positive].sum()
    curves = _curves(scores, truth)
    gaps = (curves.recall - curves.fpr).abs()
    both = 0 < positives < len(scores)
    labels = pd.Index(found.labels, tupleize_cols=False)
    return ClassEvaluation(
        cutoff=cutoff,
        confusion=pd.DataFrame(counts, labels.rename("actual"), labels.rename("predicted")),
        accuracy=float(counts.trace() / len(scores)),
        precision=_ratio(hits, flagged),
        recall=_ratio(hits, positives),
        specificity=1 - _ratio(flagged - hits, len(scores) - positives),
        lift=_ratio(hits * len(scores), flagged * positives),
        auc=float((curves.fpr.diff() * curves.recall.rolling(2).mean()).sum()) if both else np.nan,
        average_precision=float((curves.recall.diff() * curves.precision).sum()) if positives else np.nan,
        ks=float(gaps.max()),
        ks_cutoff=float(curves.cutoff[gaps.idxmax()]) if both else np.nan,
        curves=curves,
        **fields,
    )


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan


def _curves(scores: Floats, truth: Floats) -> pd.DataFrame:
    """Rows with tied scores enter together, so their order cannot matter."""
    negated, group = np.unique(-scores, return_inverse=True)
    flagged, tp = (
        pd.Series(np.concatenate([[0], np.bincount(group, weights).cumsum()])).astype(int)
        for weights in (None, truth)
    )
    positives = int(truth.sum())
    fp = flagged - tp
    recall = tp / positives
    share = flagged / len(scores)
    counts = {"cutoff": np.concatenate([[np.inf], -negated]), "tp": tp, "fp": fp, "fn": positives - tp}
    rates = {"recall": recall, "fpr": fp / (len(scores) - positives), "precision": tp / flagged}
    return pd.DataFrame(counts | rates | {"share": share, "lift": recall / share})
