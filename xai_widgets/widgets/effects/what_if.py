"""Edit the focused row, and see what the model then says."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.data.grid import Grid, with_points
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.methods.shap.summaries import calls_per_row, remembered_shap, rough_budget
from xai_widgets.methods.shap.values import ShapValues, shap_values
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.widgets.core.linked import leading_columns
from xai_widgets.widgets.core.names import ColumnList, ColumnNames, column_names, column_positions
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import setting
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.core.table_view import FocusedSettings, FocusedView
from xai_widgets.widgets.effects.answers import AnswerList, answer_list, needs_target
from xai_widgets.widgets.effects.edits import (
    EditPlaces,
    Edits,
    EditsTrait,
    edit_places,
    edited_row,
    edits_outside,
    long_integer,
)
from xai_widgets.widgets.messages.codec import Packed, pack
from xai_widgets.widgets.messages.columns import Column, GridAxis, all_column_values, grid_axis, row_label
from xai_widgets.widgets.messages.decision import moved_cutoff
from xai_widgets.widgets.messages.encoding import Wire
from xai_widgets.widgets.messages.fields import ColumnData, FocusedRow, Inline
from xai_widgets.widgets.messages.quantity import Quantity, quantity
from xai_widgets.widgets.messages.twins import Twins, twins_among
from xai_widgets.widgets.output.scene import Scene
from xai_widgets.widgets.shap.feed import Shap, draw_row, pack_shap

_POINTS = 30
_CATEGORIES = 2_000
_OPENING_COLUMNS = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class WhatIfSettings(FocusedSettings):
    edits: Edits | None = setting(None, EditsTrait(), recomputes=True)
    features: Any = setting(None, ColumnNames(1, 40), recomputes=True)
    counterfactuals: bool = setting(False, recomputes=True)
    fixed: Any = setting(None, ColumnList(), recomputes=True)
    target: float | None = setting(None, traitlets.Float(None, allow_none=True), recomputes=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class ExplainedRow:
    """One row's values and SHAP values."""

    shap: Inline[Shap]
    columns: list[ColumnData[Column]]


@dataclass(frozen=True, kw_only=True, eq=False)
class EditControl:
    """A column's grid, the row's own place on it, and the row's curve before and after the edits."""

    axis: Inline[ColumnData[GridAxis]]
    own: ColumnData[Packed]
    before: Packed
    after: Packed
    outside: bool
    whole: bool
    """Whether the column holds only whole numbers."""
    optional: bool
    """Whether it may be set to missing."""
    digits: ColumnData[str] | None = None
    """Its value as edited, if that is an integer too long for the browser's numbers."""


@dataclass(frozen=True, kw_only=True, eq=False)
class WhatIfMessage:
    """The focused row before and after the edits."""

    label: FocusedRow[ColumnData[str]]
    before: FocusedRow[ExplainedRow]
    after: FocusedRow[ExplainedRow]
    response: FocusedRow[float]
    controls: FocusedRow[list[EditControl]]
    edits: EditPlaces
    quantity: Quantity
    twins: list[Twins]
    needs_target: bool
    answers: FocusedRow[ColumnData[AnswerList] | None]


def what_if_stages(context: Context, settings: WhatIfSettings, progress: Progress) -> Iterator[WhatIfMessage]:
    output = context.output_position(settings.output)
    position = settings.linked.focus
    rows = np.array([position])
    edits = settings.edits or {}
    edited = edited_row(context, position, edits)
    columns = column_positions(context, settings.features) + column_positions(context, list(edits))
    columns = list(dict.fromkeys(columns))
    outside = column_positions(context, edits_outside(context, edits))
    categories = max(_POINTS, context.affordable(_CATEGORIES))
    grids = [context.grid(column, _POINTS, "blend", categories) for column in columns]
    curves_before = _curves(context, context.table.take(rows), grids, output)
    curves_after = _curves(context, edited, grids, output) if edits else curves_before
    controls = [
        EditControl(
            axis=grid_axis(grid, column, rows),
            own=ColumnData([column], pack(grid.feature.numbers(rows))),
            before=pack(curves_before[i]),
            after=pack(curves_after[i]),
            outside=column in outside,
            whole=bool(np.all(np.nan_to_num(grid.numbers) % 1 == 0)),
            optional=not grid.feature.is_group,
            digits=_digits(edited, grid.feature, column),
        )
        for i, (column, grid) in enumerate(zip(columns, grids, strict=True))
    ]
    response = float(context.model.predict(edited, "response")[0, output])
    answers = _answers(context, settings, output)
    for share in progress.in_rounds(context, calls_per_row(context)):
        budget = rough_budget(context, share)
        before = _explained(context, rows, output, remembered_shap(context, rows, output, budget=budget))
        yield WhatIfMessage(
            label=row_label(context.table, position),
            before=before,
            after=_explained_edit(context.about(edited), output, budget) if edits else before,
            response=response,
            controls=controls,
            edits=edit_places(context, edits),
            quantity=quantity(context, output, "response"),
            needs_target=needs_target(context, output),
            answers=answers,
            twins=twins_among(context, settings.linked.used),
        )


def _answers(context: Context, settings: WhatIfSettings, output: int) -> ColumnData[AnswerList] | None:
    is_amount = needs_target(context, output)
    cutoff = settings.target if is_amount else moved_cutoff(context, settings.linked.cutoff, output)
    if not settings.counterfactuals or (is_amount and cutoff is None):
        return None
    fixed = column_names(context, column_positions(context, [] if settings.fixed is None else settings.fixed))
    return answer_list(context, settings.linked.focus, output, fixed, cutoff)


def _digits(row: pd.DataFrame, feature: Feature, column: int) -> ColumnData[str] | None:
    digits = long_integer(row, feature)
    return None if digits is None else ColumnData([column], digits)


def _explained(context: Context, rows: Ints, output: int, result: ShapValues) -> ExplainedRow:
    return ExplainedRow(
        shap=pack_shap(context, output, rows, [result]), columns=all_column_values(context.table, rows)
    )


def _explained_edit(context: Context, output: int, budget: int | None) -> ExplainedRow:
    """`context` has the edited row as its whole table."""
    rows = np.array([0])
    return _explained(context, rows, output, shap_values(context, rows, output, budget=budget))


def _curves(context: Context, row: pd.DataFrame, grids: list[Grid], output: int) -> list[Floats]:
    """The row's own ICE curve on each grid, from one call of the model."""
    frames = [with_points(row.take([0] * len(grid)), [grid], [np.arange(len(grid))]) for grid in grids]
    values = context.model.predict(pd.concat(frames, ignore_index=True), "response")[:, output]
    return np.split(values, np.cumsum([len(grid) for grid in grids])[:-1])


def _defaults(context: Context, settings: WhatIfSettings) -> WhatIfSettings:
    if settings.features is not None:
        return settings
    columns = leading_columns(context, settings)[:_OPENING_COLUMNS]
    return replace(settings, features=column_names(context, columns))


def _picture(ax: Axes, scene: Scene) -> Titles:
    after = scene.message.after
    name = f"Row {scene.open(scene.message.label)}" + (", as edited" if scene.settings.edits else "")
    return draw_row(ax, after.shap, scene.cells(after.columns), name)


WHAT_IF = ViewSpec(
    module="what-if",
    settings=WhatIfSettings,
    picture=_picture,
    message=WhatIfMessage,
    stages=what_if_stages,
    defaults=_defaults,
    follows=("focus", "cutoff"),
    draws_rows=False,
    other_traits={"_edited_row": int},
)


class WhatIf(FocusedView[WhatIfSettings], spec=WHAT_IF):
    """The focused row with some values changed: its prediction and its pushes, before and after.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`. All views of one explainer share its selection.
    row : index label, optional
        The row on show. It is the explainer's focused row, so setting it moves the focus in all views.
    edits : dict, optional
        New values by column, where None is missing. Moving the focus clears them.
    features : list of column names, optional
        The columns that get a control, 40 at most. By default the eight most influential.
    counterfactuals : bool, default=False
        List what would change the decision, as `Explainer.counterfactuals` finds it. A click applies an answer.
    fixed : list of column names, optional
        The columns that are locked, which those answers leave as they are.
    target : float, optional
        For a regression with no cutoff: the prediction that those answers are to reach.
    output : class label or output name, optional
        The class or output that is explained. By default the explainer's.
    title : str, optional
        A heading of your own.

    Attributes
    ----------
    edited : pandas.DataFrame
        The row as edited, with its label. X itself is never changed.
    prediction : float
        The model's response for the edited row.
    outside : list
        The edited columns whose value is beyond anything in X.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": range(20, 100, 10), "dose": [1, 2, 3, 2, 1, 3, 2, 1]})
    >>> ex = xw.explain(lambda rows: rows.age * rows.dose, X)
    >>> view = xw.WhatIf(ex, row=0, edits={"age": 95}).wait()
    >>> view.prediction, view.outside
    (95.0, ['age'])
    """

    edits: Edits
    _edited_row = traitlets.Int(-1).tag(sync=True)
    """The position of the row that the page's edits were made on."""

    def set_state(self, sync_data: Wire) -> None:
        """Takes the page's changes, but not edits that arrive after the focus has left their row.

        :meta private:
        """
        self._edited_row = sync_data.get("_edited_row", self._edited_row)
        super().set_state({name: value for name, value in sync_data.items() if name != "_edited_row"})

    def _page_may_set(self, name: str, value: Any) -> bool:
        is_late = name == "edits" and self._edited_row not in (-1, self.explainer.selection.focus_position)
        return not is_late and super()._page_may_set(name, value)

    @property
    def edited(self) -> pd.DataFrame:
        """The row as edited, with its label. X itself is never changed."""
        return edited_row(self.context, self.explainer.selection.focus_position, self.edits)

    @property
    def prediction(self) -> float:
        """The model's response for the edited row."""
        context = self.explainer.current()
        responses = context.model.predict(self.edited, "response")
        return float(responses[0, context.output_position(self.output)])

    @property
    def outside(self) -> list[Hashable]:
        """The edited columns whose value is beyond anything in X."""
        return edits_outside(self.context, self.edits)

    def _on_selection(self, change: Any) -> None:
        self.edits = {}
        super()._on_selection(change)
