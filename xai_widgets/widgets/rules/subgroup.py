"""Who was selected."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.figures import prose
from xai_widgets.figures.frame import Axes, Titles, level
from xai_widgets.methods.result import counted
from xai_widgets.methods.rules.description import describe
from xai_widgets.runtime.arrays import Array
from xai_widgets.widgets.core.linked import TableSettings
from xai_widgets.widgets.core.names import column_positions
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.messages.codec import text
from xai_widgets.widgets.messages.fields import ColumnData, Inline
from xai_widgets.widgets.messages.quantity import Quantity, quantity
from xai_widgets.widgets.output.scene import Scene

_COLUMNS = 4
_FEWEST_ROWS = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class SubgroupSettings(TableSettings):
    pass


@dataclass(frozen=True, kw_only=True, eq=False)
class SubgroupRule:
    """A rule for the selection, the columns that differ most, and means for the selection and the rest."""

    text: str
    conditions: list[str]
    query: str | None
    precision: float | None
    recall: float | None
    columns: list[int]
    outcomes: dict[str, list[float | None]]
    quantity: Quantity
    note: str


@dataclass(frozen=True, kw_only=True, eq=False)
class SubgroupMessage:
    """The selection's size and, unless that is 0, its description."""

    size: int
    rule: Inline[ColumnData[SubgroupRule] | None] = None


def subgroup_stages(
    context: Context, settings: SubgroupSettings, progress: Progress
) -> Iterator[SubgroupMessage]:
    linked = settings.linked
    if linked.selected is None or not linked.selected.any():
        yield SubgroupMessage(size=0)
        return
    for share in progress.in_rounds(context, len(context.table) if context.is_slow else 0):
        count = None if share == 1 else max(_FEWEST_ROWS, int(share * len(context.table)))
        yield subgroup_message(context, settings, linked.selected, count)


def subgroup_message(
    context: Context, settings: TableSettings, selected: Array, most_predictions: int | None
) -> SubgroupMessage:
    linked = settings.linked
    output = context.output_position(settings.output)
    features = sorted(linked.visible)
    description = describe(
        context, selected, output, linked.candidates, features, most_predictions, context.table.wording
    )
    rule = SubgroupRule(
        text=text(description.text),
        conditions=[text(condition) for condition in description.conditions],
        query=description.query,
        precision=description.precision,
        recall=description.recall,
        columns=column_positions(context, list(description.differences.index[:_COLUMNS])),
        outcomes=description.outcomes.astype(object).replace(np.nan, None).to_dict("list"),
        quantity=quantity(context, output, "response"),
        note=description.note,
    )
    return SubgroupMessage(size=int(selected.sum()), rule=ColumnData(features, rule))


def _drawn_columns(message: SubgroupMessage) -> list[int]:
    return [] if message.rule is None else message.rule.value.columns


def _picture(ax: Axes, scene: Scene) -> Titles:
    if scene.message.rule is None:
        return prose.notice(ax, "Who is selected?", "No rows are selected.")
    rule = scene.open(scene.message.rule)
    units = rule.quantity.units
    lines = [
        [name, *("" if mean is None else level(mean, units) for mean in means)]
        for name, means in rule.outcomes.items()
    ]
    prose.table(ax, [[rule.quantity.name, "selection", "rest"], *lines], [0.5, 0.25, 0.25])
    return Titles(
        rule.text, " · ".join(filter(None, [f"{counted(scene.message.size, 'row')} selected", rule.note]))
    )


SUBGROUP = ViewSpec(
    module="subgroup",
    settings=SubgroupSettings,
    picture=_picture,
    message=SubgroupMessage,
    stages=subgroup_stages,
    needs_model=False,
    follows=("selection", "visible columns"),
    drawn_columns=_drawn_columns,
)


class SubgroupPanel(TableView[SubgroupSettings], spec=SUBGROUP):
    """The selection as a short rule, with the columns that set it apart and its outcomes against the rest.

    It shows ``explainer.selection.describe()``, but names a column that the model does not use only while
    a view is set to it or ``keep`` lists it.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`. All views of one explainer share its selection.
    output : class label or output name, optional
        The class or output that is explained. By default the explainer's.
    title : str, optional
        A heading of your own.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": range(20, 100, 10), "dose": [1, 2, 3, 2, 1, 3, 2, 1]})
    >>> ex = xw.explain(lambda rows: rows.age * rows.dose, X)
    >>> ex.selection.set("age > 45")
    >>> xw.SubgroupPanel(ex).wait()
    <SubgroupPanel of Explainer of <lambda>: 8 rows, 2 columns>
    """
