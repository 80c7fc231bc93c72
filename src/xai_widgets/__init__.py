"""Linked, interactive Jupyter widgets that explain machine-learning models."""

from . import datasets
from .api import compare, explain, explain_histories, explain_images, explain_text, from_shap
from .explainer import Explainer
from .export import to_html
from .widgets.dashboard import Dashboard
from .widgets.dependence import DependencePlot
from .widgets.force import ForcePlot
from .widgets.ice import ICEPlot
from .widgets.image import ImagePlot
from .widgets.importance import ImportancePlot
from .widgets.interaction import InteractionPlot
from .widgets.items import TextPlot
from .widgets.learning_curve import LearningCurve
from .widgets.lime import LimePlot
from .widgets.lime_lab import LimeLab
from .widgets.pdp_grid import PDPGrid
from .widgets.performance import PerformancePlot
from .widgets.retain import RetainPlot
from .widgets.silhouette import SilhouettePlot
from .widgets.stacked_force import StackedForcePlot
from .widgets.subgroup import SubgroupPanel
from .widgets.summary import SummaryPlot
from .widgets.surrogate import SurrogateTree
from .widgets.taxi_lab import TaxiLab
from .widgets.what_if import WhatIf

__all__ = [
    "Dashboard",
    "DependencePlot",
    "Explainer",
    "ForcePlot",
    "ICEPlot",
    "ImagePlot",
    "ImportancePlot",
    "InteractionPlot",
    "LearningCurve",
    "LimeLab",
    "LimePlot",
    "PDPGrid",
    "PerformancePlot",
    "RetainPlot",
    "SilhouettePlot",
    "StackedForcePlot",
    "SubgroupPanel",
    "SummaryPlot",
    "SurrogateTree",
    "TaxiLab",
    "TextPlot",
    "WhatIf",
    "compare",
    "datasets",
    "explain",
    "explain_histories",
    "explain_images",
    "explain_text",
    "from_shap",
    "to_html",
]
