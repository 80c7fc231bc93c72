"""The calls that make an explainer."""

from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from typing import Any

import pandas as pd
from joblib import cpu_count
from scipy import sparse

from xai_widgets.context.context import Context, Options
from xai_widgets.context.sparse import open_matrix
from xai_widgets.data.sparse import SparseRows
from xai_widgets.data.table import Groups, Table
from xai_widgets.data.weights import read_weights
from xai_widgets.data.wording import Wording
from xai_widgets.errors import check_count, check_cutoff
from xai_widgets.explainers.given_texts import GivenTexts, holds_texts
from xai_widgets.explainers.histories import HistoryExplainer
from xai_widgets.explainers.images import ImageExplainer
from xai_widgets.explainers.table import Explainer
from xai_widgets.explainers.text import TextExplainer
from xai_widgets.explainers.words import Splitter
from xai_widgets.methods.shap.choice import MAX_BUDGET
from xai_widgets.methods.shap.given import read_explanation
from xai_widgets.models.adapters import adapter_for, head_of, unwrap
from xai_widgets.models.adapters.torch import is_from_transformers, is_transformers_pipeline
from xai_widgets.models.inputs import Inputs, SparseInputs
from xai_widgets.models.model import Model
from xai_widgets.models.offset import offset_column
from xai_widgets.models.target import check_order, check_target, read_target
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
    sample_weight: Any = None,
    background: Any = None,
    reference: Any = None,
    output: Hashable = None,
    cutoff: float | None = None,
    offset: Hashable = None,
    groups: Groups | None = None,
    keep: Any = None,
    names: Mapping[Hashable, Any] | None = None,
    budget: int | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
    cache: str | PathLike[str] | None = None,
) -> Explainer:
    """Explain a model on the rows of a table.

    The model is tried on a few hundred rows. Nothing slow happens until a result or a view is asked for.

    Parameters
    ----------
    model : estimator or callable
        A fitted estimator, Pipeline, search object, Booster or PyTorch network, or a function of a table.
    X : pandas or Polars DataFrame, 2-D array or SciPy sparse matrix
        The rows, as the model takes them. Of a large sparse matrix, views show the 100 columns that matter most.
    y : array-like, optional
        The observed outcomes. A Series is matched to `X` by index, and anything else by position.
    sample_weight : array-like, optional
        How much each row counts in every mean, curve and figure. A weight of 2 is like the row listed twice.
    background : a table of the same kind, optional
        The rows that stand in for an absent column. It is used whole, and unweighted unless it is `X` itself. By
        default 100 rows of `X`.
    reference : a table of the same kind, optional
        Rows to compare `X` with in `Explainer.findings` and `Explainer.shift`, usually the training rows.
    output : class label or output name, optional
        What to explain. By default the second of two classes, the class predicted most often, or the first output.
    cutoff : float, optional
        A threshold that you apply outside the model: responses of `output` from here up count as positive. By
        default the model's own.
    offset : column name, optional
        A column of `X` that is added to the raw score and not given to the model, as ``base_margin``, ``init_score``
        or the logarithm of an exposure was in training. It gets a push of its own.
    groups : dict of lists of columns, optional
        Columns that count as one, such as ``{"colour": ["colour_red", "colour_blue"]}``.
    keep : list of columns, optional
        Columns that the model does not use, but that readers of a file, a served page or a saved notebook may see.
        For a sparse matrix, columns that views show in any case.
    names : dict, optional
        What readers of the views see for columns, categories and classes, such as ``{"A14": "no account", 1:
        "defaults"}``. A key such as ``("sex", 1)`` names a value of one column. Results keep the real names.
    budget : int, optional
        As in `Explainer.shap`, for all SHAP values that methods and views compute. Lower it for a slow model.
    seed : int, default 0
        Fixes every sample.
    n_jobs : int or None, default -1
        Threads for the tree engine. As in scikit-learn, -1 is one per core, and None is one.
    cache : str or path, optional
        A folder that keeps slow results between runs, for this very model, data and settings.

    Returns
    -------
    Explainer
        As a cell's last line, it shows the dashboard.

    Raises
    ------
    ModelError
        If the model fails on `X`, or its answer for a row depends on chance, the index or the other rows.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = xw.datasets.heart_disease()
    >>> X = X[["age", "max_heart_rate"]]
    >>> ex = xw.explain(LogisticRegression().fit(X, y), X, y)
    >>> ex.shap().values.abs().mean().idxmax()
    'max_heart_rate'
    """
    check_count("seed", seed, 0)
    check_cutoff(cutoff)
    if budget is not None:
        check_count("budget", budget, 1, MAX_BUDGET)
    threads = _threads(n_jobs)
    if not isinstance(cache, str | PathLike | None):
        raise TypeError(f"cache is the name of a folder, such as cache='explained', not {cache!r}.")
    first = adapter_for(unwrap(model)[0])
    if first.reads_histories:
        raise TypeError("RETAIN takes histories, not a table. Use xw.explain_histories(model, histories).")
    head_of(model)  # says at once if the model and X were swapped
    if first.reads_texts():
        raise TypeError("This model reads texts, not a table. Use xw.explain_text(model, texts).")
    inputs = None
    if sparse.issparse(X):
        if offset is not None or first.is_network:
            raise TypeError("An offset or a PyTorch network needs a dense table. Pass X.toarray().")
        inputs = SparseInputs(model, SparseRows(X, background, first.column_names()))
        table, others, keep = open_matrix(model, inputs, groups, keep)
    else:
        table = Table(X, groups, first.column_names() if offset is None else None)
        others = None if background is None else table.conformed(background, "background")
    table.reword(Wording(names, [*table.names, *table.frame.columns]))
    target = None if y is None else read_target(y, table)
    weights = None if sample_weight is None else read_weights(sample_weight, table)
    position = None if offset is None else offset_column(table, offset)
    options = Options(
        output=output,
        cutoff=None if cutoff is None else float(cutoff),
        keep=list(table.names[table.feature_positions(keep)]),
        budget=budget,
        seed=seed,
        threads=threads,
        cache=cache,
        compared=None if reference is None else table.conformed(reference, "reference"),
    )

    def build() -> Context:
        read = _read_model(model, table, target, options.cutoff, position, inputs)
        table.wording.classes = read.outputs.labels if read.outputs.classes else ()
        return Context(
            table, read.outputs, options, model=read, target=target, background=others, weights=weights
        )

    explainer = Explainer(model, build, Dashboard)
    check_order(y, table, explainer.context.model)
    return explainer


def _threads(n_jobs: int | None) -> int:
    if n_jobs is None:
        return 1
    if not hasattr(n_jobs, "__index__") or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of threads, or -1 for one per core, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, int(cpu_count() + 1 + n_jobs))


def _read_model(
    estimator: Any,
    table: Table,
    target: pd.DataFrame | None,
    cutoff: float | None,
    offset: int | None,
    inputs: Inputs | None,
) -> Model:
    head = None
    if adapter_for(estimator).is_network:
        from xai_widgets.deep.adapters.tables import table_head

        given = table.frame if offset is None else table.frame.drop(columns=table.frame.columns[offset])
        head = table_head(estimator, given, target)
    model = Model(
        estimator, table, y=target, head=head, has_cutoff=cutoff is not None, offset=offset, inputs=inputs
    )
    outputs = model.outputs
    if target is not None:
        check_target(target, outputs)
    if cutoff is not None and any(len(each.classes) > 2 for each in outputs.targets):
        raise ValueError("A cutoff parts two classes, and this model has more. Leave cutoff= out.")
    if cutoff is not None and outputs.response_units == "probability" and not 0 <= cutoff <= 1:
        raise ValueError(f"The model gives probabilities, so cutoff must be from 0 to 1, not {cutoff:g}.")
    return model


def from_shap(
    explanation: Any, X: Any = None, *, output: Hashable = None, units: str = "prediction", keep: Any = None
) -> Explainer | TextExplainer:
    """Show SHAP values that were computed with the shap package.

    Parameters
    ----------
    explanation : shap.Explanation
        Of a table, whose rows must share one base value, or of texts.
    X : DataFrame or 2-D array, optional
        Gives the rows' labels and readable values, in place of the Explanation's data.
    output : class label or output name, optional
        By default the second of two outputs, or the first of more.
    units : str, default "prediction"
        Such as "log-odds". An Explanation does not record its units.
    keep : list of columns, optional
        Columns whose values are all 0, but that readers may see.

    Returns
    -------
    Explainer or TextExplainer
        It has no model, so it serves the SHAP views only.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
    >>> explanation = xw.explain(lambda rows: 100 * rows.rooms + rows.floor, X).shap().to_shap()
    >>> xw.from_shap(explanation, X, units="euros")
    <Explainer of SHAP values: 3 rows, 2 columns>
    """
    if X is None and holds_texts(explanation):
        return GivenTexts(explanation, output, units, TextPlot)
    context = read_explanation(explanation, X, output=output, units=units, keep=keep)
    return Explainer(None, lambda: context, Dashboard)


def explain_text(
    model: Any,
    texts: Any,
    *,
    tokenizer: Any = None,
    splitter: Splitter = None,
    class_names: Sequence[Hashable] | None = None,
    seed: int = 0,
) -> TextExplainer:
    """Explain a model of texts, word by word.

    Parameters
    ----------
    model : pipeline, model or callable
        A transformers pipeline for text classification, or its model; a fitted scikit-learn text Pipeline; or a
        function of a list of strings.
    texts : list of str
        The texts to explain. They are named by position.
    tokenizer : transformers tokenizer, optional
        For a transformers model that comes without its pipeline.
    splitter : str or callable, optional
        A regular expression for what lies between tokens, or a function that gives a text's tokens or their
        (start, end) spans. By default words, and single characters in scripts without spaces.
    class_names : list, optional
        A name for each of the model's outputs. By default a pretrained model's own.
    seed : int, default 0
        Fixes every sample.

    Returns
    -------
    TextExplainer
        As a cell's last line, it shows a `TextPlot`.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> reviews = xw.explain_text(lambda texts: [float("love" in text) for text in texts], ["I love it"])
    >>> reviews.lime(0).weights.idxmax()
    'love'
    """
    if is_from_transformers(model):
        from xai_widgets.deep.adapters.pretrained import open_pipeline
        from xai_widgets.explainers.transformer import TransformerExplainer

        link = "auto"
        if is_transformers_pipeline(model):
            tokenizer = model.tokenizer if tokenizer is None else tokenizer
            model, link = open_pipeline(model, "TextClassificationPipeline")
        if tokenizer is None:
            raise TypeError(
                "This model reads tokens. Pass its tokenizer too: xw.explain_text(model, texts, tokenizer=...)."
            )
        return TransformerExplainer(
            model,
            texts,
            tokenizer=tokenizer,
            link=link,
            splitter=splitter,
            class_names=class_names,
            seed=seed,
            view=TextPlot,
        )
    if tokenizer is not None:
        raise TypeError(
            "tokenizer is for a transformers model. To say where another model's words are, pass splitter=."
        )
    if adapter_for(unwrap(model)[0]).column_names() is not None:
        raise TypeError(
            "This model takes a table. To explain the words of one row's text, pass a function that puts texts into "
            "copies of that row: lambda texts: model.predict_proba(X.loc[[row] * len(texts)].assign(text=texts))."
        )
    return TextExplainer(model, texts, splitter=splitter, class_names=class_names, seed=seed, view=TextPlot)


def explain_images(
    model: Any,
    images: Any,
    background: Any = None,
    *,
    processor: Any = None,
    class_names: Sequence[Hashable] | None = None,
    link: str = "auto",
    seed: int = 0,
) -> ImageExplainer:
    """Explain a model of images region by region, and a PyTorch network pixel by pixel too.

    Parameters
    ----------
    model : torch.nn.Module, pipeline or callable
        A network, such as one from timm or transformers; a transformers pipeline for image classification; or a
        function of a batch of images.
    images : array, tensor or list of PIL images
        The model gets its batches in the same layout and dtype. They are named by position.
    background : array, tensor or list of PIL images, optional
        A hidden region shows their mean. Without them it shows the image's most typical colour.
    processor : transformers image processor or callable, optional
        Turns a PIL image into the network's input, as a torchvision transform does. A pipeline and a timm model bring
        their own. It is applied to PIL images and arrays of bytes, and floats are taken to be prepared.
    class_names : list, optional
        A name for each of the model's outputs. By default a pretrained model's own.
    link : {"auto", "softmax", "sigmoid", "identity"}, default "auto"
        What turns a network's outputs into probabilities. "auto" takes softmax for two or more outputs, unless the
        network ends in a softmax or a sigmoid.
    seed : int, default 0
        Fixes every sample.

    Returns
    -------
    ImageExplainer
        For a network it also has `shap`, `lrp` and `deletion`. As a cell's last line, it shows an `ImagePlot`.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> from sklearn.datasets import load_digits
    >>> digits = xw.explain_images(lambda batch: batch[:, :4].mean(axis=(1, 2)), load_digits().images)
    >>> digits.lime(0).heat.shape
    (8, 8)
    """
    if is_transformers_pipeline(model):
        from xai_widgets.deep.adapters.pretrained import open_pipeline

        processor = model.image_processor if processor is None else processor
        model, own_link = open_pipeline(model, "ImageClassificationPipeline")
        link = own_link if link == "auto" else link
    if adapter_for(model).is_network:
        from xai_widgets.explainers.networks import NetworkExplainer

        return NetworkExplainer(
            model,
            images,
            background,
            class_names=class_names,
            link=link,
            processor=processor,
            seed=seed,
            view=ImagePlot,
        )
    if link != "auto" or processor is not None:
        raise ValueError("link and processor are for PyTorch networks. Let a function do their work itself.")
    return ImageExplainer(model, images, background, class_names=class_names, seed=seed, view=ImagePlot)


def explain_histories(model: Any, histories: Any, *, output: Hashable = None) -> HistoryExplainer:
    """Explain a RETAIN model, visit by visit and code by code.

    Parameters
    ----------
    model : xai_widgets.deep.RETAIN
        A fitted one.
    histories : list of histories
        Each is a list of visits, and each visit a list of codes. They are named by position.
    output : class label, optional
        By default the second of two classes, or the class that is predicted.

    Returns
    -------
    HistoryExplainer
        As a cell's last line, it shows a `RetainPlot`.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> from xai_widgets.deep import RETAIN
    >>> histories, y = xw.datasets.synthetic_histories(40)
    >>> xw.explain_histories(RETAIN(max_epochs=1).fit(histories, y), histories)
    <HistoryExplainer: 40 histories>
    """
    return HistoryExplainer(model, histories, output, RetainPlot)


def compare(
    explainers: Mapping[Hashable, Explainer],
    *,
    feature: Hashable = None,
    output: Hashable = None,
    title: str = "",
) -> Comparison:
    """Overlay several models' curves, importance and partial dependence, and find the rows where they disagree.

    Parameters
    ----------
    explainers : dict of Explainer
        By the models' names. All must explain the same rows.
    feature : column name, optional
        The column whose partial dependence is shown. By default one of the first model's most influential.
    output : class label or output name, optional
        The class or output that is explained. By default the first explainer's.
    title : str, optional
        A heading of your own.

    Returns
    -------
    Comparison
        The view.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
    >>> simple = xw.explain(lambda rows: 100 * rows.rooms, X)
    >>> richer = xw.explain(lambda rows: 90 * rows.rooms + 10 * rows.floor, X)
    >>> list(xw.compare({"simple": simple, "richer": richer}).wait().explainers)
    ['simple', 'richer']
    """
    return Comparison(explainers, feature=feature, output=output, title=title)
