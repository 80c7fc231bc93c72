"""LIME for tables: a small model fitted to the big one's answers around one row (Ribeiro, Singh and Guestrin 2016).

`pool` makes the samples, `terms` compares them with the row, and `local_fit` fits the small model.
"""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.data.wording import REAL_NAMES, Wording
from xai_widgets.errors import check_choice, check_count
from xai_widgets.methods.lime.cuts import best_cuts
from xai_widgets.methods.lime.local_fit import (
    Fitting,
    Lime,
    Neighbourhood,
    check_width,
    fit_surrogate,
    fitted_count,
    lime_fields,
)
from xai_widgets.methods.lime.pool import LOCALITIES, Pool, Samples, Sampling, draw_samples, whole_pool
from xai_widgets.methods.lime.terms import Offset, SameBin, SameSide, SameValue, Term
from xai_widgets.methods.result import counted
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import tracked

__all__ = ["LOCALITIES", "Sampling", "TableLime", "lime", "representative_rows"]

BINS = ("model", "quartiles")
_BLOCK_ROWS = 64
_PICK_CANDIDATES = 100
_PICK_FEATURES = 6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableLime(Lime):
    """A small model fitted to the big one's answers around one row of a table, as ``Explainer.lime`` returns it.

    The weights describe the small model, the surrogate, so read `fidelity` first.

    Attributes
    ----------
    weights : pandas.Series
        By column, largest first: how much higher the prediction is where the column's condition holds than where it
        does not. With ``binned=False``, a numeric column's weight is for one standard deviation more.
    conditions : pandas.Series
        What each weight is for, in words, such as ``age ≥ 28``.
    slopes : pandas.Series
        The weights that are for one standard deviation, per unit of their column. Empty unless ``binned=False``.
    stderr : pandas.Series
        The weights' standard errors. 1.96 of them to either side make a 95% interval.
    ranks : pandas.Series
        The weights' ranks by size, from 1. Weights that are too close to rank share one.
    fidelity : float
        The weighted R² of the surrogate against the model, on samples that it was not fitted to.
    prediction : float
        The model's response for the explained output.
    local_prediction : float
        What the surrogate predicts in the model's place.
    predictions : pandas.Series
        The model's response for every class or output.
    n_samples : int
        How many variants the model was asked about.
    exact : bool
        Always False, since LIME samples.
    output : hashable
        The class or target that is explained.
    units : str
        What the numbers are in, such as "probability" or "log-odds".
    scale : {"response"}
        Always the model's response, never its raw score.
    quantity : str
        The output and the units in words, such as "probability of >50K".
    method : {"linear surrogate", "tree surrogate"}
        The kind of model that was fitted to the samples.
    note : str
        Which rows the samples' values were drawn from.
    weighted : bool
        Whether the explainer's ``sample_weight`` counts in it.
    caption : str
        One line that says what the numbers are and how they were computed.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"area": range(40, 140, 5), "garden": [True, False] * 10})
    >>> ex = xw.explain(lambda X: 2 * X.area + 30 * X.garden, X)
    >>> ex.lime(0, n_samples=200).conditions.tolist()
    ['area < 90', 'garden = True']
    >>> ex.lime(0, n_samples=200, binned=False).slopes.round(2).to_dict()
    {'area': 2.0}
    """

    conditions: pd.Series
    slopes: pd.Series

    def _labels(self) -> list[Any]:
        return list(self.conditions)


@dataclass(frozen=True)
class _Instance:
    """The explained row."""

    row: int
    numbers: Floats
    """Its place on each of the pool's axes, where categories may have other codes than in the table."""
    responses: Floats


def lime(
    context: Context,
    row: int,
    output: int,
    sampling: Sampling,
    fitting: Fitting,
    categorical: Collection[int] = (),
    binned: bool = True,
    kernel_width: float | None = None,
    bins: str = "model",
    wording: Wording = REAL_NAMES,
) -> TableLime:
    check_choice("bins", bins, BINS)
    names = context.table.names
    width = 0.75 * np.sqrt(len(names)) if kernel_width is None else check_width(kernel_width)
    instance, samples = _instance_and_samples(context, row, sampling)
    terms = _terms(context, samples.pool, instance, categorical=categorical, binned=binned)
    if binned and bins == "model":
        cuts = context.remember(
            ("lime cuts", _samples_key(context, row, sampling), output), partial(_cuts, samples, output)
        )
        for position in set(range(len(terms))).difference(categorical):
            feature = context.table.features[position]
            terms[position] = (
                _side_of_cut(feature, instance, position, cuts[position], samples) or terms[position]
            )
    around = _neighbourhood(names, terms, samples, instance, width)
    fit = fit_surrogate(around, output, fitting)

    fields = lime_fields(fit, around, context.outputs, output, fitting)
    index = fields["weights"].index
    chosen = [terms[feature] for feature in fit.features]
    source = "its nearest " if sampling.locality == "local" else ""
    drawn = counted(len(samples.pool), "row" if context.rows.weights is None else "weighted draw")
    return TableLime(
        conditions=pd.Series([term.text(wording) for term in chosen], index=index, dtype=object),
        slopes=_slopes(chosen, fit.weights, index),
        note=f"values drawn from {source}{drawn}",
        weighted=context.rows.weights is not None,
        _worded_quantity=context.outputs.describe(output, "response", context.table.wording),
        **fields,
    )


def _instance_and_samples(context: Context, row: int, sampling: Sampling) -> tuple[_Instance, Samples]:
    pool = context.remember("lime pool", lambda: whole_pool(context))
    block, place = divmod(row, _BLOCK_ROWS)
    rows = np.arange(block * _BLOCK_ROWS, min((block + 1) * _BLOCK_ROWS, len(context.table)))
    numbers, responses = context.remember(
        ("lime rows", block), lambda: _block_of_rows(context, pool, rows), rows
    )
    instance = _Instance(row, numbers[:, place], responses[place])
    key = _samples_key(context, row, sampling)
    samples = context.remember(key, lambda: draw_samples(context, pool, row, instance.numbers, sampling))
    return instance, samples


def _samples_key(context: Context, row: int, sampling: Sampling) -> Hashable:
    """Samples from the whole data do not depend on the row, so all rows share them."""
    are_shared = sampling.locality == "global" and context.table.other_columns is None
    return "lime samples", sampling, None if are_shared else row


def _cuts(samples: Samples, output: int) -> list[SameSide | None]:
    cuts = best_cuts(samples, output, fitted_count(len(samples.responses)))
    return [
        None if cut is None else SameSide(cut, cut.holds(donors))
        for cut, donors in zip(cuts, samples.donors, strict=True)
    ]


def _side_of_cut(
    feature: Feature, instance: _Instance, position: int, cut: SameSide | None, samples: Samples
) -> Term | None:
    """None where the row's own value or quartile is the better condition."""
    number = instance.numbers[position]
    if cut is None or not np.isfinite(number):
        return None
    if feature.kind != "category":
        holds = cut.condition.holds_for(feature.values(np.array([instance.row])))[0]
        return cut if holds else SameSide(cut.condition.opposite, ~cut.samples)
    is_same = samples.numbers[position] == number
    if not is_same.any():  # nothing says on which side it lies
        return None
    side = cut if cut.samples[is_same.argmax()] else SameSide(cut.condition.opposite, ~cut.samples)
    return None if np.array_equal(side.samples, is_same) else side


def _block_of_rows(context: Context, pool: Pool, rows: Ints) -> tuple[Floats, Floats]:
    """Their places on the pool's axes (features × rows), and their responses (rows × outputs).

    A model takes about as long for a block as for one row, and people step through rows.
    """
    features = context.table.features
    numbers = [axis.places(feature, rows) for axis, feature in zip(pool.axes, features, strict=True)]
    return np.array(numbers), context.model.predict(context.table.take(rows), "response")


def _terms(
    context: Context, pool: Pool, instance: _Instance, *, categorical: Collection[int], binned: bool
) -> list[Term]:
    terms: list[Term] = []
    for position, feature in enumerate(context.table.features):
        number = instance.numbers[position]
        marginal = pool.marginals[position]
        is_category = feature.kind == "category" or position in categorical
        if is_category or not np.isfinite(number) or not len(marginal.values):
            terms.append(SameValue(feature, instance.row, number))
        elif binned:
            terms.append(SameBin(pool.table.features[position], marginal, number))
        else:
            terms.append(Offset(feature, marginal, number))
    return terms


def _neighbourhood(
    names: pd.Index, terms: list[Term], samples: Samples, instance: _Instance, width: float
) -> Neighbourhood:
    columns = [term.evaluate(numbers) for term, numbers in zip(terms, samples.numbers, strict=True)]
    at_instance = [0.0 if isinstance(term, Offset) else 1.0 for term in terms]
    # An offset is 0 where the value is missing, so what being missing does needs a column of its own.
    for term, numbers in zip(terms, samples.numbers, strict=True):
        if isinstance(term, Offset) and term.marginal.has_gaps:
            columns.append(~np.isfinite(numbers))
            at_instance.append(0.0)
    design = np.array(columns, float)
    squared_distances = np.zeros(design.shape[1])
    for column, centre in zip(design, at_instance, strict=True):
        squared_distances += np.square(column - centre)
    return Neighbourhood(
        names=names,
        design=design.T,
        instance=np.array(at_instance),
        nearness=np.exp(squared_distances / (-2 * width**2)),
        responses=samples.responses,
        instance_responses=instance.responses,
    )


def _slopes(terms: list[Term], weights: Floats, index: pd.Index) -> pd.Series:
    deviations = {i: term.marginal.deviation for i, term in enumerate(terms) if isinstance(term, Offset)}
    places = np.array(list(deviations), np.intp)
    return pd.Series(weights[places] / list(deviations.values()), index=index[places])


def representative_rows(context: Context, output: int, count: int) -> Ints:
    """The submodular pick: rows whose explanations together cover the weightiest conditions.

    It takes quartiles and single categories, since two rows could cover both sides of every cut.
    """
    check_count("k", count, 1, min(len(context.table), 1_000))
    candidates = pick_candidates(context, count)
    explanations = []
    for row in tracked(candidates, len(candidates), "Picking rows"):
        result = lime(context, row, output, Sampling(), Fitting(_PICK_FEATURES), bins="quartiles")
        explanations.append(dict(zip(result.conditions, result.weights.abs(), strict=True)))
    sizes = (
        pd.DataFrame(explanations, index=candidates)
        .fillna(0)
        .mul(context.rows.weights_of(candidates), axis=0)
    )
    return candidates[_greedy_cover(sizes, count)]


def pick_candidates(context: Context, count: int) -> Ints:
    """The rows among which `count` representatives are picked."""
    return context.rows.sample(max(_PICK_CANDIDATES, 2 * count))


def _greedy_cover(sizes: pd.DataFrame, count: int) -> list[int]:
    """Picks, each time, the row that adds most importance. `sizes` holds absolute weights, rows × conditions."""
    covers = sizes.to_numpy() > 0
    uncovered_importance = np.sqrt(sizes.sum().to_numpy())
    picked: list[int] = []
    for _ in range(count):
        gains = covers @ uncovered_importance
        gains[picked] = -1
        best = int(gains.argmax())
        picked.append(best)
        uncovered_importance = np.where(covers[best], 0, uncovered_importance)
    return picked
