"""The whole model at a glance: every row's SHAP values, and their mean size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.methods.shap.summaries import sizes_by_class
from xai_widgets.runtime.arrays import Array
from xai_widgets.widgets.core.linked import TableSettings, drawn_rows, rows_for_a_file
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import internal, setting
from xai_widgets.widgets.core.spec import FilePlan, ViewSpec
from xai_widgets.widgets.messages.codec import Packed, pack
from xai_widgets.widgets.messages.fields import PerRow
from xai_widgets.widgets.output.scene import Scene
from xai_widgets.widgets.shap.feed import (
    ShapView,
    fed_caption,
    fed_table,
    first_rows,
    rough_samples,
)

_MOST_VALUES = 3_000_000
_FEWEST_ROWS = 16


@dataclass(frozen=True, kw_only=True, eq=False)
class SummarySettings(TableSettings):
    max_columns: int = setting(10, traitlets.Int(min=1, max=40))
    max_rows: int | None = internal(None)


@dataclass(frozen=True, kw_only=True, eq=False)
class SummaryMessage:
    """For three or more classes: absolute SHAP values, as rows × columns × classes."""

    sizes: PerRow[Packed]


def summary_stages(
    context: Context, settings: SummarySettings, progress: Progress
) -> Iterator[SummaryMessage]:
    classes = len(context.outputs.labels)
    if not context.outputs.classes or classes < 3:
        return
    rows = drawn_rows(context)[: settings.max_rows or _most_rows(context)]

    def sizes(stage: slice, _earlier: list[Array]) -> Array:
        return sizes_by_class(context, stage)

    first = first_rows(context)
    for count, budget in rough_samples(context, progress, classes):
        yield SummaryMessage(sizes=pack(sizes_by_class(context, slice(count), budget), "float32"))
        first = count
    for parts in progress.in_stages(context, sizes, total=len(rows), first=first, growth=2):
        yield SummaryMessage(sizes=pack(np.concatenate(parts), "float32"))


def _most_rows(context: Context) -> int:
    return max(_FEWEST_ROWS, _MOST_VALUES // (len(context.outputs.labels) * len(context.table.features)))


def _file_plan(context: Context, settings: SummarySettings) -> FilePlan[SummarySettings]:
    return FilePlan(replace(settings, max_rows=rows_for_a_file(context, _most_rows(context))))


def _picture(ax: Axes, scene: Scene) -> Titles:
    return Titles(fed_table(scene).beeswarm(ax, scene.settings.max_columns), fed_caption(scene))


SUMMARY = ViewSpec(
    module="summary",
    settings=SummarySettings,
    picture=_picture,
    message=SummaryMessage,
    stages=summary_stages,
    file_plan=_file_plan,
    needs_model=False,
    feed="required",
)


class SummaryPlot(ShapView[SummarySettings], spec=SUMMARY):
    """Which columns matter, and which way. Drag to select rows; click a column's name to open it elsewhere.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`. All views of one explainer share its selection.
    max_columns : int, default=10
        How many columns are shown, from 1 to 40. The others are summed.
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
    >>> xw.SummaryPlot(ex, max_columns=1).wait()
    <SummaryPlot of Explainer of <lambda>: 8 rows, 2 columns>
    """
