"""A model's figures for each group of rows, and as ratios to those of a reference group."""

from collections.abc import Callable, Hashable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature, value_text
from xai_widgets.data.weights import as_counts, weighted_quantiles
from xai_widgets.errors import TooLargeError, UnknownNameError
from xai_widgets.methods.evaluation.intervals import Estimate, mean_estimate, ratio_estimate, share_estimate
from xai_widgets.runtime.arrays import Array, Floats, Ints

MAX_GROUPS = 10_000
_MOST_NUMBERS = 20
_BAND_EDGES = [0.2, 0.4, 0.6, 0.8]
_SIGNED = ("bias",)

Figures = Callable[[Ints], dict[str, Estimate]]
"""The figures of the rows at some places."""


class Grouping(NamedTuple):
    codes: Ints
    labels: pd.Index


def grouping_by(context: Context, by: Any, rows: Ints) -> Grouping:
    """`by` is a column's name, a list of names, or a value for each row of the table."""
    table = context.table
    names = [*table.names, *table.frame.columns]
    weights = context.rows.weights_of(rows)
    if isinstance(by, Hashable) and (by in names or not pd.api.types.is_list_like(by)):
        by = [by]
    if isinstance(by, list | tuple) and (len(by) != len(table) or all(name in names for name in by)):
        features = [context.feature_named(name) for name in by]
    elif len(by) != len(table):
        raise ValueError(
            f"by has {len(by):,} values, but X has {len(table):,} rows. Pass one per row, or a column's name."
        )
    else:
        frame = pd.DataFrame(table.aligned(by, "by"))
        features = [Feature(None if name == 0 else name, (i,), frame) for i, name in enumerate(frame.columns)]
    if not features:
        raise ValueError("by names no column. Name one, or leave it out.")

    parts = [_grouping(feature, rows, weights) for feature in features]
    combinations, codes = np.unique(
        np.column_stack([part.codes for part in parts]), axis=0, return_inverse=True
    )
    if len(combinations) > MAX_GROUPS:
        raise TooLargeError(
            f"by makes {len(combinations):,} groups; the limit is {MAX_GROUPS:,}. Merge some of its values."
        )
    levels = [part.labels[combinations[:, i]] for i, part in enumerate(parts)]
    return Grouping(codes.ravel(), levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels))


def _grouping(feature: Feature, rows: Ints, weights: Floats) -> Grouping:
    """Each value is a group; but many numbers make five bands. Missing is the last group."""
    numbers = feature.numbers(rows)
    is_present = ~np.isnan(numbers)
    distinct, firsts = np.unique(numbers[is_present], return_index=True)
    values = feature.values(rows[is_present][firsts]).tolist()
    edges = distinct[1:]
    if feature.kind != "category" and len(distinct) > _MOST_NUMBERS:
        edges = weighted_quantiles(numbers[is_present, None], weights[is_present], _BAND_EDGES)[:, 0]
        edges = np.unique(np.maximum(edges, distinct[1]))
        texts = [value_text(values[place]) for place in np.searchsorted(distinct, edges)]
        if len(set(texts)) < len(texts):
            texts = [str(values[place]) for place in np.searchsorted(distinct, edges)]
        values = [f"< {texts[0]}", *(f"{low} to < {high}" for low, high in pairwise(texts)), f"≥ {texts[-1]}"]
    codes = np.where(is_present, np.searchsorted(edges, numbers, side="right"), len(values))
    if not is_present.all():
        values.append("(missing)")
    return Grouping(codes, pd.Index(values, name=feature.name, tupleize_cols=False))


def class_figures(is_positive: Array, is_flagged: Array, is_right: Array, weights: Floats) -> Figures:
    def figures(places: Ints) -> dict[str, Estimate]:
        def share(is_hit: Array, among: Ints) -> Estimate:
            return share_estimate(is_hit[among], weights[among])

        positives = places[is_positive[places]]
        return {
            "base_rate": share(is_positive, places),
            "selection_rate": share(is_flagged, places),
            "accuracy": share(is_right, places),
            "precision": share(is_positive, places[is_flagged[places]]),
            "recall": share(is_flagged, positives),
            "false_positive_rate": share(is_flagged, places[~is_positive[places]]),
            "false_negative_rate": share(is_missed, positives),
        }

    is_missed = ~is_flagged
    return figures


def error_figures(errors: Floats, weights: Floats) -> Figures:
    def figures(places: Ints) -> dict[str, Estimate]:
        mean = partial(mean_estimate, weights=weights[places])
        return {
            "mae": Estimate(*np.maximum(mean(np.abs(errors[places])), 0)),
            "rmse": Estimate(*np.sqrt(np.maximum(mean(errors[places] ** 2), 0))),
            "bias": mean(errors[places]),
        }

    return figures


def group_frame(grouping: Grouping, figures: Figures, weights: Floats, reference: Hashable) -> pd.DataFrame:
    """The figures come first, then their ratios, and then the ends of all intervals."""
    sizes = np.bincount(grouping.codes, weights).astype(float)
    labels = grouping.labels.tolist()
    if reference is not None and reference not in labels:
        raise UnknownNameError("group", reference, labels)
    base = int(sizes.argmax()) if reference is None else labels.index(reference)
    order = np.argsort(grouping.codes, kind="stable")
    by_group = [figures(places) for places in np.split(order, np.bincount(grouping.codes).cumsum()[:-1])]
    estimates = {name: [group[name] for group in by_group] for name in by_group[0]}
    for name, own in list(estimates.items()):
        if name not in _SIGNED:
            ratios = [ratio_estimate(estimate, own[base]) for estimate in own]
            ratios[base] = Estimate(*[ratios[base].value] * 3)
            estimates[f"{name}_ratio"] = ratios
    columns = {"rows": as_counts(sizes)} | {
        name: [each.value for each in own] for name, own in estimates.items()
    }
    for name, own in estimates.items():
        columns[f"{name}_low"] = [each.low for each in own]
        columns[f"{name}_high"] = [each.high for each in own]
    frame = pd.DataFrame(columns, index=grouping.labels)
    frame.attrs["reference"] = labels[base]
    return frame
