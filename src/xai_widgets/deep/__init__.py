"""Explanations of PyTorch networks. No other part of the package imports torch."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "xai_widgets.deep needs PyTorch. Install the extra 'deep', or run: pip install torch"
    ) from error

from .gradients import expected_gradients
from .lrp import Relevance, lrp
from .lrp_rules import AlphaBeta, Bounded, Epsilon, Gamma, Zero, ZPlus
from .operations import NoRuleError
from .retain import RETAIN
from .shap import DeepShap, deep_shap

__all__ = [
    "RETAIN",
    "AlphaBeta",
    "Bounded",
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
