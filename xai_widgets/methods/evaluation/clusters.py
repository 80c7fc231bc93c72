"""Silhouettes: how well each row sits in its cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_samples

from xai_widgets.context.context import Context
from xai_widgets.methods.result import counted
from xai_widgets.methods.shap.values import shap_values
from xai_widgets.models.heads import check_fitted, unwrap
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import spans

_ROWS = 5_000
_CALLED_ROWS = 300
_CATEGORIES = 30
_MOST_CLUSTERS = 100
_BLOCK_CELLS = 2_000_000


@dataclass(frozen=True)
class Silhouettes:
    values: pd.DataFrame
    """Per measured row: its ``cluster`` and its ``silhouette``."""
    clusters: pd.Series
    """By position, for every row whose cluster is known."""
    caption: str


def silhouettes(
    context: Context, output: int, labels: Any, k: int, on: str, standardize: bool | None
) -> Silhouettes:
    """`labels` is a cluster per row, a fitted clusterer, or None for k-means."""
    table = context.table
    is_cheap = on == "data" or context.is_trees or context.is_linear or not context.has_model
    rows = context.sample(_ROWS if is_cheap else _CALLED_ROWS)
    parts_of_model: list[Any] = unwrap(labels) if hasattr(labels, "fit") else [None]
    *steps, clusterer = parts_of_model
    standardize = labels is None if standardize is None else standardize
    if on == "shap":
        result = context.remember(("silhouette shap", output), lambda: shap_values(context, rows, output))
        points = result.values.to_numpy()
        space = f"SHAP values ({result.quantity})"
    elif steps:
        points = table.take(rows)
        space = "the data as the Pipeline transforms it"
        for step in steps:
            points = step.transform(points)
        points = points if sparse.issparse(points) else np.asarray(points, float)
    else:
        points = _coordinates(context, rows, rows, standardize)
        space = "standardised data" if standardize else "the data"

    if labels is None:
        if not 2 <= k < len(rows):
            raise ValueError(f"k must be from 2 to {len(rows) - 1:,}, one less than the rows.")
        means = KMeans(k, n_init=3, random_state=context.seed).fit(points)
        clusters = pd.Series(means.labels_, rows)
        if on == "data" and len(rows) < len(table):
            blocks = (
                np.arange(block.start, block.stop)
                for block in spans(len(table), _BLOCK_CELLS // points.shape[1])
            )
            clusters = pd.Series(
                np.concatenate(
                    [means.predict(_coordinates(context, block, rows, standardize)) for block in blocks]
                )
            )
    else:
        clusters = _given_clusters(context, labels, clusterer)

    own = clusters.reindex(rows)
    is_noise = own.isna() | (own.eq(-1) if clusterer is not None else False)
    kept = np.flatnonzero(~is_noise)
    found = own[~is_noise].nunique()
    if not 2 <= found <= min(_MOST_CLUSTERS, len(kept) - 1):
        raise ValueError(
            f"Silhouettes need 2 to {_MOST_CLUSTERS} clusters, and more rows than clusters; these "
            f"rows fall into {found:,}."
        )
    with config_context(working_memory=64):
        values = silhouette_samples(points[kept], pd.factorize(own.iloc[kept])[0])
    size = (
        counted(len(rows), "row")
        if len(rows) == len(table)
        else f"a sample of {len(rows):,} of {len(table):,} rows"
    )
    parts = [
        f"k-means, k = {k}" if labels is None else "Given clusters",
        f"Euclidean distance on {space}",
        size,
    ]
    parts += [f"{counted(int(is_noise.sum()), 'row')} in no cluster left out"] * bool(is_noise.any())
    frame = pd.DataFrame(
        {"cluster": own.iloc[kept].to_numpy(), "silhouette": values}, table.labels(rows[kept])
    )
    return Silhouettes(frame, clusters, " · ".join(parts))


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
        usual = feature.numbers(sample)
        usual = usual[np.isfinite(usual)]
        if feature.kind == "category":
            frequent = pd.Series(usual).value_counts().index[:_CATEGORIES]
            columns += [(values == code) / np.sqrt(2) for code in frequent]  # two categories are then 1 apart
        elif len(usual):
            values = np.where(np.isfinite(values), values, np.median(usual))
            columns.append((values - usual.mean()) / (usual.std() or 1) if standardize else values)
    return np.column_stack(columns)
