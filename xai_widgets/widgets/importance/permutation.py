"""Permutation importance, alone or beside the other measures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import traitlets

from xai_widgets.context.context import Context
from xai_widgets.methods.evaluation.scoring import usual_scorers
from xai_widgets.methods.importance.comparison import compare_importance
from xai_widgets.methods.importance.permutation import permutation_importance
from xai_widgets.widgets.core.linked import TableSettings
from xai_widgets.widgets.core.names import ListedColumns
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import ConvertedTrait, setting
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.messages.codec import text

_ROWS = 20_000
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
    spread: list[float] | None = None
    baseline: float | None = None
    scoring: str | None = None


def importance_stages(
    context: Context, settings: ImportanceSettings, progress: Progress
) -> Iterator[ImportanceMessage]:
    yield _permuted(context, settings) if settings.kind == "permutation" else _compared(context, settings)


def _permuted(context: Context, settings: ImportanceSettings) -> ImportanceMessage:
    table = context.table
    rows = context.sample(min(_ROWS, _CELLS // len(table.features)))
    result = permutation_importance(context, rows, settings.scoring, settings.repeats, settings.groups)
    values = result.values
    caption = result.caption
    if len(rows) < len(table):
        caption += f", sampled from {len(table):,}"
    return ImportanceMessage(
        kind="permutation",
        names=[text(name) for name in values.index],
        columns=table.names.get_indexer(values.index).tolist(),
        measures=[Measure(name="permutation", units=result.quantity, values=values["mean"].tolist())],
        scorers=_scorers(context),
        caption=caption,
        spread=values["std"].tolist(),
        baseline=result.baseline,
        scoring=result.units,
    )


def _compared(context: Context, settings: ImportanceSettings) -> ImportanceMessage:
    frame = compare_importance(context, context.output_position(settings.output), scoring=settings.scoring)
    return ImportanceMessage(
        kind="comparison",
        names=[text(name) for name in frame.index],
        columns=list(range(len(frame))),
        measures=[
            Measure(name=name, units=units, values=frame[name].tolist())
            for name, units in frame.attrs["units"].items()
        ],
        scorers=_scorers(context),
        caption=frame.attrs["caption"],
    )


def _scorers(context: Context) -> list[str]:
    return [] if context.target is None else usual_scorers(context.outputs)


def _prepare(context: Context, settings: ImportanceSettings) -> ImportanceSettings:
    if settings.kind != "comparison":
        context.outcomes("Permutation importance")  # refuses an explainer without y
    return settings


IMPORTANCE = ViewSpec(
    module="importance",
    settings=ImportanceSettings,
    message=ImportanceMessage,
    stages=importance_stages,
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

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": range(20, 100, 10), "dose": [1, 2, 3, 2, 1, 3, 2, 1]})
    >>> ex = xw.explain(lambda rows: rows.age * rows.dose, X, y=X.age * X.dose)
    >>> xw.ImportancePlot(ex, scoring="neg_mean_absolute_error", repeats=2).wait()
    <ImportancePlot of Explainer of <lambda>: 8 rows, 2 columns>
    """
