"""An adapter per model library. The rest of the package asks an adapter, and never what class a model is."""

from typing import Any

from sklearn.exceptions import NotFittedError

from xai_widgets.models.adapters.base import Adapter, Head, Threshold, comes_from
from xai_widgets.models.adapters.catboost import CatBoostAdapter
from xai_widgets.models.adapters.function import PREDICTING_METHODS, FunctionAdapter
from xai_widgets.models.adapters.lightgbm import LightGBMAdapter
from xai_widgets.models.adapters.retain import RetainAdapter
from xai_widgets.models.adapters.sklearn import SklearnAdapter
from xai_widgets.models.adapters.sklearn_wrappers import WRAPPER_ADAPTERS
from xai_widgets.models.adapters.statsmodels import StatsmodelsAdapter
from xai_widgets.models.adapters.torch import TorchAdapter
from xai_widgets.models.adapters.xgboost import XGBoostAdapter

__all__ = ["Adapter", "Head", "adapter_for", "check_fitted", "head_of", "threshold_of", "unwrap"]

# scikit-learn comes last, since other libraries' wrappers inherit from it.
_ADAPTERS: tuple[type[Adapter], ...] = (
    XGBoostAdapter,
    LightGBMAdapter,
    CatBoostAdapter,
    StatsmodelsAdapter,
    TorchAdapter,
    RetainAdapter,
    *WRAPPER_ADAPTERS,
    SklearnAdapter,
)


def adapter_for(estimator: Any) -> Adapter:
    for adapter in _ADAPTERS:
        if comes_from(estimator, adapter.package, adapter.class_name):
            return adapter(estimator)
    if not callable(estimator) or hasattr(estimator, "predict") or hasattr(estimator, "predict_proba"):
        return Adapter(estimator)
    owner = getattr(estimator, "__self__", None)
    if owner is None or getattr(estimator, "__name__", "") not in PREDICTING_METHODS:
        return FunctionAdapter(estimator)
    return FunctionAdapter(estimator, [adapter_for(part) for part in unwrap(owner)], threshold_of(owner))


def unwrap(model: Any) -> list[Any]:
    """The transformers and then the final estimator, out of Pipelines, searches and frozen wrappers."""
    contents = adapter_for(model).contents()
    if contents is None:
        return [model]
    return [part for inner in contents for part in unwrap(inner)]


def threshold_of(model: Any) -> Threshold | None:
    """The outermost one, which overrides those of the models inside."""
    adapter = adapter_for(model)
    contents = adapter.contents()
    return adapter.threshold() or (threshold_of(contents[-1]) if contents else None)


def check_fitted(final: Any) -> None:
    if isinstance(final, type):
        raise TypeError(f"The model is the class {final.__name__} itself. Pass a fitted instance of it.")
    if not adapter_for(final).is_fitted():
        name = type(final).__name__
        raise NotFittedError(f"This {name} is not fitted. Call model.fit(X, y) before explaining it.")


def head_of(model: Any) -> Head:
    """How to call the model. Refuses what is no model, or is not fitted."""
    *steps, final = unwrap(model)
    check_fitted(final)
    return adapter_for(final).head(model, steps)
