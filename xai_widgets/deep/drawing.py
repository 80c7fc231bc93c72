"""A network's values for one input, as a figure."""

from typing import Any

import numpy as np

from xai_widgets.errors import check_count
from xai_widgets.figures import bars, curves
from xai_widgets.figures.frame import Axes
from xai_widgets.runtime.arrays import Array


def draw_values(
    ax: Axes,
    values: Any,
    row: Any,
    *,
    colours: Array | None,
    quantity: str,
    most: int,
    output: int | None = None,
) -> None:
    """A heat map for a picture, and else bars. `row` and `output` pick along the first axes, where there are those."""

    def picked(part: Array) -> Array:
        if row is not None:
            check_count("row", row, 0, len(part) - 1)
            part = part[row]
        return part if output is None else part[output]

    if isinstance(values, np.ndarray) and picked(values).ndim in (2, 3):
        heat = picked(values)
        curves.picture(
            ax, heat if heat.ndim == 2 else heat.sum(axis=np.argmin(heat.shape)), colours, quantity=quantity
        )
        return
    parts = (
        values
        if isinstance(values, dict)
        else dict(enumerate(values))
        if isinstance(values, tuple)
        else {"x": values}
    )
    labels = []
    pushes = []
    for name, part in parts.items():
        own = picked(part)
        for place in bars.largest(own.ravel(), most):
            labels.append(f"{name}{[int(i) for i in np.unravel_index(place, own.shape)]}")
            pushes.append(own.flat[place])
    bars.pushes(ax, labels, pushes, quantity=quantity, units="", most=most)
