"""An order of rows in which neighbours have similar explanations.

Ordering all rows by hierarchical clustering would cost the square of their number. So k-means reduces them to a few
centres, and only those are put in optimal leaf order (Bar-Joseph, Gifford and Jaakkola 2001).
"""

import numpy as np
import scipy  # which imports its slow `cluster` only when that is used

from xai_widgets.runtime.arrays import Floats, Ints

_CENTRES = 120
_FITTED_ROWS = 5_000
_COLUMNS = 30
_K_MEANS_STEPS = 5


def by_similarity(values: Floats) -> Ints:
    """Clusters the rows, chains the clusters, and runs each cluster's rows along the chain."""
    most_varied = np.argsort(-values.std(axis=0), kind="stable")[:_COLUMNS]
    points = values[:, most_varied]
    points = points / (np.abs(points).max() or 1)
    centres = np.unique(points[:_CENTRES], axis=0)
    if len(centres) < 3:
        return np.argsort(-values.sum(axis=1), kind="stable")
    chain = _chain(_k_means(points[:_FITTED_ROWS], centres))
    cluster, _ = scipy.cluster.vq.vq(points, chain)
    direction = np.gradient(chain, axis=0)
    progress = (points * direction[cluster]).sum(axis=1)
    return np.lexsort((progress, cluster))


def _k_means(points: Floats, centres: Floats) -> Floats:
    """A few of Lloyd's steps. A centre that is left without points is dropped."""
    for _ in range(_K_MEANS_STEPS):
        nearest = scipy.cluster.vq.vq(points, centres)[0]
        centres = np.array([points[nearest == cluster].mean(axis=0) for cluster in np.unique(nearest)])
    return centres


def _chain(centres: Floats) -> Floats:
    """The centres with similar ones side by side, starting at the end with the higher predictions."""
    hierarchy = scipy.cluster.hierarchy
    chain: Floats = centres[hierarchy.leaves_list(hierarchy.linkage(centres, "ward", optimal_ordering=True))]
    half = len(chain) // 2
    if chain[:half].sum() < chain[-half:].sum():
        return chain[::-1]
    return chain
