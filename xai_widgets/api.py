"""The calls that make an explainer."""

from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from typing import Any

from xai_widgets.context.context import Context
from xai_widgets.data.table import Groups, Table
from xai_widgets.errors import check_count
from xai_widgets.explainers.histories import HistoryExplainer
from xai_widgets.explainers.images import ImageExplainer
from xai_widgets.explainers.table import Explainer
from xai_widgets.explainers.text import Splitter, TextExplainer
from xai_widgets.methods.shap.given import GivenValues
from xai_widgets.models.heads import check_fitted, comes_from, head_of, is_network, training_columns, unwrap
from xai_widgets.models.model import Model
from xai_widgets.models.target import check_order, read_target
from xai_widgets.widgets.dashboard import Dashboard
from xai_widgets.widgets.evaluation.comparison import Comparison
from xai_widgets.widgets.lime.text import TextPlot
from xai_widgets.widgets.networks.image import ImagePlot
from xai_widgets.widgets.networks.retain import RetainPlot


def explain(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    background: Any = None,
    output: Hashable = None,
    groups: Groups | None = None,
    keep: Any = None,
    seed: int = 0,
    n_jobs: int = -1,
    cache: str | PathLike[str] | None = None,
) -> Explainer:
    """Explains a model on the rows of ``X``. Nothing slow happens until a result or a view is asked for.

    Parameters
    ----------
    model
        A fitted estimator, Pipeline, search object, Booster or PyTorch network, or a function of a table.
    X
        The rows, as the model takes them: a pandas or Polars frame, or a 2-D array.
    y
        The observed outcomes, if known. A Series is matched to ``X`` by index.
    background
        The rows that stand in for an absent feature. It is used whole.
    output
        The class or output to explain: by default the second of two classes, or the one predicted most often.
    groups
        Columns that count as one feature, such as ``{"colour": ["colour_red", "colour_blue"]}``.
    seed
        Fixes every sample.
    n_jobs
        Threads for the tree engine; -1 is one per core.
    cache
        A folder that keeps slow results between runs, for this very model, data and settings.
    """
    check_count("seed", seed, 0)
    check_count("The size of n_jobs", abs(n_jobs), 1)
    if not isinstance(cache, str | PathLike | None):
        raise TypeError(f"cache is the name of a folder, such as cache='explained', not {cache!r}.")
    if comes_from(model, "xai_widgets", "RETAIN"):
        raise TypeError("RETAIN takes histories, not a table. Use xw.explain_histories(model, histories).")
    steps = unwrap(model)
    check_fitted(steps[-1])
    head_of(model, steps[-1])  # says at once if the model and X were swapped
    if comes_from(steps[0], "sklearn", "_VectorizerMixin"):
        raise TypeError("This model reads texts, not a table. Use xw.explain_text(model, texts).")
    table = Table(X, groups, training_columns(steps[0]))
    target = None if y is None else read_target(y, table)
    others = None if background is None else table.conformed(background, "background")

    def build() -> Context:
        head = None
        if is_network(model):
            from xai_widgets.deep.adapters.tables import table_head

            head = table_head(model, table.frame, target)
        wrapped = Model(model, table, () if target is None else list(target.columns), head)
        context = Context(
            table,
            wrapped.outputs,
            model=wrapped,
            target=target,
            background=others,
            output=output,
            seed=seed,
            n_jobs=n_jobs,
            cache=cache,
        )
        context.keep = list(table.names[table.feature_positions(keep)])
        return context

    explainer = Explainer(model, build, Dashboard)
    context = explainer.context
    check_order(y, table, context.outputs, lambda rows: context.model.predict(rows, "response"))
    return explainer


def from_shap(
    explanation: Any, X: Any = None, *, output: Hashable = None, units: str = "prediction"
) -> Explainer:
    """Shows a ``shap.Explanation`` in the SHAP views.

    ``X`` gives the rows' labels and readable values, in place of the Explanation's data. An Explanation does
    not record its units; name them with ``units``, such as ``"log-odds"``.
    """
    context = GivenValues(explanation, X, output, units)
    return Explainer(None, lambda: context, Dashboard)


def explain_text(
    model: Any,
    texts: Any,
    *,
    splitter: Splitter = None,
    class_names: Sequence[Hashable] | None = None,
    seed: int = 0,
) -> TextExplainer:
    """Explains a scikit-learn text Pipeline, or any function of a list of strings, word by word.

    ``splitter`` is a regular expression for what lies between tokens, or a function that gives a text's tokens
    or their (start, end) spans.
    """
    if training_columns(unwrap(model)[0]) is not None:
        raise TypeError(
            "This model takes a table. To explain the words of one row's text, pass a function that puts texts into "
            "copies of that row: lambda texts: model.predict_proba(X.loc[[row] * len(texts)].assign(text=texts))."
        )
    return TextExplainer(model, texts, splitter, class_names, seed, TextPlot)


def explain_images(
    model: Any,
    images: Any,
    background: Any = None,
    *,
    class_names: Sequence[Hashable] | None = None,
    link: str = "auto",
    seed: int = 0,
) -> ImageExplainer:
    """Explains any function of a batch of images region by region, and a PyTorch network pixel by pixel too.

    The model gets images in the layout and dtype of ``images``: a stacked array, or a list of PIL images.
    A hidden region shows the mean of ``background``, or else the image's most typical colour.
    ``link`` turns a network's outputs into probabilities: ``"softmax"``, ``"sigmoid"`` or ``"identity"``. By default
    it is softmax for two or more outputs, unless the network ends in a softmax or a sigmoid.
    """
    if is_network(model):
        from xai_widgets.explainers.networks import NetworkExplainer

        return NetworkExplainer(model, images, background, class_names, link, seed, ImagePlot)
    if link != "auto":
        raise ValueError("link is for PyTorch networks. Let a function return the probabilities itself.")
    return ImageExplainer(model, images, background, class_names, seed, ImagePlot)


def explain_histories(model: Any, histories: Any, *, output: Hashable = None) -> HistoryExplainer:
    """Explains a fitted `xai_widgets.deep.RETAIN`, visit by visit and code by code."""
    return HistoryExplainer(model, histories, output, RetainPlot)


def compare(explainers: Mapping[Hashable, Explainer], **settings: Any) -> Comparison:
    """Overlays several models' curves, importance and partial dependence, and finds the rows where they disagree."""
    return Comparison(explainers, **settings)
