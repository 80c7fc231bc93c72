"""A grid as the browser needs it to draw an axis."""

import numpy as np

from xai_widgets.data.grid import Grid
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.widgets.messages.codec import Payload, pack, text


def display_order(grid: Grid, means: Floats) -> Ints:
    """Unordered categories go from low to high effect, so that lines between them mean something."""
    return np.lexsort((np.arange(len(grid)) if grid.feature.ordered else means, np.isnan(grid.numbers)))


def pack_axis(grid: Grid, column: int, rows: Ints) -> Payload:
    return {
        "column": column,
        "points": pack(grid.numbers),
        "labels": [text(label) for label in grid.labels] if grid.feature.kind == "category" else [],
        "nearest": pack(grid.nearest(rows), "int8"),
        "note": grid.note,
    }
