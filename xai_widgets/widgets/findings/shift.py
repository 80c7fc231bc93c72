"""Why predictions differ between the reference and the explained rows."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.explainers.checks import required_reference
from xai_widgets.figures import bars
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.methods.findings.distributions import remembered_distributions
from xai_widgets.methods.findings.shift import Shift, remembered_shift
from xai_widgets.widgets.core.linked import TableSettings
from xai_widgets.widgets.core.names import ColumnName
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import internal, setting
from xai_widgets.widgets.core.spec import FilePlan, ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.messages.codec import text
from xai_widgets.widgets.messages.fields import ColumnData
from xai_widgets.widgets.messages.quantity import Quantity, quantity, reworded
from xai_widgets.widgets.output.scene import Scene

_LINES = 10
_FEWEST_ROWS = 50
_ROWS_IN_FILE = 20_000


@dataclass(frozen=True, kw_only=True, eq=False)
class ShiftSettings(TableSettings):
    feature: Hashable = setting(None, ColumnName(), recomputes=True, positional=True)
    max_rows: int | None = internal(None)


@dataclass(frozen=True, kw_only=True)
class ColumnDrift:
    """A column's bins, with the share of each table in each, and the mean prediction there."""

    column: int
    labels: list[str]
    shares: list[float]
    reference_shares: list[float]
    effects: list[float]


@dataclass(frozen=True, kw_only=True, eq=False)
class ShiftMessage:
    """Each column's part in the change, the largest first, and the distributions of the leading ones."""

    columns: list[int]
    values: list[float]
    errors: list[float] | None
    mean: float
    reference_mean: float
    drifts: list[ColumnData[ColumnDrift]]
    quantity: Quantity
    caption: str


def shift_stages(context: Context, settings: ShiftSettings, progress: Progress) -> Iterator[ShiftMessage]:
    output = context.output_position(settings.output)
    reference = required_reference(context.options.compared)
    size = max(len(context.table), len(reference))
    cost = 0 if context.structure.has_quick_shap else 4 * size * len(context.table.features)
    for share in progress.in_rounds(context, cost):
        count = settings.max_rows if share == 1 else max(_FEWEST_ROWS, int(share * size))
        result = remembered_shift(context, reference, output, count)
        yield _message(context, settings, output, result)


def _message(context: Context, settings: ShiftSettings, output: int, result: Shift) -> ShiftMessage:
    columns = context.table.names.get_indexer(result.values.index).tolist()
    chosen = context.table.feature_positions([] if settings.feature is None else [settings.feature])
    shown = [
        column for column in dict.fromkeys([*columns[:_LINES], *chosen]) if column in settings.linked.visible
    ]
    return ShiftMessage(
        columns=columns,
        values=result.values.tolist(),
        errors=None if result.stderr is None else result.stderr.tolist(),
        mean=result.mean,
        reference_mean=result.reference_mean,
        drifts=[
            ColumnData(
                [column],
                _drift(context, column, output),
            )
            for column in shown
        ],
        quantity=quantity(context, output, result.scale),
        caption=reworded(context, output, result.caption),
    )


def _drift(context: Context, column: int, output: int) -> ColumnDrift:
    found = remembered_distributions(context, required_reference(context.options.compared), column, output)
    return ColumnDrift(
        column=column,
        labels=list(map(text, found.labels)),
        shares=found.shares.tolist(),
        reference_shares=found.reference_shares.tolist(),
        effects=found.effects.tolist(),
    )


def _prepare(context: Context, settings: ShiftSettings) -> ShiftSettings:
    required_reference(context.options.compared)
    return settings


def _file_plan(context: Context, settings: ShiftSettings) -> FilePlan[ShiftSettings]:
    return FilePlan(
        replace(settings, max_rows=None if context.structure.has_quick_shap else _ROWS_IN_FILE),
        adjustable="feature",
    )


def _picture(ax: Axes, scene: Scene) -> Titles:
    message = scene.message
    bars.waterfall(
        ax,
        [scene.name(column) for column in message.columns],
        np.array(message.values),
        message.reference_mean,
        quantity=f"mean {message.quantity.name}",
        units=message.quantity.units,
        ends=("reference", "these rows"),
    )
    return Titles("What moved the mean prediction", message.caption)


SHIFT = ViewSpec(
    module="shift",
    settings=ShiftSettings,
    picture=_picture,
    message=ShiftMessage,
    stages=shift_stages,
    prepare=_prepare,
    file_plan=_file_plan,
    follows=("visible columns",),
    draws_rows=False,
)


class ShiftPlot(TableView[ShiftSettings], spec=SHIFT):
    """Which columns' drift moved the mean prediction away from the reference's. Click one to see how it drifted.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`, with a ``reference``.
    feature : column name, optional
        The column whose two distributions are shown beside its effect. By default the one that moved it most.
    output : class label or output name, optional
        The class or output that is explained. By default the explainer's.
    title : str, optional
        A heading of your own.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": range(20, 100, 10), "dose": [1, 2, 3, 2, 1, 3, 2, 1]})
    >>> ex = xw.explain(lambda rows: rows.age * rows.dose, X, reference=X.assign(dose=1))
    >>> xw.ShiftPlot(ex, "dose").wait()
    <ShiftPlot of Explainer of <lambda>: 8 rows, 2 columns>
    """

    def _open(self, names: list[Hashable]) -> None:
        self.feature = names[0]
