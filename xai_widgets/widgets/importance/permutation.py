"""Permutation importance, alone or beside the other measures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.figures import bars
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.methods.evaluation.scoring import usual_scorers
from xai_widgets.methods.importance.comparison import compare_importance
from xai_widgets.methods.importance.permutation import permutation_importance
from xai_widgets.widgets.core.linked import TableSettings
from xai_widgets.widgets.core.names import ListedColumns
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import ConvertedTrait, internal, setting
from xai_widgets.widgets.core.spec import FilePlan, ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.messages.codec import text
from xai_widgets.widgets.messages.quantity import reworded
from xai_widgets.widgets.messages.twins import Twins, twins_among
from xai_widgets.widgets.output.scene import Scene

_ROWS = 20_000
_FEWEST_ROWS = 40
_CALLS_FOR_A_FILE = 2_500_000
_CELLS = 2_000_000

Kind = Literal["permutation", "comparison"]


class _Scorer(ConvertedTrait):
    """A scikit-learn scorer, or its name."""

    wire_type = str

    def to_wire(self, value: Any, source: Any, settings: Any) -> str:
        return value if isinstance(value, str) else "custom"


@dataclass(frozen=True, kw_only=True, eq=False)
class ImportanceSettings(TableSettings):
    kind: Kind = setting("permutation", recomputes=True)
    scoring: Any = setting(None, _Scorer(), recomputes=True)
    repeats: int = setting(5, traitlets.Int(min=1, max=1_000), recomputes=True)
    groups: Any = setting(None, ListedColumns(), recomputes=True, synced=False)
    max_rows: int = internal(_ROWS)


@dataclass(frozen=True, kw_only=True, eq=False)
class Measure:
    """One measure of importance, with a value for each name."""

    name: str
    units: str
    values: list[float]


@dataclass(frozen=True, kw_only=True, eq=False)
class ImportanceMessage:
    """Importance by column or group. A group's entry in `columns` is -1."""

    kind: Kind
    names: list[str]
    columns: list[int]
    measures: list[Measure]
    scorers: list[str]
    caption: str
    twins: list[Twins]
    spread: list[float] | None = None
    baseline: float | None = None
    scoring: str | None = None


def importance_stages(
    context: Context, settings: ImportanceSettings, progress: Progress
) -> Iterator[ImportanceMessage]:
    if settings.kind == "comparison":
        yield _compared(context, settings)
        return
    features = len(context.table.features)
    count = min(len(context.table), settings.max_rows, _CELLS // features)
    cost = 0 if context.structure.reads_trees else count * features * settings.repeats
    for share in progress.in_rounds(context, cost):
        # While it is rough, more rows tell more than more shuffles do.
        repeats = settings.repeats if share == 1 else min(settings.repeats, 2)
        rough_count = max(_FEWEST_ROWS, int(share * count * settings.repeats / repeats))
        yield _permuted(context, replace(settings, repeats=repeats), min(count, rough_count))


def _permuted(context: Context, settings: ImportanceSettings, count: int) -> ImportanceMessage:
    table = context.table
    rows = context.rows.sample(count)
    result = permutation_importance(context, rows, settings.scoring, settings.repeats, settings.groups)
    values = result.values
    caption = result.caption
    if len(rows) < len(table):
        caption += f", sampled from {len(table):,}"
    return ImportanceMessage(
        kind="permutation",
        names=[text(table.wording.column(name)) for name in values.index],
        columns=table.names.get_indexer(values.index).tolist(),
        measures=[Measure(name="permutation", units=result.quantity, values=values["mean"].tolist())],
        scorers=_scorers(context),
        caption=caption,
        twins=twins_among(context, settings.linked.used),
        spread=values["std"].tolist(),
        baseline=result.baseline,
        scoring=result.units,
    )


def _compared(context: Context, settings: ImportanceSettings) -> ImportanceMessage:
    output = context.output_position(settings.output)
    frame = compare_importance(context, output, scoring=settings.scoring)
    return ImportanceMessage(
        kind="comparison",
        names=[text(feature.label) for feature in context.table.features],
        columns=list(range(len(frame))),
        measures=[
            Measure(name=name, units=units, values=frame[name].tolist())
            for name, units in frame.attrs["units"].items()
        ],
        scorers=_scorers(context),
        caption=reworded(context, output, frame.attrs["caption"]),
        twins=twins_among(context, settings.linked.used),
    )


def _scorers(context: Context) -> list[str]:
    return [] if context.target is None else usual_scorers(context.outputs)


def _prepare(context: Context, settings: ImportanceSettings) -> ImportanceSettings:
    if settings.kind != "comparison":
        context.outcomes("Permutation importance")  # refuses an explainer without y
    return settings


def _file_plan(context: Context, settings: ImportanceSettings) -> FilePlan[ImportanceSettings]:
    if context.structure.reads_trees:
        return FilePlan(settings)
    affordable = _CALLS_FOR_A_FILE // (len(context.table.features) * settings.repeats)
    return FilePlan(replace(settings, max_rows=max(_FEWEST_ROWS, affordable)))


def _picture(ax: Axes, scene: Scene) -> Titles:
    message = scene.message
    measure = message.measures[0]
    shown = np.argsort(-np.nan_to_num(measure.values), kind="stable")[: bars.MOST_LINES]
    errors = None if message.spread is None else np.nan_to_num(message.spread)[shown]
    names = [message.names[i] for i in shown]
    bars.bars(ax, names, np.array(measure.values)[shown], errors=errors, quantity=measure.units)
    return Titles("Which columns the model relies on", message.caption)


IMPORTANCE = ViewSpec(
    module="importance",
    settings=ImportanceSettings,
    picture=_picture,
    message=ImportanceMessage,
    stages=importance_stages,
    file_plan=_file_plan,
    prepare=_prepare,
    draws_rows=False,
)


class ImportancePlot(TableView[ImportanceSettings], spec=IMPORTANCE):
    """How much worse the model does when a column is shuffled, and whether other measures agree.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`. Permutation importance needs it to have y.
    kind : {"permutation", "comparison"}, default="permutation"
        Permutation importance on up to 20,000 rows, or all the measures of ``explainer.compare_importance``.
    scoring : str or callable, optional
        A scikit-learn scorer, or its name. By default the usual one for the model's task.
    repeats : int, default=5
        Shuffles per column, from 1 to 1,000.
    groups : dict, optional
        Lists of columns that are shuffled together, by the group's name.
    output : class label or output name, optional
        The class or output that is explained. By default the explainer's.
    title : str, optional
        A heading of your own.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": range(20, 100, 10), "dose": [1, 2, 3, 2, 1, 3, 2, 1]})
    >>> ex = xw.explain(lambda rows: rows.age * rows.dose, X, y=X.age * X.dose)
    >>> xw.ImportancePlot(ex, scoring="neg_mean_absolute_error", repeats=2).wait()
    <ImportancePlot of Explainer of <lambda>: 8 rows, 2 columns>
    """
