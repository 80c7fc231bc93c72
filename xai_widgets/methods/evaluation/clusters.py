"""Silhouettes (Rousseeuw 1987): how much nearer each row is to its own cluster than to the next one.

Distances are Euclidean, on the data or on the SHAP values. They cost the square of the rows, so a sample is measured.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.metrics import silhouette_samples

from xai_widgets.context.context import Context
from xai_widgets.methods.result import counted
from xai_widgets.methods.shap.values import shap_values
from xai_widgets.models.adapters import check_fitted, unwrap
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import spans

_ROWS = 5_000
_CALLED_ROWS = 300
_CATEGORIES = 30
_MOST_CLUSTERS = 100
_BLOCK_CELLS = 2_000_000
_NOISE = -1  # scikit-learn's label for a row in no cluster


@dataclass(frozen=True)
class Silhouettes:
    values: pd.DataFrame
    """Per measured row: its ``cluster`` and its ``silhouette``."""
    clusters: pd.Series
    """By position, for every row whose cluster is known."""
    caption: str


@dataclass(frozen=True)
class _Space:
    """Where the measured rows lie."""

    points: Any
    """Rows × coordinates, dense or sparse."""
    description: str


def silhouettes(
    context: Context, output: int, labels: Any, k: int, on: str, standardize: bool | None
) -> Silhouettes:
    """`labels` is a cluster per row, a fitted clusterer, or None for k-means."""
    is_cheap = on == "data" or context.structure.has_quick_shap
    rows = np.sort(context.rows.draw(_ROWS if is_cheap else _CALLED_ROWS))
    steps: list[Any] = []
    clusterer = None
    if hasattr(labels, "fit"):
        *steps, clusterer = unwrap(labels)
    if standardize is None:
        standardize = labels is None

    if on == "shap":
        space = _shap_space(context, rows, output)
    elif steps:
        space = _pipeline_space(context, rows, steps)
    else:
        points = _coordinates(context, rows, rows, standardize)
        space = _Space(points, "standardised data" if standardize else "the data")

    if labels is None:
        k_means = _fit_k_means(space.points, k, context.options.seed)
        clusters = pd.Series(k_means.labels_, rows).groupby(level=0).first()
        if on == "data" and len(clusters) < len(context.table):
            clusters = _assign_all_rows(context, k_means, rows, standardize)
    else:
        clusters = _given_clusters(context, labels, clusterer)

    sampled = clusters.reindex(rows)
    has_cluster = sampled.notna()
    if clusterer is not None:
        has_cluster &= ~sampled.eq(_NOISE)
    measured = np.flatnonzero(has_cluster)
    values = _measure(space.points[measured], sampled.iloc[measured])
    values.index = context.table.labels(rows[measured])
    parts = [
        f"k-means, k = {k}" if labels is None else "Given clusters",
        f"Euclidean distance on {space.description}",
        *_describe_rows(len(context.table), len(set(rows)), len(set(rows[measured]))),
        *([] if context.rows.weights is None else ["rows repeated by their weights"]),
    ]
    return Silhouettes(values, clusters, " · ".join(parts))


def _shap_space(context: Context, rows: Ints, output: int) -> _Space:
    result = context.remember(("silhouette shap", output), lambda: shap_values(context, rows, output), rows)
    return _Space(result.values.to_numpy(), f"SHAP values ({result.quantity})")


def _pipeline_space(context: Context, rows: Ints, steps: list[Any]) -> _Space:
    points = context.table.take(rows)
    for step in steps:
        points = step.transform(points)
    if not sparse.issparse(points):
        points = np.asarray(points, float)
    return _Space(points, "the data as the Pipeline transforms it")


def _fit_k_means(points: Floats, k: int, seed: int) -> Any:
    if not 2 <= k < len(points):
        raise ValueError(f"k must be from 2 to {len(points) - 1:,}, one less than the rows.")
    from sklearn.cluster import KMeans  # slow to import, and seldom needed

    return KMeans(k, n_init=3, random_state=seed).fit(points)


def _assign_all_rows(context: Context, k_means: Any, sample: Ints, standardize: bool) -> pd.Series:
    """Every row's nearest centre, for a k-means that was fitted to the sample."""
    clusters = []
    for block in spans(len(context.table), _BLOCK_CELLS // k_means.n_features_in_):
        rows = np.arange(block.start, block.stop)
        clusters.append(k_means.predict(_coordinates(context, rows, sample, standardize)))
    return pd.Series(np.concatenate(clusters))


def _measure(points: Any, clusters: pd.Series) -> pd.DataFrame:
    n_clusters = clusters.nunique()
    if not 2 <= n_clusters <= min(_MOST_CLUSTERS, len(clusters) - 1):
        raise ValueError(
            f"Silhouettes need 2 to {_MOST_CLUSTERS} clusters, and more rows than clusters; these "
            f"rows fall into {n_clusters:,}."
        )
    with config_context(working_memory=64):
        values = silhouette_samples(points, pd.factorize(clusters)[0])
    return pd.DataFrame({"cluster": clusters.to_numpy(), "silhouette": values})


def _describe_rows(n_rows: int, n_sampled: int, n_measured: int) -> list[str]:
    parts = [
        counted(n_rows, "row") if n_sampled == n_rows else f"a sample of {n_sampled:,} of {n_rows:,} rows"
    ]
    if n_measured < n_sampled:
        parts.append(f"{counted(n_sampled - n_measured, 'row')} in no cluster left out")
    return parts


def _given_clusters(context: Context, labels: Any, clusterer: Any) -> pd.Series:
    table = context.table
    if clusterer is not None:
        check_fitted(clusterer)
        data = table.frame.to_numpy() if table.is_array else table.frame
        labels = labels.predict(data) if hasattr(labels, "predict") else clusterer.labels_
    if len(labels) != len(table):
        raise ValueError(
            f"There are {len(labels):,} cluster labels, but X has {len(table):,} rows. Give one per row."
        )
    return table.aligned(labels, "labels").reset_index(drop=True)


def _coordinates(context: Context, rows: Ints, sample: Ints, standardize: bool) -> Floats:
    """Numbers as they are, with gaps at the median, and categories one-hot. The sample sets the scales."""
    columns = []
    for feature in context.table.features:
        values = feature.numbers(rows)
        reference = feature.numbers(sample)
        reference = reference[np.isfinite(reference)]
        if feature.kind == "category":
            frequent = pd.Series(reference).value_counts().index[:_CATEGORIES]
            # At this height two categories are 1 apart.
            columns += [np.where(values == code, 1 / np.sqrt(2), 0) for code in frequent]
        elif len(reference):
            values = np.where(np.isfinite(values), values, np.median(reference))
            if standardize:
                values = (values - reference.mean()) / (reference.std() or 1)
            columns.append(values)
    return np.column_stack(columns)
