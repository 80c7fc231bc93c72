"""Several models on the same rows."""

import weakref
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.grid import Grid, given_grid
from xai_widgets.data.table import Table
from xai_widgets.errors import check_count
from xai_widgets.explainers.table import Explainer
from xai_widgets.figures import curves
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.methods.effects.dependence import remembered_pdp
from xai_widgets.methods.evaluation.metrics import can_be_judged
from xai_widgets.methods.result import counted
from xai_widgets.methods.shap.summaries import remembered_shap
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.widgets.core.linked import TableSettings, drawn_rows, offered_columns, opening_feature
from xai_widgets.widgets.core.names import ColumnName, column_names
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import internal, setting
from xai_widgets.widgets.core.spec import FilePlan, ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.evaluation.performance import OutcomesMessage, outcomes_message
from xai_widgets.widgets.messages.codec import Packed, pack, pack_exactly, text, unpack
from xai_widgets.widgets.messages.columns import (
    Column,
    GridAxis,
    column_values,
    display_order,
    grid_axis,
    row_label,
)
from xai_widgets.widgets.messages.fields import ColumnData, FocusedRow, PerRow
from xai_widgets.widgets.messages.quantity import Quantity, quantity
from xai_widgets.widgets.output.scene import Scene
from xai_widgets.widgets.rules.subgroup import SubgroupMessage, subgroup_message

_MOST_MODELS = 7
_POINTS = 30
_CATEGORIES = 16
_COLUMNS_IN_FILE = 16
_RANKED_COLUMNS = 10
_PDP_ROWS = 2_000
_SHAP_ROWS = 500
_CALLED_SHAP_ROWS = 40


@dataclass(frozen=True, kw_only=True, eq=False)
class ComparisonSettings(TableSettings):
    feature: Hashable = setting(None, ColumnName(), recomputes=True)
    contexts: tuple[tuple[Hashable, Context], ...] = internal(())
    """Every model's name and context. The first is the view's own."""
    wants_preview: bool = internal(False)
    """Whether to send a message before the importance is known, which is the slow part."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ComparedModel:
    """One model's response for each drawn row, and its partial dependence."""

    name: str
    scores: PerRow[Packed]
    dependence: Packed
    model: int


@dataclass(frozen=True, kw_only=True, eq=False)
class ImportanceShares:
    """Columns × models: each column's share of a model's mean absolute SHAP values."""

    names: list[str]
    shares: list[list[float]]
    rows: int


@dataclass(frozen=True, kw_only=True, eq=False)
class PushGaps:
    """Why one model says more than another for the focused row: two pushes per column, the largest gaps first."""

    label: ColumnData[str]
    higher: int
    lower: int
    predictions: list[float]
    """Like the pushes and the base values: that of the higher model, and then that of the lower."""
    base_values: list[float]
    columns: list[ColumnData[Column]]
    pushes: list[list[float]]
    method: str


@dataclass(frozen=True, kw_only=True, eq=False)
class ComparisonMessage:
    """Several models' scores, partial dependence and importance."""

    models: list[ComparedModel]
    axis: ColumnData[GridAxis]
    outcomes: OutcomesMessage | None
    quantity: Quantity
    dependence_rows: int
    importance: ImportanceShares | None = None
    subgroup: SubgroupMessage | None = None
    gaps: FocusedRow[PushGaps | None] = None


class _Model(NamedTuple):
    name: Hashable
    context: Context
    output: int


def comparison_stages(
    context: Context, settings: ComparisonSettings, progress: Progress
) -> Iterator[ComparisonMessage]:
    models = _models(settings)
    rows = drawn_rows(context)
    column = context.table.feature_position(settings.feature)
    grid = context.grid(column, _POINTS, "blend", _CATEGORIES)
    means = [_dependence(model, grid, rows[:_PDP_ROWS]) for model in models]
    order = display_order(grid, means[0])
    with_y = next((model for model in models if can_be_judged(model.context)), None)
    message = ComparisonMessage(
        models=[
            ComparedModel(
                name=text(model.name),
                scores=pack_exactly(model.context.predictions(model.output)[rows]),
                dependence=pack(mean[order]),
                model=model.context.stamp,
            )
            for model, mean in zip(models, means, strict=True)
        ],
        axis=grid_axis(grid.take(order), column, rows[:1]),
        outcomes=None if with_y is None else outcomes_message(with_y.context, with_y.output, rows),
        quantity=quantity(context, context.output_position(settings.output), "response"),
        dependence_rows=min(len(rows), _PDP_ROWS),
    )
    if settings.wants_preview:
        yield message
    selected = settings.linked.selected
    has_selection = selected is not None and selected.any()
    yield replace(
        message,
        importance=_importance(models),
        subgroup=subgroup_message(context, settings, np.asarray(selected), None) if has_selection else None,
        gaps=_push_gaps(models, settings.linked.focus),
    )


def _push_gaps(models: list[_Model], position: int) -> PushGaps:
    """Between the two models that lie furthest apart. Only on the response scale do all share their units."""
    rows = np.array([position])
    order = np.argsort(
        [-model.context.predictions(model.output)[position] for model in models], kind="stable"
    )
    pair = [models[order[0]], models[order[-1]]]
    results = [remembered_shap(model.context, rows, model.output, "response") for model in pair]
    pushes = pd.concat(
        [result.values.iloc[0] for result in results], axis=1, keys=["higher", "lower"]
    ).fillna(0)
    pushes = pushes.iloc[np.argsort(-(pushes.higher - pushes.lower).abs().to_numpy(), kind="stable")]
    table = models[0].context.table
    return PushGaps(
        label=row_label(table, position),
        higher=int(order[0]),
        lower=int(order[-1]),
        predictions=[float(result.prediction.iloc[0]) for result in results],
        base_values=[result.base_value for result in results],
        columns=[_cell(table, name, rows) for name in pushes.index],
        pushes=pushes.to_numpy().tolist(),
        method=" and ".join(dict.fromkeys(result.method_in_words for result in results)),
    )


def _cell(table: Table, name: Hashable, rows: Ints) -> ColumnData[Column]:
    """Only the name, of a column that the first model's table lacks."""
    if name in table.names:
        return column_values(table, table.feature_position(name), rows)
    return ColumnData([], Column(text(table.wording.column(name)), "number", pack([]), [], withheld=True))


def _models(settings: ComparisonSettings) -> list[_Model]:
    models = []
    for name, context in settings.contexts:
        label = settings.output if len(context.outputs.labels) > 1 else None
        models.append(_Model(name, context, context.output_position(label)))
    return models


def _predictions(settings: ComparisonSettings) -> pd.DataFrame:
    models = _models(settings)
    columns = {model.name: model.context.predictions(model.output) for model in models}
    return pd.DataFrame(columns, models[0].context.table.frame.index, copy=True)


def _dependence(model: _Model, grid: Grid, rows: Ints) -> Floats:
    """NaN for a model that does not have this column, or has it in another form."""
    table = model.context.table
    try:
        same_points = given_grid(table.features[table.feature_position(grid.feature.name)], grid.labels)
    except ValueError:
        return np.full(len(grid), np.nan)
    return np.asarray(remembered_pdp(model.context, same_points, rows, model.output).values)


def _importance(models: list[_Model]) -> ImportanceShares:
    """As shares, since models differ in their units."""
    by_model = []
    row_counts = []
    for _, context, output in models:
        rows = context.rows.sample(_SHAP_ROWS if context.structure.has_quick_shap else _CALLED_SHAP_ROWS)
        sizes = (
            remembered_shap(context, rows, output)
            .values.abs()
            .mul(context.rows.weights_of(rows), axis=0)
            .sum()
        )
        by_model.append(sizes / (sizes.sum() or 1))
        row_counts.append(len(rows))
    shares = pd.concat(by_model, axis=1).fillna(0)
    largest = shares.iloc[np.argsort(-shares.max(axis=1).to_numpy(), kind="stable")[:_RANKED_COLUMNS]]
    return ImportanceShares(
        names=[text(models[0].context.table.wording.column(name)) for name in largest.index],
        shares=largest.to_numpy().tolist(),
        rows=min(row_counts),
    )


def _defaults(context: Context, settings: ComparisonSettings) -> ComparisonSettings:
    if settings.feature is not None:
        return settings
    return replace(settings, feature=opening_feature(context, settings))


def _file_plan(context: Context, settings: ComparisonSettings) -> FilePlan[ComparisonSettings]:
    shown = context.table.feature_position(settings.feature)
    offered = offered_columns(context, settings, _COLUMNS_IN_FILE, [shown])
    return FilePlan(
        settings, adjustable="feature", alternatives=column_names(context, offered), offered=offered
    )


def _picture(ax: Axes, scene: Scene) -> Titles:
    message = scene.message
    along = scene.along(message.axis)
    means = {model.name: unpack(model.dependence) for model in message.models}
    curves.effect(ax, along, means, quantity=message.quantity.name, units=message.quantity.units)
    caption = f"{message.quantity.name} · partial dependence · {counted(message.dependence_rows, 'row')}"
    return Titles(f"Each model's mean prediction as {along.name} changes", caption)


COMPARISON = ViewSpec(
    module="comparison",
    settings=ComparisonSettings,
    picture=_picture,
    message=ComparisonMessage,
    stages=comparison_stages,
    defaults=_defaults,
    file_plan=_file_plan,
    follows=("focus", "selection"),
)


class Comparison(TableView[ComparisonSettings], spec=COMPARISON):
    """Several models on the same rows. Made by `compare`; all the explainers then share its selection.

    Parameters
    ----------
    explainers : dict of Explainer
        Two to seven explainers of the same rows and outputs, by the names that the view shows.
    feature : column name, optional
        The column whose partial dependence is shown. By default one of the first model's most influential.
    output : class label or output name, optional
        The class or output that is explained. By default the explainer's.
    title : str, optional
        A heading of your own.

    Attributes
    ----------
    predictions : pandas.DataFrame
        Rows × models, on the response scale.
    disagreement : pandas.Series
        Per row, the highest prediction less the lowest.
    selection : Selection
        The selection that the explainers share until the view is closed.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": range(20, 100, 10), "dose": [1, 2, 3, 2, 1, 3, 2, 1]})
    >>> ex = xw.explain(lambda rows: rows.age * rows.dose, X)
    >>> plus_one = xw.explain(lambda rows: rows.age * rows.dose + 1, X)
    >>> view = xw.compare({"product": ex, "plus one": plus_one}, feature="dose").wait()
    >>> float(view.disagreement.max())
    1.0
    """

    _first_argument = "explainers"
    _used_by_any: frozenset[int] = frozenset()

    def __init__(self, explainers: Mapping[Hashable, Explainer], **keywords: Any) -> None:
        is_mapping = isinstance(explainers, Mapping)
        if not is_mapping or not all(isinstance(each, Explainer) for each in explainers.values()):
            raise TypeError(
                'compare takes explainers by name: xw.compare({"forest": xw.explain(forest, X, y), ...}).'
            )
        check_count("The number of explainers", len(explainers), 2, _MOST_MODELS)
        self.explainers = dict(explainers)
        first, *others = explainers.values()
        for name, explainer in self.explainers.items():
            _check_alike(first.context, explainer.context, name)
        super().__init__(first, **keywords)
        self.selection = first.selection
        names = tuple(text(name) for name in self.explainers)
        view = weakref.proxy(self)
        self._link.disagreements[names] = lambda: view.disagreement.to_numpy()
        for other in others:
            for name in ("index", "focus_position"):
                self._listen(first.selection, partial(_copy_selection, first, other), name)
                self._listen(other.selection, partial(_copy_selection, other, first), name)

    @property
    def predictions(self) -> pd.DataFrame:
        """Rows × models, on the response scale."""
        contexts = tuple((name, explainer.current()) for name, explainer in self.explainers.items())
        return _predictions(replace(self.snapshot(), contexts=contexts))

    @property
    def disagreement(self) -> pd.Series:
        """Per row, the highest prediction less the lowest."""
        predictions = self.predictions
        return predictions.max(axis=1) - predictions.min(axis=1)

    def _chosen_columns(self) -> frozenset[int]:
        return super()._chosen_columns() | self._used_by_any

    def _resolve(self, settings: ComparisonSettings) -> tuple[Context, ComparisonSettings]:
        first, settings = super()._resolve(settings)
        contexts = tuple(
            (name, first if explainer is self.explainer else explainer.current())
            for name, explainer in self.explainers.items()
        )
        used = {name for _, context in contexts for name in context.used_names()}
        self._used_by_any = frozenset(column for column, name in enumerate(first.table.names) if name in used)
        self._choose_columns()
        return first, replace(
            settings,
            contexts=contexts,
            linked=self._link.linked(),
            wants_preview="importance" not in self._data,
        )


def _check_alike(first: Context, other: Context, name: Hashable) -> None:
    _ = other.model  # refuses an explainer that has none
    if not other.table.frame.index.equals(first.table.frame.index):
        raise ValueError(
            f"{name!r} explains other rows than the first explainer. Give all the same rows, in the same order."
        )
    rows = np.arange(len(first.table))
    if not np.array_equal(first.rows.weights_of(rows), other.rows.weights_of(rows)):
        raise ValueError(
            f"{name!r} weighs the rows otherwise than the first explainer. Give all the same sample_weight."
        )
    has_one_output_each = len(first.outputs.labels) == len(other.outputs.labels) == 1
    has_same_labels = has_one_output_each or set(first.outputs.labels) == set(other.outputs.labels)
    if first.outputs.response_units != other.outputs.response_units or not has_same_labels:
        raise ValueError(
            f"{name!r} gives {other.outputs.describe(-1, 'response')}, but the first model gives "
            f"{first.outputs.describe(-1, 'response')}. "
            "Compare models with the same outputs; CalibratedClassifierCV turns scores into probabilities."
        )


def _copy_selection(source: Explainer, target: Explainer, _: Any) -> None:
    selection = source.selection
    target.selection.replace(
        selection.mask, selection.source, selection.focus_position, candidates=selection.candidates
    )
