"""Many rows' force plots, turned upright and set side by side."""

from typing import Any

from xai_widgets.explainers.table import Explainer
from xai_widgets.widgets.core.view import Column, choice
from xai_widgets.widgets.shap.feed import ShapView


class StackedForcePlot(ShapView):
    """Every row's pushes at once. Hover to read a row, click to focus it, drag to select."""

    _module = "stacked-force"

    order = choice("similarity", "prediction", "column", help="What sets the rows' order.")
    feature = Column("The column for order='column'.")
    scale = choice("response", "raw", help="The axis: probability or the target's units, or log-odds.")

    def __init__(self, explainer: Explainer, **traits: Any) -> None:
        if traits.get("feature") is not None:
            traits.setdefault("order", "column")
        super().__init__(explainer, **traits)
