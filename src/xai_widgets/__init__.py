"""Linked, interactive Jupyter widgets that explain machine-learning models."""

from . import datasets
from .api import explain, explain_images, explain_text, from_shap
from .widgets.items import ImagePlot, TextPlot
from .widgets.lime import LimePlot
from .explainer import Explainer
from .widgets.dashboard import Dashboard
from .widgets.dependence import DependencePlot
from .widgets.force import ForcePlot
from .widgets.ice import ICEPlot
from .widgets.importance import ImportancePlot
from .widgets.interaction import InteractionPlot
from .widgets.pdp_grid import PDPGrid
from .widgets.stacked_force import StackedForcePlot
from .widgets.subgroup import SubgroupPanel
from .widgets.summary import SummaryPlot
from .widgets.surrogate import SurrogateTree
from .widgets.what_if import WhatIf

__all__ = ["explain_images", "explain_text", "ImagePlot", "TextPlot", "LimePlot",
    "Dashboard",
    "DependencePlot",
    "Explainer",
    "ForcePlot",
    "ICEPlot",
    "ImportancePlot",
    "InteractionPlot",
    "PDPGrid",
    "StackedForcePlot",
    "SubgroupPanel",
    "SummaryPlot",
    "SurrogateTree",
    "WhatIf",
    "datasets",
    "explain",
    "from_shap",
]
