"""An order of rows in which neighbours have similar explanations."""

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.cluster.vq import vq

from xai_widgets.runtime.arrays import Floats, Ints

_CENTRES = 120
_FITTED_ROWS = 5_000
_COLUMNS = 30


def by_similarity(values: Floats) -> Ints:
    """Clusters the rows, chains the clusters, and runs each cluster's rows along the chain."""
    points = values[:, np.argsort(-values.std(axis=0), kind="stable")[:_COLUMNS]]
    points = points / (np.abs(points).max() or 1)
    centres = np.unique(points[:_CENTRES], axis=0)
    sample = points[:_FITTED_ROWS]
    if len(centres) < 3:
        return np.argsort(-values.sum(axis=1), kind="stable")
    for _ in range(5):
        nearest = vq(sample, centres)[0]
        centres = np.array([sample[nearest == cluster].mean(axis=0) for cluster in np.unique(nearest)])
    centres = centres[leaves_list(linkage(centres, "ward", optimal_ordering=True))]
    half = len(centres) // 2
    if centres[:half].sum() < centres[-half:].sum():  # high predictions come first
        centres = centres[::-1]
    nearest = vq(points, centres)[0]
    along = (points * np.gradient(centres, axis=0)[nearest]).sum(axis=1)
    return np.lexsort((along, nearest))
