"""Linked, interactive Jupyter widgets that explain machine-learning models."""

from . import datasets
from .api import explain, from_shap
from .explainer import Explainer
from .widgets.dashboard import Dashboard
from .widgets.force import ForcePlot
from .widgets.ice import ICEPlot
from .widgets.pdp_grid import PDPGrid
from .widgets.stacked_force import StackedForcePlot

__all__ = [
    "Dashboard",
    "Explainer",
    "ForcePlot",
    "ICEPlot",
    "PDPGrid",
    "StackedForcePlot",
    "datasets",
    "explain",
    "from_shap",
]
