"""Linked, interactive Jupyter widgets that explain machine-learning models."""

from xai_widgets import datasets
from xai_widgets.api import compare, explain, explain_histories, explain_images, explain_text, from_shap
from xai_widgets.explainers.histories import HistoryExplainer
from xai_widgets.explainers.images import ImageExplainer, ImageLime
from xai_widgets.explainers.selection import Selection
from xai_widgets.explainers.table import Explainer
from xai_widgets.explainers.text import TextExplainer
from xai_widgets.explainers.word_results import TextLime, TextRelevance, TextShap
from xai_widgets.export import to_html
from xai_widgets.methods.decisions.counterfactuals import Counterfactuals
from xai_widgets.methods.effects.ale import AccumulatedEffects
from xai_widgets.methods.effects.dependence import IceCurves, PartialDependence
from xai_widgets.methods.evaluation.metrics import ClassEvaluation, NumberEvaluation
from xai_widgets.methods.findings.shift import Shift
from xai_widgets.methods.importance.permutation import PermutationImportance
from xai_widgets.methods.lime.local_fit import Lime
from xai_widgets.methods.lime.table import TableLime
from xai_widgets.methods.result import Result
from xai_widgets.methods.rules.description import Description
from xai_widgets.methods.rules.surrogate import Surrogate
from xai_widgets.methods.shap.values import ShapInteractions, ShapValues
from xai_widgets.widgets.dashboard import Dashboard
from xai_widgets.widgets.effects.ice import ICEPlot
from xai_widgets.widgets.effects.pdp_grid import PDPGrid
from xai_widgets.widgets.effects.what_if import WhatIf
from xai_widgets.widgets.evaluation.comparison import Comparison
from xai_widgets.widgets.evaluation.learning_curve import LearningCurve
from xai_widgets.widgets.evaluation.performance import PerformancePlot
from xai_widgets.widgets.evaluation.row_table import RowTable
from xai_widgets.widgets.evaluation.silhouette import SilhouettePlot
from xai_widgets.widgets.findings.findings import Findings
from xai_widgets.widgets.findings.shift import ShiftPlot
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
    "AccumulatedEffects",
    "ClassEvaluation",
    "Comparison",
    "Counterfactuals",
    "Dashboard",
    "DependencePlot",
    "Description",
    "Explainer",
    "Findings",
    "ForcePlot",
    "HistoryExplainer",
    "ICEPlot",
    "IceCurves",
    "ImageExplainer",
    "ImageLime",
    "ImagePlot",
    "ImportancePlot",
    "InteractionPlot",
    "LearningCurve",
    "Lime",
    "LimeLab",
    "LimePlot",
    "NumberEvaluation",
    "PDPGrid",
    "PartialDependence",
    "PerformancePlot",
    "PermutationImportance",
    "Result",
    "RetainPlot",
    "RowTable",
    "Selection",
    "ShapInteractions",
    "ShapValues",
    "Shift",
    "ShiftPlot",
    "SilhouettePlot",
    "StackedForcePlot",
    "SubgroupPanel",
    "SummaryPlot",
    "Surrogate",
    "SurrogateTree",
    "TableLime",
    "TaxiLab",
    "TextExplainer",
    "TextLime",
    "TextPlot",
    "TextRelevance",
    "TextShap",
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
