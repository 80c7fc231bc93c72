"""Many rows' force plots, turned upright and set side by side. It draws from the feed alone."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Literal, get_args

import traitlets

from xai_widgets.context.context import Context
from xai_widgets.figures import bars
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.models.outputs import Scale
from xai_widgets.widgets.core.linked import TableSettings
from xai_widgets.widgets.core.names import ColumnName
from xai_widgets.widgets.core.settings import setting
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.output.scene import Scene
from xai_widgets.widgets.shap.feed import ShapView, fed_caption, fed_table

Order = Literal["similarity", "prediction", "column"]


@dataclass(frozen=True, kw_only=True, eq=False)
class StackedForceSettings(TableSettings):
    order: Order | None = setting(None, traitlets.Enum(get_args(Order), "similarity"))
    feature: Hashable = setting(None, ColumnName())
    scale: Scale = "response"


def _prepare(context: Context, settings: StackedForceSettings) -> StackedForceSettings:
    if settings.order is not None:
        return settings
    return replace(settings, order="similarity" if settings.feature is None else "column")


def _picture(ax: Axes, scene: Scene) -> Titles:
    return Titles(fed_table(scene).beeswarm(ax, bars.MOST_LINES), fed_caption(scene))


STACKED_FORCE = ViewSpec(
    module="stacked-force",
    settings=StackedForceSettings,
    picture=_picture,
    prepare=_prepare,
    needs_model=False,
    feed="required",
)


class StackedForcePlot(ShapView[StackedForceSettings], spec=STACKED_FORCE):
    """Every row's pushes at once. Hover to read a row, click to focus it, drag to select.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`. All views of one explainer share its selection.
    order : {"similarity", "prediction", "column"}, optional
        What sets the rows' order. By default "column" if `feature` is given, and otherwise "similarity".
    feature : column name, optional
        The column for ``order="column"``.
    scale : {"response", "raw"}, default="response"
        The axis: probability or the target's units, or the scale on which the model adds up.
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
    >>> xw.StackedForcePlot(ex, feature="age").wait().order
    'column'
    """
