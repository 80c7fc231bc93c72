"""LIME for the focused row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.methods.lime.local_fit import LEAST_SAMPLES, MOST_SAMPLES, Fitting
from xai_widgets.methods.lime.table import Sampling, lime, pick_candidates, representative_rows
from xai_widgets.methods.shap.summaries import calls_per_row, remembered_shap, rough_budget
from xai_widgets.runtime.arrays import Ints
from xai_widgets.widgets.core.names import ListedColumns
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import setting
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.core.table_view import FocusedSettings, FocusedView
from xai_widgets.widgets.core.worker import Update
from xai_widgets.widgets.lime.local_fit import LocalFit, draw_weights, local_fit
from xai_widgets.widgets.messages.codec import text
from xai_widgets.widgets.messages.columns import Column, column_values, row_label
from xai_widgets.widgets.messages.fields import ColumnData, FocusedRow, Inline
from xai_widgets.widgets.messages.quantity import output_names, reworded
from xai_widgets.widgets.output.scene import Scene

_REPRESENTATIVES = 6
_FEWEST_SAMPLES = 256

ColumnSelection = Literal["highest_weights", "forward", "lasso_path", "tree"]


@dataclass(frozen=True, kw_only=True, eq=False)
class LimeSettings(FocusedSettings):
    n_features: int = setting(6, traitlets.Int(min=1), recomputes=True)
    n_samples: int = setting(5_000, traitlets.Int(min=LEAST_SAMPLES, max=MOST_SAMPLES), recomputes=True)
    kernel_width: float | None = setting(None, traitlets.Float(None, allow_none=True), recomputes=True)
    categorical: Any = setting(None, ListedColumns(), recomputes=True, synced=False)
    binned: bool = setting(True, recomputes=True)
    bins: Literal["model", "quartiles"] = setting("model", recomputes=True)
    locality: Literal["global", "local"] = setting("global", recomputes=True)
    n_neighbors: int | None = setting(None, traitlets.Int(None, allow_none=True, min=2), recomputes=True)
    surrogate: Literal["linear", "tree"] = setting("linear", recomputes=True)
    selection: ColumnSelection = setting("highest_weights", recomputes=True)
    shap: bool = setting(False, recomputes=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class ShapBesideLime:
    """The SHAP values of the columns that have a weight."""

    values: list[float]
    errors: list[float]
    method: str


@dataclass(frozen=True, kw_only=True, eq=False)
class LimeMessage:
    """The fit around the focused row, and the row's values in the columns that have a weight."""

    fit: Inline[FocusedRow[LocalFit]]
    label: FocusedRow[ColumnData[str]]
    columns: FocusedRow[list[ColumnData[Column]]]
    shap: FocusedRow[ShapBesideLime | None] = None


def lime_stages(context: Context, settings: LimeSettings, progress: Progress) -> Iterator[LimeMessage]:
    cost = settings.n_samples + (calls_per_row(context) if settings.shap else 0)
    for share in progress.in_rounds(context, cost):
        # In powers of two, so that the next row finds the same samples remembered.
        rough_samples = max(_FEWEST_SAMPLES, 1 << int(share * settings.n_samples).bit_length())
        yield _message(context, replace(settings, n_samples=min(settings.n_samples, rough_samples)), share)


def _message(context: Context, settings: LimeSettings, share: float) -> LimeMessage:
    table = context.table
    output = context.output_position(settings.output)
    rows = np.array([settings.linked.focus])
    result = lime(
        context,
        settings.linked.focus,
        output,
        Sampling(settings.n_samples, settings.locality, settings.n_neighbors),
        Fitting(settings.n_features, settings.selection, settings.surrogate),
        categorical=table.feature_positions(settings.categorical),
        binned=settings.binned,
        kernel_width=settings.kernel_width,
        bins=settings.bins,
        wording=table.wording,
    )
    columns = table.names.get_indexer(result.weights.index).tolist()
    conditions = [
        ColumnData([column], text(condition), stand_in=text(table.features[column].label))
        for column, condition in zip(columns, result.conditions, strict=True)
    ]
    return LimeMessage(
        fit=replace(
            local_fit(result, conditions),
            outputs=output_names(context, context.outputs.labels),
            name=text(reworded(context, output, result.quantity)),
            caption=text(reworded(context, output, result.caption)),
        ),
        label=row_label(table, settings.linked.focus),
        columns=[column_values(table, column, rows) for column in columns],
        shap=_shap_beside(context, rows, output, columns, share) if settings.shap else None,
    )


def _shap_beside(
    context: Context, rows: Ints, output: int, columns: list[int], share: float
) -> ShapBesideLime:
    result = remembered_shap(context, rows, output, "response", rough_budget(context, share))
    errors = np.zeros(len(columns)) if result.stderr is None else result.stderr.iloc[0, columns]
    return ShapBesideLime(
        values=result.values.iloc[0, columns].tolist(), errors=errors.tolist(), method=result.method_in_words
    )


def _picture(ax: Axes, scene: Scene) -> Titles:
    return draw_weights(ax, scene, scene.message.fit)


LIME = ViewSpec(
    module="lime",
    settings=LimeSettings,
    picture=_picture,
    message=LimeMessage,
    stages=lime_stages,
    follows=("focus",),
    draws_rows=False,
)


class LimePlot(FocusedView[LimeSettings], spec=LIME):
    """A small model fitted to the big one around the focused row, and how far it can be trusted.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`. All views of one explainer share its selection.
    row : index label, optional
        The row on show. It is the explainer's focused row, so setting it moves the focus in all views.
    n_features : int, default=6
        How many columns the small model may use.
    n_samples : int, default=5000
        How many rows the model is asked about, from 100 to 1,000,000.
    kernel_width : float, optional
        How far around the row samples count. By default 0.75 times the root of the number of columns.
    categorical : list of column names, optional
        Columns of numbers that stand for categories.
    binned : bool, default=True
        Weigh conditions, such as ``age ≥ 28``, or else slopes.
    bins : {"model", "quartiles"}, default="model"
        Cut each column where the model's answers change most, or else at its quartiles.
    locality : {"global", "local"}, default="global"
        Draw values from all rows, or from the row's nearest neighbours.
    n_neighbors : int, optional
        How many neighbours, for ``locality="local"``. By default a quarter of the rows, and 1,500 at most.
    surrogate : {"linear", "tree"}, default="linear"
        The kind of small model.
    selection : {"highest_weights", "forward", "lasso_path", "tree"}, default="highest_weights"
        How its columns are chosen.
    shap : bool, default=False
        Show the row's SHAP values beside the weights.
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
    >>> xw.LimePlot(ex, row=3, n_samples=200, shap=True).wait().row
    3
    """

    def _on_request(self, request: object) -> None:
        if request == "representatives":
            self._worker.start(self._select_representatives)
        else:
            super()._on_request(request)

    def _select_representatives(self, progress: Progress) -> Iterator[Update]:
        context = self._link.current()
        count = min(_REPRESENTATIVES, len(context.table))
        rows = representative_rows(context, context.output_position(self.output), count)
        mask = np.zeros(len(context.table), bool)
        mask[rows] = True
        candidates = np.zeros_like(mask)
        candidates[pick_candidates(context, count)] = True
        self.explainer.selection.replace(mask, "lime", int(rows[0]), candidates=candidates)
        yield self._refresh  # this job may have replaced one that had not finished
