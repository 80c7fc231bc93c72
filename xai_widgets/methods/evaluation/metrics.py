"""How good the model is. A figure that the rows cannot define, such as precision with no positives, is NaN."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.context.cutoffs import cutoff_of, decided_classes
from xai_widgets.data.weights import as_counts
from xai_widgets.errors import check_choice, check_cutoff
from xai_widgets.figures import bars
from xai_widgets.figures import curves as figures
from xai_widgets.figures.frame import MARKS, Axes, level
from xai_widgets.methods.evaluation.calibration import probability_figures, reliability
from xai_widgets.methods.evaluation.groups import (
    Figures,
    class_figures,
    error_figures,
    group_frame,
    grouping_by,
)
from xai_widgets.methods.result import Choice, Result, counted, described
from xai_widgets.models.outputs import ClassTarget
from xai_widgets.models.target import actual_classes, observed
from xai_widgets.runtime.arrays import Array, Floats, Ints

_MOST_DRAWN_GROUPS = 30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Result):
    n_rows: int
    groups: pd.DataFrame | None = None
    _choices = ("feature",)

    def _draw_groups(self, ax: Axes, figure: Hashable, units: str) -> str:
        if self.groups is None:
            raise ValueError("There are no groups to draw. Ask for them with evaluate(by=column).")
        check_choice(
            "figure", figure, [name.removesuffix("_low") for name in self.groups if name.endswith("_low")]
        )
        name = str(figure).replace("_", " ")
        groups = self.groups[self.groups.rows.rank(ascending=False, method="first") <= _MOST_DRAWN_GROUPS]
        values = groups[figure]
        errors = np.maximum([values - groups[f"{figure}_low"], groups[f"{figure}_high"] - values], 0)
        labels = [self._wording.category(groups.index.name, label) for label in groups.index]
        units = "" if name.endswith("ratio") else units
        bars.bars(ax, labels, values, errors=errors, quantity=f"{name}, with 95% intervals", units=units)
        left_out = (
            f", for the {len(groups)} largest of {len(self.groups):,}"
            if len(groups) < len(self.groups)
            else ""
        )
        return f"{name.capitalize()} by group{left_out}"

    def _details(self) -> list[str]:
        return [
            counted(self.n_rows, "row"),
            "" if self.groups is None else f"ratios to {self.groups.attrs['reference']}",
        ]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassEvaluation(Evaluation):
    """How well a classifier does. The figures are for `output` against the rest.

    `Explainer.evaluate` returns it. It also has the attributes of every `Result`. A figure that the rows cannot
    define, such as precision with no positives, is NaN.

    Attributes
    ----------
    cutoff : float
        The score at which two classes part.
    confusion : pandas.DataFrame
        Actual × predicted. The predicted class is the model's own, unless a cutoff was given for two classes.
    accuracy, precision, recall, specificity, lift : float
        From the confusion matrix. Lift is the precision over the share of positives.
    auc, average_precision : float
        The areas under the ROC curve and the precision-recall curve.
    ks, ks_cutoff : float
        The largest gap between recall and the false positive rate, and where it lies.
    curves : pandas.DataFrame
        A row for each distinct score, highest first: what taking it as the `cutoff` gives.
    brier, log_loss : float
        Over all classes, as in scikit-learn. NaN if the model gives no probabilities.
    calibration : pandas.DataFrame
        The reliability curve. For each tenth of the probabilities: the mean `predicted`, the share `observed`, the
        ends `low` and `high` of that share's 95% interval, and the `rows`. Empty without probabilities.
    groups : pandas.DataFrame or None
        With ``by=``, a line for each group: its `rows`, and its `base_rate`, `selection_rate`, `accuracy`,
        `precision`, `recall`, `false_positive_rate` and `false_negative_rate`. Each has a `_ratio` to the reference
        group's, and each of all those the ends of its 95% interval, as `_low` and `_high`.
    n_rows : int
        The rows that were judged.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"risk": [0.1, 0.3, 0.4, 0.9]})
    >>> xw.explain(lambda rows: rows.risk, X, y=[0, 0, 1, 1]).evaluate().confusion.to_numpy().tolist()
    [[2, 0], [1, 1]]
    """

    cutoff: float
    confusion: pd.DataFrame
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
    brier: float
    log_loss: float
    calibration: pd.DataFrame

    _kinds = ("roc", "precision_recall", "calibration", "confusion", "groups")

    def _draw(self, ax: Axes, choice: Choice) -> str:
        curves = self.curves
        if choice.kind == "groups" or (choice.kind == "auto" and self.groups is not None):
            return self._draw_groups(ax, choice.feature or "selection_rate", "probability")
        if choice.kind == "confusion":
            classes = [self._wording.output(label) for label in self.confusion]
            predicted = figures.Along("predicted", classes, is_category=True)
            actual = predicted._replace(name="actual")
            figures.heat_map(ax, predicted, actual, self.confusion, quantity="rows", units="", are_sizes=True)
            return f"{level(self.accuracy, 'probability')} of the rows get the right class"
        if choice.kind == "calibration":
            bins = self.calibration
            if bins.empty:
                raise ValueError(
                    "The model gives no probabilities, so it has no calibration. Draw kind='roc'."
                )
            figures.against_chance(ax, bins.predicted, bins.observed, ("predicted", "observed"), (0, 1))
            ax.vlines(bins.predicted, bins.low, bins.high, color=MARKS, lw=1)
            return f"Calibration: Brier score {self.brier:.3f}"
        if choice.kind == "precision_recall":
            share = curves.precision.iloc[-1]
            figures.against_chance(
                ax, curves.recall, curves.precision, ("recall", "precision"), (share, share)
            )
            return f"Precision and recall: average precision {self.average_precision:.3f}"
        figures.against_chance(ax, curves.fpr, curves.recall, ("false positive rate", "recall"), (0, 1))
        return f"ROC curve: AUC {self.auc:.3f}"

    def cheapest_cutoff(self, false_positive: float, false_negative: float) -> float:
        """Find the cutoff at which the mistakes cost least.

        Parameters
        ----------
        false_positive, false_negative : float
            The cost of one mistake of each kind.

        Returns
        -------
        float
            One of the scores, or infinity if it is cheapest to flag no row.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"risk": [0.1, 0.3, 0.4, 0.9]})
        >>> xw.explain(lambda rows: rows.risk, X, y=[0, 1, 0, 1]).evaluate().cheapest_cutoff(1, 5)
        0.3
        """
        if not (false_positive >= 0 and false_negative >= 0):
            raise ValueError("Costs must be numbers of at least 0.")
        curves = self.curves
        costs = false_positive * curves.fp + false_negative * curves.fn
        return float(curves.cutoff[costs.idxmin()])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NumberEvaluation(Evaluation):
    """How far a regression's predictions are from the outcomes.

    `Explainer.evaluate` returns it. It also has the attributes of every `Result`.

    Attributes
    ----------
    mae, rmse : float
        The mean absolute error, and the root of the mean squared error.
    r2 : float
        The share of the outcomes' variance that is explained; NaN if they are all equal.
    bias : float
        The mean of predicted minus actual.
    residuals : pandas.Series
        Actual minus predicted, by row.
    groups : pandas.DataFrame or None
        With ``by=``, a line for each group: its `rows`, and its `mae`, `rmse` and `bias`. The first
        two have a `_ratio` to the reference
        group's, and each of all those the ends of its 95% interval, as `_low` and `_high`.
    n_rows : int
        The rows that were judged.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"rooms": [1, 2]})
    >>> xw.explain(lambda rows: 100 * rows.rooms, X, y=[90, 230]).evaluate().mae
    20.0
    """

    mae: float
    rmse: float
    r2: float
    bias: float
    residuals: pd.Series
    _kinds = ("residuals", "groups")

    def _draw(self, ax: Axes, choice: Choice) -> str:
        if choice.kind == "groups" or (choice.kind == "auto" and self.groups is not None):
            return self._draw_groups(ax, choice.feature or "mae", "")
        figures.histogram(ax, -self.residuals, "error: predicted minus actual")
        return f"Predictions are off by {level(self.mae)} on average"


class Outcomes(NamedTuple):
    """Scores beside what happened. Without `labels` the outcome is a number."""

    scores: Floats
    truth: Floats
    """NaN where y is missing. For classes, 1 for the positive one."""
    labels: tuple[Hashable, ...] = ()
    positive: int = 0
    actual: Array | None = None
    decided: Array | None = None
    """Like `actual`, positions in `labels`: the class that the model, or the user's cutoff, gives each row."""
    probabilities: Floats | None = None
    """Rows × `labels`, if the model gives them."""


def can_be_judged(context: Context) -> bool:
    return context.target is not None and context.outputs.predicts_y


def judged_outcomes(context: Context) -> pd.DataFrame:
    """y, if the model's outputs can be set beside it."""
    target = context.outcomes("Judging the model")
    if context.outputs.task == "ranking":
        raise ValueError(
            "A ranker's scores only order the rows, so they cannot be compared with y row by row. Judge it with "
            "a ranking metric of its own library, or pass one to permutation_importance as scoring=."
        )
    if context.outputs.task == "clustering":
        raise ValueError(
            "A clusterer's numbers are not y's classes. Judge it with xw.SilhouettePlot, or against y with "
            "permutation_importance().baseline, which is the adjusted Rand index."
        )
    return target


def outcomes(context: Context, output: int, rows: Ints) -> Outcomes:
    target = judged_outcomes(context).iloc[rows]
    outputs = context.outputs
    truth = observed(target, outputs, output)
    if truth is None:
        raise ValueError(
            "y cannot be compared with the model's output. For a classifier, pass the classifier itself or its "
            "predict_proba; else give y as numbers, with a column per output."
        )
    frame = context.table.take(rows)
    responses = context.model.predict(frame, "response")
    column = outputs.target_of(output)
    actual = actual_classes(target, outputs)
    if column is None or actual is None:
        return Outcomes(responses[:, output], truth)
    return Outcomes(
        scores=responses[:, output],
        truth=truth,
        labels=outputs.targets[column].classes,
        positive=outputs.targets[column].class_of(output),
        actual=actual[:, column],
        decided=decided_classes(context, frame, responses)[:, column],
        probabilities=_by_class(responses, outputs.targets[column])
        if outputs.response_units == "probability"
        else None,
    )


def _by_class(probabilities: Floats, target: ClassTarget) -> Floats:
    scored = probabilities[:, list(target.outputs)]
    return scored if len(target.outputs) == len(target.classes) else np.hstack([1 - scored, scored])


def evaluate(
    context: Context,
    output: int,
    rows: Ints,
    cutoff: float | None,
    by: Any = None,
    reference_group: Hashable = None,
) -> ClassEvaluation | NumberEvaluation:
    check_cutoff(cutoff)
    found = outcomes(context, output, rows)
    known = ~np.isnan(found.truth)
    if not known.any():
        raise ValueError("None of these rows has a known y. Choose other rows.")
    notes = [] if known.all() else [f"{counted(int((~known).sum()), 'row')} without y left out"]
    known[known] = context.rows.weights_of(rows[known]) > 0
    weights = context.rows.weights_of(rows[known])
    scores = found.scores[known]
    truth = found.truth[known]
    fields: dict[str, Any] = described(context, output, "response") | {
        "method": "counted",
        "n_rows": len(scores),
    }

    def compared(figures: Figures) -> pd.DataFrame | None:
        if by is None:
            return None
        return group_frame(grouping_by(context, by, rows[known]), figures, weights, reference_group)

    if found.actual is None or found.decided is None:
        fields["groups"] = compared(error_figures(scores - truth, weights))
        residuals = pd.Series(truth - scores, index=context.table.labels(rows[known]))
        return NumberEvaluation(**_errors(truth, residuals, weights), note="; ".join(notes), **fields)

    predicted = found.decided[known]
    is_binary = len(found.labels) == 2
    if cutoff is None:
        own = cutoff_of(context, output)
        cutoff = own.value
        is_off_cutoff = (own.passes(scores) != (predicted == found.positive)) & ~np.isclose(scores, cutoff)
        if is_binary and is_off_cutoff.any():
            notes.append(
                f"the model's own label departs from this cutoff for {counted(is_off_cutoff.sum(), 'row')}"
            )
    elif is_binary:
        predicted = np.where(scores >= cutoff, found.positive, 1 - found.positive)
    actual = found.actual[known]
    if found.probabilities is None:
        fields |= {
            "brier": np.nan,
            "log_loss": np.nan,
            "calibration": reliability(scores[:0], truth[:0], weights[:0]),
        }
    else:
        fields |= probability_figures(found.probabilities[known], actual, found.positive, weights)
    return ClassEvaluation(
        groups=compared(class_figures(truth == 1, predicted == found.positive, predicted == actual, weights)),
        cutoff=float(cutoff),
        **_decision_figures(actual, predicted, weights, found.labels, found.positive),
        **ranking_figures(scores, truth, weights),
        note="; ".join(notes),
        **fields,
    )


def _errors(truth: Floats, residuals: pd.Series, weights: Floats) -> dict[str, Any]:
    def mean(values: Any) -> float:
        return float(np.average(values, weights=weights))

    squared_error = mean(residuals**2)
    return {
        "mae": mean(residuals.abs()),
        "rmse": float(np.sqrt(squared_error)),
        "r2": 1 - _ratio(squared_error, mean((truth - mean(truth)) ** 2) if np.ptp(truth) else 0),
        "bias": -mean(residuals),
        "residuals": residuals,
    }


def _decision_figures(
    actual: Array, predicted: Array, weights: Floats, classes: tuple[Hashable, ...], positive: int
) -> dict[str, Any]:
    size = len(classes)
    sums = np.bincount(actual * size + predicted, weights, size * size).astype(float)
    counts = as_counts(sums).reshape(size, size)
    total = weights.sum()
    hits = counts[positive, positive]
    positives = counts[positive].sum()
    flagged = counts[:, positive].sum()
    labels = pd.Index(classes, tupleize_cols=False)
    return {
        "confusion": pd.DataFrame(counts, labels.rename("actual"), labels.rename("predicted")),
        "accuracy": float(counts.trace() / total),
        "precision": _ratio(hits, flagged),
        "recall": _ratio(hits, positives),
        "specificity": 1 - _ratio(flagged - hits, total - positives),
        "lift": _ratio(hits * total, float(flagged) * positives),
    }


def ranking_figures(scores: Floats, truth: Floats, weights: Floats) -> dict[str, Any]:
    curves = _curves(scores, truth, weights)
    gaps = (curves.recall - curves.fpr).abs()
    has_both = truth.any() and not truth.all()
    trapezoids = curves.fpr.diff() * curves.recall.rolling(2).mean()
    steps = curves.recall.diff() * curves.precision
    return {
        "auc": float(trapezoids.sum()) if has_both else np.nan,
        "average_precision": float(steps.sum()) if truth.any() else np.nan,
        "ks": float(gaps.max()),
        "ks_cutoff": float(curves.cutoff[gaps.idxmax()]) if has_both else np.nan,
        "curves": curves,
    }


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan


def _curves(scores: Floats, truth: Floats, weights: Floats) -> pd.DataFrame:
    """Rows with tied scores enter together, so their order cannot matter."""
    negated, group = np.unique(-scores, return_inverse=True)
    tp, fp = (
        pd.Series(as_counts(np.append(0.0, np.bincount(group, weights * side).cumsum())))
        for side in (truth, 1 - truth)
    )
    flagged = tp + fp
    recall = tp / tp.iloc[-1]
    share = flagged / flagged.iloc[-1]
    counts = {"cutoff": np.concatenate([[np.inf], -negated]), "tp": tp, "fp": fp, "fn": tp.iloc[-1] - tp}
    rates = {"recall": recall, "fpr": fp / fp.iloc[-1], "precision": tp / flagged}
    return pd.DataFrame(counts | rates | {"share": share, "lift": recall / share})
