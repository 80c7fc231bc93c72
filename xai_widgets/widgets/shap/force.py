"""One row's prediction, as the pushes that lead to it from the base value."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.methods.shap.sparse import with_columns_of
from xai_widgets.methods.shap.summaries import calls_per_row, rough_budget
from xai_widgets.methods.shap.values import shap_values
from xai_widgets.widgets.core.linked import drawn_rows
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import internal, setting
from xai_widgets.widgets.core.spec import FilePlan, ViewSpec
from xai_widgets.widgets.core.table_view import FocusedSettings, FocusedView
from xai_widgets.widgets.messages.columns import Column, all_column_values, row_label
from xai_widgets.widgets.messages.fields import ColumnData, FocusedRow, Inline
from xai_widgets.widgets.output.scene import Scene
from xai_widgets.widgets.shap.feed import Shap, ShapView, draw_row, pack_shap

_SPARSE_COLUMNS = 500


@dataclass(frozen=True, kw_only=True, eq=False)
class ForceSettings(FocusedSettings):
    kind: Literal["force", "waterfall"] = "force"
    scale: Literal["auto", "response", "raw"] = setting("auto", recomputes=True)
    rows_in_feed: int = internal(0)
    """How many of the drawn rows the browser has SHAP values for already."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ForceMessage:
    """The focused row's SHAP values, where the feed does not have them."""

    shap: Inline[FocusedRow[Shap]]
    position: FocusedRow[int]
    output: int
    label: FocusedRow[ColumnData[str]]
    columns: FocusedRow[list[ColumnData[Column]]]
    afresh: bool
    """Whether the row was explained on the response scale, since relabelling the axis would not do."""


def force_stages(context: Context, settings: ForceSettings, progress: Progress) -> Iterator[ForceMessage]:
    output = context.output_position(settings.output)
    position = settings.linked.focus
    # With many classes, no axis turns one class's logits into probability.
    afresh = (
        settings.scale == "response"
        and not context.outputs.link.elementwise
        and context.structure.default_scale == "raw"
    )
    if not afresh and position in drawn_rows(context)[: settings.rows_in_feed]:
        return
    own, rows = with_columns_of(context, np.array([position]), _SPARSE_COLUMNS)
    columns = all_column_values(own.table, rows)
    if own is not context:  # the columns that the shared table lacks show if their sum does
        places = context.table.names.get_indexer(own.table.names) % len(context.table.features)
        columns = [
            replace(column, columns=[place]) for column, place in zip(columns, places.tolist(), strict=True)
        ]
    for share in progress.in_rounds(own, calls_per_row(own)):
        result = shap_values(
            own, rows, output, scale="response" if afresh else None, budget=rough_budget(own, share)
        )
        yield ForceMessage(
            shap=pack_shap(own, output, rows, [result]),
            position=position,
            output=output,
            label=row_label(context.table, position),
            columns=columns,
            afresh=afresh,
        )


def _file_plan(context: Context, settings: ForceSettings) -> FilePlan[ForceSettings]:
    """A file has every row in its feed, and cannot explain one afresh."""
    if settings.scale == "response":
        settings = replace(settings, scale="auto")
    return FilePlan(replace(settings, rows_in_feed=len(context.table)), adjustable="scale")


def _picture(ax: Axes, scene: Scene) -> Titles:
    message = scene.message
    kind = scene.settings.kind
    position = scene.settings.linked.focus
    if message is not None and message.position == position:
        return draw_row(
            ax, message.shap, scene.cells(message.columns), f"Row {scene.open(message.label)}", kind
        )
    table = scene.source.table
    cells = scene.cells(all_column_values(table, np.array([position])))
    row = drawn_rows(scene.source).tolist().index(position)
    return draw_row(ax, scene.feed.shap, cells, f"Row {scene.open(row_label(table, position))}", kind, row)


FORCE = ViewSpec(
    module="force",
    settings=ForceSettings,
    picture=_picture,
    message=ForceMessage,
    stages=force_stages,
    file_plan=_file_plan,
    needs_model=False,
    previews=True,
    feed="optional",
    follows=("focus",),
)


class ForcePlot(FocusedView[ForceSettings], ShapView[ForceSettings], spec=FORCE):
    """Why the focused row got its prediction: red pushes it up, blue pushes it down.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`. All views of one explainer share its selection.
    row : index label, optional
        The row on show. It is the explainer's focused row, so setting it moves the focus in all views.
    kind : {"force", "waterfall"}, default="force"
        One bar, or a line per push.
    scale : {"auto", "response", "raw"}, default="auto"
        The axis: probability or the target's units, or the scale on which the model adds up, such as
        log-odds. For a boosted or linear model of many classes "auto" shows logits, and "response" estimates
        the pushes in probability.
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
    >>> view = xw.ForcePlot(ex, row=2, kind="waterfall").wait()
    >>> ex.selection.focus
    2
    """

    def _resolve(self, settings: ForceSettings) -> tuple[Context, ForceSettings]:
        context, settings = super()._resolve(settings)
        return context, replace(settings, rows_in_feed=self._feed.sent)
