"""Linked, interactive Jupyter widgets that explain machine-learning models."""

from xai_widgets import datasets
from xai_widgets.api import compare, explain, explain_histories, explain_images, explain_text, from_shap
from xai_widgets.explainers.table import Explainer
from xai_widgets.export import to_html
from xai_widgets.widgets.dashboard import Dashboard
from xai_widgets.widgets.effects.ice import ICEPlot
from xai_widgets.widgets.effects.pdp_grid import PDPGrid
from xai_widgets.widgets.effects.what_if import WhatIf
from xai_widgets.widgets.evaluation.learning_curve import LearningCurve
from xai_widgets.widgets.evaluation.performance import PerformancePlot
from xai_widgets.widgets.evaluation.silhouette import SilhouettePlot
from xai_widgets.widgets.importance.permutation import ImportancePlot
from xai_widgets.widgets.labs.lime import LimeLab
from xai_widgets.widgets.labs.taxi import TaxiLab
from xai_widgets.widgets.lime.table import LimePlot
from xai_widgets.widgets.lime.text import TextPlot
from xai_widgets.widgets.networks.image import ImagePlot
from xai_widgets.widgets.networks.retain import RetainPlot
from xai_widgets.widgets.rules.subgroup import SubgroupPanel
from xai_widgets.widgets.rules.surrogate import SurrogateTree
from xai_widgets.widgets.shap.dependence import DependencePlot
from xai_widgets.widgets.shap.force import ForcePlot
from xai_widgets.widgets.shap.interaction import InteractionPlot
from xai_widgets.widgets.shap.stacked_force import StackedForcePlot
from xai_widgets.widgets.shap.summary import SummaryPlot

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
