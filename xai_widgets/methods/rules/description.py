"""Says who was selected: a short rule, the columns that differ most, and the group's outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.data.wording import REAL_NAMES, Wording
from xai_widgets.figures import bars
from xai_widgets.figures.frame import Axes
from xai_widgets.methods.result import Choice, Result, counted, described
from xai_widgets.methods.rules.conditions import CodedColumn, coded_columns, query_of
from xai_widgets.methods.rules.search import Rule, RuleSearch, Scoring, rows_meeting
from xai_widgets.models.target import observed
from xai_widgets.runtime.arrays import Array, Floats, Ints

_SEARCHED_ROWS = 50_000
_SEARCHED_CELLS = 10_000_000
_WORTH_A_CONDITION = 0.01
_WORTH_A_CATEGORY = 0.002
_LEAST_FIT = 0.5
_LEAST_GAIN = 0.3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Description(Result):
    """Who is selected: a short rule, the columns that differ most, and the outcomes.

    Made by ``ex.selection.describe()``. Where the selection was made on a sample, every figure but `size` is
    counted among ``ex.selection.candidates``, the rows that could have been chosen, and `note` says so.

    Attributes
    ----------
    text : str
        The rule in words, or why there is none.
    conditions : tuple of str
        The rule's conditions, at most three. Empty if no short rule fits.
    query : str or None
        The rule for ``X.query``. None if no short rule fits, or if pandas cannot name one of its columns.
    precision : float or None
        Of the rows that the rule picks, the share that is selected.
    recall : float or None
        Of the selected rows, the share that the rule picks.
    size : int
        The number of selected rows.
    differences : pandas.Series
        By column, largest first: how far the selection's distribution is from the rest's, from 0 to 1.
    outcomes : pandas.DataFrame
        The mean ``prediction``, and with y the ``observed`` mean, for the ``selection`` and the ``rest``.
    note : str
        Which rows were compared and searched, if not all.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": [22, 35, 47, 61], "visits": [3, 1, 4, 2]})
    >>> ex = xw.explain(lambda X: 2.0 * X.age + X.visits, X)
    >>> ex.selection.set([2, 3])
    >>> description = ex.selection.describe()
    >>> description.query, description.precision, description.recall
    ('age >= 40', 1.0, 1.0)
    >>> description.outcomes.prediction.to_dict()
    {'selection': 111.0, 'rest': 59.0}
    """

    text: str
    conditions: tuple[str, ...]
    query: str | None
    precision: float | None
    recall: float | None
    size: int
    differences: pd.Series
    outcomes: pd.DataFrame

    def _draw(self, ax: Axes, choice: Choice) -> str:
        differences = self.differences.iloc[: choice.most]
        bars.bars(
            ax, self._names(differences.index), differences, quantity="distance from the rest, from 0 to 1"
        )
        return self.text

    def _details(self) -> list[str]:
        return [f"{counted(self.size, 'row')} selected"]

    def __repr__(self) -> str:
        fit = "" if self.precision is None else f" (precision {self.precision:.0%}, recall {self.recall:.0%})"
        return f"<{counted(self.size, 'row')}: {self.text}{fit}>"


@dataclass(frozen=True)
class _Sample:
    """The rows on which the rule is sought, and how many rows of its side each one stands for."""

    selected: Ints
    rest: Ints
    selected_weight: float
    rest_weight: float

    @property
    def rows(self) -> Ints:
        return np.sort(np.concatenate([self.selected, self.rest]))


@dataclass(frozen=True)
class _Fit:
    """A rule and how well it picks the selection, or why there is none."""

    refusal: str = ""
    rule: Rule = ()
    precision: float | None = None
    recall: float | None = None


def describe(
    context: Context,
    mask: Array,
    output: int,
    candidates: Array | None = None,
    features: Sequence[int] | None = None,
    most_predictions: int | None = None,
    wording: Wording = REAL_NAMES,
) -> Description:
    """Compares the rows of `mask` with the rest.

    `candidates` is a mask of the rows to compare, and `features` holds the positions of the features that the rule
    and the differences may use. Each is all by default. With `most_predictions`, the mean predictions are a sample's.
    """
    table = context.table
    compared = np.ones(len(table), bool) if candidates is None else candidates
    features = list(range(len(table.features)) if features is None else features)
    weights = context.rows.weights_of(np.arange(len(table)))
    selected = mask & compared & (weights > 0)
    rest = ~mask & compared & (weights > 0)
    differences = pd.Series(dtype=float)
    notes = []
    if not compared.all():
        notes.append(
            f"compared within the {compared.sum():,} of {counted(len(table), 'row')} that could have been chosen"
        )
    if not selected.any():
        fit = _Fit(
            "The selected rows have no weight." if (mask & compared).any() else "No rows are selected."
        )
    elif not rest.any():
        fit = _Fit("All rows are selected." if mask.all() else "All rows that could be chosen are selected.")
    else:
        sample = _sample(context, selected, rest)
        rows = sample.rows
        distances = [_distance(table.features[i], sample.selected, sample.rest) for i in features]
        differences = pd.Series(distances, index=table.names[features], dtype=float)
        columns = coded_columns(context, rows, np.flatnonzero(np.isin(table.feature_of_column, features)))
        fit = _judge(_best_rule(list(columns), sample), selected, weights * compared)
        if fit.rule and len(np.unique(rows)) < np.count_nonzero(selected | rest):
            counted_on = "all" if compared.all() else "all of those"
            notes.append(
                f"the rule was sought on a sample of {len(np.unique(rows)):,} rows, and counted on {counted_on}"
            )
    conditions = tuple(condition.text(wording) for condition in fit.rule)
    return Description(
        text=" and ".join(conditions) or fit.refusal,
        conditions=conditions,
        query=query_of(fit.rule, table.frame) if fit.rule else None,
        precision=fit.precision,
        recall=fit.recall,
        size=int(mask.sum()),
        differences=differences.sort_values(ascending=False, kind="stable"),
        outcomes=_mean_outcomes(context, output, [selected, rest], most_predictions),
        method="beam search",
        note="; ".join(notes),
        **described(context, output, "response"),
    )


def _sample(context: Context, selected: Array, rest: Array) -> _Sample:
    """A small side is taken whole, and the larger side fills the room that is left."""
    most = min(_SEARCHED_ROWS, _SEARCHED_CELLS // context.table.frame.shape[1])
    all_selected = context.rows.shuffled[selected[context.rows.shuffled]]
    all_rest = context.rows.shuffled[rest[context.rows.shuffled]]
    some_selected = context.rows.draw(max(most // 2, most - len(all_rest)), all_selected)
    some_rest = context.rows.draw(max(most // 2, most - len(all_selected)), all_rest)
    return _Sample(
        selected=some_selected,
        rest=some_rest,
        selected_weight=context.rows.weights_of(all_selected).sum() / len(some_selected),
        rest_weight=context.rows.weights_of(all_rest).sum() / len(some_rest),
    )


def _judge(rule: Rule, selected: Array, weights: Floats) -> _Fit:
    """Accepts a rule whose F1 is good, and well above that of picking every row. Rows not compared weigh 0."""
    picked = rows_meeting(rule, len(weights)) & (weights > 0)
    n_picked = float(weights[picked].sum())
    n_selected = float(weights[selected].sum())
    hits = float(weights[picked & selected].sum())
    f1 = 2 * hits / (n_picked + n_selected)
    trivial_f1 = 2 * n_selected / (weights.sum() + n_selected)
    if not rule or f1 < _LEAST_FIT or f1 - trivial_f1 < _LEAST_GAIN * (1 - trivial_f1):
        return _Fit("No rule of up to three conditions fits these rows.")
    return _Fit(rule=rule, precision=hits / n_picked, recall=hits / n_selected)


def _mean_outcomes(
    context: Context, output: int, sides: list[Array], most_predictions: int | None
) -> pd.DataFrame:
    shuffled = context.rows.shuffled
    if most_predictions is None:
        predictions = context.predictions(output)
    else:
        rows = np.concatenate([shuffled[side[shuffled]][: most_predictions // 2] for side in sides])
        predictions = np.full(len(shuffled), np.nan)
        predictions[rows] = context.model.predict(context.table.take(rows), "response")[:, output]

    def mean(values: Floats, side: Array) -> float:
        rows = np.flatnonzero(side & ~np.isnan(values))
        return float(np.average(values[rows], weights=context.rows.weights_of(rows))) if len(rows) else np.nan

    outcomes = {"prediction": predictions, "observed": observed(context.target, context.outputs, output)}
    means = {
        name: [mean(values, side) for side in sides]
        for name, values in outcomes.items()
        if values is not None
    }
    return pd.DataFrame(means, index=["selection", "rest"])


def _distance(feature: Feature, selected: Ints, rest: Ints) -> float:
    """The largest difference in share between the two sides that one condition can show.

    That is the Kolmogorov-Smirnov statistic for numbers, and the total variation distance for categories.
    """
    values, codes = np.unique(feature.numbers(np.concatenate([selected, rest])), return_inverse=True)
    selected_counts = np.bincount(codes[: len(selected)], minlength=len(values))
    rest_counts = np.bincount(codes[len(selected) :], minlength=len(values))
    gaps = selected_counts / len(selected) - rest_counts / len(rest)
    if feature.kind == "category":  # rare categories count as one, or an identifier would seem to tell all
        is_rare = selected_counts + rest_counts < min(5, len(codes) / 10)
        return float((np.abs(gaps[~is_rare]).sum() + abs(gaps[is_rare].sum())) / 2)
    below = np.cumsum(gaps[~np.isnan(values)])
    missing = gaps[np.isnan(values)].sum()
    return float(np.abs(np.concatenate([below, below + missing, [missing]])).max())


def _best_rule(columns: list[CodedColumn], sample: _Sample) -> Rule:
    """By F1, the harmonic mean of precision and recall."""

    def f1(counts: Floats, hits: Floats) -> Floats:
        true_positives = sample.selected_weight * hits
        false_positives = sample.rest_weight * (counts - hits)
        positives = sample.selected_weight * len(sample.selected)
        return np.asarray(2 * true_positives / (true_positives + false_positives + positives))

    rows = sample.rows
    scoring = Scoring(f1, _WORTH_A_CONDITION, _WORTH_A_CATEGORY, perfect=1)
    return RuleSearch(columns, rows, np.isin(rows, sample.selected).astype(float), scoring).best().rule
