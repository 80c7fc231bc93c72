"""The rows themselves, with what the model says about each."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.figures import bars, prose
from xai_widgets.figures.frame import Axes, Titles, change, level
from xai_widgets.methods.evaluation.metrics import can_be_judged
from xai_widgets.methods.result import counted
from xai_widgets.models.target import observed
from xai_widgets.widgets.core.linked import TableSettings, drawn_rows
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import setting
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.evaluation.performance import OutcomesMessage, outcomes_message
from xai_widgets.widgets.messages.codec import Packed, pack_exactly
from xai_widgets.widgets.messages.columns import row_label
from xai_widgets.widgets.messages.decision import Decision, decision
from xai_widgets.widgets.messages.fields import PerRow
from xai_widgets.widgets.messages.quantity import Quantity, quantity
from xai_widgets.widgets.output.scene import Scene
from xai_widgets.widgets.shap.feed import ShapView, fed_caption, fed_table

_FEWEST_ROWS = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class RowTableSettings(TableSettings):
    sort: Literal["row", "prediction", "outcome", "error", "push"] = "row"
    descending: bool = False
    page_size: int = setting(8, traitlets.Int(min=1, max=200))


@dataclass(frozen=True, kw_only=True, eq=False)
class RowTableMessage:
    """The responses of a start of the drawn rows: alone, or beside what happened."""

    scores: PerRow[Packed | None]
    outcomes: OutcomesMessage | None
    quantity: Quantity
    decision: Decision | None


def row_table_stages(
    context: Context, settings: RowTableSettings, progress: Progress
) -> Iterator[RowTableMessage]:
    if not context.has_model:  # the SHAP values have the predictions
        return
    output = context.output_position(settings.output)
    measured = quantity(context, output, "response")
    has_outcomes = can_be_judged(context) and observed(context.target, context.outputs, output) is not None
    drawn = drawn_rows(context)
    message = partial(RowTableMessage, quantity=measured, decision=decision(context, output))
    for share in progress.in_rounds(context, len(drawn)):
        rows = drawn[: max(_FEWEST_ROWS, int(share * len(drawn)))]
        if has_outcomes:
            yield message(scores=None, outcomes=outcomes_message(context, output, rows))
        else:
            scores = context.model.predict(context.table.take(rows), "response")[:, output]
            yield message(scores=pack_exactly(scores), outcomes=None)


def _picture(ax: Axes, scene: Scene) -> Titles:
    table = fed_table(scene)
    selected = scene.settings.linked.selected[table.rows]
    listed = np.flatnonzero(selected) if selected.any() else np.arange(len(table.rows))
    lines = [["row", table.quantity, "strongest push"]]
    for row in listed[np.argsort(table.rows[listed])][: scene.settings.page_size]:
        values = table.values[row]
        position = table.rows[row]
        pushes = [
            f"{table.features[column].descriptions(table.rows[[row]])[0]}  {change(values[column], table.units)}"
            for column in bars.largest(values, 1)
        ]
        label = scene.open(row_label(scene.source.table, position))
        lines.append([label, level(table.base + values.sum(), table.units), "".join(pushes)])
    prose.table(ax, lines, [0.15, 0.3, 0.55])
    return Titles(f"The first {len(lines) - 1} of {counted(len(listed), 'row')}", fed_caption(scene))


ROW_TABLE = ViewSpec(
    module="row-table",
    settings=RowTableSettings,
    picture=_picture,
    message=RowTableMessage,
    stages=row_table_stages,
    needs_model=False,
    feed="required",
)


class RowTable(ShapView[RowTableSettings], spec=ROW_TABLE):
    """The rows with their predictions, outcomes, errors and strongest pushes. Click a row to focus it.

    It lists the selected rows, or all. The arrows of every view step through the rows in its order.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`. All views of one explainer share its selection.
    sort : {"row", "prediction", "outcome", "error", "push"}, default="row"
        What orders the rows: their place in X, or one of the table's columns. Errors and pushes go by their size.
    descending : bool, default=False
        Put the largest first.
    page_size : int, default=8
        How many rows are on show at once, from 1 to 200.
    output : class label or output name, optional
        The class or output that is explained. By default the explainer's.
    title : str, optional
        A heading of your own.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": range(20, 100, 10), "dose": [1, 2, 3, 2, 1, 3, 2, 1]})
    >>> ex = xw.explain(lambda rows: rows.age * rows.dose, X, y=X.age * 2)
    >>> xw.RowTable(ex, sort="error", descending=True).wait()
    <RowTable of Explainer of <lambda>: 8 rows, 2 columns>
    """
