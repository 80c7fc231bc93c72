"""Explanations of PyTorch networks: Deep SHAP, expected gradients, LRP and RETAIN.

No other part of the package imports torch.
"""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "xai_widgets.deep needs PyTorch. Install the extra 'deep', or run: pip install torch"
    ) from error

from xai_widgets.deep.graph.operations import NoRuleError
from xai_widgets.deep.relevance.lrp import Relevance, lrp
from xai_widgets.deep.relevance.rules import AlphaBeta, Bounded, Epsilon, Gamma, Zero, ZPlus
from xai_widgets.deep.retain.contributions import Contributions
from xai_widgets.deep.retain.estimator import RETAIN
from xai_widgets.deep.shap.comparison import DeepShap
from xai_widgets.deep.shap.deep_shap import deep_shap
from xai_widgets.deep.shap.gradients import expected_gradients

__all__ = [
    "RETAIN",
    "AlphaBeta",
    "Bounded",
    "Contributions",
    "DeepShap",
    "Epsilon",
    "Gamma",
    "NoRuleError",
    "Relevance",
    "ZPlus",
    "Zero",
    "deep_shap",
    "expected_gradients",
    "lrp",
]
